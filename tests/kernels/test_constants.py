"""Cached arrays are shared, so they cannot be written."""

import pytest

from autograd_lite.kernels import constants


@pytest.mark.parametrize(
    "get_array", [constants.get_zeros, constants.get_ones, constants.get_identity, constants.get_range]
)
def test_cached_array_is_read_only(get_array):
    assert get_array(3) is get_array(3)
    with pytest.raises(ValueError, match="read-only"):
        get_array(3)[0] = 5
