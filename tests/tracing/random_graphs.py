"""Seeded random programs that mix every source of groups with irregular ops."""

import contextlib
import random

import autograd_lite as al
from autograd_lite import nn


class RandomProgram:
    """Every tensor has `width` elements, so any two can be combined. Some widths exceed the size that is stored."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        al.manual_seed(seed)
        self.width = self.rng.choice([1, 3, 9])
        self.vectors = [al.randn(self.width, requires_grad=True) for _ in range(3)]
        self.scalars = [al.variable(self.rng.uniform(-1, 1)) for _ in range(6)]
        self.matrices = [al.variable(al.randn(self.width, self.width).numpy() / 3) for _ in range(2)]
        self.module = nn.Sequential(nn.Linear(self.width, self.width), nn.Tanh())
        self.values = list(self.vectors)

    def run(self):
        """Return the output, which depends on most of the values."""
        with al.watch() if self.rng.random() < 0.3 else contextlib.nullcontext():
            x = self.vectors[0]
            for _ in range(self.rng.randint(1, 5)):
                x = self.make_block(depth=0)(x)
                self.values.append(x)
            return sum(value.sum() for value in [x, *self.rng.sample(self.values, 2)])

    def make_block(self, depth):
        """Return a function that records the same ops on every call."""
        rng, width = self.rng, self.width
        other, matrix, weights = rng.choice(self.values), rng.choice(self.matrices), rng.sample(self.scalars, 3)
        if depth < 2 and rng.random() < 0.6:
            inner = [self.make_block(depth + 1) for _ in range(rng.randint(1, 2))]
            return rng.choice([make_loop, make_batch, make_scope])(inner, rng.randint(2, 7 - 3 * depth), width)
        return rng.choice(
            [
                self.module,
                lambda x: al.tanh(matrix @ x + other),
                lambda x: al.sigmoid(x @ matrix.T),
                lambda x: al.sin(x * x) / 2,
                lambda x: x + al.sin(other) * x.reshape(1, width).reshape(width) * 0.5,
                lambda x: x * al.tanh(weights[0] * x[0] + weights[1] * x[-1] + weights[2]),
                lambda x: al.where(x > 0, x, other.detach()),
            ]
        )


def apply_blocks(blocks, x):
    for block in blocks:
        x = block(x)
    return x


def make_loop(blocks, count, width):
    return lambda x: apply_blocks(blocks * count, x)


def make_batch(blocks, count, width):
    return lambda x: x + sum(apply_blocks(blocks, al.randn(width)) for _ in range(count)) / count


def make_scope(blocks, count, width):
    return al.named_scope(f"scope {count}")(lambda x: apply_blocks(blocks, x))
