"""Making `import torch` give this package, so that a PyTorch program runs with no edit."""

from autograd_lite.torch_replacement.importer import replace_torch

__all__ = ["replace_torch"]
