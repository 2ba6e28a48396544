"""`autograd.Function`, against PyTorch."""

import gc
import weakref

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.graph.errors import LeftGraphError


def make_function(lib, forward, backward, setup_context=None):
    methods = {"forward": forward, "backward": backward, "setup_context": setup_context}
    return type("Custom", (lib.autograd.Function,), {name: staticmethod(f) for name, f in methods.items() if f})


def make_input(lib, values=(0.5, -1.0, 2.0)):
    return lib.tensor(values, requires_grad=True)


def make_cube(lib, factor=3):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    return make_function(lib, forward, lambda ctx, g: g * factor * ctx.saved_tensors[0] ** 2)


def make_exp(lib):
    def forward(ctx, x):
        result = x.exp()
        ctx.save_for_backward(None, result)
        return result

    return make_function(lib, forward, lambda ctx, g: g * ctx.saved_tensors[1])


def make_sine_with_attribute(lib):
    def forward(ctx, x):
        ctx.x = x
        return x.sin()

    return make_function(lib, forward, lambda ctx, g: g * ctx.x.cos())


def make_power_with_setup_context(lib):
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.exponent = inputs[1]

    def backward(ctx, g):
        return g * ctx.exponent * ctx.saved_tensors[0] ** (ctx.exponent - 1), None

    return make_function(lib, lambda x, exponent=4: x**exponent, backward, setup_context)


def make_relu_with_assignment(lib):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp(min=0)

    def backward(ctx, g):
        gradient = g.clone()
        gradient[ctx.saved_tensors[0] < 0] = 0
        return gradient

    return make_function(lib, forward, backward)


def make_numpy_sine(lib):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return lib.from_numpy(np.asarray(np.sin(x.detach().numpy())))

    def backward(ctx, g):
        return g * lib.from_numpy(np.asarray(np.cos(ctx.saved_tensors[0].detach().numpy())))

    return make_function(lib, forward, backward)


def make_square_with_nested_function(lib):
    """Its backward calls a second function, whose forward uses NumPy."""

    def multiply(ctx, x, g):
        ctx.save_for_backward(x, g)
        return lib.from_numpy(2 * x.detach().numpy() * g.detach().numpy())

    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    inner = make_function(lib, multiply, lambda ctx, h: tuple(2 * h * t for t in ctx.saved_tensors[::-1]))
    return make_function(lib, forward, lambda ctx, g: inner.apply(ctx.saved_tensors[0], g))


TWICE_DIFFERENTIABLE = [
    make_cube, make_exp, make_sine_with_attribute, make_power_with_setup_context, make_relu_with_assignment,
    make_square_with_nested_function,
]  # fmt: skip


@pytest.mark.parametrize("make", TWICE_DIFFERENTIABLE)
def test_first_and_second_derivatives_match_pytorch(compare_with_pytorch, make):
    def run_program(lib):
        x = make_input(lib)
        y = make(lib).apply(x)
        (first,) = lib.autograd.grad((y * y).sum(), x, create_graph=True)
        (first * x).sum().backward()
        return y, first, x.grad, type(y.grad_fn).__name__

    compare_with_pytorch(run_program)


@pytest.mark.parametrize("make", [*TWICE_DIFFERENTIABLE, make_numpy_sine])
def test_gradcheck_accepts_and_trace_matches_backward(make):
    function, x = make(al), make_input(al)
    assert al.gradcheck(function.apply, [x])
    loss = (function.apply(x) ** 2).sum()
    loss.backward()
    steps = al.trace(loss)
    assert steps.backward[-1].edge.total.tolist() == x.grad.tolist()
    assert "Custom(x" in str(steps)
    assert "Custom" in al.draw(loss).svg


def test_backward_runs_once_and_may_return_none(compare_with_pytorch):
    def run_program(lib):
        calls = []

        def forward(ctx, x, scale, y, unused, constant):
            ctx.save_for_backward(x, y)
            ctx.scale = scale
            return scale * x * y + constant

        def backward(ctx, g):
            calls.append((ctx.needs_input_grad, lib.is_grad_enabled(), g.requires_grad))
            x, y = ctx.saved_tensors
            return g * ctx.scale * y, None, g * ctx.scale * x, None, None, None  # an extra None is allowed

        x, y, unused = make_input(lib), make_input(lib, 3.0), make_input(lib)
        loss = make_function(lib, forward, backward).apply(x, 2.0, y, unused, lib.ones(3)).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        return calls, x.grad, y.grad, unused.grad

    compare_with_pytorch(run_program)


