"""Random graphs, differentiated in NumPy by a simulated student who makes one mistake."""

import functools
from collections import Counter

import numpy as np
import pytest

import autograd_lite as al

KINDS = ["local_only", "missing_path", "wrong_operand", "activation", "sign", "scale", "transpose", "unsummed"]
GRAPH_COUNT = 880


def compute_logistic(z):
    return np.exp(-np.logaddexp(0, -z))


# name: (the NumPy function, the op, the derivative given the input z and the output a)
UNARY = {
    "sigmoid": (compute_logistic, al.sigmoid, lambda z, a: a * (1 - a)),
    "tanh": (np.tanh, al.tanh, lambda z, a: 1 - a * a),
    "relu": (lambda z: np.maximum(z, 0), al.relu, lambda z, a: 1.0 * (z > 0)),
    "sin": (np.sin, al.sin, lambda z, a: np.cos(z)),
    "square": (np.square, lambda z: z**2, lambda z, a: 2 * z),
}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "matmul": np.matmul}


class Program:
    """Leaves, then steps of the form (op, indices of its operands), ending in one number."""

    def __init__(self, rng, has_arrays):
        n, d = rng.integers(2, 6), rng.integers(2, 5)
        shapes = [(n, d), (d, d), (d,), (n, d), ()] if has_arrays else [()] * rng.integers(2, 5)
        self.values = [np.asarray(rng.uniform(0.3, 1.5, s) * rng.choice([-1, 1], s)) for s in shapes]
        self.tensors = [al.variable(value) for value in self.values]
        self.leaf_count, self.steps = len(shapes), {}
        last = 0
        for _ in range(rng.integers(3, 14)):
            op = rng.choice([*UNARY, "add", "sub", "mul", "mul", "add"] + ["matmul"] * 2 * has_arrays)
            other = rng.choice([i for i in range(len(self.values)) if not (has_arrays and i == 1)])
            operands = (last,) if op in UNARY else (last, 1) if op == "matmul" else rng.permutation([last, other])
            last = self.add_step(op, *map(int, operands))
        if has_arrays:
            self.add_step(rng.choice(["mean", "sum"]), last)

    def add_step(self, op, *operands):
        if op in UNARY:
            numpy_function, tensor_function = UNARY[op][:2]
        else:
            numpy_function, tensor_function = BINARY.get(op) or getattr(np, op), getattr(al, op)
        self.steps[len(self.values)] = (str(op), operands)
        self.values.append(np.asarray(numpy_function(*(self.values[i] for i in operands))))
        self.tensors.append(tensor_function(*(self.tensors[i] for i in operands)))
        return len(self.values) - 1

    def list_edges(self, *ops):
        results = [
            (step_index, input_index, op, i)
            for step_index, (op, operands) in self.steps.items()
            for input_index, i in enumerate(operands)
        ]
        return [(step_index, input_index, i) for step_index, input_index, op, i in results if not ops or op in ops]

    def compute_gradient(self, wrt, fault=None, faulty_edges=()):
        grads = [np.zeros(value.shape) for value in self.values]
        grads[-1] = np.ones(())
        for step_index, input_index, i in reversed(self.list_edges()):
            (op, operands), edge_fault = (
                self.steps[step_index],
                fault if (step_index, input_index, i) in faulty_edges else None,
            )
            g, z, a = (
                np.ones_like(grads[step_index]) if edge_fault == "local" else grads[step_index],
                self.values[i],
                self.values[step_index],
            )
            if op in UNARY:
                forward, _, derivative = UNARY[op]
                wrong = {"skip": 1, "z for a": derivative(z, z), "at a": derivative(a, forward(a))}
                contribution = g * wrong.get(edge_fault, derivative(z, a)) / (2 if edge_fault == "lose" else 1)
            elif op == "mul":
                contribution = g * (z if edge_fault == "same" else self.values[operands[1 - input_index]])
            elif op == "matmul":
                contribution = g @ self.values[operands[1]].T if input_index == 0 else self.values[operands[0]].T @ g
            elif op in ("mean", "sum"):
                contribution = g * np.ones(z.shape) / (z.size if op == "mean" and edge_fault != "lose" else 1)
            else:
                contribution = -g if (op, input_index) == ("sub", 1) else g
            if edge_fault == "unsummed":
                return contribution
            grads[i] = grads[i] + (edge_fault != "drop") * np.sum(
                contribution, tuple(range(contribution.ndim - z.ndim))
            )
        return grads[wrt]

    def compute_wrong_answer(self, rng, kind, wrt):
        """The student's answer, or None if this graph has no edge for that mistake."""
        uses = Counter(i for _, _, i in self.list_edges())
        last = [edge for edge in self.list_edges() if edge[2] == wrt]
        if kind in ("sign", "transpose"):
            return -self.compute_gradient(wrt) if kind == "sign" else self.compute_gradient(wrt).T
        broadcast = [edge for edge in last if self.values[edge[0]].ndim > self.values[wrt].ndim and len(last) == 1]
        fault, candidate_edges = {
            "local_only": ("local", last),
            "missing_path": ("drop", [edge for edge in self.list_edges() if uses[edge[2]] > 1]),
            "wrong_operand": ("same", self.list_edges("mul")),
            "activation": (rng.choice(["skip", "z for a", "at a"]), self.list_edges("sigmoid", "tanh", "relu")),
            "scale": ("lose", self.list_edges("mean", "square")),
            "unsummed": ("unsummed", broadcast),
        }[kind]
        if not candidate_edges:
            return None
        is_on_all_edges = kind in ("local_only", "wrong_operand", "activation") and rng.random() < 0.3
        return self.compute_gradient(
            wrt, fault, candidate_edges if is_on_all_edges else [candidate_edges[rng.integers(len(candidate_edges))]]
        )


