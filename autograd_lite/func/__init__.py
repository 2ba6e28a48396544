"""PyTorch's `torch.func`: functions that transform functions. They compose, and none of them sets `.grad`.

>>> al.func.grad(al.func.grad(lambda x: x**3))(al.tensor(2.0))
tensor(12.)
"""

from autograd_lite.func.derivatives import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, vjp
from autograd_lite.func.modules import functional_call
from autograd_lite.func.vectorization import vmap

__all__ = ["functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "vjp", "vmap"]
