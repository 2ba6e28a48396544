"""The table of ops. It drives every generic test, and an op that no entry records fails the suite."""

import numpy as np

from autograd_lite.graph.broadcast import cast, sum_to
from autograd_lite.ops import arithmetic, comparison, indexing, reductions, sorting
from tests.ops.op_infos import less_common, nn
from tests.ops.op_infos.op_info import (
    REDUCTION_OPTIONS,
    OpInfo,
    choose_permutation,
    choose_shape,
    draw_boolean,
    draw_positive,
    draw_probability,
    draw_real,
    sample_broadcast,
    sample_cases,
    sample_same_shape,
    sample_with_dim,
)


def sample_matmul(choose, rng):
    rows, inner, columns = (choose([2, 3, 1, 0]) for _ in range(3))
    left = choose([(rows, inner), (inner,), (2, rows, inner), (2, 1, rows, inner)])
    right = choose([(inner, columns), (inner,), (2, inner, columns), (1, inner, columns)])
    return [draw_real(rng, left), draw_real(rng, right)], {}


def sample_two_axes(choose, rng):
    shape = choose_shape(choose, min_dims=1)
    axes = [*range(len(shape)), *range(-len(shape), 0)]
    return [draw_real(rng, shape)], {"dim0": choose(axes), "dim1": choose(axes)}


def sample_permutation(choose, rng):
    shape = choose_shape(choose)
    order = choose_permutation(choose, range(len(shape)))
    return [draw_real(rng, shape)], {"dims": tuple(choose([axis, axis - len(shape)]) for axis in order)}


def sample_gather(choose, rng):
    (x,), options = sample_with_dim(min_dims=1, min_side=1)(choose, rng)
    shape = list(x.shape)
    shape[options["dim"]] = choose(range(5))
    return [x, rng.integers(0, x.shape[options["dim"]], shape)], options


def sample_cat(choose, rng):
    (x,), options = sample_with_dim(min_dims=1)(choose, rng)
    other = list(x.shape)
    other[options["dim"]] = choose(range(3))
    return [x, draw_real(rng, other)], options


def draw_with_zeros(rng, shape):
    return draw_real(rng, shape) * (rng.random(shape) < 0.7)


def sample_cross_entropy(choose, rng, soft=False, with_options=False):
    shape = choose([(4, 3), (3, 3), (1, 2), (3,), (2, 3, 2)])
    axis = 1 if len(shape) > 1 else 0
    options = {"reduction": choose(["mean", "sum", "none"])}
    target = draw_probability(rng, shape) if soft else rng.integers(0, shape[axis], shape[:axis] + shape[axis + 1 :])
    if with_options:
        options["label_smoothing"] = choose([0.0, 0.2])
        options["weights"] = choose([None, tuple(draw_positive(rng, shape[axis]))])
        if not soft and target.size > 1:
            target.flat[0] = -100
    return [draw_real(rng, shape), target], options


def call_weighted_cross_entropy(lib, z, y, weights, **options):
    return lib.nn.functional.cross_entropy(z, y, weights and lib.tensor(weights, dtype=z.dtype), **options)


def call_cross_entropy_with_probabilities(lib, z, **options):
    return lib.nn.functional.cross_entropy(z, lib.tensor([[0.25, 0.75], [1, 0]], dtype=z.dtype), **options)


def assign_at_index(lib, x, values, index):
    x = x.clone()
    x[index] = values
    return x


INDICES = [
    0, -1, (1, 2), slice(1, None), (slice(None), slice(0, 3, 2)), (..., None, 0), slice(0, 0), [0, 0, 2], [-1, 2],
    ([0, 1, 1], [2, 0, 0]), (slice(None), [1, 1]), [True, False, True], np.eye(3, dtype=bool),
    np.array([[0, 1], [1, 1]]),
]  # fmt: skip
EINSUMS = [
    ((2, 3), (3, 2), {"equation": "ij,jk->ik"}), ((2, 3), (3, 2), {"equation": "ij,jk"}),
    ((3, 3), {"equation": "ii"}), ((3, 3), {"equation": "ii->i"}), ((2, 3), {"equation": "ij->"}),
    ((2, 2, 3), (1, 3, 2), {"equation": "...ij,...jk->...ik"}), ((2, 2, 3), (3,), {"equation": "...i,...i->..."}),
    ((2, 1), (2, 3), {"equation": "ij,ij->i"}), ((2,), (2, 3), (3,), {"equation": "i,ij,j->"}),
    ((), (2,), {"equation": ",i->i"}), ((0, 2), (2,), {"equation": "ij,j->i"}),
    ((2, 2, 3), (3,), {"equation": "iij,j->j"}),
]  # fmt: skip
ANY_AXES = {"axes": "several", "keepdim": True}
CORRECTION = {"correction": [1, 0]}
SAMPLE_MATRIX = sample_cases(((2, 3),))

