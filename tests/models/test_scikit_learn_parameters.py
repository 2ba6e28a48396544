"""Each parameter and value of scikit-learn's class of the same name either works, or raises and is in the manual.

The parameters come from scikit-learn's signatures, and the values from its `_parameter_constraints`.
"""

import inspect
import re
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics, neighbors
from sklearn.base import is_classifier
from sklearn.utils import _param_validation as constraints
from sklearn.utils import all_estimators
from sklearn.utils.validation import has_fit_parameter

import autograd_lite_models as models

REFERENCES = {name: cls for name, cls in all_estimators() if name in models.__all__}
MANUAL = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 3, (45, 4)).astype(np.float32).astype(float)  # scikit-learn's trees round X to float32
TARGETS = X[:, 0] + X[:, 1] * RNG.uniform(0.5, 1.5, len(X))
LABELS = np.digitize(TARGETS, np.quantile(TARGETS, [0.2, 0.55]))
WEIGHTS = RNG.uniform(0.5, 3, len(X))

# A value for each constraint that describes a type, by parameter and label.
EXAMPLES = {
    ("alpha", "array-like"): [0.5, 1.0, 2.0, 4.0],
    ("class_prior", "array-like"): [0.2, 0.3, 0.5],
    ("class_weight", "dict"): {0: 3.0, 1: 0.5},
    ("class_weight", "list"): [{0: 3.0, 1: 0.5, 2: 1.0}],
    ("hidden_layer_sizes", "array-like"): [3, 2],
    ("metric", "callable"): lambda a, b: abs(a - b).sum(),
    ("metric", "DistanceMetric"): metrics.DistanceMetric.get_metric("manhattan"),
    ("min_categories", "array-like"): [2, 3, 4, 9],
    ("oob_score", "callable"): metrics.mean_absolute_error,
    ("priors", "array-like"): [0.2, 0.3, 0.5],
    ("weights", "callable"): np.ones_like,
}
# Settings under which both libraries compute the same model, or at least finish quickly.
SHARED_OPTIONS = {
    "Lasso": {"alpha": 0.1, "tol": 1e-10},
    "LogisticRegression": {"tol": 1e-8},
    "LinearSVC": {"loss": "squared_hinge", "tol": 1e-10, "max_iter": 100_000},
    "Perceptron": {"shuffle": False, "tol": None, "max_iter": 5},
    "MLPClassifier": {"hidden_layer_sizes": 3, "max_iter": 2},
    "MLPRegressor": {"hidden_layer_sizes": 3, "max_iter": 2},
}
# Predictions are not compared where they depend on random numbers or on a stopping rule.
RANDOMIZED_ESTIMATORS = ("MLP", "Bagging", "RandomForest")
UNCOMPARED_PARAMETERS = {"tol", "max_iter", "early_stopping", "shuffle", "max_features", "subsample"}

every_estimator = pytest.mark.parametrize("name", REFERENCES)


def read_table(heading, name):
    """The rows of the manual's table that name this estimator. Each cell is a list of its code spans."""
    section = MANUAL.split(f"### {heading}\n")[1].split("\n#")[0]
    lines = [line for line in section.splitlines() if line.startswith("| `")]
    rows = [[re.findall("`(.*?)`", cell) for cell in line.strip("|").split("|")] for line in lines]
    assert {estimator for row in rows for estimator in row[0]} <= REFERENCES.keys()
    return [row[1:] for row in rows if name in row[0]]


def get_parameters(name):
    return (inspect.signature(cls).parameters for cls in (getattr(models, name), REFERENCES[name]))


def format_value(value):
    return f'"{value}"' if isinstance(value, str) else repr(value)


def list_interval_values(interval):
    """The closed endpoints, and values inside."""
    low, high = interval.left, interval.right
    endpoints = [low, np.inf if high is None else high]
    if interval.type is Integral:
        return [-1, 2] if low is None else [low, low + 2]
    return [float(value) for value in [*endpoints, 0.05, 0.3, 0.95, 1.5] if value in interval]


def list_values(name, parameter):
    """Sample values that scikit-learn declares valid, by their label in the manual."""
    declared = REFERENCES[name]._parameter_constraints[parameter]
    values, examples = [], {}
    for constraint in declared:
        if isinstance(constraint, constraints.Hidden):
            continue
        if isinstance(constraint, constraints.Options):
            values += sorted(constraint.options)
        elif isinstance(constraint, constraints.Interval):
            values += list_interval_values(constraint)
        elif isinstance(constraint, constraints.HasMethods):
            is_regressor = name.endswith("Regressor")
            examples["estimator"] = neighbors.KNeighborsRegressor() if is_regressor else models.MultinomialNB()
        elif constraint is None:
            values += [None]
        elif constraint in ("boolean", "verbose"):
            values += [False, True]
        elif constraint in ("random_state", Integral):
            values += [0, None] if constraint == "random_state" else [-1, 2]
        else:
            label = getattr(constraint, "__name__", constraint)
            examples[label] = EXAMPLES[parameter, label]
    if (name, parameter) == ("Ridge", "alpha"):
        examples["array-like"] = [2.0]  # one for each target
    return {format_value(value): value for value in values} | examples


