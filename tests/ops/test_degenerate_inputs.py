"""The ops whose formula depends on their input: a singular matrix, a zero factor, or many pairs of vectors."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.ops import distances


def compute_output_and_gradients(library, function, *arrays):
    tensors = [library.tensor(array, requires_grad=True) for array in arrays]
    output = function(library, *tensors)
    output.backward(library.tensor(np.random.default_rng(0).normal(size=tuple(output.shape))))
    return [output.detach().numpy(), *(tensor.grad.numpy() for tensor in tensors)]


def assert_matches_pytorch(torch, function, *arrays, atol=1e-12):
    results = (compute_output_and_gradients(library, function, *arrays) for library in (al, torch))
    for actual, expected in zip(*results, strict=True):
        assert_allclose(actual, expected, rtol=1e-9, atol=atol, strict=True)


def measure_peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "matrix",
    [
        [[0]],
        [[1, 2], [2, 4]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[1, 2, 3], [1, 2, 3], [0, 5, 1]],
        [[1, 2, 3], [2, 4, 6], [3, 6, 9]],
        [[[1, 2], [2, 4]], [[1, 2], [3, 4]]],
    ],
)
def test_gradient_of_singular_determinant_matches_finite_differences(matrix):
    """A determinant is linear in each element, so a difference with step 1 is exact."""
    array = np.array(matrix, float)
    steps = np.eye(array.size).reshape(-1, *array.shape)
    expected = [(np.linalg.det(array + step) - np.linalg.det(array)).sum() for step in steps]
    A = al.variable(array)
    al.linalg.det(A).sum().backward()
    assert_allclose(A.grad.numpy().ravel(), expected, atol=1e-12)


def test_hessian_of_singular_determinant():
    """det = ad − bc."""
    hessian = al.hessian(lambda elements: al.det(elements.reshape(2, 2)), al.tensor([1.0, 2.0, 2.0, 4.0]))
    assert_allclose(hessian.numpy(), np.fliplr(np.diag([1, -1, -1, 1])), atol=1e-12)


def test_gradient_of_singular_determinant_takes_quadratic_memory():
    A = al.variable(np.diag([0.0] + [1.0] * 99))
    assert measure_peak_memory(al.det(A).backward) < 50 * A.numpy().nbytes
    assert_allclose(A.grad.numpy(), np.eye(100) - A.numpy(), atol=1e-12)


@pytest.mark.parametrize("function", [al.linalg.inv, lambda A: al.linalg.solve(A, al.ones(2))])
def test_inverting_a_singular_matrix_raises(function):
    with pytest.raises(al.linalg.LinAlgError, match="singular"):
        function(al.ones(2, 2))


@pytest.mark.parametrize("zero_indices", [[0], [5], [10], [3, 4], [0, 7, 10]])
def test_cumprod_with_zeros_matches_pytorch(torch, zero_indices):
    array = np.random.default_rng(0).normal(size=(11, 2))
    array[zero_indices, 0] = 0
    assert_matches_pytorch(torch, lambda library, x: x.cumprod(0), array)


def test_gradient_of_cumprod_with_a_zero_takes_linear_memory():
    x = al.variable([0.0] + [1.0] * 4999)
    assert measure_peak_memory(x.cumprod(0).sum().backward) < 50 * x.numpy().nbytes
    assert x.grad.tolist() == [5000] + [0] * 4999


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("compute_mode", [distances.COMPUTE_MODES[0], distances.COMPUTE_MODES[2]])
def test_chunked_cdist_matches_pytorch(torch, monkeypatch, p, compute_mode):
    monkeypatch.setattr(distances, "MAX_DIFFERENCE_SIZE", 100)
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(2, 9, 3)), rng.normal(size=(7, 3))
    assert_matches_pytorch(torch, lambda library, x1, x2: library.cdist(x1, x2, p, compute_mode), *arrays)


def test_large_cdist_stores_no_differences(torch):
    array = np.random.default_rng(0).normal(size=(300, 400))
    x = al.variable(array)
    difference_bytes = len(array) * array.nbytes
    assert measure_peak_memory(lambda: al.cdist(x, x).sum().backward()) < difference_bytes / 10
    assert_matches_pytorch(torch, lambda library, x: library.cdist(x, x), array, atol=1e-5)  # √ε on the diagonal
