"""Training utilities. `utils.data` splits data sets into batches."""

from autograd_lite.utils import data

__all__ = ["data"]
