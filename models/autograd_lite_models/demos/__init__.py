"""`autograd-lite demo MODEL`: train a model on real data, print its test score, and write its graph and plots."""

# Importing a module of demos registers them, in the order in which they are listed.
from autograd_lite_models.demos import gradient_based, classical  # noqa: F401  # isort: skip
from autograd_lite_models.demos.registry import list_demos, run_demo

__all__ = ["list_demos", "run_demo"]
