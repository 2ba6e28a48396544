"""PyTorch's random numbers, so that a seeded script prints the same numbers here as there.

PyTorch's CPU generator is the 32-bit Mersenne Twister, which NumPy also has. What differs is how its words are turned
into samples, and how many of them each sample uses.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from autograd_lite.graph import Array, Shape
from autograd_lite.ops.random import Generator, get_generator

NORMAL_BLOCK_SIZE = 16
MAX_32_BIT_RANGE = 2**28  # a wider range of integers takes 64 bits for each sample


class TorchGenerator(Generator):
    """The stream of PyTorch's `torch.Generator` on the CPU.

    >>> al.randn(2, generator=TorchGenerator().manual_seed(42))
    tensor([0.3367, 0.1288])
    """

    default_seed = 67280421310721
    # What PyTorch's default dtype would be. It decides how many bits a sample takes, whatever dtype we compute in.
    default_dtype: ClassVar[np.dtype[Any]] = np.dtype(np.float32)

    def _make_source(self, seed: int) -> np.random.Generator:
        self._spare_normal: float | None = None
        twister: Any = np.random.MT19937()
        twister.state = np.random.RandomState(seed % 2**32).get_state(legacy=False)  # the original seeding
        return np.random.Generator(twister)

    def get_state(self) -> Any:
        state = super().get_state()["state"]
        return tuple(state["key"].tolist()), state["pos"], self._spare_normal

    def set_state(self, state: Any) -> None:
        key, position, self._spare_normal = state
        super().set_state({"bit_generator": "MT19937", "state": {"key": key, "pos": position}})

    def _draw_32_bits(self, count: int) -> Array:
        return np.asarray(self._source.bit_generator.random_raw(count))

    def _draw_64_bits(self, count: int) -> Array:
        words = self._draw_32_bits(2 * count)
        return words[0::2] << 32 | words[1::2]

    def _draw_seed(self) -> int:
        return int(self._draw_64_bits(1)[0]) % 2**63

    def draw_uniform(self, shape: Shape, dtype: Any = None, low: float = 0.0, high: float = 1.0) -> Array:
        is_double = np.dtype(dtype or self.default_dtype) == np.float64
        draw_bits, precision = (self._draw_64_bits, 53) if is_double else (self._draw_32_bits, 24)
        fractions = (draw_bits(math.prod(shape)) & 2**precision - 1) * 2.0**-precision
        return np.reshape(low + (high - low) * fractions, shape)

    def draw_normal(self, shape: Shape, dtype: Any = None) -> Array:
        """The Box-Muller transform. A large array is filled in blocks, of which the last overlaps the one before."""
        count = math.prod(shape)
        if count < NORMAL_BLOCK_SIZE:
            return np.array([self._draw_one_normal() for _ in range(count)]).reshape(shape)
        samples, remainder = self.draw_uniform((count,), dtype), count % NORMAL_BLOCK_SIZE
        samples[: count - remainder] = _transform_blocks(samples[: count - remainder])
        if remainder:
            samples[-NORMAL_BLOCK_SIZE:] = _transform_blocks(self.draw_uniform((NORMAL_BLOCK_SIZE,), dtype))
        return samples.reshape(shape)

    def _draw_one_normal(self) -> float:
        sample, self._spare_normal = self._spare_normal, None
        if sample is None:
            angle_fraction, radius_fraction = self.draw_uniform((2,), np.float64)
            sample, self._spare_normal = map(float, _transform_to_normals(radius_fraction, angle_fraction))
        return sample

    def draw_integers(self, shape: Shape, low: int, high: int) -> Array:
        draw_bits = self._draw_32_bits if high - low < MAX_32_BIT_RANGE else self._draw_64_bits
        return low + (draw_bits(math.prod(shape)) % (high - low)).astype(np.int64).reshape(shape)

    def draw_permutation(self, count: int) -> Array:
        """The Fisher-Yates shuffle."""
        order = list(range(count))
        for index, word in enumerate(self._draw_32_bits(max(count - 1, 0)).tolist()):
            other = index + word % (count - index)
            order[index], order[other] = order[other], order[index]
        return np.array(order, np.int64)

    def draw_bernoulli(self, probabilities: Array, dtype: Any = None) -> Array:
        return self.draw_uniform(probabilities.shape, dtype) < probabilities

    def draw_dropout_mask(self, shape: Shape, drop_probability: float) -> Array:
        return self.draw_uniform(shape, np.float64) < 1 - drop_probability

    def draw_categories(self, weights: Array, count: int, replacement: bool) -> Array:
        if replacement and count > 1:
            totals, fractions = weights.cumsum(axis=1), self.draw_uniform((len(weights), count), np.float64)
            return np.array(
                [(row / row[-1]).searchsorted(targets) for row, targets in zip(totals, fractions, strict=True)]
            )
        # Each category waits for an exponentially distributed time whose rate is its weight, and the earliest win.
        waits = -np.log1p(-self.draw_uniform(weights.shape, np.float64))
        return np.argsort(-weights / waits, axis=1)[:, :count]

    def start_loader_pass(self) -> None:
        self._draw_seed()  # for PyTorch's worker processes, even if there are none

    def draw_example_indices(self, example_count: int, count: int, replacement: bool) -> Iterator[Array]:
        generator = TorchGenerator().manual_seed(self._draw_seed()) if self is get_generator() else self
        yield from Generator.draw_example_indices(generator, example_count, count, replacement)
        if not replacement and count % example_count == 0:
            generator.draw_permutation(example_count)  # PyTorch ends with a partial permutation, even an empty one


def _transform_to_normals(radius_fractions: Array, angle_fractions: Array) -> tuple[Array, Array]:
    radii, angles = np.sqrt(-2 * np.log1p(-radius_fractions)), 2 * np.pi * angle_fractions
    return radii * np.cos(angles), radii * np.sin(angles)


def _transform_blocks(fractions: Array) -> Array:
    halves = fractions.reshape(-1, 2, NORMAL_BLOCK_SIZE // 2)
    return np.stack(_transform_to_normals(halves[:, 0], halves[:, 1]), axis=1).ravel()
