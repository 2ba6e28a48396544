"""There is one device, the CPU. These names let the set-up lines of a PyTorch script run unchanged."""

from types import SimpleNamespace
from typing import Any


def check_device(name: Any) -> None:
    if name is not None and str(name).partition(":")[0] != "cpu":
        raise ValueError(
            f"autograd_lite runs only on the CPU, not on {str(name)!r}. To continue on a GPU, save the weights "
            "with al.save and load them into PyTorch."
        )


class device(str):
    """The name of a device. As in PyTorch, naming an absent device is no error, but moving a tensor to it is.

    >>> al.ones(2).to(al.device("cuda" if al.cuda.is_available() else "cpu")).device
    'cpu'
    """

    def __new__(cls, type: str, index: int | None = None) -> device:
        return super().__new__(cls, type if index is None else f"{type}:{index}")

    @property
    def type(self) -> str:
        return self.partition(":")[0]


def _ignore_setting(*args: Any, **options: Any) -> None:
    """Accept a setting that has no effect on the CPU, or that NumPy controls."""


def _make_absent_device(**members: Any) -> SimpleNamespace:
    return SimpleNamespace(
        is_available=lambda: False, device_count=lambda: 0, manual_seed=_ignore_setting,
        synchronize=_ignore_setting, empty_cache=_ignore_setting, **members,
    )  # fmt: skip


cuda = _make_absent_device(manual_seed_all=_ignore_setting)
mps = _make_absent_device(is_built=lambda: False)
xpu = _make_absent_device()
accelerator = _make_absent_device(current_accelerator=lambda check_available=False: None)
backends = SimpleNamespace(
    mps=mps,
    cuda=SimpleNamespace(is_built=lambda: False, matmul=SimpleNamespace(allow_tf32=False)),
    cudnn=SimpleNamespace(
        is_available=lambda: False, version=lambda: None, enabled=True, benchmark=False, deterministic=False,
        allow_tf32=True,
    ),
)  # fmt: skip
use_deterministic_algorithms = set_float32_matmul_precision = set_num_threads = _ignore_setting


def get_default_device() -> device:
    """The CPU."""
    return device("cpu")


def set_default_device(device: Any) -> None:
    """Check that `device` is the CPU."""
    check_device(device)
