"""Every tabular model that trains on the graph meets scikit-learn's estimator contract, and matches its accuracy."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets, linear_model, neural_network, svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import autograd_lite as al
import autograd_lite_models as models

FAST_OPTIONS = {"tol": None, "random_state": 0}
MODELS = [
    models.LinearRegression(),
    models.PolynomialRegression(),
    models.Ridge(),
    models.Lasso(0.01),
    models.LogisticRegression(),
    models.LinearSVC(),
    models.Perceptron(n_iter_no_change=2),
    models.MLPClassifier((8,), learning_rate_init=0.05, max_iter=20, **FAST_OPTIONS),
    models.MLPRegressor((8,), learning_rate_init=0.05, max_iter=30, **FAST_OPTIONS),
    models.ModuleClassifier(al.nn.Linear, learning_rate=0.1, batch_size=None, max_iter=30, **FAST_OPTIONS),
    models.ModuleRegressor(al.nn.Linear, learning_rate=0.1, batch_size=None, max_iter=30, **FAST_OPTIONS),
    models.CNNClassifier((4,), image_shape=(1, -1), dtype="float64", learning_rate=0.02, max_iter=5, **FAST_OPTIONS),
]
VARIANTS = [
    models.LogisticRegression(l1_ratio=1, multi_class="ovr"),
    models.LinearSVC(loss="squared_hinge"),
    models.Ridge(solver="normal"),
]


def get_class_name(model):
    return type(model).__name__


every_model = pytest.mark.parametrize("model", MODELS, ids=get_class_name)


def load_iris_for(model):
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    return X, y.map({0: "setosa", 1: "versicolor", 2: "virginica"}) if is_classifier(model) else y


@pytest.mark.parametrize("model", MODELS + VARIANTS, ids=get_class_name)
@pytest.mark.filterwarnings("ignore")  # the checks feed in odd data on purpose
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if isinstance(model, models.Perceptron):  # one large update is not several small ones; scikit-learn's fails too
        for kind in "dense", "sparse":
            failed.pop(f"check_sample_weight_equivalence_on_{kind}_data")
    assert len(results) > 50
    assert not failed


def test_grid_search_over_every_model_in_two_processes():
    X, y = datasets.load_iris(return_X_y=True)
    for is_classification in True, False:
        candidates = [model for model in MODELS if is_classifier(model) == is_classification]
        pipeline = Pipeline([("scale", StandardScaler()), ("model", candidates[0])])
        folds = KFold(2, shuffle=True, random_state=0)
        searches = [GridSearchCV(pipeline, {"model": candidates}, cv=folds, n_jobs=jobs).fit(X, y) for jobs in (2, 1)]
        parallel, serial = (search.cv_results_["mean_test_score"] for search in searches)
        np.testing.assert_allclose(parallel, serial)
        assert parallel.min() > 0.7


@every_model
def test_dataframe_fit_pickle_predict_and_loss_graph(model):
    X, y = load_iris_for(model)
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    assert model.predict(X[:1]).tolist() == (["setosa"] if is_classifier(model) else [pytest.approx(0, abs=0.6)])
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    with al.no_grad():
        loss = model.loss_graph(X[::50], y[::50])
    assert loss.name == "loss"
    assert all(parameter.grad is None for parameter in model.module_.parameters())
    assert str(al.trace(loss)).count("∂loss/∂") > 3
    loss.backward()
    assert all(parameter.grad.shape == parameter.shape for parameter in model.module_.parameters())


@every_model
def test_invalid_data_raises_and_preserves_model(model):
    X, y = load_iris_for(model)
    for call in (lambda m: m.predict(X)), (lambda m: m.loss_graph(X, y)):
        with pytest.raises(NotFittedError):
            call(clone(model))
    model = clone(model).fit(X, y)
    before = model.predict(X)
    invalid_data = {
        "NaN": (X.mask(X > 7), y),
        "inconsistent numbers of samples": (X, y[1:]),
        "'color'.*get_dummies": (X.assign(color="red"), y),
        "one class" if is_classifier(model) else "predicts numbers": (X, ["same"] * 150),
    }
    for message, data in invalid_data.items():
        with pytest.raises(ValueError, match=message):
            model.fit(*data)
    with pytest.raises(ValueError, match="max_iter must be"):
        model.set_params(max_iter=0).fit(X[::2], y[::2])
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.loss_graph(X, y[1:])
    if is_classifier(model):
        with pytest.raises(ValueError, match=r"y holds \['rose'\], but the model's classes"):
            model.loss_graph(X[:1], ["rose"])
    np.testing.assert_array_equal(model.predict(X), before)


@every_model
def test_seeded_fit_preserves_global_rng_and_data(model):
    X, y = datasets.load_iris(return_X_y=True)
    X.flags.writeable = False
    expected = al.rand(3)
    al.manual_seed(0)
    clone(model).fit(X, y)
    assert al.equal(al.rand(3), expected)


@every_model
def test_default_dtype_does_not_affect_model(model):
    X, y = datasets.load_iris(return_X_y=True)
    expected = clone(model).fit(X, y).score(X, y)
    al.set_default_dtype(al.float32)
    assert clone(model).fit(X, y).score(X, y) == pytest.approx(expected, abs=1e-4)


def test_nullable_columns_categories_and_sparse_targets():
    X = pd.DataFrame({"a": pd.array([1, 2, 3, 4], "Int64"), "b": [True, False, True, False]})
    labels = pd.Series(["low", "low", "high", "high"], dtype="category")
    assert models.LogisticRegression(alpha=0.01).fit(X, labels).predict(X).tolist() == labels.tolist()
    assert models.LinearRegression().fit(X, sparse.csr_array([[1.0], [2], [3], [4]])).coef_.round(9).tolist() == [
        [1, 0]
    ]


def test_feature_names_are_reset_by_refit():
    X, y = np.eye(3), np.arange(3.0)
    model = models.Ridge().fit(pd.DataFrame(X, columns=list("abc")), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X[:, :2], y), "feature_names_in_")
    assert model.fit(X[:, :1], y).n_features_in_ == 1
    with pytest.raises(ValueError, match="X has 3 features, but Ridge is expecting 1"):
        model.predict(X)


SAME_SCORES = [
    *[
        (data, estimator, reference)
        for data in ("iris", "wine", "breast_cancer", "digits")
        for estimator, reference in [
            (models.LogisticRegression(), linear_model.LogisticRegression()),
            (models.LinearSVC(), svm.LinearSVC(loss="hinge", random_state=0)),
            (models.Perceptron(), linear_model.Perceptron()),
            (models.MLPClassifier(random_state=0), neural_network.MLPClassifier(random_state=0)),
        ]
    ],
    ("diabetes", models.LinearRegression(), linear_model.LinearRegression()),
    ("diabetes", models.Ridge(), linear_model.Ridge()),
    ("diabetes", models.Lasso(), linear_model.Lasso()),
    ("diabetes", models.PolynomialRegression(), make_pipeline(PolynomialFeatures(), linear_model.LinearRegression())),
    ("diabetes", models.MLPRegressor(random_state=0), neural_network.MLPRegressor(random_state=0)),
]


@pytest.mark.parametrize(
    ("data", "estimator", "reference"), SAME_SCORES, ids=lambda x: x if isinstance(x, str) else get_class_name(x)
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("standardized", [False, True])
def test_score_is_at_most_2_points_below_scikit_learn(data, estimator, reference, standardized):
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    X, y = (scale(X), scale(y) if data == "diabetes" else y) if standardized else (X, y)
    if data == "digits" and standardized:
        X, y = X[:900], y[:900]
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))[: 1 if data == "digits" else 3]
    actual, expected = (cross_val_score(model, X, y, cv=folds).mean() for model in (estimator, reference))
    assert actual >= expected - 0.02


def test_import_loads_no_optional_dependencies():
    code = "import sys, autograd_lite_models; print({'matplotlib', 'pooch', 'tqdm', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
