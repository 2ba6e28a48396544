"""`OpInfo`, an entry in the table of ops, and the functions that generate its arguments.

A `draw_*(rng, shape)` function returns an array. A sampler is a function `(choose, rng)` that returns `(arrays,
options)`, where `choose(sequence)` returns one item. Hypothesis makes those choices in the tests.
"""

import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import autograd_lite as al

REDUCTION_OPTIONS = {"reduction": ["mean", "sum", "none"]}


@dataclass(frozen=True)
class OpInfo:
    """`call(lib, *tensors, **options)` runs with `lib` as autograd_lite, and as torch unless there is an `oracle`.

    The float arrays from `sampler` are differentiated, and the others are not.
    """

    name: str
    call: Callable
    sampler: Callable
    oracle: Callable | None = None
    differentiable: bool = True

    @classmethod
    def from_function(cls, name, sampler, label=None, **fields):
        return cls(label or name, lambda lib, *args, **options: getattr(lib, name)(*args, **options), sampler, **fields)

    @classmethod
    def from_method(cls, name, sampler):
        return cls(name, lambda lib, x, *args, **options: getattr(x, name)(*args, **options), sampler)

    @classmethod
    def from_functional(cls, name, sampler, label=None, oracle=None):
        def call(lib, *args, **options):
            return getattr(lib.nn.functional, name)(*args, **options)

        return cls(label or name, call, sampler, oracle)

    @classmethod
    def from_operator(cls, name, sampler, **fields):
        return cls(name, lambda lib, *args: getattr(operator, name)(*args), sampler, **fields)

    def make_example(self, choose):
        """The arrays, the options, and the generator that drew the arrays."""
        rng = np.random.default_rng(choose(range(2**16)))
        arrays, options = self.sampler(choose, rng)
        return [np.asarray(array) for array in arrays], options, rng

    def make_example_strategy(self):
        @st.composite
        def draw_example(draw):
            return self.make_example(lambda items: items[draw(st.integers(0, len(items) - 1))])

        return draw_example()

    def run_example(self, arrays, options):
        """The output, and the input tensors."""
        tensors = [al.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]
        return self.call(al, *tensors, **options), tensors


def draw_real(rng, shape):
    """Values of either sign that avoid the kink at 0."""
    return rng.uniform(0.2, 2, shape) * rng.choice([-1, 1], shape)


def draw_positive(rng, shape):
    return rng.uniform(0.3, 2, shape)


def draw_probability(rng, shape):
    return rng.uniform(0.15, 0.85, shape)


def draw_boolean(rng, shape):
    return rng.random(shape) < 0.5


def choose_shape(choose, min_dims=0, max_dims=3, min_side=0):
    """The shapes include scalars, empty axes, axes of size 1 and equal axes."""
    sizes = [size for size in (2, 3, 2, 3, 1, 0) if size >= min_side]
    return tuple(choose(sizes) for _ in range(choose(range(min_dims, max_dims + 1))))


def choose_options(choose, choices_by_name):
    return {name: choose(choices) for name, choices in (choices_by_name or {}).items()}


def choose_permutation(choose, items):
    return choose(list(itertools.permutations(items)))


def sample_broadcast(*draw_functions, options=None, **shape_limits):
    """A sampler of one array from each function. The arrays broadcast against each other."""

    def sample(choose, rng):
        full_shape = choose_shape(choose, **shape_limits)
        shapes = [full_shape]
        for _ in draw_functions[1:]:
            suffix = full_shape[choose(range(len(full_shape) + 1)) :]
            shapes.append(tuple(choose([size, 1]) for size in suffix))
        pairs = zip(draw_functions, choose_permutation(choose, shapes), strict=True)
        return [draw(rng, shape) for draw, shape in pairs], choose_options(choose, options)

    return sample


def sample_same_shape(*draw_functions, options=None, **shape_limits):
    """A sampler of one array from each function, all of one shape."""

    def sample(choose, rng):
        shape = choose_shape(choose, **shape_limits)
        return [draw(rng, shape) for draw in draw_functions], choose_options(choose, options)

    return sample


def sample_with_dim(draw=draw_real, axes="one", keepdim=False, options=None, **shape_limits):
    """A sampler of one array and a `dim`. `axes` is "one", "optional" (one or none) or "several" (also a tuple)."""

    def sample(choose, rng):
        shape, chosen_options = choose_shape(choose, **shape_limits), choose_options(choose, options)
        ndim = len(shape) or 1
        dim_type = choose({"one": [int], "optional": [int, None], "several": [int, tuple, None]}[axes])
        if dim_type is int:
            chosen_options["dim"] = choose([*range(ndim), *range(-ndim, 0)])
        elif dim_type is tuple:
            dims = choose_permutation(choose, range(ndim))[: choose(range(1, ndim + 1))]
            chosen_options["dim"] = tuple(choose([dim, dim - ndim]) for dim in dims)
        if dim_type and keepdim:
            chosen_options["keepdim"] = choose([False, True])
        return [draw(rng, shape)], chosen_options

    return sample


def sample_cases(*cases, draw=draw_real):
    """A sampler of one of `cases`. Each is a shape for each array, optionally followed by a dict of options."""

    def sample(choose, rng):
        case = choose(cases)
        options = case[-1] if isinstance(case[-1], dict) else {}
        return [draw(rng, shape) for shape in case if not isinstance(shape, dict)], options

    return sample
