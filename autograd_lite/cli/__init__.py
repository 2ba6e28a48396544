"""The `autograd-lite` command."""

from autograd_lite.cli.dispatcher import main

__all__ = ["main"]
