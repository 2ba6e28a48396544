"""The few numbers from which one element of a step's result can be computed by hand. Predict mode lists them.

They are the elements that the result has a derivative with respect to, and those that decide a mask. The list is then
tested: the result must not change when every other element does.
"""

import math
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array
from autograd_lite.graph.dtypes import is_float
from autograd_lite.tracing.rounding import Interval, estimate_ranges
from autograd_lite.tracing.step_functions import Index, Quantity, StepFunction, suppress_op_errors

MAX_GIVEN_COUNT = 14
MAX_TERM_COUNT, ABRIDGED_TERM_COUNT = 4, 3  # of a sum that is given in full, and of a longer one
MAX_OPERAND_SIZE = 200_000


class Givens(NamedTuple):
    indices: dict[Quantity, list[Index]]
    ranges: dict[int, Interval[float]]  # of the results that they give when rounded, by count of significant digits
    other_term_count: int  # of a long sum, whose other terms are given only as their total
    other_terms_total: float


def find_givens(function: StepFunction, result: Array, index: Index) -> Givens | None:
    """The givens of element `index` of the `result` of `function`, or None if there would be too many."""
    if all(array.size <= MAX_OPERAND_SIZE for array in function.arrays.values()):
        with suppress_op_errors():
            return _GivenSearch(function, np.asarray(result), index).find_givens()
    return None


def _make_generic_array(like: Array) -> Array:
    """Distinct numbers from 1 to 2. A zero would hide the other factor of a product."""
    return (1 + np.arange(1, like.size + 1) * math.tau % 1).reshape(like.shape).astype(like.dtype)


class _GivenSearch:
    def __init__(self, function: StepFunction, result: Array, index: Index) -> None:
        self.function, self.result, self.index, self.arrays = function, result, index, dict(function.arrays)
        self.generic_arrays = {key: _make_generic_array(array) for key, array in self.arrays.items() if is_float(array)}

    def find_dependencies(self) -> tuple[float, dict[Quantity, Array], dict[Quantity, Array]]:
        """The element, its gradient with respect to each operand, and a mask of the elements that it depends on."""
        value, gradients = self.function.differentiate(self.arrays, self.index)
        generic_gradients = gradients
        if any(array.size > 1 for array in self.arrays.values()):  # `add_conditions` finds any scalar that is missing
            _, generic_gradients = self.function.differentiate(self.arrays | self.generic_arrays, self.index)
        masks = {key: (np.abs(gradients[key]) > 0) | (np.abs(generic_gradients[key]) > 0) for key in gradients}
        return value, gradients, {key: np.asarray(mask) for key, mask in masks.items()}

    def find_givens(self) -> Givens | None:
        expected, (first, *others) = float(self.result[self.index]), self.arrays
        value, gradients, masks = self.find_dependencies()
        if not (math.isfinite(value) and math.isclose(value, expected, rel_tol=1e-4)):
            return None  # the step also reads something else, such as a second upstream gradient
        terms = np.flatnonzero(masks[first])
        is_abridged = self.function.is_sum and len(terms) > MAX_TERM_COUNT
        if is_abridged:
            magnitudes = np.abs(gradients[first] * self.arrays[first]).ravel()[terms]
            is_given = np.zeros_like(masks[first])
            is_given.flat[terms[np.argsort(-magnitudes, stable=True)[:ABRIDGED_TERM_COUNT]]] = True
            for arrays in self.arrays, self.generic_arrays:
                arrays[first] = np.where(is_given, arrays[first], 0)
            value, gradients, masks = self.find_dependencies()
            masks[first] = is_given
        # The other terms of an abridged sum are 0, and must stay so.
        if not self.add_conditions(masks, others if is_abridged else [first, *others], value):
            return None
        indices = {key: list(map(tuple, np.argwhere(mask).tolist())) for key, mask in masks.items() if mask.any()}
        if is_abridged:
            self.sort_by_term(indices, first)
        factors = [(self.arrays[key][index], gradients[key][index]) for key in indices for index in indices[key]]
        other_terms_total = self.sum_other_terms(first, masks[first]) if is_abridged else 0.0
        ranges = estimate_ranges(expected, [*factors, (other_terms_total, 1), (expected, 1)])
        return Givens(indices, ranges, (len(terms) - ABRIDGED_TERM_COUNT) * is_abridged, other_terms_total)

    def sort_by_term(self, indices: dict[Quantity, list[Index]], first: Quantity) -> None:
        """Put each factor in the position of the element of `first` that it multiplies, which is its derivative."""
        _, gradients = self.function.differentiate(self.arrays | self.generic_arrays, self.index)
        terms = np.array([self.generic_arrays[first][index] for index in indices[first]])
        for quantity in indices.keys() - {first}:
            is_factor = np.isclose([[gradients[quantity][index]] for index in indices[quantity]], terms)
            indices[quantity] = [indices[quantity][row] for row in np.argsort(is_factor.argmax(1), stable=True)]

    def sum_other_terms(self, first: Quantity, is_given: Array) -> float:
        """A sum of the terms themselves: the difference of two results would lose digits to cancellation."""
        array = self.function.arrays[first]
        gradient = self.function.differentiate(self.function.arrays, self.index)[1][first]
        is_other = ~is_given & (gradient != 0)
        return float(np.multiply(gradient[is_other], array[is_other], dtype=float).sum())

    def add_conditions(self, masks: dict[Quantity, Array], quantities: list[Quantity], value: float) -> bool:
        """Add to `masks` the elements that matter without having a derivative, such as a label or a ReLU's input.

        Return whether the selected elements are then few enough, and determine `value`.
        """

        def has_too_many() -> bool:
            return sum(map(np.count_nonzero, masks.values())) > MAX_GIVEN_COUNT

        if has_too_many():
            return False
        if self.is_determined(masks, quantities, value):
            return True
        first_mask = next(iter(masks.values()))
        for quantity in quantities:
            if not (mask := masks[quantity]).any() and not self.is_determined(masks, [quantity], value):
                if mask.shape == first_mask.shape:
                    mask |= first_mask
                elif mask.shape == self.result.shape[: mask.ndim]:  # one label for each row
                    mask[self.index[: mask.ndim]] = True
                elif mask.ndim <= len(self.index):  # it was broadcast
                    mask[tuple(np.mod(self.index[-mask.ndim :], mask.shape))] = True
        return not has_too_many() and self.is_determined(masks, quantities, value)

    def is_determined(self, masks: dict[Quantity, Array], quantities: list[Quantity], value: float) -> bool:
        """Whether the result is still `value` after changing the elements of `quantities` outside their masks."""
        for sign in 1, -1:
            arrays = dict(self.arrays)
            for quantity in quantities:
                array = arrays[quantity]
                if quantity in self.generic_arrays:
                    magnitude = 1 + np.abs(array).max(where=np.isfinite(array), initial=0)
                    changed = sign * magnitude * self.generic_arrays[quantity]
                else:
                    changed = ~array if array.dtype == bool else (array + 1) % (array.max() + 1)
                arrays[quantity] = np.where(masks[quantity], array, changed)
            if not math.isclose(self.function.evaluate(arrays, self.index), value, rel_tol=1e-5):
                return False
        return True
