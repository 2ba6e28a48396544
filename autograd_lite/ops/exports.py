"""The public ops. Each name here becomes `al.name` and, if it takes a tensor first, the method `tensor.name()`.

If NumPy has a ufunc with the name of a recorded op, that op also serves `np.name(tensor)`.
"""

from autograd_lite.ops.activations import leaky_relu, relu, sigmoid, softplus, tanh
from autograd_lite.ops.arithmetic import (
    abs, ceil, clamp, cos, exp, floor, floor_divide, log, log1p, maximum, minimum, mul, neg, pow, remainder, round,
    sign, sin, sqrt, square, tan, trunc,
)  # fmt: skip
from autograd_lite.ops.comparison import (
    allclose, bitwise_and, bitwise_not, bitwise_or, bitwise_xor, eq, equal, ge, gt, isclose, isfinite, isinf, isnan, le,
    logical_and, logical_not, logical_or, lt, ne,
)  # fmt: skip
from autograd_lite.ops.composites import (
    add, addcdiv, addcmul, diag, div, index_add, lerp, log2, log10, masked_fill, masked_select, meshgrid, nan_to_num,
    nonzero, reciprocal, repeat_interleave, rsqrt, scatter_add, sub, tril, triu, where,
)  # fmt: skip
from autograd_lite.ops.composites import nonzero_op as argwhere
from autograd_lite.ops.composites import scatter_along as scatter
from autograd_lite.ops.cumulative import cumprod, cumsum
from autograd_lite.ops.distances import cdist
from autograd_lite.ops.einsum import einsum
from autograd_lite.ops.indexing import gather, index_select
from autograd_lite.ops.linalg import cross, dot, matmul, outer
from autograd_lite.ops.matrices import det
from autograd_lite.ops.matrices import inv as inverse
from autograd_lite.ops.rearrangements import (
    column_stack, diagonal, hstack, movedim, narrow, roll, swapaxes, tile, unflatten, vstack,
)  # fmt: skip
from autograd_lite.ops.reductions import all, amax, amin, any, mean, norm, prod, std, sum, var
from autograd_lite.ops.shapes import broadcast_view as broadcast_to
from autograd_lite.ops.shapes import (
    cat, chunk, clone, expand, flatten, flip, permute, reshape, split, squeeze, stack, transpose, unbind, unsqueeze,
)  # fmt: skip
from autograd_lite.ops.softmax import log_softmax, logsumexp, softmax
from autograd_lite.ops.sorting import argmax, argmin, argsort, max, min, sort, topk
from autograd_lite.ops.special_functions import (
    arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, cosh, erf, expm1, logaddexp, sinh,
)  # fmt: skip
from autograd_lite.ops.statistics import (
    bincount, count_nonzero, histc, histogram, median, std_mean, unique, var_mean,
)  # fmt: skip

# PyTorch's synonyms
asin, acos, atan, atan2, asinh, acosh, atanh = arcsin, arccos, arctan, arctan2, arcsinh, arccosh, arctanh
clip, concat, concatenate, moveaxis, mm, bmm, mv = clamp, cat, cat, movedim, matmul, matmul, matmul
subtract, multiply, divide, true_divide, negative = sub, mul, div, div, neg
