"""The checks that every model makes on its data and parameters, so that invalid input gets one clear error."""

from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import autograd_lite as al
from autograd_lite_models.utils.arrays import Array, Data, to_dense


def accepts_tensors[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function that converts a caller's data to arrays, so that it also accepts tensors that require grad.

    NumPy may convert such a tensor only while recording is off. Data needs no gradient, so nothing is lost.
    """
    return al.no_grad()(function)


def store_parameters(model: Any, arguments: dict[str, Any]) -> None:
    """Store a constructor's `locals()` as attributes, unchanged, as scikit-learn requires."""
    vars(model).update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})


@accepts_tensors
def check_float_array(X: Data, input_name: str = "X", **options: Any) -> Data:
    """Call scikit-learn's `check_array`, and return float64."""
    return check_array(X, dtype=np.float64, input_name=input_name, **options)


@accepts_tensors
def _validate_data(model: Any, X: Data, *y: Data, dtype: Any = np.float64, reset: bool = True, **options: Any) -> Any:
    """Call scikit-learn's `validate_data`. An error about text in a DataFrame names the columns and the remedy."""
    text_columns = []
    if hasattr(X, "select_dtypes") and any(column_dtype.kind == "O" for column_dtype in X.dtypes):
        text_columns = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
        X = X.astype(object) if dtype is None else X  # else a boolean column converts all to float
    try:
        return validate_data(model, X, *y, dtype=dtype, reset=reset, **options)
    except (TypeError, ValueError) as error:
        if "NA is ambiguous" in str(error):
            raise ValueError("The data has a missing value (pandas.NA). Fill it in or drop its row.") from None
        if not (text_columns and str(error).startswith(("could not convert string", "Cannot cast"))):
            raise
        raise ValueError(
            f"{type(model).__name__} needs numbers, but the columns {text_columns} hold text ({error}). "
            "Encode them first, with pandas.get_dummies or scikit-learn's OneHotEncoder."
        ) from None


def check_classification_data(
    model: Any, X: Data, y: Data, *, min_classes: int = 2, **options: Any
) -> tuple[Data, Array]:
    """Return X as float64 and y as indices into `model.classes_`, which this sets.

    `options` go to scikit-learn's `validate_data`, which also records the number and names of the columns.
    """
    X, y = _validate_data(model, X, y, **options)
    if y.dtype.kind != "i" or y.ndim != 1 or int(y.max()) - int(y.min()) >= 10:  # skips a slow check that would pass
        check_classification_targets(y)
    classes, indices = np.unique(y, return_inverse=True)
    if len(classes) < min_classes:
        raise ValueError(
            f"{type(model).__name__} needs at least {min_classes} classes, "
            f"but y holds only one class: {classes.tolist()[0]!r}."
        )
    model.classes_ = classes
    return X, indices


def check_regression_data(model: Any, X: Data, y: Data, **options: Any) -> tuple[Data, Array]:
    """Return X and y as float64, and record the number and names of the columns on `model`."""
    X, y = _validate_data(model, X, y, **options)
    if y.dtype != np.float64:
        try:
            y = check_array(y.astype(np.float64), ensure_2d=False, input_name="y")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{type(model).__name__} predicts numbers, but y is not numeric ({error}). "
                "For labels, use a classifier."
            ) from None
    return X, y


def check_new_data(model: Any, X: Data, dtype: Any = np.float64, **options: Any) -> Data:
    """Return X as `dtype`, after checking that `model` is fitted and that X has the same columns as in `fit`."""
    check_is_fitted(model)
    dtypes = dtype if isinstance(dtype, list) else [dtype]
    if dtypes[0] == np.float64 and _is_valid_matrix(model, X, options.get("accept_sparse") == "csr"):
        return X if X.dtype in dtypes else X.astype(np.float64)  # `validate_data` costs more than a small prediction
    return _validate_data(model, X, dtype=dtype, reset=False, **options)


def _is_valid_matrix(model: Any, X: Data, accept_csr: bool) -> bool:
    """Return whether X is a nonempty matrix of finite numbers, with the same unnamed columns as in `fit`."""
    values = X.data if accept_csr and type(X) in (sparse.csr_array, sparse.csr_matrix) else X
    if type(values) is not np.ndarray or not np.can_cast(X.dtype, np.float64) or hasattr(model, "feature_names_in_"):
        return False
    has_same_width = X.shape[1:] == (getattr(model, "n_features_in_", None),)
    return bool(has_same_width and X.shape[0] > 0 and np.isfinite(values).all())


