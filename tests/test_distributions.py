import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import distributions

WEIGHTS = [[0.2, 0.5, 0.9], [0.7, 0.1, 0.3]]
CASES = [
    ("Normal", {"loc": WEIGHTS, "scale": [0.5, 1.0, 2.0]}, [1.0, -2.0, 0.0]),
    ("Uniform", {"low": WEIGHTS, "high": [1.5, 2.0, 3.0]}, [1.0, 1.2, 2.0]),
    ("Bernoulli", {"probs": WEIGHTS}, [1.0, 0.0, 1.0]),
    ("Bernoulli", {"logits": [-30.0, 0.5, 30.0]}, [1.0, 0.0, 1.0]),
    ("Categorical", {"probs": WEIGHTS}, [[2, 0], [1, 1], [0, 2]]),
    ("Categorical", {"probs": [0.0, 1.0, 3.0]}, 2),
    ("Categorical", {"logits": [0.5, -np.inf, 2.0]}, [0, 2]),
    ("Multinomial", {"total_count": 4, "probs": WEIGHTS}, [1.0, 0.0, 3.0]),
]


def compute_results(lib, module, name, parameters, value):
    tensors = {
        key: lib.tensor(np.array(values), requires_grad=True)
        for key, values in parameters.items()
        if key != "total_count"
    }
    distribution = getattr(module, name)(**parameters | tensors)
    outputs = [distribution.log_prob(lib.tensor(np.array(value)))]
    outputs += [] if name == "Multinomial" else [distribution.entropy()]
    sum(output.sum() for output in outputs).backward()
    sample = distribution.sample((4,))
    assert not sample.requires_grad
    return [*(tensor.detach().numpy() for tensor in [*outputs, *(t.grad for t in tensors.values())]), sample.shape]


@pytest.mark.parametrize(("name", "parameters", "value"), CASES)
def test_log_prob_entropy_and_gradients_match_pytorch(torch, name, parameters, value):
    expected_results = compute_results(torch, torch.distributions, name, parameters, value)
    for actual, expected in zip(
        compute_results(al, distributions, name, parameters, value), expected_results, strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)


def test_rsample_estimates_the_gradient_of_an_expectation():
    loc, scale = al.variable(1.0), al.variable(2.0)
    (distributions.Normal(loc, scale).rsample((100_000,)) ** 2).mean().backward()  # E[x²] = loc² + scale²
    assert (loc.grad.item(), scale.grad.item()) == pytest.approx((2, 4), abs=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: distributions.Normal(0.0, al.tensor([1.0, -2.0])), "scale must be positive, but it contains -2"),
        (lambda: distributions.Bernoulli(1.5), "probs must be from 0 to 1"),
        (lambda: distributions.Categorical(), "either probs or logits"),
        (lambda: distributions.Categorical(al.ones(3)).log_prob(al.tensor(3)), "from 0 to 2, but it contains 3"),
    ],
)
def test_invalid_argument_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
