"""What the suites of estimators share: their data, and finding a model by its name."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np


class Text(NamedTuple):
    """Documents as a sparse matrix, whose columns are the words of a vocabulary."""

    rows: int
    words: int
    classes: int = 2
    form: str = "tf-idf"  # or "counts"


def make_documents(rng, text, task):
    """Words follow Zipf's law. One in seven comes from its class's own ranking, and one label in twenty is random."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    rows = text.rows + int(rng.integers(text.rows // 20))
    y, frequencies = rng.integers(text.classes, size=rows), 1 / (np.arange(text.words) + 2.7)
    document = np.repeat(np.arange(rows), 5 + rng.lognormal(4.4, 0.6, rows).astype(int))
    word = rng.choice(text.words, len(document), p=frequencies / frequencies.sum())
    rankings = np.argsort(np.log(np.arange(text.words) + 30) + rng.normal(0, 1.5, (text.classes, text.words)))
    word = np.where(rng.random(len(word)) < 1 / 7, rankings[y[document], word], word)
    indices = document.astype(np.int32), rng.permutation(text.words).astype(np.int32)[word]
    X = sparse.csr_array((np.ones(len(word)), indices), (rows, text.words))
    y = np.where(rng.random(rows) < 0.05, rng.integers(text.classes, size=rows), y)
    X = TfidfTransformer().fit_transform(X) if text.form == "tf-idf" else X
    return X, y + rng.normal(0, 0.3, rows) if task == "regress" else y


def load_data(rng, name, task):
    from sklearn import datasets
    from sklearn.preprocessing import scale

    if isinstance(name, Text):
        return make_documents(rng, name, task)
    if isinstance(name, str):
        X, y = getattr(datasets, f"load_{name.split()[-1]}")(return_X_y=True)
        return X if name.startswith("raw") else scale(X), y
    rows, width, classes = name
    options = {"n_informative": width // 3, "random_state": int(rng.integers(1 << 30))}
    rows += int(rng.integers(rows // 20))
    if task == "regress":
        return datasets.make_regression(rows, width, noise=5, **options)
    return datasets.make_classification(rows, width, n_classes=classes, **options)


def get_estimator(library, name):
    from sklearn.exceptions import ConvergenceWarning

    warnings.simplefilter("ignore", ConvergenceWarning)  # several cases run a fixed number of epochs
    if library == "autograd_lite":
        import autograd_lite_models

        return partial(getattr(autograd_lite_models, name), verbose=False)
    from sklearn import linear_model, neural_network, svm

    return next(getattr(module, name) for module in (linear_model, neural_network, svm) if hasattr(module, name))


def format_source(source):
    if isinstance(source, Text):
        return f"{source.form} of {source.rows:,} documents × {source.words:,} words"
    return source.replace("_", " ") if isinstance(source, str) else f"{source[0]:,} × {source[1]}"
