"""Every model without gradient descent against scikit-learn's estimator contract and its accuracy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets, ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, RepeatedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from autograd_lite_models.ensembles.adaboost import AdaBoostClassifier
from autograd_lite_models.ensembles.bagging import BaggingClassifier, BaggingRegressor
from autograd_lite_models.ensembles.forest import RandomForestClassifier, RandomForestRegressor
from autograd_lite_models.ensembles.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor
from autograd_lite_models.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from autograd_lite_models.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from autograd_lite_models.text.lsa import LatentSemanticAnalysis
from autograd_lite_models.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor

ENSEMBLES = [
    BaggingClassifier(n_estimators=5, random_state=0),
    BaggingRegressor(n_estimators=5, random_state=0),
    RandomForestClassifier(5, random_state=0),
    RandomForestRegressor(5, random_state=0),
    AdaBoostClassifier(n_estimators=5, random_state=0),
    GradientBoostingClassifier(n_estimators=5, random_state=0),
    GradientBoostingRegressor(n_estimators=5, learning_rate=0.5, random_state=0),
]
PREDICTORS = [
    KNeighborsClassifier(),
    KNeighborsRegressor(),
    NearestCentroid(),
    GaussianNB(),
    MultinomialNB(),
    CategoricalNB(),
    DecisionTreeClassifier(),
    DecisionTreeRegressor(),
    *ENSEMBLES,
]


def get_class_name(model):
    return type(model).__name__


@pytest.mark.parametrize("model", [*PREDICTORS, LatentSemanticAnalysis()], ids=get_class_name)
@pytest.mark.filterwarnings("ignore")  # the checks pass unusual data deliberately
def test_scikit_learn_estimator_checks_pass(model):
    results = check_estimator(model, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if get_class_name(model).startswith(("Bagging", "RandomForest")):
        # A bootstrap of repeated rows is not a bootstrap of weighted rows. scikit-learn's classes fail these too.
        for layout in ("dense", "sparse"):
            failed.pop(f"check_sample_weight_equivalence_on_{layout}_data")
    assert len(results) > 40
    assert not failed


@pytest.mark.parametrize("model", PREDICTORS, ids=get_class_name)
def test_explain_accepts_every_form_of_a_dataframe_row(model):
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    y = y.map({0: "setosa", 1: "versicolor", 2: "virginica"}) if is_classifier(model) else y
    with pytest.raises(NotFittedError):
        clone(model).explain(X.iloc[0])
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    prediction = model.predict(X.iloc[[60]])[0]
    row = X.iloc[60]
    forms = [row, row[::-1], row.to_dict(), row.tolist(), row.to_numpy()[None], X.iloc[[60], ::-1]]
    (text,) = {str(model.explain(form)) for form in forms}
    assert (prediction if is_classifier(model) else f"{prediction:.4g}") in text.split("Prediction:")[1]
    assert text.isascii()  # any console can print it
    with pytest.raises(ValueError, match="one row of 4 features"):
        model.explain(X.iloc[:2])
    with pytest.raises(ValueError, match="no value for sepal length"):
        model.explain(row[1:])


@pytest.mark.parametrize("model", PREDICTORS, ids=get_class_name)
def test_fit_handles_duplicate_rows_and_constant_columns(model):
    X = np.repeat([[0.0, 3, 2], [2, 3, 0]], 20, axis=0)
    y = np.repeat([0, 1], 20)
    y[[4, 24]] = 1, 0  # copies of a row that disagree
    assert clone(model).fit(X, y).predict(X[[0, -1]]).round().tolist() == [0, 1]


@pytest.mark.parametrize("model", [m for m in PREDICTORS if get_tags(m).input_tags.sparse], ids=get_class_name)
def test_sparse_data_predicts_as_dense(model):
    rng = np.random.default_rng(0)
    X = rng.random((60, 12)) * (rng.random((60, 12)) < 0.5)
    y = (X[:, 0] + X[:, 1] > 0.5) * 1
    expected = clone(model).fit(X, y).predict(X)
    for X_train, X_test in [(sparse.csr_array(X), X), (X, sparse.coo_matrix(X))]:
        np.testing.assert_allclose(clone(model).fit(X_train, y).predict(X_test), expected, atol=1e-9)


def test_grid_search_sets_nested_parameters_in_a_pipeline():
    X, y = datasets.load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(MinMaxScaler(), BaggingClassifier(KNeighborsClassifier(), random_state=0))
    search = GridSearchCV(pipeline, {"baggingclassifier__estimator__n_neighbors": [5, 110]}, cv=3).fit(X, y)
    assert search.best_params_ == {"baggingclassifier__estimator__n_neighbors": 5}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("model", [m for m in PREDICTORS if get_class_name(m) != "CategoricalNB"], ids=get_class_name)
def test_text_in_a_column_is_named_in_the_error(model):
    X = pd.DataFrame({"wind": [1.0, 2, 3, 4], "outlook": ["sun", "sun", "rain", "rain"]})
    with pytest.raises(ValueError, match=r"'outlook'.*get_dummies"):
        clone(model).fit(X, [0, 0, 1, 1])


def iterate_scoring_cases():
    """Ensembles are kept small here. The benchmark compares the default sizes."""
    small = {"n_estimators": 12}
    classifiers = [
        (DecisionTreeClassifier, {}, 4),
        (BaggingClassifier, {}, 2),
        (RandomForestClassifier, {"n_estimators": 25}, 1),
        (AdaBoostClassifier, small, 1),
        (GradientBoostingClassifier, {"n_estimators": 4, "learning_rate": 0.5}, 1),
    ]
    regressors = [
        (DecisionTreeRegressor, {"max_depth": 4}, 2),
        (BaggingRegressor, {"n_estimators": 60}, 2),
        (RandomForestRegressor, {"n_estimators": 60}, 2),
        (GradientBoostingRegressor, small, 1),
    ]
    for data in ("iris", "wine", "breast_cancer", "digits"):
        yield from ((data, *case) for case in classifiers)
    yield from (("diabetes", *case) for case in regressors)


@pytest.mark.parametrize(("data", "model_class", "options", "repeats"), list(iterate_scoring_cases()))
def test_cross_validated_score_is_near_scikit_learns(data, model_class, options, repeats):
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    reference_class = getattr(tree if "Tree" in model_class.__name__ else ensemble, model_class.__name__)
    folds = RepeatedKFold(n_splits=3, n_repeats=repeats, random_state=0)
    scores = [
        cross_val_score(cls(random_state=0, **options), X, y, cv=folds).mean() for cls in (model_class, reference_class)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
