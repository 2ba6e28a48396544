"""The convex estimators against scikit-learn's, to the same optimum.

A fit returns the objective that it reached. The first peer is the fastest solver of scikit-learn's that gets within
0.1% of the optimum, with its `tol` tightened only where the default stops short of that. Ours keep their defaults.
Every made-up data set draws its number of rows from the seed.
"""

from functools import partial

import numpy as np
from harness import Case
from suites._estimators import Text, format_source, get_estimator, load_data

CLASSIFIERS = ("LogisticRegression", "LinearSVC", "Perceptron")


def compute_objective(name, model, X, y):
    """What the model minimises, from its weights alone."""
    if name == "PolynomialRegression":
        return np.sum((model.predict(X) - y) ** 2)
    weight = model.coef_.astype(float)
    z, squared_norm, l1_norm = X @ weight.T + model.intercept_, np.sum(weight**2), np.abs(weight).sum()
    if name == "LogisticRegression":
        z, l1_ratio = np.column_stack([np.zeros(len(z)), z]) if z.shape[1] == 1 else z, model.l1_ratio or 0
        errors = np.logaddexp.reduce(z, 1) - z[np.arange(len(z)), y]
        return errors.sum() + model.alpha * (l1_ratio * l1_norm + (1 - l1_ratio) * squared_norm / 2)
    if name == "LinearSVC":
        hinge_losses = np.maximum(0, 1 - z * (2 * np.eye(y.max() + 1)[y] - 1)[:, -z.shape[1] :])
        errors = hinge_losses if model.loss == "hinge" else hinge_losses**2
        return model.C * errors.sum() + (squared_norm + np.sum(model.intercept_**2)) / 2
    if name == "Lasso":
        return np.mean((z - y) ** 2) / 2 + model.alpha * l1_norm
    if name == "Perceptron":  # it has no optimum, so both sides make the same updates
        return squared_norm
    return np.sum((z - y) ** 2) + getattr(model, "alpha", 0) * squared_norm


def make_model(library, name, options):
    if (library, name) != ("scikit-learn", "PolynomialRegression"):
        return get_estimator(library, name)(**options)
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    return make_pipeline(
        PolynomialFeatures(**options, include_bias=False), get_estimator(library, "LinearRegression")()
    )


def prepare(library, name, source, dtype, predict, options, rng):
    X, y = load_data(rng, source, "classify" if name in CLASSIFIERS else "regress")
    X, model, objectives = X.astype(dtype), make_model(library, name, options), []
    if predict:
        model.fit(X, y)

    def workload():
        model.predict(X) if predict else model.fit(X, y)
        if not objectives:  # only the first call, which is not timed
            objectives.append(compute_objective(name, model, X, y))
        return objectives[0]

    return workload


def make_case(name, source, peers, dtype="float64", predict=False, autograd_lite_options=None, **shared):
    implementation = partial(prepare, "autograd_lite", name, source, dtype, predict)
    implementations = {"autograd_lite": partial(implementation, shared | (autograd_lite_options or {}))}
    for label, options in peers.items():
        implementation = partial(prepare, "scikit-learn", name, source, dtype, predict)
        implementations[f"scikit-learn {label}".strip()] = partial(implementation, shared | options)
    settings = ", ".join(f"{key}={value}" for key, value in shared.items())
    label = f"{name}({settings})" if settings else name
    label += f"{'.predict' * predict}, {format_source(source)}{', float32' * (dtype == 'float32')}"
    floor = None if name == "Perceptron" else 0.5  # it has no optimum
    return Case(label, implementations, floor=floor, target=1, tolerance=1e-3)


