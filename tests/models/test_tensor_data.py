"""A tensor that requires grad is accepted wherever data is, and gives the same result as its array."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

import autograd_lite as al
import autograd_lite_models as models

RNG = np.random.default_rng(0)
X, Y, WEIGHTS = RNG.integers(4, size=(12, 4)) * 1.0, np.arange(12) % 2 * 1.0, RNG.uniform(1, 2, 12)
RING = np.roll(np.eye(12), 1, 0) + np.roll(np.eye(12), -1, 0)
FAST_OPTIONS = {"max_iter": 2, "tol": None, "n_estimators": 2, "random_state": 0}
TABULAR_CLASSES = [
    cls
    for name in models.__all__
    if isinstance(cls := getattr(models, name), type) and issubclass(cls, BaseEstimator)
    if not name.startswith(("GNN", "Word2Vec"))
]
ROW_METHODS = ["explain", "score_graph", "draw"]
MATRIX_METHODS = [
    "predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba", "decision_function", "apply",
    "kneighbors", "transform", "staged_predict", "staged_predict_proba",
]  # fmt: skip

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def make_tensor_list(array):
    return [al.variable(row) for row in array]


@pytest.fixture(params=[al.variable, make_tensor_list])
def convert(request):
    yield request.param
    plt.close("all")


def make_model(cls, **options):
    model = cls(al.nn.Linear) if cls.__name__.startswith("Module") else cls(**options)
    return model.set_params(**{name: value for name, value in FAST_OPTIONS.items() if name in model.get_params()})


def normalize_result(result):
    if isinstance(result, al.Tensor):
        return result.numpy()
    if isinstance(result, (al.Picture, models.Explanation)):
        return getattr(result, "source", None) or str(result)
    return list(result) if hasattr(result, "__next__") else result


def call_every_method(model, convert):
    weights = {"sample_weight": convert(WEIGHTS)} if has_fit_parameter(model, "sample_weight") else {}
    model.fit(convert(X), convert(Y), **weights)
    calls = dict.fromkeys(MATRIX_METHODS, (X,)) | dict.fromkeys(ROW_METHODS, (X[0],))
    calls |= {"score": (X, Y, WEIGHTS), "loss_graph": (X, Y), "inverse_transform": (X[:, :2],), "fit_transform": (X,)}
    return {
        name: normalize_result(getattr(model, name)(*map(convert, arguments)))
        for name, arguments in calls.items()
        if hasattr(model, name)
    }


@pytest.mark.parametrize("cls", TABULAR_CLASSES)
def test_tabular_estimator_accepts_tensors(cls, convert):
    model = make_model(cls)
    np.testing.assert_equal(call_every_method(clone(model), convert), call_every_method(model, np.array))


@pytest.mark.parametrize("cls", [models.MLPClassifier, models.MLPRegressor])
def test_validation_data_and_loss_weights_accept_tensors(cls, convert):
    def compute_losses(convert):
        model = make_model(cls).fit(X, Y, X_val=convert(X), y_val=convert(Y))
        return model.validation_loss_curve_, model.loss_graph(X, Y, convert(WEIGHTS)).item()

    assert compute_losses(convert) == compute_losses(np.array)


def run_node_classifier(convert):
    data = convert(X), convert(Y), convert(RING)
    model = make_model(models.GNNNodeClassifier).fit(*data, y_val=convert(Y))
    return model.predict_proba(convert(X), convert(RING)), model.score(*data), model.loss_graph(*data).item()


def run_graph_classifier(convert):
    graphs, y = [(convert(X), convert(RING)), (convert(-X), convert(RING))], convert(Y[:2])
    model = make_model(models.GNNGraphClassifier).fit(graphs, y, X_val=graphs, y_val=y)
    return model.predict_proba(graphs), model.score(graphs, y), model.loss_graph(graphs, y).item()


def run_link_predictor(convert):
    model = make_model(models.GNNLinkPredictor).fit(convert(X), convert(RING))
    return model.transform(convert(X), convert(RING)), model.score([(0, 1), (0, 5)], convert(np.array([1.0, 0])))


def compute_adjacency(convert):
    return models.adjacency_from_edges([(0, 1), (1, 2)], weights=convert(WEIGHTS[:2])).toarray()


def compute_impurities(convert):
    return models.impurity(convert(Y), "variance"), models.information_gain(convert(X[:, 0]), convert(Y))


def fit_with_priors(convert):
    prior = convert(np.array([0.2, 0.8]))
    estimators = models.GaussianNB(priors=prior), models.MultinomialNB(class_prior=prior)
    return [model.fit(X, Y).predict_proba(X) for model in estimators]


def evaluate_loss_function(convert):
    return models.Ridge().fit(X, Y).loss_function(convert(X), convert(Y))(convert(WEIGHTS[:5]))


def explain_dict_row(convert):
    model = models.GaussianNB().fit(X, Y)
    model.feature_names_in_ = np.array(list("abcd"), object)
    return str(model.explain(dict(zip("abcd", convert(X[0]), strict=True))))


def boost_with_tensor_constants(convert):
    scale = convert(np.array([2.0]))[0]
    options = {"loss": lambda score, y: (scale * score - y) ** 2, "inverse_link": lambda score: scale * score}
    return make_model(models.GradientBoostingRegressor, **options).fit(X, Y).predict(X)


def get_plot_data(ax):
    paths = [path.vertices for collection in ax.collections for path in collection.get_paths()]
    return paths, [collection.get_offsets() for collection in ax.collections], [line.get_xydata() for line in ax.lines]


def plot_boundary(convert):
    model = models.LogisticRegression().fit(X[:, :2], Y)
    return get_plot_data(models.plot_decision_boundary(model, convert(X[:, :2]), convert(Y), resolution=5))


def plot_vectors(convert):
    return get_plot_data(models.plot_embeddings(convert(X), classes=convert(Y)))


def plot_curves(convert):
    return get_plot_data(models.plot_loss_curves({"losses": convert(WEIGHTS)}))


def plot_model_landscape(convert):
    model = models.Ridge().fit(X[:, :1], Y)
    return get_plot_data(models.plot_loss_landscape(model, convert(X[:, :1]), convert(Y), resolution=3))


def plot_function_landscape(convert):
    target = convert(WEIGHTS[:2])
    options = {"paths": {"path": convert(X[:, :2])}, "limits": convert(np.array([[0.0, 3], [0, 3]])), "resolution": 3}
    return get_plot_data(models.plot_loss_landscape(lambda w: (w[0] - target[0]) ** 2 + w[1] * target[1], **options))


@pytest.mark.parametrize(
    "run",
    [
        run_node_classifier, run_graph_classifier, run_link_predictor, compute_adjacency, compute_impurities,
        fit_with_priors, evaluate_loss_function, explain_dict_row, boost_with_tensor_constants, plot_boundary,
        plot_vectors, plot_curves, plot_model_landscape, plot_function_landscape,
    ],
)  # fmt: skip
def test_function_accepts_tensors(run, convert):
    np.testing.assert_equal(run(convert), run(np.array))
