"""Plots of a fitted model: its decision boundary, its filters and its embeddings."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite_models.networks.cnn import reshape_to_images
from autograd_lite_models.plots import style
from autograd_lite_models.utils.arrays import Array, Data, to_dense
from autograd_lite_models.utils.validation import accepts_tensors, check_number


@accepts_tensors
def plot_decision_boundary(model: Any, X: Data, y: Data, *, resolution: int = 300, ax: Any = None) -> Any:
    """Plot the decision regions of any fitted classifier of two features, and the data.

    >>> from autograd_lite_models import LogisticRegression
    >>> X, y = [[0, 0], [1, 0], [2, 2], [3, 2]], ["a", "a", "b", "b"]
    >>> plot_decision_boundary(LogisticRegression().fit(X, y), X, y).get_xlabel()
    'x0'
    """
    points, y = check_array(to_dense(X), input_name="X"), column_or_1d(y)
    check_consistent_length(points, y)
    if points.shape[1] != 2:
        raise ValueError(f"A boundary is drawn over 2 features, but X has {points.shape[1]}. Fit a model on two.")
    xs, ys = np.meshgrid(*(style.make_grid_axis(column, 0.08, resolution) for column in points.T))
    grid = np.column_stack([xs.ravel(), ys.ravel()])
    grid = type(X)(grid, columns=X.columns) if hasattr(X, "iloc") else grid
    predicted = np.asarray(model.predict(grid)).reshape(xs.shape)
    ax, classes = style.get_or_create_axes(ax), np.union1d(y, predicted)
    for index, label in enumerate(classes):
        if (region := (predicted == label) * 1.0).any():
            ax.contourf(xs, ys, region, [0.5, 1.5], colors=[style.get_color_and_marker(index)[0]], alpha=0.18)
            if not region.all():
                ax.contour(xs, ys, region, [0.5], colors="#444444", linewidths=0.7)
    style.scatter_by_class(ax, points, y, classes)
    names = getattr(X, "columns", ["x0", "x1"])
    ax.set(xlabel=style.escape_text(names[0]), ylabel=style.escape_text(names[1]))
    return ax


def plot_filters(model: Any, layer: int = 0, *, image_shape: Any = None, most: int = 64, ax: Any = None) -> Any:
    """Plot one layer's weights, with a tile for each filter or unit: red is positive, and blue is negative.

    `model` is an estimator or a module, and `most` limits the number of tiles.
    A dense layer's rows are shown as images of `image_shape`, or square. A filter's input channels lie side by side.

    >>> plot_filters(al.nn.Conv2d(1, 8, 3)).get_title()
    '8 filters of 3×3'
    """
    if hasattr(model := style.get_final_estimator(model), "fit"):
        check_is_fitted(model)
    modules = getattr(model, "module_", model).modules()
    layers = [module for module in modules if isinstance(module, (al.nn.Linear, al.nn.Conv2d))]
    check_number("layer", layer, -len(layers), len(layers) - 1, integer=True)
    weight = layers[layer].weight.numpy()
    filters = (reshape_to_images(weight, image_shape) if weight.ndim == 2 else weight)[:most]
    count, channels, height, width = filters.shape
    tiles = np.pad(filters, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    tiles_per_row = 1 if channels > 3 else min(count, int(np.ceil((2 * count / channels) ** 0.5)))
    tiles = np.concatenate([*tiles.swapaxes(0, 1), np.full((count, height + 1, int(1 < channels <= 3)), np.nan)], 2)
    tiles = np.pad(tiles, [(0, -count % tiles_per_row), (0, 0), (0, 0)], constant_values=np.nan)
    mosaic = np.block([list(row) for row in batched(tiles, tiles_per_row, strict=True)])[:-1, :-1]

    ax, max_abs = style.get_or_create_axes(ax), np.abs(filters).max() or 1
    image = ax.imshow(mosaic, cmap="coolwarm", vmin=-max_abs, vmax=max_abs, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="weight", shrink=0.7)
    count_text = f"{count} of {len(weight)}" if count < len(weight) else count
    ax.set_title(f"{count_text} filters of {height}×{width}" + f", each with {channels} channels" * (channels > 1))
    ax.set_axis_off()
    return ax


@accepts_tensors
def plot_embeddings(vectors: Any, labels: Sequence[Any] | None = None, *, classes: Data = None, ax: Any = None) -> Any:
    """Plot vectors as points, projected onto two principal components if they have more than two elements.

    `vectors` is a matrix, whose rows `labels` names, or a fitted `Word2Vec`, of which `labels` picks the words.
    `classes` colors the points.

    >>> ax = plot_embeddings([[0, 1, 0], [1, 0, 0], [1, 1, 1]], ["a", "b", "c"])
    >>> [text.get_text() for text in ax.texts]
    ['a', 'b', 'c']
    """
    if hasattr(vectors, "most_similar"):
        check_is_fitted(vectors)
        labels = vectors.words_[:40] if labels is None else labels
        vectors = normalize([vectors[word] for word in labels])  # word2vec uses cosine similarity
    points = check_array(np.asarray(vectors), ensure_min_features=2, ensure_min_samples=2, input_name="vectors")
    check_consistent_length(points, labels, classes)
    ax = style.get_or_create_axes(ax)
    if points.shape[1] > 2:
        points = PCA(2, random_state=0).fit_transform(points)
        ax.set(xlabel="first principal component", ylabel="second principal component")
    if classes is None:
        ax.scatter(*points.T, s=18, color=style.COLORS[0])
    else:
        style.scatter_by_class(ax, points, np.asarray(classes), np.unique(classes))
    ax.margins(0.1)
    if labels is not None:
        _label_points(ax, points, labels)
    return ax


def _label_points(ax: Any, points: Array, labels: Sequence[Any]) -> None:
    """Put each label at the nearest position that overlaps no point or label, with a leader line if that is far."""
    ax.figure.draw_without_rendering()
    pixels, point_size = ax.transData.transform(points), ax.figure.dpi / 72
    boxes = np.hstack([pixels - 3 * point_size, pixels + 3 * point_size])  # left, bottom, right, top
    angles = np.array([0, 4, 1, 3, 7, 5, 2, 6]) * np.pi / 4
    directions = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (6, 1))
    distances = np.repeat([4.5, 10, 18, 28, 40, 54], len(angles))[:, None] * point_size
    for point, pixel, label in zip(points, pixels, labels, strict=True):
        text = ax.text(*point, style.escape_text(label), ha="center", va="center", fontsize=9, in_layout=False)
        half_size = text.get_window_extent().size / 2 + point_size / 2
        centers = pixel + directions * distances + np.round(directions) * half_size
        low, high = centers - half_size, centers + half_size
        overlaps = ((low[:, None] < boxes[:, 2:]) & (high[:, None] > boxes[:, :2])).all(2).sum(1)
        best = (overlaps + ((low < ax.bbox.min) | (high > ax.bbox.max)).any(1)).argmin()
        center, edge = ax.transData.inverted().transform([centers[best], pixel + directions[best] * distances[best]])
        text.set_position(center)
        if best >= len(angles):
            ax.plot(*np.transpose([point, edge]), color="#999999", linewidth=0.5, zorder=0, scalex=False, scaley=False)
        boxes = np.vstack([boxes, [*low[best], *high[best]]])
