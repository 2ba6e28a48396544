import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.tutor.gradcheck import GradcheckError


def get_gradcheck_error(fn, inputs):
    assert al.gradcheck(fn, inputs, raise_exception=False) is False
    with pytest.raises(GradcheckError) as exception_info:
        al.gradcheck(fn, inputs)
    return exception_info.value


def compute_logistic(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize("dtype", [al.float64, al.float32])
@pytest.mark.parametrize(
    ("fn", "point"),
    [
        (al.tanh, [[0.3, -1], [2, 0]]),
        (lambda x: (x.softmax(0), x.argmax(), x.sum()), [0.3, -1, 2]),
        (al.log, [1e-9, 1, 1e9]),
        (al.exp, [-50, 50]),
        (al.sin, 1e6),
        (lambda x: al.sin(3000 * x), 0.4),
        (lambda x: (x + 1e8 - 1e8) * 3, 0.4),
        (lambda x: (x.float() ** 3).sum(), [0.4, 2]),
        (lambda x: x * al.ones(3, dtype=al.float32) * x, 0.4),
        (lambda x: x.sum(), []),
        (lambda x: al.ones(2), [1.0]),
        (lambda x: nn.functional.dropout(x) ** 2, [1, 2, 3, 4]),
        # kinks, jumps and the edge of a domain
        (al.relu, [0, 1e-7, -1e-7]),
        (al.abs, 0),
        (al.max, [1, 3, 3]),
        (lambda x: x.max(0).values, [3, 3, 3]),
        (al.norm, [0, 0]),
        (lambda x: x.clamp(0, 1), [0, 1]),
        (lambda x: x.floor() + x.sign() + x, [0, 1]),
        (lambda x: al.where(x > 0, x + 5, 2 * x), 0),
        (lambda x: x**1.5, 0),
    ],
)
def test_correct_gradients_pass(fn, point, dtype):
    x = al.variable(point, dtype=dtype)
    before = x.numpy()
    assert al.gradcheck(fn, (x,)) is True
    assert x.grad is None
    assert x.dtype == dtype
    assert np.array_equal(x.numpy(), before)


@pytest.mark.parametrize("dtype", [al.float64, al.float32])
@pytest.mark.parametrize(
    ("rule", "forward", "mistake"),
    [
        (lambda g, out, x: g * np.sin(x), np.cos, "sign"),
        (lambda g, out, x: g * x, np.square, "scale"),
        (lambda g, out, x: g * x**2, lambda x: x**3, "scale"),
        (lambda g, out, x: g * np.ones(x.shape), np.mean, "scale"),
        (lambda g, out, x: 2 * x, np.square, "local_only"),
        (lambda g, out, x: g, np.tanh, "activation"),
        (lambda g, out, x: g * x * (1 - x), compute_logistic, "activation"),
        (lambda g, out, x: g * (1 - np.tanh(out) ** 2), np.tanh, "activation"),
        (lambda g, out, x: g, np.transpose, "transpose"),
        (lambda g, out, x: g * (x + 0.3), np.exp, None),
    ],
)
def test_error_names_faulty_op_and_mistake(rule, forward, mistake, dtype):
    custom_op = al.op(rule, name="mine")(lambda x: forward(x))
    for shape in (2, 3), (2, 2):
        w = al.variable(al.randn(shape), dtype=dtype)
        error = get_gradcheck_error(lambda w: (custom_op(w * 0.7) * 1.3).sin().sum(), w)
        assert (error.op, error.mistake) == ("mine", mistake)
        assert "mine's rule for x" in str(error)


def test_error_names_input_and_element():
    @al.op(lambda g, out, a, b: g * b, lambda g, out, a, b: g * np.where(b > 5, b, a))
    def product(a, b):
        return a * b

    error = get_gradcheck_error(
        lambda left, right: product(left, right).sum(), (al.variable([1, 2, 3]), al.variable([4, 9, 1]))
    )
    assert (error.input, error.entry) == ("right (input 1)", (1,))
    assert "backward gives 9 but finite differences give 2" in str(error)


def test_swapped_and_missing_rules_are_identified():
    swapped = al.op(lambda g, out, a, b: g * a, lambda g, out, a, b: g * b)(lambda a, b: a * b)
    missing = al.op(lambda g, out, a, b: g * b, None)(lambda a, b: a * b)
    inputs = (al.variable([0.7, 2.3]), al.variable([1.9, -0.4]))
    assert get_gradcheck_error(swapped, inputs).mistake == "wrong_operand"
    assert get_gradcheck_error(missing, inputs).mistake == "missing_path"


@pytest.mark.parametrize(
    ("fn", "point"),
    [
        (lambda x: x * x.detach(), 2.0),
        (lambda x: x.detach() * 2, 2.0),
        (lambda x: x.relu() + x.detach() / 4, 0.0),  # between the one-sided slopes, and wrong all the same
        (lambda x: x + 1e-3 * x.detach(), 2.0),
        (lambda x: 1e-6 * x * x.detach(), 2.0),
    ],
)
def test_detached_path_is_reported(fn, point):
    assert "detach" in str(get_gradcheck_error(fn, al.variable(point)))


def test_wrong_rule_at_kink_fails():
    for rule in (lambda g, out, x: g * np.where(x == 0, 5, x > 0)), (lambda g, out, x: 2 * g * (x > 0)):
        assert get_gradcheck_error(al.op(rule, name="ramp")(lambda x: np.maximum(x, 0)), al.variable(0.0)).op == "ramp"


def test_nan_gradient_fails():
    assert "sqrt" in str(get_gradcheck_error(lambda x: al.where(x > 0, x.sqrt(), 0), al.variable([-1.0, 4.0])))


def test_module_parameters_are_checked_and_restored():
    class Halved(nn.Linear):
        def forward(self, x):
            return x @ self.weight.T + (self.bias + self.bias.detach()) / 2

    x = al.randn(6, 3).float()
    correct_module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 1)).float()
    before = correct_module.state_dict()
    assert al.gradcheck(correct_module, x)
    assert all(al.equal(before[name], value) for name, value in correct_module.state_dict().items())
    assert al.gradcheck(lambda: correct_module(x).sum(), correct_module.parameters())
    assert al.gradcheck(lambda *weights: correct_module(x).sum(), tuple(correct_module.parameters()))
    assert all(parameter.dtype == al.float32 and parameter.grad is None for parameter in correct_module.parameters())
    faulty_module = Halved(3, 2)
    assert get_gradcheck_error(faulty_module, x).input == "bias"
    assert get_gradcheck_error(lambda: faulty_module(x).sum(), faulty_module).input == "bias"


