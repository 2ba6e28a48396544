"""The sparse split search against the dense one, and the binning and sorting that they use."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from autograd_lite_models import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from autograd_lite_models.trees.binning import DenseColumns, SparseColumns, rank_columns
from autograd_lite_models.trees.split_search import sort_with_indices


def make_sparse_data():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 4, (300, 1000)) * (rng.random((300, 1000)) < 0.02)
    X[:, 5], X[:, 6], X[:3] = rng.integers(1, 9, 300), 7, 0  # a full column, a constant one, and empty rows
    return X, rng.integers(3, size=300), rng.uniform(0.5, 2, 300)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(criterion="entropy", min_samples_leaf=3),
        DecisionTreeRegressor(),
    ],
    ids=str,
)
def test_sparse_search_matches_dense_search(model):
    X, y, w = make_sparse_data()
    assert isinstance(rank_columns(sparse.csr_array(X)), SparseColumns)
    from_dense, from_sparse = (clone(model).fit(data, y, w) for data in (X, sparse.csc_matrix(X)))
    np.testing.assert_array_equal(from_sparse.tree_.feature, from_dense.tree_.feature)
    np.testing.assert_array_equal(from_sparse.tree_.threshold, from_dense.tree_.threshold)
    np.testing.assert_array_equal(from_sparse.apply(sparse.csr_array(X)), from_dense.apply(X))
    assert from_sparse.gains()["gain"] == pytest.approx(from_dense.gains()["gain"][:10])


def test_sparse_search_redraws_features_until_it_can_split():
    X, y, _ = make_sparse_data()
    X, y = sparse.csr_array(X[2:]), y[2:]
    model = DecisionTreeClassifier(max_features=1, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert model.get_n_leaves() > 1.5 * DecisionTreeClassifier().fit(X, y).get_n_leaves()
    assert DecisionTreeClassifier().fit(sparse.csr_array(X.shape), y).get_n_leaves() == 1


def test_bins_preserve_order_and_divide_a_long_tail():
    x = np.append(np.random.default_rng(0).random(5000), [100, 200])
    (ranks,) = DenseColumns(x[:, None], max_bins=32).ranks
    assert ranks.max() < 32
    assert (np.diff(ranks[x.argsort()].astype(int)) >= 0).all()
    assert ranks[:-2].max() < ranks[-2] < ranks[-1]


@pytest.mark.parametrize("key_count", [50, 2**62])
def test_sort_with_indices_matches_numpy(key_count):
    keys = np.random.default_rng(0).integers(key_count, size=120)
    sorted_keys, indices = sort_with_indices(keys, key_count)
    np.testing.assert_array_equal(sorted_keys, np.sort(keys))
    np.testing.assert_array_equal(keys[indices], sorted_keys)
    np.testing.assert_array_equal(np.sort(indices), np.arange(120))