OP_INFOS = [
    # Arithmetic
    OpInfo.from_operator("add", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_operator("sub", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_operator("mul", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_operator("truediv", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_operator("mod", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_operator("pow", sample_broadcast(draw_positive, draw_real)),
    OpInfo.from_operator("neg", sample_broadcast(draw_real)),
    OpInfo(
        "floordiv", lambda lib, x, y: x // y, sample_broadcast(draw_real, draw_real), lambda lib, x, y: (x / y).floor()
    ),
    OpInfo("constant power", lambda lib, x, n: x**n, sample_broadcast(draw_real, options={"n": [2, 3, 1, 0, -1]})),
    OpInfo("constant base", lambda lib, x: 2**x, sample_broadcast(draw_real)),
    OpInfo("constant operands", lambda lib, x: (1 - x) * 3 + 2 / x, sample_broadcast(draw_real)),
    OpInfo("same operand twice", lambda lib, x: x * x, sample_broadcast(draw_real)),
    OpInfo.from_function("exp", sample_broadcast(draw_real)),
    OpInfo.from_function("square", sample_broadcast(draw_real)),
    OpInfo.from_function("abs", sample_broadcast(draw_real)),
    OpInfo.from_function("sin", sample_broadcast(draw_real)),
    OpInfo.from_function("cos", sample_broadcast(draw_real)),
    OpInfo.from_function("sign", sample_broadcast(draw_real)),
    OpInfo.from_function("floor", sample_broadcast(draw_real)),
    OpInfo.from_function("ceil", sample_broadcast(draw_real)),
    OpInfo.from_function("round", sample_broadcast(draw_real)),
    OpInfo.from_function("log", sample_broadcast(draw_positive)),
    OpInfo.from_function("log1p", sample_broadcast(draw_positive)),
    OpInfo.from_function("log2", sample_broadcast(draw_positive)),
    OpInfo.from_function("log10", sample_broadcast(draw_positive)),
    OpInfo.from_function("sqrt", sample_broadcast(draw_positive)),
    OpInfo.from_function("rsqrt", sample_broadcast(draw_positive)),
    OpInfo.from_function("reciprocal", sample_broadcast(draw_positive)),
    OpInfo.from_function("add", sample_broadcast(draw_real, draw_real, options={"alpha": [1, 0.5]}), "add with alpha"),
    OpInfo.from_function("sub", sample_broadcast(draw_real, draw_real, options={"alpha": [1, 0.5]}), "sub with alpha"),
    OpInfo.from_function("tan", sample_broadcast(draw_probability)),
    OpInfo.from_function("maximum", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_function("minimum", sample_broadcast(draw_real, draw_real)),
    OpInfo.from_function("clamp", sample_broadcast(draw_real, options={"min": [-1.0, None], "max": [0.7]})),
    OpInfo("clamp between tensors", lambda lib, x, low: x.clamp(low, low + 1), sample_broadcast(draw_real, draw_real)),
    OpInfo.from_function("where", sample_broadcast(draw_boolean, draw_real, draw_real)),
    OpInfo("masked_fill", lambda lib, x, mask: x.masked_fill(mask, 2.0), sample_same_shape(draw_real, draw_boolean)),
    # Activations
    OpInfo.from_function("sigmoid", sample_broadcast(draw_real)),
    OpInfo.from_function("tanh", sample_broadcast(draw_real)),
    OpInfo.from_function("relu", sample_broadcast(draw_real)),
    OpInfo.from_functional("leaky_relu", sample_broadcast(draw_real, options={"negative_slope": [0.01, 0.3]})),
    OpInfo.from_functional("softplus", sample_broadcast(draw_real, options={"beta": [1, 2.0]})),
    OpInfo.from_function("softmax", sample_with_dim()),
    OpInfo.from_function("log_softmax", sample_with_dim()),
    OpInfo.from_function("logsumexp", sample_with_dim(keepdim=True, min_side=1)),
    # Reductions
    OpInfo.from_function("sum", sample_with_dim(**ANY_AXES)),
    OpInfo.from_function("mean", sample_with_dim(**ANY_AXES, min_side=1)),
    OpInfo.from_function("prod", sample_with_dim(draw_with_zeros, "optional", keepdim=True)),
    OpInfo.from_function("amax", sample_with_dim(**ANY_AXES, min_side=1)),
    OpInfo.from_function("amin", sample_with_dim(**ANY_AXES, min_side=1)),
    OpInfo.from_function("max", sample_broadcast(draw_real, min_side=1)),
    OpInfo.from_function("min", sample_broadcast(draw_real, min_side=1)),
    OpInfo("max along", lambda lib, x, **options: x.max(**options).values, sample_with_dim(keepdim=True, min_side=1)),
    OpInfo("min along", lambda lib, x, **options: x.min(**options).values, sample_with_dim(keepdim=True, min_side=1)),
    OpInfo.from_function("var", sample_with_dim(**ANY_AXES, options=CORRECTION, min_dims=1, min_side=2)),
    OpInfo.from_function("std", sample_with_dim(**ANY_AXES, options=CORRECTION, min_dims=1, min_side=2)),
    OpInfo.from_function("norm", sample_with_dim(**ANY_AXES, options={"p": [2, 1, 3, float("inf")]}, min_side=1)),
    OpInfo.from_function("cumsum", sample_with_dim()),
    OpInfo(
        "sort",
        lambda lib, x, **options: x.sort(**options).values,
        sample_with_dim(min_dims=1, options={"descending": [False, True]}),
    ),
    OpInfo("topk", lambda lib, x, dim: x.topk(2, dim).values, sample_with_dim(min_dims=1, min_side=2)),
    # Shapes
    OpInfo.from_method("clone", sample_broadcast(draw_real)),
    OpInfo("reshape", lambda lib, x: x.reshape(x.shape[::-1]), sample_broadcast(draw_real)),
    OpInfo("flatten", lambda lib, x, dim: x.flatten(dim), sample_with_dim()),
    OpInfo.from_method("squeeze", sample_with_dim(axes="optional")),
    OpInfo.from_method("unsqueeze", sample_with_dim()),
    OpInfo.from_method("transpose", sample_two_axes),
    OpInfo.from_function("permute", sample_permutation),
    OpInfo("flip", lambda lib, x, dim: x.flip(dim), sample_with_dim(min_dims=1)),
    OpInfo(
        "expand", lambda lib, x: x.expand(2, *[3 if size == 1 else -1 for size in x.shape]), sample_broadcast(draw_real)
    ),
    OpInfo("repeat", lambda lib, x: x.repeat(*[2] * (x.ndim + 1)), sample_broadcast(draw_real, max_dims=2)),
    OpInfo("cat", lambda lib, x, y, dim: lib.cat([x, y, x], dim), sample_cat),
    OpInfo(
        "stack",
        lambda lib, x, y, dim: lib.stack([x, y, x], dim),
        sample_same_shape(draw_real, draw_real, options={"dim": [0, -1]}),
    ),
    OpInfo(
        "split",
        lambda lib, x, dim: x.split(2, dim)[-1] * x.chunk(2, dim)[0].sum(),
        sample_with_dim(min_dims=1, min_side=1),
    ),
    # Indexing
    OpInfo("index", lambda lib, x, index: x[index], sample_cases(*[((3, 3), {"index": index}) for index in INDICES])),
    OpInfo("gather", lambda lib, x, index, dim: x.gather(dim, index), sample_gather),
    OpInfo(
        "assign",
        assign_at_index,
        sample_cases(
            ((3, 2), (2,), {"index": 1}),
            ((3, 2), (), {"index": slice(1, None)}),
            ((3, 2), (1, 2), {"index": -1}),
            ((3, 2), (2, 1), {"index": [2, 0]}),
            ((), (), {"index": ...}),
            ((3,), (2,), {"index": [True, False, True]}),
        ),
    ),
    OpInfo("scatter along", lambda lib, x, y: x.scatter(1, lib.tensor([[2], [0]]), y), sample_cases(((2, 3), (2, 1)))),
    OpInfo("index_add", lambda lib, x, y: x.index_add(-1, lib.tensor([2, 2]), y), sample_cases(((2, 3), (2, 2)))),
    OpInfo(
        "repeat_interleave",
        lambda lib, x, **options: x.repeat_interleave(2, **options),
        sample_with_dim(axes="optional", min_dims=1),
    ),
    OpInfo("meshgrid", lambda lib, x, y: lib.stack(lib.meshgrid(x, y, indexing="xy")), sample_cases(((2,), (3,)))),
    OpInfo.from_function("tril", sample_broadcast(draw_real, options={"diagonal": [0, 1, -1]}, min_dims=2)),
    OpInfo.from_function("triu", sample_broadcast(draw_real, options={"diagonal": [0, 1, -1]}, min_dims=2)),
    OpInfo.from_function("diag", sample_broadcast(draw_real, min_dims=1, max_dims=2)),
    # Linear algebra
    OpInfo.from_operator("matmul", sample_matmul),
    OpInfo.from_function("matmul", sample_cases(((2, 3), (3, 4))), "matmul of matrices"),
    OpInfo.from_function("dot", sample_same_shape(draw_real, draw_real, min_dims=1, max_dims=1)),
    OpInfo.from_function("outer", sample_cases(((2,), (3,)), ((2,), (2,)), ((1,), (0,)))),
    OpInfo.from_method("trace", sample_same_shape(draw_real, min_dims=2, max_dims=2)),
    OpInfo("einsum", lambda lib, *operands, equation: lib.einsum(equation, *operands), sample_cases(*EINSUMS)),
    OpInfo.from_functional(
        "linear",
        sample_cases(
            ((4, 3), (2, 3), (2,)),
            ((3,), (2, 3), (2,)),
            ((2, 2, 3), (2, 3), (2,)),
            ((3, 3), (3, 3)),
            ((0, 3), (2, 3), (2,)),
            ((1, 1), (1, 1), (1,)),
        ),
    ),
    # Losses
    OpInfo.from_functional("mse_loss", sample_same_shape(draw_real, draw_real, options=REDUCTION_OPTIONS, min_side=1)),
    OpInfo.from_functional(
        "binary_cross_entropy",
        sample_same_shape(draw_probability, draw_probability, options=REDUCTION_OPTIONS, min_side=1),
    ),
    OpInfo.from_functional(
        "binary_cross_entropy_with_logits",
        sample_same_shape(draw_real, draw_probability, options=REDUCTION_OPTIONS, min_side=1),
    ),
    OpInfo(
        "weighted binary cross-entropy",
        lambda lib, z: lib.nn.functional.binary_cross_entropy_with_logits(
            z, lib.ones_like(z) * 0.3, lib.ones_like(z) * 2, pos_weight=lib.tensor([1, 2, 3], dtype=z.dtype)
        ),
        SAMPLE_MATRIX,
    ),
    OpInfo.from_functional("cross_entropy", sample_cross_entropy),
    OpInfo.from_functional(
        "cross_entropy", lambda choose, rng: sample_cross_entropy(choose, rng, soft=True), "cross_entropy, any targets"
    ),
    OpInfo(
        "cross_entropy, probabilities",
        call_cross_entropy_with_probabilities,
        sample_same_shape(lambda rng, _: draw_real(rng, (2, 2)), options=REDUCTION_OPTIONS),
    ),
    OpInfo(
        "cross_entropy, weighted labels",
        call_weighted_cross_entropy,
        lambda choose, rng: sample_cross_entropy(choose, rng, with_options=True),
    ),
    OpInfo(
        "cross_entropy, weighted targets",
        call_weighted_cross_entropy,
        lambda choose, rng: sample_cross_entropy(choose, rng, True, True),
    ),
    # The ops that rules are written with, each against an equivalent PyTorch expression
    OpInfo(
        "gate",
        lambda lib, x, mask: comparison.apply_mask(x, mask),
        sample_broadcast(draw_real, draw_boolean),
        lambda lib, x, mask: x * mask,
    ),
    OpInfo(
        "zero_as_one",
        lambda lib, x: comparison.zero_as_one(x, True),
        sample_broadcast(draw_real),
        lambda lib, x: x + (x == 0),
    ),
    OpInfo("sum_to", lambda lib, x: sum_to(x, (1, 3)), SAMPLE_MATRIX, lambda lib, x: x.sum(0, keepdim=True)),
    OpInfo("cast", lambda lib, x: cast(x, x.dtype), sample_broadcast(draw_real), lambda lib, x: x.clone()),
    OpInfo(
        "constant_in",
        lambda lib, x: arithmetic.constant_in(x, np.ones(x.shape, x.dtype)),
        SAMPLE_MATRIX,
        lambda lib, x: 0 * x + 1,
    ),
    OpInfo(
        "spread", lambda lib, x: reductions.spread(x, (2, 2, 3), -2), SAMPLE_MATRIX, lambda lib, x: lib.stack([x, x], 1)
    ),
    OpInfo(
        "scatter",
        lambda lib, x: indexing.scatter(x, (np.array([1, 1]),), (2, 3)),
        SAMPLE_MATRIX,
        lambda lib, x: lib.stack([0 * x[0], x.sum(0)]),
    ),
    OpInfo(
        "product_of_others",
        lambda lib, x, dim: reductions.product_of_others(x, dim),
        sample_with_dim(),
        lambda lib, x, dim: x.prod(dim, keepdim=True) / x,
    ),
    # Ops with no derivative
    OpInfo.from_operator("gt", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    OpInfo.from_operator("ge", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    OpInfo.from_operator("lt", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    OpInfo.from_operator("le", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    OpInfo.from_operator("eq", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    OpInfo.from_operator("ne", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    OpInfo(
        "boolean",
        lambda lib, x: ((x > 0) & (x < 1)) | ~((x < -1) ^ (x < 0)),
        sample_broadcast(draw_real),
        differentiable=False,
    ),
    OpInfo.from_function("isnan", sample_broadcast(draw_real), differentiable=False),
    OpInfo.from_function("isinf", sample_broadcast(draw_real), differentiable=False),
    OpInfo.from_function("isfinite", sample_broadcast(draw_real), differentiable=False),
    OpInfo.from_function("all", sample_with_dim(draw_with_zeros, **ANY_AXES), differentiable=False),
    OpInfo.from_function("any", sample_with_dim(draw_with_zeros, **ANY_AXES), differentiable=False),
    OpInfo.from_function("argmax", sample_with_dim(axes="optional", keepdim=True, min_side=1), differentiable=False),
    OpInfo.from_function("argmin", sample_with_dim(axes="optional", keepdim=True, min_side=1), differentiable=False),
    OpInfo.from_function(
        "argsort", sample_with_dim(min_dims=1, options={"descending": [False, True]}), differentiable=False
    ),
    OpInfo.from_function("nonzero", sample_broadcast(draw_with_zeros, min_dims=1), differentiable=False),
    OpInfo("one_hot", lambda lib, x: lib.nn.functional.one_hot(x.argmax(1), 3), SAMPLE_MATRIX, differentiable=False),
    OpInfo(
        "count",
        lambda lib, x: reductions.count(x, -1),
        SAMPLE_MATRIX,
        lambda lib, x: lib.tensor(3),
        differentiable=False,
    ),
    OpInfo(
        "first",
        lambda lib, x: sorting.first(x > -5, 1),
        SAMPLE_MATRIX,
        lambda lib, x: lib.tensor([[True, False, False]] * 2),
        differentiable=False,
    ),
    OpInfo.from_function("isclose", sample_broadcast(draw_with_zeros, draw_with_zeros), differentiable=False),
    *less_common.OP_INFOS,
    *nn.OP_INFOS,
]
DIFFERENTIABLE_OP_INFOS = [info for info in OP_INFOS if info.differentiable]
