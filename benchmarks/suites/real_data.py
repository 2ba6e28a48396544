"""What the models achieve on real data. The Fashion-MNIST cases read Debian's dataset-fashion-mnist if it is there."""

from functools import partial

import numpy as np
from harness import Case, get_peak_mb

RELATED = {
    "red": {"orange", "yellow", "green", "blue", "indigo", "violet", "purple"},
    "salt": {"acid", "tartar", "vitriol", "mercury", "sulphur", "spirit", "oil"},
    "third": {"first", "second", "fourth", "fifth", "sixth", "seventh"},
}


def prepare_fashion_mnist(name, options, rng):
    import autograd_lite_models as models

    X_train, X_test, y_train, y_test = models.load_fashion_mnist()
    model = getattr(models, name)(tol=None, random_state=int(rng.integers(1 << 30)), verbose=False, **options)
    return lambda: {"accuracy": model.fit(X_train, y_train).score(X_test, y_test), "MB": np.round(get_peak_mb()).item()}


def make_fashion_mnist_case(name, accuracy, **options):
    return Case(
        f"Fashion-MNIST, {name}: {accuracy:.0%} within 2 GB",
        {"autograd_lite": partial(prepare_fashion_mnist, name, options)},
        limit=300,
        check=lambda result: result["accuracy"] >= accuracy and not result["MB"] > 2000,
        once=True,
        slow=True,
    )


def prepare_karate_club(rng):
    from autograd_lite_models import GNNNodeClassifier, load_karate_club

    club, is_known = load_karate_club(), np.isin(np.arange(34), [0, 33])
    model = GNNNodeClassifier(random_state=int(rng.integers(1 << 30)))
    known, hidden = np.where(is_known, club.target, -1), np.where(is_known, -1, club.target)
    return lambda: model.fit(None, known, club.adjacency).score(None, hidden)


def prepare_word_neighbors(rng):
    from autograd_lite_models import Word2Vec, load_opticks

    model, text = Word2Vec(random_state=int(rng.integers(1 << 30)), verbose=False), load_opticks().data

    def workload():
        model.fit(text)
        return {word: [near for near, _ in model.most_similar(word, topn=4)] for word in RELATED}

    return workload


CASES = [
    Case(
        "Karate club from two labels: 90%",
        {"autograd_lite": prepare_karate_club},
        check=lambda accuracy: accuracy >= 0.9,
    ),
    Case(
        "Word2Vec on Newton's Opticks: nearest words",
        {"autograd_lite": prepare_word_neighbors},
        check=lambda nearest: all(len(RELATED[word] & set(nearest[word])) >= 2 for word in RELATED),
        once=True,
    ),
    make_fashion_mnist_case(
        "MLPClassifier", 0.88, hidden_layer_sizes=(256,), batch_size=128, learning_rate="cosine", max_iter=8
    ),
    make_fashion_mnist_case(
        "CNNClassifier", 0.90, hidden_layer_sizes=(128,), batch_size=64, schedule="cosine", max_iter=4
    ),
]
