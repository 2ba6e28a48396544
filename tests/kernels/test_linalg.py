"""The matrix product kernel propagates NaN as NumPy does."""

import itertools

import numpy as np
import pytest

import autograd_lite as al


@pytest.mark.parametrize("product", [al.matmul, lambda a, b: al.nn.functional.linear(a, b.T)])
@pytest.mark.parametrize(("rows", "inner", "columns"), list(itertools.product([1, 3], repeat=3)))
def test_zero_times_nan_is_nan_in_a_product_of_any_shape(product, rows, inner, columns):
    for left, right in (0.0, np.nan), (np.nan, 0.0):
        assert product(al.full((rows, inner), left), al.full((inner, columns), right)).isnan().all()
