"""Latent semantic analysis: the few directions that best approximate a matrix of word counts.

The singular value decomposition writes documents × terms as X = U Σ Vᵀ. The first rows of Vᵀ are the *topics*,
each a weight on every term, and X V says how much of each topic a document has.
"""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh, svds
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.extmath import svd_flip
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_is_fitted, validate_data

from autograd_lite_models.estimator import Estimator
from autograd_lite_models.utils.arrays import Array, Data, to_dense
from autograd_lite_models.utils.explanation import Explanation, format_value
from autograd_lite_models.utils.validation import accepts_tensors, check_new_data, check_number, get_feature_names


def _compute_truncated_svd(X: Data, k: int) -> tuple[Array, Array]:
    """The k largest singular values, in descending order, and their rows of Vᵀ."""
    start_vector = np.random.default_rng(0).normal(size=min(X.shape))
    if min(X.shape) <= max(50, 3 * k):
        _, singular_values, Vt = np.linalg.svd(to_dense(X), full_matrices=False)
    elif sparse.issparse(X) or min(X.shape) > 4000:
        _, singular_values, Vt = svds(X, k, v0=start_vector)
    else:  # forming the smaller Gram matrix once is faster than the hundreds of passes over X that `svds` makes
        is_wide = X.shape[0] < X.shape[1]
        _, eigenvectors = eigsh(X @ X.T if is_wide else X.T @ X, k, v0=start_vector)
        basis = np.linalg.qr(eigenvectors if is_wide else X @ eigenvectors).Q  # spans the first k columns of U
        _, singular_values, Vt = np.linalg.svd(basis.T @ X, full_matrices=False)
    order = np.argsort(-singular_values, kind="stable")[:k]
    return singular_values[order], Vt[order]


class LatentSemanticAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Topics from dense or sparse counts (or tf-idf), with the attributes of scikit-learn's `TruncatedSVD`.

    >>> counts = [[2, 1, 0, 0], [3, 2, 0, 0], [0, 0, 1, 2]]
    >>> lsa = LatentSemanticAnalysis(2).fit(counts)
    >>> lsa.top_terms(["cat", "dog", "bank", "loan"], n_terms=2)
    [['cat', 'dog'], ['loan', 'bank']]
    """

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    @accepts_tensors
    def fit(self, X: Data, y: Data = None) -> Self:
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        k = self.n_components
        check_number("n_components", k, 1, integer=True)
        if k > min(X.shape):
            raise ValueError(
                f"n_components = {k} is more topics than n_samples = {X.shape[0]} documents "
                f"and n_features = {X.shape[1]} terms can have."
            )
        if X.min() == X.max() == 0:
            raise ValueError("Every count is zero, so there are no topics to find.")
        self.singular_values_, topics = _compute_truncated_svd(X, k)
        # A topic's sign is arbitrary. Make its largest weight positive.
        _, self.components_ = svd_flip(None, topics, u_based_decision=False)
        self.explained_variance_ = np.var(X @ self.components_.T, axis=0)
        total_variance = (mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else X.var(axis=0)).sum()
        self.explained_variance_ratio_ = self.explained_variance_ / (total_variance or 1)
        self._n_features_out = k
        return self

    def transform(self, X: Data) -> Array:
        """Documents × topics."""
        return np.asarray(check_new_data(self, X, accept_sparse="csr") @ self.components_.T)

    @accepts_tensors
    def inverse_transform(self, X: Data) -> Array:
        """The counts that the topic coordinates X approximate."""
        check_is_fitted(self)
        return np.asarray(check_array(X) @ self.components_)

    def _find_top_terms(self, n_terms: int) -> Array:
        check_number("n_terms", n_terms, 1, integer=True)
        return np.argsort(-self.components_, axis=1, kind="stable")[:, :n_terms]

    def top_terms(self, terms: Collection[str] | None = None, n_terms: int = 10) -> list[list[str]]:
        """Each topic's terms of greatest weight. `terms` is the vectorizer's `get_feature_names_out()`."""
        names = get_feature_names(self, terms)
        return [[names[j] for j in indices] for indices in self._find_top_terms(n_terms)]

    def topics(self, terms: Collection[str] | None = None, n_terms: int = 5) -> Explanation:
        """A table of the topics: each one's singular value, and its top terms with their weights."""
        names = get_feature_names(self, terms)
        descriptions = [
            ", ".join(f"{names[j]} {format_value(round(topic[j], 3))}" for j in indices)
            for topic, indices in zip(self.components_, self._find_top_terms(n_terms), strict=True)
        ]
        columns: dict[str, Any] = {"singular value": self.singular_values_, "top terms": descriptions}
        return Explanation("Topics, strongest first", {"topic": range(len(descriptions)), **columns})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