def fit_and_predict(cls, parameter, value):
    name = cls.__name__
    model = cls(**SHARED_OPTIONS.get(name, {}))
    defaults = {"n_estimators": 3, "random_state": 0} | ({"standardize": False} if name == "Perceptron" else {})
    model.set_params(**{key: default for key, default in defaults.items() if key in model.get_params()})
    inputs = X.astype(int) if name == "CategoricalNB" else X
    y = (LABELS > 1 if value == "exponential" else LABELS) if is_classifier(model) else TARGETS
    is_weighted = has_fit_parameter(model, "sample_weight") and name != "GaussianNB"  # see test_naive_bayes.py
    model.set_params(**{parameter: value})
    model.fit(inputs.copy(), y.copy(), **({"sample_weight": WEIGHTS.copy()} if is_weighted else {}))
    methods = ["predict"] if name == "NearestCentroid" else ["predict_proba", "decision_function", "predict"]
    return next(getattr(model, method) for method in methods if hasattr(model, method))(inputs)


@every_estimator
def test_absent_parameters_raise_and_are_listed(name):
    actual, expected = get_parameters(name)
    absent = expected.keys() - actual.keys()
    assert absent == {parameter for (row,) in read_table("Absent parameters", name) for parameter in row}
    cls = getattr(models, name)
    for parameter in absent:
        for call in cls, cls().set_params:
            with pytest.raises(TypeError, match=rf"does not implement .* {parameter} .* use sklearn\.\w+\.{name}\."):
                call(**{parameter: expected[parameter].default})


@every_estimator
def test_different_defaults_are_listed(name):
    actual, expected = get_parameters(name)
    differences = [
        [[parameter], [format_value(actual[parameter].default)], [format_value(expected[parameter].default)]]
        for parameter in actual.keys() & expected.keys()
        if actual[parameter].default != expected[parameter].default
    ]
    assert sorted(differences) == sorted(read_table("Defaults", name))


@every_estimator
def test_different_positional_parameters_are_listed(name):
    actual, expected = (
        [parameter.name for parameter in parameters.values() if parameter.kind is not parameter.KEYWORD_ONLY]
        for parameters in get_parameters(name)
    )
    is_compatible = actual[: len(expected)] == expected
    assert read_table("Positional parameters", name) == ([] if is_compatible else [[actual, expected]])


@every_estimator
@pytest.mark.filterwarnings("ignore")  # extreme values warn in both libraries
def test_each_value_matches_scikit_learn_or_raises_and_is_listed(name, subtests):
    actual_parameters, expected_parameters = get_parameters(name)
    absent, compared_count = set(), 0
    for parameter in sorted(actual_parameters.keys() & expected_parameters.keys()):
        for label, value in list_values(name, parameter).items():
            try:
                expected = fit_and_predict(REFERENCES[name], parameter, value)
            except ValueError, TypeError:  # scikit-learn needs other data or other settings for this value
                expected = None
            try:
                actual = fit_and_predict(getattr(models, name), parameter, value)
            except models.DivergenceError:  # the value was accepted, and is too large for this data
                continue
            except ValueError as error:
                message = str(error)
            else:
                message = None
            with subtests.test(f"{parameter}={label}"):
                if message is not None:
                    assert re.search(rf"\b{parameter}\b", message)
                    if expected is not None or not isinstance(value, Real | None):
                        absent.add((parameter, label))
                    continue
                assert np.isfinite(actual).all()
                if expected is not None and is_comparable(name, parameter, value):
                    np.testing.assert_allclose(actual, expected, atol=2e-3)
                    compared_count += 1
    assert absent == {(parameter, label) for (parameter,), row in read_table("Absent values", name) for label in row}
    assert compared_count or name.startswith(RANDOMIZED_ESTIMATORS)


def is_comparable(name, parameter, value):
    if name.startswith(RANDOMIZED_ESTIMATORS) or parameter in UNCOMPARED_PARAMETERS:
        return False
    # All other rows tie under "hamming". At the kink of the two losses, each library picks its own subgradient.
    return value not in ("hamming", "absolute_error", "quantile")


def test_unknown_parameter_gets_the_standard_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'alhpa'"):
        models.Ridge(alhpa=1)
    with pytest.raises(ValueError, match="Invalid parameter 'alhpa'"):
        models.Ridge().set_params(alhpa=1)


def test_subclass_may_add_an_absent_parameter():
    class Ridge(models.Ridge):
        def __init__(self, positive=False):
            self.positive = positive

    assert Ridge(positive=True).get_params() == {"positive": True}