def test_numbers_inner_tensors_and_duplicates_are_valid_inputs():
    x = al.variable([1.0, 2.0])
    assert al.gradcheck(lambda a, b, n: a * b**n, (np.array([1.0, 2.0]), 3.0, 2))
    assert al.gradcheck(al.mul, (x * 2, x))
    assert al.gradcheck(al.mul, (x, x))
    with al.no_grad():
        assert not al.gradcheck(lambda x: x * x.detach(), x, raise_exception=False)


def test_gradcheck_rejects_invalid_arguments():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="two results"):
        al.gradcheck(lambda x: x * rng.random(), al.variable(1.0))
    with pytest.raises(ValueError, match="nothing to check"):
        al.gradcheck(al.exp, al.tensor([1, 2]))
    with pytest.raises(TypeError, match="returns tensors"):
        al.gradcheck(lambda x: x.item(), al.variable(1.0))


@pytest.mark.parametrize("x", [1.5, [1.5, -0.3]])
def test_last_op_that_ignores_upstream_gradient_fails(x):
    square = al.op(lambda g, out, x: 2 * x)(lambda x: x * x)
    with pytest.raises(RuntimeError, match="Multiply it by the upstream gradient"):
        al.gradcheck(lambda x: square(x).sum(), al.variable(x))


def test_missing_transpose_is_identified():
    product = al.op(lambda g, out, a, b: g @ b, lambda g, out, a, b: a.T @ g)(lambda a, b: a @ b)
    with pytest.raises(RuntimeError) as exception_info:
        al.gradcheck(product, (al.randn(3, 3), al.randn(3, 3)))
    assert exception_info.value.mistake == "transpose"


def test_stored_view_of_parameter_is_checked_and_restored():
    class TiedLinear(al.nn.Module):
        def __init__(self):
            self.weight = al.nn.Parameter(al.randn(2, 2))
            self.transposed = self.weight.T

        def forward(self, x):
            return (x @ self.weight).tanh() @ self.transposed

    module = TiedLinear()
    expected = module.weight.numpy().T
    assert al.gradcheck(module, [al.randn(3, 2)])
    assert np.array_equal(module.transposed.numpy(), expected)
    module.transposed.sum().backward()
    assert module.weight.grad.tolist() == [[1, 1], [1, 1]]
