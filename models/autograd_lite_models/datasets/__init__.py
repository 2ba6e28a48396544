"""Real data: small bundled data sets, and loaders for MNIST and Fashion-MNIST."""

from autograd_lite_models.datasets.bundled import load_karate_club, load_norris, load_opticks
from autograd_lite_models.datasets.mnist import load_fashion_mnist, load_mnist

__all__ = ["load_karate_club", "load_norris", "load_opticks", "load_mnist", "load_fashion_mnist"]
