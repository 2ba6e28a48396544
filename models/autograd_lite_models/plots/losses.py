"""Plots of the loss: by iteration, and as contours over two parameters."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite_models.plots import style
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import accepts_tensors


@accepts_tensors
def plot_loss_curves(models: Any, *, log: bool | None = None, ax: Any = None) -> Any:
    """Plot the training loss by iteration, and any validation loss dashed. `models` is one, a list, or a dict by label.

    A dict may also hold lists of losses. The scale is logarithmic if the loss spans a factor of over 50.

    >>> from autograd_lite_models import LinearRegression
    >>> model = LinearRegression(solver="gd").fit([[-1], [0], [2]], [1, 3, 4])
    >>> plot_loss_curves(model).get_ylabel()
    'loss'
    """
    ax, all_losses = style.get_or_create_axes(ax), []
    for index, (label, model) in enumerate(style.label_models(models).items()):
        if hasattr(model, "fit"):
            check_is_fitted(model)
        curves = {label: model.loss_curve_ if hasattr(model, "fit") else [al.as_tensor(loss).item() for loss in model]}
        if validation := getattr(model, "validation_loss_curve_", None):
            curves[f"{label}, validation"] = validation
        for (name, curve), line_style in zip(curves.items(), ("-", "--"), strict=False):
            color, marker = style.get_color_and_marker(index, show_marker=len(curve) < 25)
            ax.plot(np.arange(1, len(curve) + 1), curve, line_style, color=color, marker=marker, ms=4, label=name)
            all_losses += list(curve)
    if log or (log is None and 0 < 50 * min(all_losses, default=0) < max(all_losses, default=0)):
        ax.set_yscale("log")
    ax.set(xlabel="iteration", ylabel="loss")
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.legend(frameon=False)
    return ax


@accepts_tensors
def plot_loss_landscape(
    models: Any,
    X: Data = None,
    y: Data = None,
    *,
    paths: Mapping[str, Data] | None = None,
    parameters: tuple[int, int] = (0, 1),
    limits: Any = None,
    resolution: int = 41,
    colorbar: bool = True,
    ax: Any = None,
) -> Any:
    """Plot the contours of a loss over two parameters, with the path of each fit.

    Give fitted linear models (one, a list or a dict by label) and their data. `parameters` picks two columns of
    `path_`, and the other parameters stay at the first model's fitted values. Or give a function of a tensor of two
    numbers, with `paths`, a dict of lists of points. `limits` is ((left, right), (bottom, top)).

    >>> from autograd_lite_models import LinearRegression
    >>> X, y = [[-1], [0], [2]], [1, 3, 4]
    >>> ax = plot_loss_landscape(LinearRegression(solver="gd").fit(X, y), X, y)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('w', 'b')
    """
    trajectories = {style.escape_text(label): np.array(list(path), float) for label, path in (paths or {}).items()}
    compute_loss: Callable[[Array], float]
    if callable(models):
        compute_loss, names = (lambda point: al.as_tensor(models(al.tensor(point))).item()), ["w[0]", "w[1]"]
    else:
        models = style.label_models(models)
        compute_loss, names = _make_loss_slice(next(iter(models.values())), X, y, list(parameters))
        trajectories |= {label: _get_path(model)[:, list(parameters)] for label, model in models.items()}
    ranges = _compute_extent(trajectories) if limits is None else limits
    margin = 0.15 if limits is None else 0
    axes = [style.make_grid_axis(np.asarray(axis_range, float), margin, resolution) for axis_range in ranges]
    losses = np.array([[compute_loss(np.array([a, b])) for a in axes[0]] for b in axes[1]])

    ax, finite = style.get_or_create_axes(ax), losses[np.isfinite(losses)]
    levels = np.unique(finite.min() + np.ptp(finite) * np.linspace(0, 1, 15) ** 2.5)  # denser near the minimum
    if len(levels) > 1:
        contours = ax.contourf(*axes, losses, levels, colors=[str(1 - shade) for shade in np.linspace(0, 0.45, 14)])
        ax.contour(*axes, losses, levels[1:], colors="#777777", linewidths=0.4, linestyles="solid")
        if colorbar:
            bar = ax.figure.colorbar(contours, ax=ax, label="loss", ticks=levels[::-3])
            bar.set_ticklabels([_format_level(level) for level in levels[::-3]])
    for index, (label, trajectory) in enumerate(trajectories.items()):
        color, marker = style.get_color_and_marker(index, show_marker=len(trajectory) < 300)
        ax.plot(*trajectory.T, color=color, marker=marker, ms=3.5, linewidth=1.2, label=label)
        ax.plot(*trajectory[-1], "*", color=color, ms=13, markeredgecolor="white", zorder=5)
    if trajectories:
        ax.legend(framealpha=0.85)
    ax.set(xlabel=names[0], ylabel=names[1], xlim=axes[0][[0, -1]], ylim=axes[1][[0, -1]])
    return ax


def _format_level(level: float) -> str:
    """Round to three significant digits, with no exponent below a million."""
    return f"{float(f'{level:.3g}'):,g}"


def _compute_extent(trajectories: dict[str, Array]) -> list[Array]:
    """Return the values that each axis must include: the paths, extended past their ends."""
    if not trajectories:
        raise ValueError("paths and limits are both None. Pass one of them, to set the range of the plot.")
    overshoots = [trajectory[-1:] + (trajectory[-1] - trajectory[0]) / 3 for trajectory in trajectories.values()]
    points = np.concatenate([*trajectories.values(), *overshoots])
    return list(points[np.isfinite(points).all(1)].T)


def _get_path(model: Any) -> Array:
    check_is_fitted(model)
    if (path := getattr(model, "path_", None)) is None:
        raise ValueError(f"{type(model).__name__} has no path_: only a linear model with few weights records one.")
    return np.asarray(path)


def _make_loss_slice(model: Any, X: Data, y: Data, indices: list[int]) -> tuple[Callable[[Array], float], list[str]]:
    width = _get_path(model).shape[1]
    if X is None or y is None:
        raise ValueError("X or y is None, but a model's loss depends on the data. Pass both.")
    if len(set(indices)) != 2 or not all(-width <= index < width for index in indices):
        raise ValueError(f"parameters must be two of the model's {width}, numbered from 0, not {indices}.")
    tensors, names = list(model.module_.parameters()), []
    for tensor in tensors:
        elements = np.ndindex(tensor.shape[tensor.shape[0] == 1 :])
        names += [tensor.name + str(list(element)) * (tensor.numel() > 1) for element in elements]
    loss, fitted = model.loss_function(X, y), al.nn.utils.parameters_to_vector(tensors).numpy()

    def compute_loss(point: Array) -> float:
        values = fitted.copy()
        values[indices] = point
        return float(loss(values))

    return compute_loss, [names[index] for index in indices]
