"""`check_new_data` accepts and rejects the same arrays whether or not it calls scikit-learn's `validate_data`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from autograd_lite_models import LinearRegression
from autograd_lite_models.utils import validation

X, y = np.array([[0.0, 1], [1, 0], [2, 2]]), [0, 1, 2]


@pytest.mark.parametrize("rows", [X, X.astype(np.float32), sparse.csr_array(X)])
def test_valid_matrix_skips_validate_data(rows, monkeypatch):
    model = LinearRegression().fit(X, y)
    monkeypatch.delattr(validation, "validate_data")
    assert validation.check_new_data(model, rows, dtype=[np.float64, np.float32], accept_sparse="csr") is rows


@pytest.mark.parametrize(("dtype", "expected"), [(np.float32, np.float64), (np.float64, np.float32), (int, np.float64)])
def test_other_dtype_is_converted(dtype, expected):
    assert validation.check_new_data(LinearRegression().fit(X, y), X.astype(dtype), dtype=expected).dtype == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X * np.nan, "NaN"),
        (sparse.csr_array(X * np.nan), "NaN"),
        (X * 1j, "Complex"),
        (X + np.inf, "infinity"),
        (X[:0], "0 sample"),
        (X[0], "Expected 2D"),
        (X[:, :1], "has 1 features"),
        (X[:, :, None], "dim 3"),
    ],
)
def test_invalid_matrix_is_rejected(rows, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(X, y).predict(rows)


def test_array_warns_after_fit_with_column_names():
    model = LinearRegression().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)


def test_sparse_matrix_is_rejected_without_accept_sparse():
    with pytest.raises(TypeError, match="dense data is required"):
        validation.check_new_data(LinearRegression().fit(X, y), sparse.csr_array(X))