def test_several_outputs_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        calls = []

        def forward(ctx, x):
            exponential, sign = x.exp(), x.sign()
            ctx.save_for_backward(x, exponential)
            ctx.mark_non_differentiable(sign)
            return exponential, (x * x).sum(), sign, x.argmax(), "text", x.reshape(3, 1) * 2

        def backward(ctx, *gradients):
            calls.append([g if g is None else g.detach() for g in gradients])
            x, exponential = ctx.saved_tensors
            return gradients[0] * exponential + gradients[1] * 2 * x + 2 * gradients[5][:, 0]

        x = make_input(lib)
        outputs = make_function(lib, forward, backward).apply(x)
        (first,) = lib.autograd.grad(outputs[0].sum() * outputs[1], x, create_graph=True)
        first.sum().backward()
        return outputs, first, x.grad, calls

    compare_with_pytorch(run_program)


def test_mark_dirty_and_returned_input_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        def forward(ctx, x):
            ctx.mark_dirty(x)
            ctx.save_for_backward(x.exp_())
            return x

        inplace_exp = make_function(lib, forward, lambda ctx, g: g * ctx.saved_tensors[0])
        reverse_gradient = make_function(lib, lambda ctx, x: x, lambda ctx, g: -g)
        x = make_input(lib)
        h = x * 2
        result = inplace_exp.apply(h)
        (reverse_gradient.apply(h).sum() + reverse_gradient.apply(x).sum()).backward()
        with lib.no_grad():
            untracked = make_cube(lib).apply(x)
        return result is h, h, x.grad, x.is_leaf, untracked

    compare_with_pytorch(run_program)


def test_formula_is_derived_from_backward():
    x = al.variable(2.0)
    y = make_cube(al).apply(x)
    assert str(al.trace(y).backward[0].formula) == "∂y/∂x = 3x² = 12"


def test_numpy_backward_has_no_formula_and_no_second_derivative():
    x = make_input(al)
    y = make_numpy_sine(al).apply(x)
    loss = y.sum()
    assert str(al.trace(loss).backward[-1].formula) == "∂loss/∂x = Custom_backward(∂loss/∂y, x)"
    (first,) = al.grad(loss, x, create_graph=True)
    assert first.tolist() == np.cos(x.numpy()).tolist()
    with pytest.raises(LeftGraphError, match="Custom has no second derivative"):
        first.sum().backward()


def test_once_differentiable_raises_for_second_derivative():
    function = make_cube(al)
    function.backward = staticmethod(al.autograd.function.once_differentiable(function.backward))
    x = al.variable(2.0)
    (first,) = al.grad(function.apply(x), x, create_graph=True)
    assert first.item() == 12
    with pytest.raises(LeftGraphError, match="once_differentiable"):
        first.backward()


def test_gradcheck_names_a_wrong_backward():
    with pytest.raises(RuntimeError, match=r"Custom's rule for x.*a factor is lost"):
        al.gradcheck(make_cube(al, factor=6).apply, [make_input(al)])
    with pytest.raises(RuntimeError, match="Custom's rule for x"):
        al.gradcheck(make_function(al, lambda ctx, x: x * 2, lambda ctx, g: None).apply, [make_input(al)])


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, g: g, al.GraphError, "returned 1 gradients, but forward got 2 arguments"),
        (lambda ctx, g: (g, g), al.GraphError, "argument 1, which is not a tensor"),
        (lambda ctx, g: (g[:2], None), al.ShapeError, r"Custom for x returned shape \(2,\)"),
        (lambda ctx, g: (2.0, None), TypeError, "returned 2.0 for argument 0"),
    ],
)
def test_invalid_gradients_raise(backward, error, message):
    y = make_function(al, lambda ctx, x, scale: x * scale, backward).apply(make_input(al), 2.0)
    with pytest.raises(error, match=message):
        y.sum().backward()


def test_invalid_calls_raise():
    x = make_input(al)
    with pytest.raises(TypeError, match=r"Write Custom\.apply"):
        make_cube(al)()(x)
    with pytest.raises(NotImplementedError, match="no backward"):
        make_function(al, lambda ctx, x: x, None).apply(x)
    with pytest.raises(TypeError, match="must return a tensor"):
        make_function(al, lambda ctx, x: x.numpy(), print).apply(x)
    with pytest.raises(TypeError, match="gradient would be lost"):
        make_function(al, lambda ctx, items: items[0], print).apply([x])
    with pytest.raises(TypeError, match="Store it as an attribute"):
        make_function(al, lambda ctx, x: ctx.save_for_backward(2.0), print).apply(x)


def test_graph_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        y = make_exp(al).apply(make_input(al))
        y.register_hook(lambda g: g)
        al.grad(y.sum(), y, create_graph=True)
        y.sum().backward()
        node_ref = weakref.ref(y._node)
        del y
        assert node_ref() is None
    finally:
        gc.enable()
