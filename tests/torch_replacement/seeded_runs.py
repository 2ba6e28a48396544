"""Running one seeded program on PyTorch and on its replacement."""

import numpy as np

from autograd_lite.torch_replacement import replace_torch


def flatten_numbers(value):
    if isinstance(value, (tuple, list)):
        return [number for item in value for number in flatten_numbers(item)]
    return np.ravel(value.tolist() if hasattr(value, "tolist") else value).tolist()


def run_seeded(torch, run_program, default_dtype):
    """The numbers that `run_program(torch)` returns, followed by the next ones in the random stream."""
    original_dtype = torch.get_default_dtype()
    try:
        if default_dtype:
            torch.set_default_dtype(getattr(torch, default_dtype))
        torch.manual_seed(1337)
        return flatten_numbers([run_program(torch), torch.randn(3)])
    finally:
        torch.set_default_dtype(original_dtype)


def assert_same_numbers(torch, run_program, default_dtype, tolerance):
    expected = run_seeded(torch, run_program, default_dtype)
    with replace_torch():
        actual = run_seeded(__import__("torch"), run_program, default_dtype)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
