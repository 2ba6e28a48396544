"""Gradient clipping, parameters as one vector and, in `rnn`, batches of sequences with different lengths."""

from autograd_lite.nn.utils import rnn
from autograd_lite.nn.utils.parameters import (
    clip_grad_norm_,
    clip_grad_value_,
    parameters_to_vector,
    vector_to_parameters,
)  # fmt: skip

__all__ = ["rnn", "clip_grad_norm_", "clip_grad_value_", "parameters_to_vector", "vector_to_parameters"]
