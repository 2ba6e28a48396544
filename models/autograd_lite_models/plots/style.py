"""What the plots share: colors, axes, labels, and the forms in which models may be given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd_lite_models.utils.arrays import Array
from autograd_lite_models.utils.validation import check_number

# Okabe and Ito's colors, which color-blind readers can distinguish. Markers differ too.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#b8a800", "#7b3294", "#888888")
MARKERS = "os^DvP*X<>h"


def get_color_and_marker(index: int, show_marker: bool = True) -> tuple[str, str]:
    return COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)] if show_marker else ""


def get_or_create_axes(ax: Any = None) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 4.4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def escape_text(text: Any) -> str:
    """Escape `text`, so that Matplotlib neither parses it as math nor omits it from a legend."""
    return str(text).replace("$", r"\$").replace("_", "\u200b_", str(text).startswith("_"))


def label_models(models: Any) -> dict[str, Any]:
    """Convert one model, a list or a dict to a dict by label. A pipeline or a search gives its final estimator."""
    if not isinstance(models, Mapping):
        model_list = models if isinstance(models, (list, tuple)) else [models]
        names = [type(get_final_estimator(model)).__name__ for model in model_list]
        models = dict(zip(names if len(set(names)) == len(names) else map(repr, model_list), model_list, strict=True))
    return {escape_text(label): get_final_estimator(model) for label, model in models.items()}


def get_final_estimator(model: Any) -> Any:
    model = getattr(model, "best_estimator_", model)
    return model[-1] if hasattr(model, "steps") else model


def scatter_by_class(ax: Any, points: Array, labels: Array, classes: Array) -> None:
    for index, label in enumerate(classes):
        (color, marker), name = get_color_and_marker(index), escape_text(label)
        ax.scatter(*points[labels == label].T, s=30, color=color, marker=marker, ec="white", lw=0.5, label=name)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def make_grid_axis(values: Array, margin: float, count: int) -> Array:
    check_number("resolution", count, 2, 2000, integer=True)
    low, high = values.min(), values.max()
    padding = margin * (high - low) if high > low else 1.0
    return np.linspace(low - padding, high + padding, count)
