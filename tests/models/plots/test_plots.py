"""The plots show the correct numbers."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import autograd_lite as al
import autograd_lite_models as models


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_loss_curves_of_models_and_of_lists():
    X, y = [[0.0], [1], [2]], [0, 1, 3]
    model = models.Ridge(solver="gd").fit(X, y, X_val=X, y_val=y)
    ax = models.plot_loss_curves({"_ridge": model, "by hand": [al.tensor(300.0), 1]})
    expected = [model.loss_curve_, model.validation_loss_curve_, [300, 1]]
    assert [list(line.get_ydata()) for line in ax.lines] == expected
    assert (len(ax.get_legend().texts), ax.get_yscale()) == (3, "log")
    with pytest.raises(NotFittedError):
        models.plot_loss_curves(models.Ridge())


def test_decision_boundary_matches_predictions_and_escapes_labels():
    X, y = pd.DataFrame({"$a": [0, 1, 3, 4], r"$\oops$": [0, 1, 1, 0]}), ["$^$", "$^$", "_b", "_b"]
    ax = models.plot_decision_boundary(make_pipeline(StandardScaler(), models.LogisticRegression()).fit(X, y), X, y)
    np.testing.assert_allclose(ax.collections[1].get_paths()[0].vertices[:, 0], 2, atol=0.02)
    assert len(ax.get_legend().texts) == 2
    ax.figure.canvas.draw()  # Matplotlib would fail here on a label that it took for maths
    with pytest.raises(ValueError, match="X has 3"):
        models.plot_decision_boundary(None, np.ones((4, 3)), y)


def test_landscape_contours_match_their_levels():
    X, y = np.array([[-1.0], [0], [2]]), np.array([1, 3, 4])
    model = models.LinearRegression(solver="gd").fit(X, y)
    before = model.coef_.copy()
    ax = models.plot_loss_landscape(model, X, y)
    w, b = ax.collections[1].get_paths()[6].vertices.T
    np.testing.assert_allclose(np.mean((X * w + b - y[:, None]) ** 2, 0), ax.collections[1].levels[6], rtol=0.01)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), model.path_)
    assert model.coef_ == before


def test_landscape_accepts_function():
    ax = models.plot_loss_landscape(lambda w: w[0] ** 2 - w[1] ** 2, limits=[(-1, 1), (-2, 2)], resolution=5)
    assert (ax.get_ylim(), ax.collections[0].levels[[0, -1]].tolist()) == ((-2, 2), [-4, 1])


@pytest.mark.parametrize(
    "layer", [al.nn.Conv2d(1, 7, 3), al.nn.Conv2d(3, 5, 2), al.nn.Conv2d(6, 2, 3), al.nn.Linear(16, 3)]
)
def test_filters_show_every_weight_once(layer):
    mosaic = models.plot_filters(layer).images[0].get_array()
    assert sorted(mosaic.compressed()) == sorted(layer.weight.numpy().ravel())
    assert mosaic[0, 1] == layer.weight.numpy().ravel()[1]


def test_embedding_labels_do_not_overlap():
    points = np.vstack([np.random.default_rng(0).normal(size=(8, 2)) / 100, [[1, 1], [-1, -1]]])
    ax = models.plot_embeddings(points, [f"word {index}" for index in range(10)])
    ax.figure.canvas.draw()
    assert not any(a.overlaps(b) for a, b in itertools.combinations([t.get_window_extent() for t in ax.texts], 2))
