"""Linear algebra, under the names of `torch.linalg`."""

from autograd_lite.ops.linalg import matmul
from autograd_lite.ops.matrices import LinAlgError, det, inv, matrix_norm, norm, solve, vector_norm
from autograd_lite.tensor.keywords import add_pytorch_keywords

__all__ = ["LinAlgError", "det", "inv", "matmul", "matrix_norm", "norm", "solve", "vector_norm"]

add_pytorch_keywords(globals())
