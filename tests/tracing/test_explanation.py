"""The sum over paths, against published figures and against brute-force enumeration."""

import itertools
import math

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tracing import path_search


def test_paths_match_olah_example():
    a, b = al.variable(2.0), al.variable(1.0)
    c, d = a + b, b + 1
    e = c * d
    explanation = al.explain(e, b)
    assert [(path.route, path.value) for path in explanation.paths] == [("e → d → b", 3), ("e → c → b", 2)]
    assert (explanation.total, explanation.count, explanation.remainder) == (5, 2, 0)
    assert r"\frac{\partial e}{\partial d} \times \frac{\partial d}{\partial b}" in explanation.latex
    assert b.grad is None


def test_paths_match_3_2_1_network_example():
    x = al.variable([0.1, -0.3, 1])
    W1, b1 = al.variable([[0.2, 0.5, -0.1], [0.1, -0.2, 0.3]]), al.variable([0.3, 0.6])
    y = (al.variable([0.2, 0.5]) @ (W1 @ x + b1).sigmoid() + 0.3).sigmoid()
    explanation = al.explain(y, x, index=1)
    assert [path.value for path in explanation.paths] == pytest.approx([0.005409, -0.004318], abs=5e-7)
    assert explanation.total == pytest.approx(0.001091239, abs=1e-9)


def test_paths_match_mazur_example():
    W1, W2 = al.variable([[0.15, 0.20], [0.25, 0.30]]), al.variable([[0.40, 0.45], [0.50, 0.55]])
    h = (W1 @ np.array([0.05, 0.10]) + 0.35).sigmoid()
    E = ((np.array([0.01, 0.99]) - (W2 @ h + 0.6).sigmoid()) ** 2 / 2).sum()
    assert [path.value for path in al.explain(E, h, 0).paths] == pytest.approx([0.055399425, -0.019049118], abs=1e-9)
    assert al.explain(E, W1, (0, 0)).total == pytest.approx(0.000438568, abs=1e-9)


def test_largest_paths_match_brute_force_enumeration():
    rng = np.random.default_rng(0)
    x, (A, B, C) = al.variable(rng.normal(size=4)), rng.normal(size=(3, 4, 4))
    values = [A[i, 2] * B[j, i] * C[k, j] for i, j, k in itertools.product(range(4), repeat=3)]
    explanation = al.explain((C @ (B @ (A @ x))).sum(), x, -2, most=5)
    assert [path.value for path in explanation.paths] == pytest.approx(sorted(values, key=abs)[:-6:-1])
    assert (explanation.count, explanation.exhaustive) == (64, True)
    assert explanation.remainder == pytest.approx(sum(sorted(values, key=abs)[:-5]))
    assert all(math.prod(path.factors) == pytest.approx(path.value) for path in explanation.paths)


def test_a_broadcast_has_a_path_for_each_row():
    b = al.variable([1.0, 2.0])
    L = ((np.array([[1.0, 1], [2, 5], [3, 9]]) + b) ** 2).sum()
    assert [path.value for path in al.explain(L, b, 1).paths] == [22, 14, 6]


@pytest.mark.parametrize("start", [1.0, [1.0, 2.0]])
def test_exponential_path_count_is_exact(start):
    x = h = al.variable(start)
    for _ in range(300):
        h = h + h
    explanation = al.explain(h.sum(), x, 0 if x.ndim else None)
    assert explanation.count == explanation.total == 2**300
    assert [path.value for path in explanation.paths] == [1] * 8
    assert "about 2.037e90 other" in explanation.to_text()
    assert len(explanation.to_text()) < 3000


def test_truncated_search_is_reported_and_keeps_exact_total(monkeypatch):
    monkeypatch.setattr(path_search, "SEARCH_BUDGET", 100_000)
    rng = np.random.default_rng(0)
    x, A = al.variable(rng.normal(size=30)), rng.normal(size=(30, 30))
    explanation = al.explain((A @ (A @ x)).sum(), x, 0)
    assert not explanation.exhaustive
    assert "at least" in explanation.to_text()
    assert explanation.total == pytest.approx((A @ A)[:, 0].sum())
    assert sum(path.value for path in explanation.paths) + explanation.remainder == pytest.approx(explanation.total)


def test_explain_handles_zero_and_infinite_derivatives():
    x, v = al.variable(-1.0), al.variable([0.0, 4.0])
    assert [path.factors for path in al.explain(x.relu() * 3, x).paths] == [[3, 0]]
    assert [path.value for path in al.explain(v.sqrt().sum(), v, 1).paths] == [0.25]
    assert "no path" in al.explain(v[0] * 2, v, 1).to_text()
    assert al.explain(x, x).total == 1


def test_explain_rejects_invalid_arguments():
    W, other, data = al.variable(np.ones((2, 3))), al.variable(1.0), al.ones(3)
    L = (W * data).sum()
    with pytest.raises(al.ShapeError, match=r"W has shape \(2, 3\).*index=\(0, 0\)"):
        al.explain(L, W)
    with pytest.raises(IndexError, match=r"index=\(2, 0\) is not one element"):
        al.explain(L, W, (2, 0))
    with pytest.raises(al.GraphError, match="L does not depend on other"):
        al.explain(L, other)
    with pytest.raises(al.GraphError, match="requires_grad=False"):
        al.explain(L, data, 0)
    with pytest.raises(TypeError, match="Pass the tensor itself"):
        al.explain(L.item(), W)
