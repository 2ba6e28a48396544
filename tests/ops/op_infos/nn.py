"""The entries of the table of ops for convolution, pooling, normalization, recurrence and the remaining losses."""

import numpy as np
from scipy.sparse import csr_array

from autograd_lite.ops import activations, convolution, dropout, normalization, pooling, sparse
from autograd_lite.ops.windows import make_window
from tests.ops.op_infos.op_info import (
    REDUCTION_OPTIONS,
    OpInfo,
    choose_options,
    choose_shape,
    draw_boolean,
    draw_positive,
    draw_real,
    sample_broadcast,
    sample_cases,
    sample_same_shape,
)

IMAGE, FILTERS, OUTPUT = (2, 2, 5, 4), (3, 2, 3, 2), (2, 3, 3, 5)
WINDOW = make_window((5, 4), (3, 2), (2, 1), 1, 1)
WINDOW_OPTIONS = {"stride": (2, 1), "padding": 1}
POOL_INPUT = np.random.default_rng(0).normal(size=IMAGE)
POOL_OUTPUT = pooling.max_pool(POOL_INPUT, WINDOW)
MATRIX = np.array([[0.0, 2, 0], [1, 0, -3], [0, 0, 0], [4, 0, 0]])


def choose_sizes(choose, axis_count, *choices):
    return tuple(choose(choices) for _ in range(axis_count))


def choose_image_shape(choose, channels, spans, paddings):
    """An image shape that is large enough for the window, sometimes with no batch axis."""
    sides = [max(span - 2 * pad, 1) + choose(range(5)) for span, pad in zip(spans, paddings, strict=True)]
    return (*choose([(2,), (3,), (1,), (), (0,)]), channels, *sides)


def sample_conv(axis_count):
    def sample(choose, rng):
        kernel, dilation = choose_sizes(choose, axis_count, 3, 2, 1), choose_sizes(choose, axis_count, 1, 2)
        stride, padding = choose_sizes(choose, axis_count, 1, 2, 3), choose_sizes(choose, axis_count, 0, 1, 3)
        groups, channels, filters = choose([1, 1, 2]), *choose_sizes(choose, 2, 2, 1)
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
        shapes = [choose_image_shape(choose, groups * channels, spans, padding), (groups * filters, channels, *kernel)]
        shapes += [(groups * filters,)] * choose([False, True])
        options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        return [draw_real(rng, shape) for shape in shapes], options

    return sample


