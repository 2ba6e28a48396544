"""Neighbours, naive Bayes, trees, ensembles and LSA, beside scikit-learn's class of the same name.

Unless a case says otherwise, each model is fitted on n rows and predicts n others. The scores on those must agree.
"""

import importlib
from functools import partial

import numpy as np
from harness import Case, get_peak_mb

SKLEARN_MODULES = ["tree", "ensemble", "neighbors", "naive_bayes"]
REAL_DATA = ["iris", "wine", "breast_cancer", "digits", "diabetes"]


def get_autograd_lite_class(name):
    return getattr(importlib.import_module("autograd_lite_models"), name)


def get_sklearn_class(name):
    modules = (importlib.import_module(f"sklearn.{module}") for module in SKLEARN_MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def seed_model(model):
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def make_text(n_rows, rng):
    """Sparse counts of 80 words a document, with Zipf's frequencies. Each of four classes has words that it favours."""
    from scipy import sparse

    n_words, y = 1000 + int(5 * n_rows**0.8), rng.integers(4, size=n_rows)
    frequency = 1 / np.arange(10, n_words + 10)
    words = rng.choice(n_words, (n_rows, 80), p=frequency / frequency.sum())
    words = (words + 37 * (1 + y[:, None]) * (rng.random(words.shape) < 0.6)) % n_words
    indices = np.array([np.arange(n_rows).repeat(80), words.ravel()], np.int32)  # as a vectorizer makes them
    return sparse.csr_array((np.ones(words.size), tuple(indices))), y


def make_data(kind, n_rows, rng):
    from sklearn import datasets

    if kind == "sparse text":
        return make_text(n_rows, rng)
    if kind == "float32":
        X, y = make_data("5 classes", n_rows, rng)
        return X.astype(np.float32), y
    seed, n_features = int(rng.integers(2**31)), int(rng.integers(18, 25))
    if kind == "numbers":
        return datasets.make_friedman1(n_rows, n_features, noise=1.0, random_state=seed)
    if kind == "4 features":
        return datasets.make_classification(n_rows, 4, n_informative=4, n_redundant=0, random_state=seed)
    n_classes = 5 if kind in ("5 classes", "counts") else 2
    X, y = datasets.make_classification(
        n_rows, n_features, n_informative=10, n_classes=n_classes, class_sep=2.0, random_state=seed
    )
    return {"counts": np.clip(X.round() + 4, 0, 8), "yes/no": (X > 0) * 1.0}.get(kind, X), y


def prepare_fit_and_predict(get_class, name, kind, n_rows, options, rng):
    X, y = make_data(kind, 2 * n_rows, rng)
    if name == "CategoricalNB":  # a code may be missing from the training rows
        options = options | {"min_categories": int(X.max()) + 1}
    model = seed_model(get_class(name)(**options))
    return lambda: model.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:])


def make_implementations(prepare, *arguments):
    return {
        "autograd_lite": partial(prepare, get_autograd_lite_class, *arguments),
        "scikit-learn": partial(prepare, get_sklearn_class, *arguments),
    }


def make_fit_case(name, kind, n_rows, floor, slow=False, **options):
    implementations = make_implementations(prepare_fit_and_predict, name, kind, n_rows, options)
    settings = "".join(f", {key}={value}" for key, value in options.items())
    is_random = not name.endswith(("NB", "Centroid")) and "Neighbors" not in name
    is_random |= "Neighbors" in name and kind == "sparse text"  # documents often tie for the fifth place
    tolerance = (0.1 if n_rows < 10_000 else 0.02) if is_random else 1e-3  # ties and draws move a small tree's score
    is_long = n_rows > 10_000 and not name.endswith(("NB", "Centroid"))
    title = f"{name}, {n_rows:,} rows, {kind}{settings}"
    return Case(title, implementations, floor=floor, target=2, tolerance=tolerance, once=is_long, slow=slow)


def prepare_predict_proba(get_class, name, n_rows, rng):
    X, y = make_data("2 classes", 1_000 + n_rows, rng)
    model = seed_model(get_class(name)()).fit(X[:1_000], y[:1_000])
    return lambda: model.predict_proba(X[1_000:])[np.arange(n_rows), y[1_000:]].mean()


def make_prediction_case(name, n_rows):
    title = f"{name}, predict_proba alone, {n_rows:,} rows"
    return Case(title, make_implementations(prepare_predict_proba, name, n_rows), target=2, tolerance=0.05)


def prepare_lsa(algorithm, n_rows, rng):
    from sklearn.decomposition import TruncatedSVD

    X, _ = make_text(n_rows, rng)
    model = (
        get_autograd_lite_class("LatentSemanticAnalysis")(20)
        if algorithm is None
        else TruncatedSVD(20, algorithm=algorithm)
    )
    return lambda: np.linalg.norm(model.fit_transform(X))


def make_lsa_case(n_rows):
    """Ours is exact, as ARPACK is. scikit-learn's default only approximates the weaker topics."""
    algorithms = {"autograd_lite": None, "TruncatedSVD, arpack": "arpack", "TruncatedSVD, randomized": "randomized"}
    implementations = {label: partial(prepare_lsa, algorithm, n_rows) for label, algorithm in algorithms.items()}
    return Case(f"LatentSemanticAnalysis, 20 topics, {n_rows:,} documents", implementations, target=2, tolerance=0.01)


