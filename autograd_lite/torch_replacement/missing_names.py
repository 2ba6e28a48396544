"""The error message for a PyTorch name that this package lacks."""

import difflib
from collections.abc import Iterable
from types import ModuleType

NO_COMPILER = "the module or function itself, called directly"
# For absent features whose nearest counterpart has an unrelated name
COUNTERPARTS = {
    "jit": NO_COMPILER,
    "fx": NO_COMPILER,
    "onnx": "torch.save(model.state_dict(), path)",
    "export": "torch.save(model.state_dict(), path)",
    "hub": "torch.load, which reads safetensors files",
    "fft": "numpy.fft, on t.numpy()",
    "sparse": "torch.nn.functional.sparse_mm, with a SciPy sparse matrix",
    "special": "scipy.special, on t.numpy(), or with a rule in a torch.autograd.Function",
    "profiler": "Python's cProfile",
    "amp": "torch.set_default_dtype(torch.float32)",
    "autocast": "torch.set_default_dtype(torch.float32)",
    "quantization": "torch.float16",
    "distributed": "one process",
    "multiprocessing": "Python's multiprocessing",
    "testing": "torch.allclose",
}


def describe_missing_name(owner_name: str, name: str, available_names: Iterable[str]) -> str:
    """Say that `owner_name.name` is absent, and what is nearest to it.

    >>> describe_missing_name("torch.nn", "Conv3d", ["Linear", "Conv2d"])
    'autograd_lite does not have torch.nn.Conv3d. The nearest that it has is torch.nn.Conv2d.'
    """
    public_names = [other for other in available_names if not other.startswith("_")]
    matches = difflib.get_close_matches(name, public_names, n=1, cutoff=0)
    nearest = COUNTERPARTS.get(name) or ".".join([owner_name, *matches])
    return f"autograd_lite does not have {owner_name}.{name}. The nearest that it has is {nearest}."


def annotate_missing_attribute(error: AttributeError) -> None:
    """If `error` is about a method that one of our classes lacks, add a note that says so."""
    error_class = error.obj if isinstance(error.obj, type) else type(error.obj)
    if error.name and error_class.__module__.startswith("autograd_lite.") and not isinstance(error.obj, ModuleType):
        error.add_note(describe_missing_name(error_class.__name__, error.name, dir(error.obj)))