def sample_pool(axis_count, **choices):
    def sample(choose, rng):
        kernel = choose_sizes(choose, axis_count, 2, 3, 1)
        padding = tuple(choose(range(k // 2 + 1)) for k in kernel)
        options = {"kernel_size": kernel, "padding": padding, "ceil_mode": choose([False, True])}
        options |= {"stride": choose([None, choose_sizes(choose, axis_count, 1, 2, 3)])}
        options |= choose_options(choose, choices)
        spans = [(k - 1) * options.get("dilation", 1) + 1 for k in kernel]
        return [draw_real(rng, choose_image_shape(choose, 2, spans, [0] * axis_count))], options

    return sample


def apply_adjoint(torch, linear, shape, y):
    """The transpose of a linear map, applied to y: by definition, its backward pass."""
    x = torch.zeros(shape, dtype=y.dtype, requires_grad=True)
    return torch.autograd.grad(linear(x), x, y, create_graph=True)[0]


def gather_window_maxima(torch, values):
    _, indices = torch.nn.functional.max_pool2d(torch.tensor(POOL_INPUT), (3, 2), **WINDOW_OPTIONS, return_indices=True)
    return values.flatten(2).gather(2, indices.flatten(2)).reshape(indices.shape)


def sample_labeled(max_dims, **choices):
    def sample(choose, rng):
        shape = choose_shape(choose, min_dims=1, max_dims=max_dims, min_side=1)
        axis = min(1, len(shape) - 1)
        labels = rng.integers(shape[axis], size=shape[:axis] + shape[axis + 1 :])
        options = choose_options(choose, REDUCTION_OPTIONS | choices)
        if choose([False, True]):
            options["weight"] = draw_positive(rng, shape[axis])
        if "ignore_index" in options and (labels == options["ignore_index"]).all():
            del options["ignore_index"]
        return [draw_real(rng, shape), labels], options

    return sample


def make_weighted_call(name):
    def call(lib, scores, labels, weight=None, **options):
        weight = None if weight is None else lib.tensor(weight)
        return getattr(lib.nn.functional, name)(scores, labels, weight=weight, **options)

    return call


def draw_signs(rng, shape):
    return rng.choice([-1, 1], shape)


def compute_expected_hinge(torch, scores, labels, reduction):
    losses = torch.relu(1 - labels * scores)
    return losses if reduction == "none" else getattr(losses, reduction)()


def compute_expected_normal_pdf(torch, x):
    return torch.distributions.Normal(x.new_zeros(()), x.new_ones(())).log_prob(x).exp()


OP_INFOS = [
    OpInfo.from_functional("conv1d", sample_conv(1)),
    OpInfo.from_functional("conv2d", sample_conv(2)),
    OpInfo(
        "conv_transpose",
        lambda lib, y, w: convolution.conv_transpose(y, w, WINDOW),
        sample_cases((OUTPUT, FILTERS)),
        lambda lib, y, w: lib.nn.functional.conv_transpose2d(y, w, **WINDOW_OPTIONS),
    ),
    OpInfo(
        "conv_weight",
        lambda lib, x, y: convolution.conv_weight(x, y, WINDOW),
        sample_cases((IMAGE, OUTPUT)),
        lambda lib, x, y: apply_adjoint(lib, lambda w: lib.nn.functional.conv2d(x, w, **WINDOW_OPTIONS), FILTERS, y),
    ),
    OpInfo.from_functional("max_pool1d", sample_cases(((2, 4), {"kernel_size": 2})), "max_pool1d with defaults"),
    OpInfo.from_functional("max_pool1d", sample_pool(1, dilation=[1, 2])),
    OpInfo.from_functional("max_pool2d", sample_pool(2, dilation=[1, 2])),
    OpInfo.from_functional("avg_pool1d", sample_pool(1, count_include_pad=[True, False])),
    OpInfo.from_functional("avg_pool2d", sample_pool(2, count_include_pad=[True, False])),
    OpInfo.from_functional(
        "adaptive_avg_pool2d", sample_cases(*[((2, 2, 5, 4), {"output_size": size}) for size in (1, 2, (3, 7))])
    ),
    OpInfo(
        "max_pick", lambda lib, v: pooling.max_pick(v, POOL_INPUT, WINDOW), sample_cases((IMAGE,)), gather_window_maxima
    ),
    OpInfo(
        "max_unpool",
        lambda lib, y: pooling.max_unpool(y, POOL_INPUT, WINDOW),
        sample_cases((POOL_OUTPUT.shape,)),
        lambda lib, y: apply_adjoint(lib, lambda values: gather_window_maxima(lib, values), IMAGE, y),
    ),
    OpInfo(
        "avg_unpool",
        lambda lib, y: pooling.avg_unpool(y, WINDOW, 6),
        sample_cases((POOL_OUTPUT.shape,)),
        lambda lib, y: apply_adjoint(
            lib, lambda x: lib.nn.functional.avg_pool2d(x, (3, 2), **WINDOW_OPTIONS), IMAGE, y
        ),
    ),
    OpInfo(
        "batch_norm",
        lambda lib, x, *affine: lib.nn.functional.batch_norm(x, None, None, *affine, training=True, eps=0.01),
        sample_cases(
            ((4, 3), (3,), (3,)), ((3, 3, 3), (3,), (3,)), ((1, 2, 2, 2), (2,), (2,)), ((3, 1),), ((3, 2), (2,))
        ),
    ),
    OpInfo(
        "layer_norm",
        lambda lib, x, *affine, shape: lib.nn.functional.layer_norm(x, shape, *affine, eps=0.01),
        sample_cases(
            ((3, 3), (3,), (3,), {"shape": (3,)}),
            ((2, 2, 3), (2, 3), (2, 3), {"shape": (2, 3)}),
            ((4,), {"shape": (4,)}),
            ((0, 3), (3,), {"shape": (3,)}),
        ),
    ),
    OpInfo(
        "standardize",
        lambda lib, x: normalization.standardize(x, (1,), 0.01),
        sample_cases(((3, 3),)),
        lambda lib, x: lib.nn.functional.layer_norm(x, (3,), eps=0.01),
    ),
    OpInfo(
        "deviation",
        lambda lib, x: normalization.deviation(x, (0, 2), 0.01),
        sample_cases(((2, 2, 2),)),
        lambda lib, x: (x.var((0, 2), correction=0, keepdim=True) + 0.01).sqrt(),
    ),
    OpInfo(
        "sparse_mm",
        lambda lib, x: lib.nn.functional.sparse_mm(csr_array(MATRIX), x),
        sample_cases(((3, 2),), ((3,),), ((3, 1),), ((3, 0),)),
        lambda lib, x: lib.tensor(MATRIX) @ x,
    ),
    OpInfo(
        "sparse_mm_transposed",
        lambda lib, x: sparse.sparse_mm_transposed(x, csr_array(MATRIX, dtype=x.dtype)),
        sample_cases(((4, 2),), ((4,),)),
        lambda lib, x: lib.tensor(MATRIX.T) @ x,
    ),
    OpInfo(
        "embedding",
        lambda lib, weight, **options: lib.nn.functional.embedding(lib.tensor([[0, 2], [2, 2]]), weight, **options),
        sample_cases(((3, 2),), ((4, 1),)),
    ),
    OpInfo(
        "dropout",
        lambda lib, x, kept: dropout.dropout_op(x, kept, 1.25),
        sample_same_shape(draw_real, draw_boolean),
        lambda lib, x, kept: x * kept * 1.25,
    ),
    OpInfo.from_functional(
        "prelu", sample_cases(((3, 3), (3,)), ((2, 2, 2), (2,)), ((2, 3, 2), (1,)), ((3,), (1,)), ((), (1,)))
    ),
    OpInfo.from_functional("elu", sample_broadcast(draw_real, options={"alpha": [1.0, 0.5]})),
    OpInfo.from_functional("gelu", sample_broadcast(draw_real, options={"approximate": ["none", "tanh"]})),
    OpInfo.from_functional("silu", sample_broadcast(draw_real)),
    OpInfo.from_functional("logsigmoid", sample_broadcast(draw_real)),
    OpInfo(
        "normal_cdf",
        lambda lib, x: activations.normal_cdf(x),
        sample_broadcast(draw_real),
        lambda lib, x: lib.special.ndtr(x),
    ),
    OpInfo(
        "normal_pdf", lambda lib, x: activations.normal_pdf(x), sample_broadcast(draw_real), compute_expected_normal_pdf
    ),
    OpInfo(
        "sum_of_products",
        lambda lib, a, b, **options: normalization.sum_of_products(a, b, **options),
        sample_same_shape(
            draw_real, draw_real, options={"dim": [(0,), (0, 1), (1,)], "keepdim": [False, True]}, min_dims=2
        ),
        lambda lib, a, b, **options: (a * b).sum(**options),
    ),
    OpInfo.from_functional(
        "pad", sample_cases(((2, 2), {"pad": (1, 2)}), ((2, 2, 3), {"pad": (0, 1, 2, 0), "value": -1.5}))
    ),
    OpInfo.from_functional("normalize", sample_cases(((3, 3),), ((2, 3), {"p": 1, "dim": 0}))),
    OpInfo.from_functional(
        "cosine_similarity", sample_cases(((3, 3), (3, 3)), ((2, 3), (3,)), ((3,), (3,), {"dim": 0}))
    ),
    OpInfo.from_functional("l1_loss", sample_same_shape(draw_real, draw_real, options=REDUCTION_OPTIONS, min_side=1)),
    OpInfo.from_functional(
        "huber_loss",
        sample_same_shape(draw_real, draw_real, options={**REDUCTION_OPTIONS, "delta": [1.0, 0.5]}, min_side=1),
    ),
    OpInfo.from_functional(
        "smooth_l1_loss",
        sample_same_shape(draw_real, draw_real, options={**REDUCTION_OPTIONS, "beta": [1.0, 0.5, 0.0]}, min_side=1),
    ),
    OpInfo.from_functional(
        "hinge_loss",
        sample_same_shape(draw_real, draw_signs, options=REDUCTION_OPTIONS, min_side=1),
        oracle=compute_expected_hinge,
    ),
    OpInfo("nll_loss", make_weighted_call("nll_loss"), sample_labeled(3, ignore_index=[-100, 1])),
    OpInfo(
        "multi_margin_loss", make_weighted_call("multi_margin_loss"), sample_labeled(2, p=[1, 2], margin=[1.0, 0.5])
    ),
]