def prepare_search_memory(rng):
    X = rng.normal(size=(100_000, 20))
    model = get_autograd_lite_class("KNeighborsRegressor")()

    def workload():
        model.fit(X[:50_000], X[:50_000, 0]).predict(X[50_000:])
        return get_peak_mb()

    return workload


def load_real_task(data, regression):
    """Each data set serves both kinds of model: a column to predict, or diabetes above and below its median."""
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    if data == "diabetes":
        return X, y if regression else y > np.median(y)
    widest = X.var(axis=0).argmax()
    return (np.delete(X, widest, axis=1), X[:, widest]) if regression else (X, y)


def prepare_cross_validation(get_class, name, repeats, rng):
    from sklearn.model_selection import RepeatedKFold, cross_val_score

    tasks = [load_real_task(data, name.endswith("Regressor")) for data in REAL_DATA]
    seeds = rng.integers(2**31, size=repeats).tolist()

    def score(X, y, seed):
        folds = RepeatedKFold(n_splits=5, n_repeats=1, random_state=seed)
        return cross_val_score(get_class(name)(random_state=seed), X, y, cv=folds).mean()

    return lambda: np.array([np.mean([score(X, y, seed) for seed in seeds]) for X, y in tasks])


def make_cross_validation_case(name, repeats, slow=True):
    implementations = make_implementations(prepare_cross_validation, name, repeats)
    return Case(
        f"{name}, cross-validated on five real data sets", implementations, tolerance=0.02, once=True, slow=slow
    )


CASES = []
for rows in (1_000, 50_000):
    is_large = rows > 10_000
    CASES += [
        make_fit_case("KNeighborsClassifier", "2 classes", rows, 1 / 1.5),
        make_fit_case("KNeighborsClassifier", "4 features", rows, 1 / 1.5),
        make_fit_case("KNeighborsRegressor", "numbers", rows, 1 / 1.5),
        make_fit_case("NearestCentroid", "5 classes", rows, 1 / 1.5),
        make_fit_case("GaussianNB", "5 classes", rows, 1 / 1.5),
        make_fit_case("MultinomialNB", "counts", rows, 1 / 1.5),
        make_fit_case("CategoricalNB", "counts", rows, 1 / 1.5),
        make_fit_case("DecisionTreeClassifier", "2 classes", rows, 1 / 3),
        make_fit_case("DecisionTreeClassifier", "5 classes", rows, 1 / 3, criterion="entropy"),
        make_fit_case("DecisionTreeClassifier", "counts", rows, 1 / 3),
        make_fit_case("DecisionTreeRegressor", "numbers", rows, 1 / 3),
        make_fit_case("BaggingClassifier", "2 classes", rows, 1 / 3, slow=is_large),
        make_fit_case("BaggingRegressor", "numbers", rows, 1 / 3, slow=is_large),
        make_fit_case("RandomForestClassifier", "2 classes", rows, 1 / 3),
        make_fit_case("RandomForestClassifier", "5 classes", rows, 1 / 3, slow=is_large),
        make_fit_case("RandomForestRegressor", "numbers", rows, 1 / 3, slow=is_large),
        make_fit_case("AdaBoostClassifier", "2 classes", rows, 2 if is_large else None),
        make_fit_case("GradientBoostingClassifier", "2 classes", rows, 2 if is_large else None),
        make_fit_case("GradientBoostingClassifier", "counts", rows, 2 if is_large else None, slow=is_large),
        make_fit_case("GradientBoostingClassifier", "yes/no", rows, 2 if is_large else None),
        make_fit_case("GradientBoostingRegressor", "numbers", rows, 2 if is_large else None, slow=is_large),
        make_fit_case(
            "GradientBoostingRegressor", "numbers", rows, 2 if is_large else None, slow=is_large, loss="huber"
        ),
    ]
CASES += [
    make_fit_case("MultinomialNB", "sparse text", 10_000, 1 / 1.5),
    make_fit_case("KNeighborsClassifier", "sparse text", 1_000, 1 / 1.5, metric="cosine"),
    make_fit_case("RandomForestClassifier", "sparse text", 1_000, 1 / 3, n_estimators=30),
    make_fit_case("GaussianNB", "float32", 10_000, 1 / 1.5),
    make_prediction_case("DecisionTreeClassifier", 10_000),
    make_prediction_case("GradientBoostingClassifier", 10_000),
    make_lsa_case(1_000),
    make_lsa_case(10_000),
    Case(
        "Neighbour search, 50,000 × 50,000: peak MB",
        {"autograd_lite": prepare_search_memory},
        check=lambda megabytes: megabytes < 1000,
        once=True,
    ),
    make_cross_validation_case("DecisionTreeClassifier", 10, slow=False),
    make_cross_validation_case("DecisionTreeRegressor", 30),
    make_cross_validation_case("BaggingClassifier", 5),
    make_cross_validation_case("BaggingRegressor", 10),
    make_cross_validation_case("RandomForestClassifier", 2),
    make_cross_validation_case("RandomForestRegressor", 2),
    make_cross_validation_case("AdaBoostClassifier", 1, slow=False),
    make_cross_validation_case("GradientBoostingClassifier", 1),
    make_cross_validation_case("GradientBoostingRegressor", 1),
]
