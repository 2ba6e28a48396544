"""PyTorch's `torch.autograd`: custom functions, gradients as return values, and anomaly mode."""

__lazy_modules__ = ["autograd_lite.tutor.gradcheck"]

from autograd_lite.autograd import function, functional
from autograd_lite.autograd.function import Function
from autograd_lite.graph.anomaly_mode import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from autograd_lite.graph.grad_mode import enable_grad, no_grad, set_grad_enabled
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.functional import backward, grad
from autograd_lite.tutor.gradcheck import gradcheck

__all__ = [
    "Function", "Variable", "backward", "detect_anomaly", "enable_grad", "function", "functional", "grad", "gradcheck",
    "is_anomaly_enabled", "no_grad", "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip


class _VariableType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)

    def __call__(cls, data: Tensor, requires_grad: bool = False) -> Tensor:
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable needs a tensor, not a {type(data).__name__}. Write al.variable(data).")
        return data.detach().requires_grad_(requires_grad)


class Variable(metaclass=_VariableType):
    """PyTorch's older way to write `data.detach().requires_grad_(requires_grad)`. Every tensor is an instance."""
