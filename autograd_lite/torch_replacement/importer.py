"""The import hook, and the modules that stand in for PyTorch's."""

import contextlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import autograd_lite
from autograd_lite.ops.random import set_default_generator
from autograd_lite.torch_replacement.generator import TorchGenerator
from autograd_lite.torch_replacement.missing_names import describe_missing_name
from autograd_lite.torch_replacement.overrides import OVERRIDES

# These are compiled against PyTorch itself.
DEPENDENT_PACKAGES = ("torchvision", "torchaudio", "torchtext")


class TorchModule(ModuleType):
    """One of our namespaces under PyTorch's name for it. A name that it lacks raises an error that says so."""

    def __init__(self, name: str, namespace: Any) -> None:
        super().__init__(name, namespace.__doc__)
        self.__namespace, self.__path__ = namespace, []
        self.__all__ = [name for name in getattr(namespace, "__all__", dir(namespace)) if not name.startswith("_")]

    def __getattr__(self, name: str) -> Any:
        qualified_name = f"{self.__name__}.{name}"
        if qualified_name in OVERRIDES:
            value = OVERRIDES[qualified_name]
        elif hasattr(self.__namespace, name) and not name.startswith("_"):
            value = getattr(self.__namespace, name)
        else:
            raise AttributeError(describe_missing_name(self.__name__, name, self.__all__))
        if isinstance(value, (ModuleType, SimpleNamespace)):
            value = TorchModule(qualified_name, value)
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return self.__all__


class TorchImporter(Loader):
    """Finds `torch` and its submodules, ahead of any installed PyTorch."""

    def __init__(self) -> None:
        self.root = TorchModule("torch", autograd_lite)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in DEPENDENT_PACKAGES:
            raise ModuleNotFoundError(
                f"{name} needs PyTorch itself, which autograd_lite has replaced. Load the data as NumPy arrays, for "
                "instance with autograd_lite_models.datasets, and pass them to torch.utils.data.TensorDataset.",
                name=name,
            )
        if name.partition(".")[0] != "torch":
            return None
        return ModuleSpec(name, self, loader_state=self._find_module(name), is_package=True)

    def _find_module(self, name: str) -> Any:
        if name == "torch":
            return self.root
        parent_name, _, member_name = name.rpartition(".")
        try:
            return getattr(sys.modules[parent_name], member_name)
        except AttributeError as error:
            # With no `name`, Python does not swallow this error in `from torch import absent_name`.
            raise ModuleNotFoundError(str(error)) from None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if not isinstance(spec.loader_state, TorchModule):
            raise ModuleNotFoundError(f"{spec.name} is not a module. Import it with `from`.")
        return spec.loader_state

    def exec_module(self, module: ModuleType) -> None:
        pass


def replace_torch() -> contextlib.ExitStack:
    """From now on, `import torch` gives this package, and a seed gives PyTorch's random numbers.

    Call it at the top of a notebook, before any `import torch`. In a `with` statement, it lasts until the block ends.

    >>> with replace_torch():
    ...     import torch
    ...     _ = torch.manual_seed(42)
    ...     torch.randn(2)
    tensor([0.3367, 0.1288])
    """
    undo = contextlib.ExitStack()
    if any(isinstance(finder, TorchImporter) for finder in sys.meta_path):
        return undo  # the notebook's cell was run again
    undo.callback(sys.modules.update, _remove_torch_modules())
    undo.callback(_remove_torch_modules)
    sys.meta_path.insert(0, importer := TorchImporter())
    undo.callback(sys.meta_path.remove, importer)
    undo.callback(setattr, TorchGenerator, "default_dtype", TorchGenerator.default_dtype)
    generator = TorchGenerator()
    generator.seed()
    undo.callback(set_default_generator, set_default_generator(generator))
    return undo


def _remove_torch_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "torch"}