@accepts_tensors
def check_one_row(model: Any, x: Data, dtype: Any = np.float64) -> Array:
    """Return one sample as a vector. It may be a list, a Series, a dict by column name or a one-row table."""
    check_is_fitted(model)
    if hasattr(x, "keys") and hasattr(model, "feature_names_in_"):
        if missing := [name for name in model.feature_names_in_ if name not in x]:
            raise ValueError(f"The row has no value for {', '.join(missing)}.")
        x = np.column_stack([np.asarray(x[name], dtype=object) for name in model.feature_names_in_])
    elif isinstance(x, dict):
        raise ValueError("This model was fitted without column names, so give the row as a list.")
    row = np.asarray(to_dense(x), dtype=dtype)
    if row.size != model.n_features_in_ or (row.ndim > 1 and len(row) != 1):
        raise ValueError(f"Expected one row of {model.n_features_in_} features, but got shape {row.shape}.")
    return np.asarray(check_array(row.reshape(1, -1), dtype=dtype, input_name="x")[0])


def make_input_variable(model: Any, x: Data, name: str = "x") -> al.Tensor:
    """Return one sample as a graph's input: `x` itself if it is a tensor that requires grad, else a new variable."""
    row = check_one_row(model, x)
    if isinstance(x, al.Tensor) and x.requires_grad:
        return x if x.ndim == 1 else x.reshape(-1)
    return al.variable(row, name=name)


@accepts_tensors
def check_sample_weight(sample_weight: Data, row_count: int) -> Array:
    """Return one non-negative weight for each row, by default 1."""
    if sample_weight is None:
        return np.ones(row_count)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(row_count, sample_weight)
    weights: Array = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {row_count} rows.")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight: the minimum is {weights.min():g}. Use weights >= 0.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one row a positive sample_weight.")
    return weights


def compute_class_weights(class_weight: Any, classes: Array, indices: Array, sample_weights: Array | None) -> Array:
    """Return each class's weight. "balanced" equalizes their total sample weights or, without any, row counts."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, dict):
        weights: Array = compute_class_weight(class_weight, classes=classes, y=classes[indices])
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(f"class_weight={class_weight!r} is invalid. Give finite weights >= 0, not all 0.")
        return weights
    if not isinstance(class_weight, str) or class_weight != "balanced":
        raise ValueError(f"class_weight={class_weight!r} is not supported. Use None, 'balanced' or a dict by label.")
    totals = np.bincount(indices, sample_weights, len(classes))
    return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))


def check_n_jobs(n_jobs: Any) -> None:
    """Reject an `n_jobs` that joblib would reject."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs={n_jobs!r} is invalid. Use None, a positive number of threads, or -1 for all cores.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Reject a parameter that is not one of `choices`."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but it is {value!r}.")


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, integer: bool = False, exclusive: bool = False
) -> None:
    """Reject a parameter outside `low` to `high`. With `exclusive`, `low` itself is rejected too."""
    is_number = isinstance(value, Integral if integer else Real)
    if not (is_number and low <= value <= high) or (exclusive and value == low):
        expected = f"{'an integer' if integer else 'a number'} {'>' if exclusive else '>='} {low}"
        upper_bound = f" and <= {high}" if high < np.inf else ""
        raise ValueError(f"{name} must be {expected}{upper_bound}, but it is {value!r}.")


@accepts_tensors
def check_per_feature(name: str, value: Any, feature_count: int, low: float, *, integer: bool = False) -> Array:
    """Convert a parameter that is one number for all features, or one for each, to a vector."""
    values = np.asarray(value)
    if values.shape not in ((), (feature_count,)):
        raise ValueError(
            f"{name} has shape {values.shape}. Give one number, or one for each of {feature_count} features."
        )
    check_number(name, value if values.dtype.kind not in "iuf" else values.min().item(), low, integer=integer)
    return np.broadcast_to(values, feature_count)


def resolve_count(name: str, value: Any, total: int) -> int:
    """Return the count for a parameter that is an int, or a float fraction of `total`, which is rounded down."""
    if isinstance(value, Integral):
        check_number(name, value, 1, total, integer=True)
        return int(value)
    check_number(name, value, 0, 1, exclusive=True)
    return max(1, int(value * total))


def get_class_index(model: Any, label: Any) -> int:
    """Return the index of `label` in `model.classes_`."""
    classes: list[Any] = model.classes_.tolist()
    check_choice("label", label, classes)
    return classes.index(label)


def get_feature_names(model: Any, names: Collection[str] | None = None) -> list[str]:
    """Return `names` or, by default, the column names seen in `fit`, or else x0, x1, ..."""
    check_is_fitted(model)
    if names is None:
        names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
    if len(names) != model.n_features_in_:
        raise ValueError(f"Got {len(names)} names for {model.n_features_in_} features.")
    return [str(name) for name in names]


def check_layer_sizes(name: str, sizes: Any) -> list[int]:
    """Convert a parameter such as `hidden_layer_sizes`, which may be a single integer, to a list."""
    size_list = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    for size in size_list:
        check_number(f"Each of {name}", size, 1, integer=True)
    return size_list
