import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al


def assert_same_tree(actual, expected):
    """Nested containers have the same structure, and their tensors the same shape, values and `requires_grad`."""
    if isinstance(actual, al.Tensor):
        assert (actual.shape, actual.requires_grad) == (tuple(expected.shape), expected.requires_grad)
        assert_allclose(actual.numpy(), np.asarray(expected.detach()), rtol=1e-10, atol=1e-12)
    elif isinstance(actual, dict):
        assert list(actual) == list(expected)
        assert_same_tree(list(actual.values()), list(expected.values()))
    elif isinstance(actual, (tuple, list)):
        assert type(actual) is type(expected)
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_tree(actual_item, expected_item)
    else:
        assert actual == expected


@pytest.fixture
def compare_with_pytorch(torch):
    """A function that runs `program(library)` on both libraries in float64, and compares the results."""
    original_dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    yield lambda program: assert_same_tree(program(al), program(torch))
    torch.set_default_dtype(original_dtype)
