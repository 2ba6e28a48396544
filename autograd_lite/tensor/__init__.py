"""The public tensor class, and the functions that create and differentiate tensors."""

from autograd_lite.tensor.tensor import Tensor

__all__ = ["Tensor"]  # pickles of format version 1 refer to `autograd_lite.tensor.Tensor`
