"""`torch.utils.tensorboard`, for the scalars that a training script logs."""

import os
import time
from typing import Self

from autograd_lite.graph import Operand, get_array


class SummaryWriter:
    """Writes TensorBoard's event files. As in PyTorch, it needs the `tensorboard` package."""

    def __init__(self, log_dir: str | os.PathLike[str] | None = None, comment: str = "") -> None:
        from tensorboard.summary import Writer

        self.log_dir = os.fspath(log_dir or os.path.join("runs", time.strftime("%b%d_%H-%M-%S") + comment))
        self._writer = Writer(self.log_dir)

    def add_scalar(self, tag: str, scalar_value: Operand, global_step: int | None = None) -> None:
        self._writer.add_scalar(tag, get_array(scalar_value), global_step or 0)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