def is_different(actual, other):
    return actual.shape != other.shape or np.max(np.abs(actual - other)) > 1e-3 * np.max(np.abs(other)) + 1e-12


@functools.cache
def make_cases():
    results = []
    for seed in range(GRAPH_COUNT):
        rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
        while len(results) == seed:
            program = Program(rng, has_arrays=kind in ("transpose", "unsummed") or bool(seed // len(KINDS) % 2))
            wrt = int(rng.integers(program.leaf_count))
            expected, wrong = program.compute_gradient(wrt), program.compute_wrong_answer(rng, kind, wrt)
            if wrong is not None and np.max(np.abs(expected)) > 1e-9 and is_different(wrong, expected):
                results.append((kind, program.tensors[-1], program.tensors[wrt], expected, wrong))
    return results


@pytest.mark.parametrize("kind", KINDS)
def test_mistake_is_identified_and_rejected(kind):
    verdicts = [
        al.check_gradient(out, wrt, wrong) for case_kind, out, wrt, _, wrong in make_cases() if case_kind == kind
    ]
    assert not any(verdict.correct for verdict in verdicts)
    assert all(kind in verdict.mistakes for verdict in verdicts)
    # Another name comes first only where that mistake gives the very same numbers.
    assert all(verdict.mistake == kind or "Several" in verdict.message for verdict in verdicts)
    assert sum(verdict.mistakes == (kind,) for verdict in verdicts) > len(verdicts) / 3


def format_answer(array, digit_count):
    return str(np.vectorize(lambda x: f"{x:.{digit_count - 1}e}")(array).tolist()).replace("'", "")


def test_correct_answer_is_accepted():
    for _, out, wrt, expected, _ in make_cases():
        for answer in expected, expected.astype(np.float32), format_answer(expected, 2):
            assert al.check_gradient(out, wrt, answer).correct, (expected, answer)


def test_mistake_rounded_to_four_digits_is_identified():
    is_identified = [
        kind in al.check_gradient(out, wrt, format_answer(wrong, 4)).mistakes
        for kind, out, wrt, _, wrong in make_cases()[::3]
    ]
    assert np.mean(is_identified) > 0.98


def test_arbitrary_wrong_answer_has_no_mistake():
    rng = np.random.default_rng(0)
    for _, out, wrt, expected, _ in make_cases()[::7]:
        verdict = al.check_gradient(out, wrt, expected * rng.uniform(1.1, 1.9, expected.shape))
        assert not verdict.correct
        assert verdict.mistake is None
