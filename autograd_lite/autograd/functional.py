"""`torch.autograd.functional`. `inputs` is a tensor or a tuple of tensors. `vectorize` has no effect."""

from collections.abc import Callable
from typing import Any

from autograd_lite.tensor import Tensor, functional

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]


def jacobian(func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False) -> Any:
    """∂func/∂inputs. See `al.jacobian`."""
    return functional.jacobian(func, inputs, create_graph)


def hessian(func: Callable[..., Tensor], inputs: Any, create_graph: bool = False, *, vectorize: bool = False) -> Any:
    """The second derivatives of a function that returns one number. See `al.hessian`."""
    return functional.hessian(func, inputs, create_graph)


def jvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The output, and Jv. `v` may be omitted if there is one input element."""
    return functional.jvp(func, inputs, v, create_graph)


def vjp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The output, and vᵀJ. `v` may be omitted if there is one output element.

    >>> al.autograd.functional.vjp(lambda x: x**2, al.tensor([1.0, 2.0]), al.tensor([1.0, 10.0]))
    (tensor([1., 4.]), tensor([ 2., 40.]))
    """
    return functional.vjp(func, inputs, v, create_graph)


def vhp(func: Callable[..., Tensor], inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The output, and vᵀH, without forming the Hessian H."""
    return _multiply_by_hessian(functional.vjp, func, inputs, v, create_graph)


def hvp(func: Callable[..., Tensor], inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """The output, and Hv, without forming the Hessian H."""
    return _multiply_by_hessian(functional.jvp, func, inputs, v, create_graph)


def _multiply_by_hessian(
    multiply: Callable[..., tuple[Any, Any]], func: Callable[..., Tensor], inputs: Any, v: Any, create_graph: bool
) -> tuple[Any, Any]:
    outputs: list[Tensor] = []

    def compute_gradient(*tensors: Tensor) -> Any:
        output, gradient = functional.vjp(func, tensors if isinstance(inputs, tuple) else tensors[0], None, True)
        outputs.append(output if create_graph else output.detach())
        return gradient

    _, product = multiply(compute_gradient, inputs, v, create_graph)
    return outputs[0], product
