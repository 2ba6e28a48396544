"""Students who fill in worksheets with a calculator. Everything here is plain Python: no rule of the engine is used."""

import math
from collections.abc import Callable
from typing import NamedTuple

EXERCISES = {
    "product": ("q = x + y; f = q * z", {}),
    "neuron": ("z = w*x + b; a = σ(z); L = (a - y)^2", {"y": 1}),
    "tanh_fork": ("f = tanh(w*x) + w", {}),
    "quotient": ("s = x^2 + y; q = x / s; f = q * ln(s)", {}),
    "relu": ("z = w*x + b; h = relu(z); L = h*v + exp(w)", {}),
}


class Student(NamedTuple):
    format: str  # how numbers are written, such as ".3g" or ".3f"
    rounds_operations: bool  # whether every operation is rounded, or only what is written
    error_index: int | None = None  # the blank of the student's error
    make_error: Callable[[float, list[float]], float] | None = None  # (right value, wrong methods' values) -> value


class Paper:
    """The answers in the order of the sheet, with the values that wrong methods would have given."""

    def __init__(self, student):
        self.student, self.answers, self.wrong_methods = student, [], []

    def round(self, value):
        return float(format(value, self.student.format)) if self.student.rounds_operations else value

    def write(self, value, *wrong_methods):
        """Fill in the next blank, and return the value that the student continues from."""
        if len(self.answers) == self.student.error_index:
            value = self.student.make_error(value, wrong_methods)
        self.answers.append(format(value, self.student.format))
        self.wrong_methods.append(wrong_methods)
        return self.round(value)

    def write_product(self, upstream, local, *wrong_locals):
        """Upstream × local. The wrong methods are a lost sign, a lost upstream gradient and each wrong derivative."""
        local = self.round(local)
        return self.write(upstream * local, -upstream * local, local, *(upstream * wrong for wrong in wrong_locals))

    def write_sum(self, *terms):
        """The sum at a fork. The wrong methods are a lost sign and each path alone."""
        terms = [self.round(term) for term in terms]
        return self.write(sum(terms), -sum(terms), *terms)


def solve_product(paper, x, y, z):
    q = paper.write(x + y, x * y)
    paper.write(q * z, q + z)
    dq = paper.write_product(1, z, q)
    paper.write_product(dq, 1)
    paper.write_product(dq, 1)
    paper.write_product(1, q, z)


def solve_neuron(paper, w, x, b, y):
    r = paper.round
    product = paper.write(w * x, w + x)
    z = paper.write(product + b, product * b)
    a = paper.write(1 / r(1 + r(math.exp(-z))), 1 / (1 + math.exp(z)))
    error = paper.write(a - y, y - a)
    paper.write(error**2, 2 * error)
    d_error = paper.write_product(1, 2 * error, error)
    da = paper.write_product(d_error, 1)
    dz = paper.write_product(da, a * r(1 - a), 1, z * (1 - z))
    d_product = paper.write_product(dz, 1)
    paper.write_product(d_product, x, w)
    paper.write_product(d_product, w, x)
    paper.write_product(dz, 1)


def solve_tanh_fork(paper, w, x):
    r = paper.round
    product = paper.write(w * x, w + x)
    a = paper.write(math.tanh(product))
    paper.write(a + w, a * w)
    da = paper.write_product(1, 1)
    d_product = paper.write_product(da, 1 - r(a**2), 1, 1 - product**2)
    paper.write_sum(d_product * x, 1)
    paper.write_product(d_product, w, x)


def solve_quotient(paper, x, y):
    r = paper.round
    square = paper.write(x**2, 2 * x)
    s = paper.write(square + y, square * y)
    q = paper.write(x / s, s / x)
    logarithm = paper.write(math.log(s), math.log10(s))
    paper.write(q * logarithm, q + logarithm)
    d_logarithm = paper.write_product(1, q, logarithm)
    dq = paper.write_product(1, logarithm, q)
    ds = paper.write_sum(d_logarithm * r(1 / s), dq * r(-x / r(s**2)))
    d_square = paper.write_product(ds, 1)
    paper.write_sum(dq * r(1 / s), d_square * r(2 * x))
    paper.write_product(ds, 1)


def solve_relu(paper, w, x, b, v):
    product = paper.write(w * x, w + x)
    z = paper.write(product + b, product * b)
    h = paper.write(max(z, 0), min(z, 0))
    output = paper.write(h * v, h + v)
    penalty = paper.write(math.exp(w), math.exp(-w))
    paper.write(output + penalty, output * penalty)
    d_penalty = paper.write_product(1, 1)
    d_output = paper.write_product(1, 1)
    dh = paper.write_product(d_output, v, h)
    dz = paper.write_product(dh, float(z > 0), float(z <= 0))
    d_product = paper.write_product(dz, 1)
    paper.write_sum(d_penalty * penalty, d_product * x)
    paper.write_product(d_product, w, x)
    paper.write_product(dz, 1)
    paper.write_product(d_output, h, v)


def solve(exercise, inputs, student):
    """The filled-in `Paper`, or None if the student's error leads to an error on the calculator."""
    paper = Paper(student)
    try:
        globals()[f"solve_{exercise}"](paper, **inputs)
    except ValueError, ArithmeticError:
        return None
    return paper
