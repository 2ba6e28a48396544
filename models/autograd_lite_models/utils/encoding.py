"""Encoding of categories and class labels, which may be text or numbers, as 0, 1, 2, ..."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import accepts_tensors

UNKNOWN_CODE = -1


@accepts_tensors
def preserve_element_types(X: Data) -> Data:
    """Convert a list to an object array, since NumPy would convert the numbers in mixed rows to strings."""
    return np.array(X, dtype=object) if isinstance(X, list | tuple) else X


@accepts_tensors
def _to_sortable_array(column: Array) -> Array:
    """Convert an object array to numbers if all its elements are numbers, and otherwise to strings."""
    if column.dtype != object:
        return column
    items = column.tolist()
    if (values := np.array(items)).dtype.kind in "biuf":
        return values
    if None in items:
        raise ValueError("X has a missing value (None). Fill it in, or make it a category, such as 'unknown'.")
    if set(map(type, items)) == {str}:
        return values
    return np.array([str(int(item) if isinstance(item, float) and item.is_integer() else item) for item in items])


def find_categories(column: Array) -> Array:
    """Return the sorted unique values of `column`."""
    return np.unique(_to_sortable_array(column), return_counts=True)[0]  # sorts, which is faster than hashing


def encode_categories(column: Array, categories: Array) -> Array:
    """Return the index of each value in `categories`, or `UNKNOWN_CODE`. 2020, 2020.0 and "2020" are equal.

    >>> encode_categories(np.array([2021.0, 2022.0]), np.array(["2020", "2021"])).tolist()
    [1, -1]
    """
    column = _to_sortable_array(column)
    if column.dtype.kind == categories.dtype.kind == "f":  # float32 0.1 equals 0.1 only at the lower precision
        dtype = min(column.dtype, categories.dtype)
        column, categories = column.astype(dtype, copy=False), categories.astype(dtype, copy=False)
    if column.dtype != categories.dtype and not column.dtype.kind == categories.dtype.kind == "U":
        return _encode_across_dtypes(column, categories)
    if categories.dtype.kind in "if" and np.array_equal(categories, np.arange(len(categories))):  # already codes
        codes = np.clip(column, 0, len(categories) - 1).astype(np.intp, copy=False)
    else:
        codes = np.minimum(categories.searchsorted(column), len(categories) - 1)
    return np.where(categories.take(codes) == column, codes, UNKNOWN_CODE)


def _encode_across_dtypes(column: Array, categories: Array) -> Array:
    values, inverse = np.unique(column, return_inverse=True)
    keys = [_parse_number(str(value)) for value in values]
    if categories.dtype.kind in "biuf" and (texts := [key for key in keys if isinstance(key, str)]):
        raise ValueError(f"A column that held numbers in training now holds text, such as {texts[0]!r}.")
    # A number matches the shortest text that denotes it: 1 is "1" and not "01", if both are categories.
    labels = sorted(enumerate(map(str, categories)), key=lambda pair: -len(pair[1]))
    codes = {_parse_number(label): code for code, label in labels}
    return np.array([codes.get(key, UNKNOWN_CODE) for key in keys], np.intp)[inverse]


def _parse_number(text: str) -> float | str:
    """Return the number or boolean that `text` denotes, or else `text`."""
    for parse in int, float:
        with suppress(ValueError):
            return parse(text)
    return {"False": 0, "True": 1}.get(text, text)


@accepts_tensors
def find_classes(model: Any, y: Data) -> tuple[Array, Array]:
    """Return the classes in `y`, and the index of each label among them."""
    check_classification_targets(y := column_or_1d(y))
    classes, indices = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{type(model).__name__} needs at least 2 classes, but y holds only one class: {classes}.")
    return classes, indices


@accepts_tensors
def encode_labels(classes: Array, y: Data) -> Array:
    """Return the index of each label in `classes`."""
    labels, inverse = np.unique(column_or_1d(y), return_inverse=True)
    indices_by_label = {label: index for index, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.tolist() if label not in indices_by_label]:
        raise ValueError(f"y holds {unknown[:5]}, but the model's classes are {classes.tolist()}.")
    return np.array([indices_by_label[label] for label in labels.tolist()], np.intp)[inverse]
