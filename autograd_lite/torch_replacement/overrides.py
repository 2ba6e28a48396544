"""The names under `torch` that are not simply this package's names."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import autograd_lite
from autograd_lite import distributions, nn
from autograd_lite.graph import dtypes
from autograd_lite.ops.linalg import matrix_trace
from autograd_lite.ops.random import Generator, get_generator
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.method_binding import INPLACE_METHODS
from autograd_lite.torch_replacement.generator import TorchGenerator
from autograd_lite.torch_replacement.tensorboard import SummaryWriter

TORCH_VERSION = "2.16.0"  # the release that the tests compare with


def manual_seed(seed: int) -> Generator:
    return get_generator().manual_seed(seed)


def set_default_dtype(dtype: Any) -> None:
    dtypes.set_default_dtype(dtype)
    TorchGenerator.default_dtype = np.dtype(dtype)


def compile[T](model: T | None = None, **options: Any) -> Any:
    """Compiling changes no result, so this returns `model` itself."""
    return compile if model is None else model


class SingularValueDecomposition(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


def svd(input: Tensor, some: bool = True) -> SingularValueDecomposition:
    """NumPy's decomposition, which has no derivative, and so raises for an `input` that requires grad."""
    U, S, Vt = np.linalg.svd(input, full_matrices=not some)
    return SingularValueDecomposition(*map(autograd_lite.tensor, (U, S, Vt.mT)))


RANDOM_FUNCTIONS = {
    "manual_seed": manual_seed,
    "seed": lambda: get_generator().seed(),
    "initial_seed": lambda: get_generator().initial_seed(),
    "get_rng_state": lambda: get_generator().get_state(),
    "set_rng_state": lambda state: get_generator().set_state(state),
}
OVERRIDES: dict[str, Any] = {
    **{f"torch.{name}": function for name, function in RANDOM_FUNCTIONS.items()},
    **{f"torch.{name}_": getattr(Tensor, f"{name}_") for name in INPLACE_METHODS},
    "torch.random": SimpleNamespace(**RANDOM_FUNCTIONS),
    "torch.Generator": TorchGenerator,
    "torch.set_default_dtype": set_default_dtype,
    "torch.trace": matrix_trace,  # `al.trace` is the step-through
    "torch.svd": svd,
    "torch.compile": compile,
    "torch.dtype": np.dtype,
    "torch.int8": np.dtype(np.int8),
    **dict.fromkeys(["torch.int16", "torch.short"], np.dtype(np.int16)),
    "torch.int": dtypes.int32,
    "torch.half": dtypes.float16,
    "torch.__version__": f"{TORCH_VERSION}+autograd.lite",
    "torch.version": SimpleNamespace(cuda=None),
    "torch.utils.tensorboard": SimpleNamespace(SummaryWriter=SummaryWriter),
    # PyTorch's submodules, whose members we keep in their parents
    "torch.functional": autograd_lite,
    "torch.nn.modules": nn,
    "torch.nn.parallel": nn,
    "torch.distributions": distributions,
    **{f"torch.distributions.{name.lower()}": distributions for name in distributions.__all__},
}
