"""Latent semantic analysis against scikit-learn's truncated SVD."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer

from autograd_lite_models.text.lsa import LatentSemanticAnalysis


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("shape", [(12, 30), (90, 200), (200, 90)])
def test_matches_truncated_svd(convert, shape):
    X = np.random.default_rng(0).poisson(0.3, shape)
    actual, expected = LatentSemanticAnalysis(4).fit(convert(X)), TruncatedSVD(4, algorithm="arpack").fit(X)
    for name in ("components_", "singular_values_", "explained_variance_", "explained_variance_ratio_"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-8)
    np.testing.assert_allclose(actual.transform(convert(X)), expected.transform(X), atol=1e-8)


def test_full_rank_transform_is_invertible():
    X = np.random.default_rng(0).poisson(1, (5, 8))
    lsa = LatentSemanticAnalysis(5)
    np.testing.assert_allclose(lsa.inverse_transform(lsa.fit_transform(X)), X, atol=1e-12)


def test_top_terms_find_the_two_subjects():
    words = CountVectorizer()
    counts = words.fit_transform(["cat cat dog", "cat dog pet", "cat pet dog", "bank loan", "bank bank loan rate"])
    lsa, terms = LatentSemanticAnalysis(2).fit(counts), words.get_feature_names_out()
    assert lsa.top_terms(terms, 3) == [["cat", "dog", "pet"], ["bank", "loan", "rate"]]
    assert lsa.topics(terms)["top terms"][1].startswith("bank 0.")
    with pytest.raises(ValueError, match="2 names for 6 features"):
        lsa.top_terms(["a", "b"])


def test_lsa_rejects_too_many_components_and_zero_counts():
    with pytest.raises(ValueError, match="more topics than"):
        LatentSemanticAnalysis(3).fit(np.ones((2, 5)))
    with pytest.raises(ValueError, match="Every count is zero"):
        LatentSemanticAnalysis().fit(sparse.csr_array((60, 60)))