DEFAULT = {"": {}}
CHOLESKY = {"newton-cholesky": {"solver": "newton-cholesky"}}
NEWTON_CG = {"newton-cg": {"solver": "newton-cg"}}
LBFGS = {"lbfgs": {"max_iter": 10_000}}
SAGA = {"saga": {"solver": "saga", "tol": 1e-3, "max_iter": 10_000}}
NEWTON_CD = {"newton-cd": {"solver": "newton-cd"}}
NEWTON_CD_GRAM = {"newton-cd-gram": {"solver": "newton-cd-gram"}}
DUAL = {"dual": {"dual": True, "max_iter": 10_000}}
PRIMAL = {"primal": {"dual": False}}
GRAM = {"precompute": {"precompute": True}}
HINGE, SQUARED = {"loss": "hinge"}, {"loss": "squared_hinge"}
FIXED_ORDER = {"shuffle": False, "tol": None, "max_iter": 5, "autograd_lite_options": {"standardize": False}}

SMALL_TEXT, LARGE_TEXT = Text(1000, 10_000), Text(10_000, 50_000)
COUNTS, TOPICS = Text(1000, 10_000, form="counts"), Text(2000, 20_000, classes=5)

CASES = [
    make_case("LinearRegression", "raw diabetes", DEFAULT),
    make_case("LinearRegression", (20_000, 100, 0), DEFAULT),
    make_case("PolynomialRegression", "diabetes", DEFAULT, degree=2),
    make_case("Ridge", "raw diabetes", DEFAULT),
    make_case("Ridge", (20_000, 100, 0), DEFAULT),
    make_case("Ridge", (20_000, 100, 0), DEFAULT, "float32"),
    make_case("Ridge", SMALL_TEXT, DEFAULT),
    make_case("Lasso", "diabetes", DEFAULT, alpha=0.1),
    make_case("Lasso", (20_000, 100, 0), DEFAULT | GRAM, alpha=0.1),
    make_case("Lasso", SMALL_TEXT, DEFAULT, alpha=0.0002),
    make_case("LogisticRegression", "raw breast_cancer", CHOLESKY),
    make_case("LogisticRegression", "digits", NEWTON_CG | LBFGS),
    make_case("LogisticRegression", (2000, 50, 2), CHOLESKY | LBFGS, "float32"),
    make_case("LogisticRegression", (20_000, 50, 2), CHOLESKY | LBFGS),
    make_case("LogisticRegression", TOPICS, NEWTON_CG),
    make_case("LogisticRegression", COUNTS, NEWTON_CG),
    make_case("LogisticRegression", "breast_cancer", NEWTON_CD_GRAM, l1_ratio=1),
    make_case("LogisticRegression", SMALL_TEXT, NEWTON_CD, l1_ratio=1, alpha=0.1),
    make_case("LogisticRegression", LARGE_TEXT, NEWTON_CD, l1_ratio=1, alpha=0.1),
    make_case("LogisticRegression", "wine", NEWTON_CD_GRAM | SAGA, l1_ratio=0.5),
    make_case("LinearSVC", "breast_cancer", DUAL, **HINGE),
    make_case("LinearSVC", (5000, 50, 2), DUAL, **HINGE),
    make_case("LinearSVC", SMALL_TEXT, DUAL, **HINGE),
    make_case("LinearSVC", LARGE_TEXT, DUAL, **HINGE),
    make_case("LinearSVC", COUNTS, DUAL, **HINGE),
    make_case("LinearSVC", LARGE_TEXT._replace(form="counts"), DUAL, **HINGE),
    make_case("LinearSVC", "breast_cancer", PRIMAL, **SQUARED),
    make_case("LinearSVC", (5000, 50, 2), PRIMAL, "float32", **SQUARED),
    make_case("LinearSVC", TOPICS, DUAL, **SQUARED),
    make_case("Perceptron", "digits", DEFAULT, **FIXED_ORDER),
    make_case(
        "Perceptron", TOPICS, DEFAULT, fit_intercept=False, **FIXED_ORDER
    ),  # theirs damps the intercept on sparse data
    make_case("Ridge", (20_000, 100, 0), DEFAULT, "float32", predict=True),
    make_case("LogisticRegression", "breast_cancer", CHOLESKY, predict=True),
    make_case("LinearSVC", TOPICS, DUAL, predict=True, **SQUARED),
]
