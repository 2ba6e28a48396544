"""The one training loop: validation, early stopping, schedules, the progress bar and Ctrl-C."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import mean_squared_error

import autograd_lite as al
import autograd_lite_models as models
from autograd_lite_models import History, base, train
from autograd_lite_models.training import history

X, Y = datasets.load_wine(return_X_y=True)
CLUB = models.load_karate_club()


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (models.LogisticRegression(), (X, Y)),
        (models.LogisticRegression(solver="lbfgs"), (X, Y)),
        (models.LinearSVC(), (X, Y)),
        (models.Ridge(solver="gd"), (X, Y)),
        (models.Perceptron(), (X, Y)),
        (models.MLPClassifier(), (X, Y)),
        (models.MLPClassifier(solver="lbfgs"), (X, Y)),
        (models.GNNNodeClassifier(), (None, CLUB.target, CLUB.adjacency)),
        (models.Word2Vec(min_count=1), (["a b c d", "b c e f"], None)),
    ],
)
def test_keyboard_interrupt_leaves_usable_model(model, data, monkeypatch):
    record = History.record

    def record_then_interrupt(self, loss):
        record(self, loss)
        if len(self.losses) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(History, "record", record_then_interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = clone(model).set_params(random_state=0).fit(*data)
    assert model.n_iter_ == 4
    assert model.loss_graph(*data[:2]).item() < model.loss_curve_[0]


def test_progress_bar_appears_after_delay(capsys, monkeypatch):
    model = models.MLPClassifier((4,), max_iter=3, tol=None)
    model.fit(X, Y)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(history, "PROGRESS_BAR_DELAY", 0)
    clone(model).set_params(verbose=False).fit(X, Y)
    assert capsys.readouterr().err == ""
    model.fit(X, Y)
    assert f"3.0 of at most 3, loss {model.loss_:.4g}" in capsys.readouterr().err


def test_early_stopping_keeps_the_best_epoch():
    X, y = datasets.load_diabetes(return_X_y=True)
    model = models.MLPRegressor(learning_rate_init=0.02, early_stopping=True, n_iter_no_change=5, random_state=0)
    model.fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:])
    best = np.argmin(model.validation_loss_curve_)
    assert model.n_iter_ == best + 6
    assert mean_squared_error(y[100:], model.predict(X[100:])) / 2 == pytest.approx(model.validation_loss_curve_[best])
    assert model.score(X[100:], y[100:]) == pytest.approx(model.best_validation_score_)


def test_validation_split_is_disjoint_and_stratified():
    recorded = {True: set(), False: set()}

    class Spy(al.nn.Linear):
        def forward(self, x):
            recorded[self.training].update(x[:, 0].tolist())
            return super().forward(x)

    rows, labels = np.arange(100.0)[:, None], np.repeat([0, 1, 2], [70, 20, 10])
    model = models.ModuleClassifier(Spy, early_stopping=True, max_iter=2, tol=None, random_state=0).fit(rows, labels)
    validation_rows = sorted(set(range(100)) - recorded[True])
    assert np.bincount(labels[validation_rows]).tolist() == [7, 2, 1]
    assert recorded[False] >= set(validation_rows)
    assert len(model.validation_scores_) == 2


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("constant", [1, 1, 1]),
        ("invscaling", [1, 2**-0.5, 3**-0.5]),
        ("cosine", [1, 0.75, 0.25]),
        (lambda optimizer: al.optim.lr_scheduler.ExponentialLR(optimizer, 0.5), [1, 0.5, 0.25]),
    ],
)
def test_schedule_sets_learning_rates(schedule, rates):
    w = al.variable(0.0)
    train(lambda: [(-w, 1.0)], al.optim.SGD([w], lr=1), History("w", 3), schedule=schedule)
    assert w.item() == pytest.approx(sum(rates))


def test_nonfinite_initial_loss_is_not_divergence():
    model = models.ModuleRegressor(al.nn.Linear, lambda output, target: (-output.abs() - 1).log())
    with pytest.raises(ValueError, match="nan before any step"):
        model.fit(X, Y)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("model", [models.MLPRegressor, models.MLPClassifier])
def test_divergence_error_names_learning_rate(model, early_stopping):
    with pytest.raises(models.DivergenceError, match="learning rate 1000 "):
        model(solver="sgd", learning_rate_init=1000, early_stopping=early_stopping, random_state=0).fit(X, Y)


def test_outlier_is_not_divergence():
    y = np.where(np.arange(len(X)) == 101, 1e6, Y)
    assert models.MLPRegressor((4,), batch_size=4, max_iter=2, tol=None, random_state=0).fit(X, y).n_iter_ == 2


@pytest.mark.parametrize("copy_bytes", [0, base.MAX_COPY_BYTES])
@pytest.mark.parametrize("as_table", [np.array, pd.DataFrame, lambda X: np.hstack([X, X])[:, :13]])
def test_batches_are_independent_of_memory_layout(monkeypatch, copy_bytes, as_table):
    recorded, weights = [], np.arange(1.0, len(Y) + 1)

    def loss(output, target):
        recorded.append(np.column_stack([output.numpy(), target.numpy()]))
        return ((output - target) ** 2).sum(1) * 0

    module = al.nn.Linear(13, 1, bias=False).double()
    al.nn.init.ones_(module.weight)
    monkeypatch.setattr(base, "MAX_COPY_BYTES", copy_bytes)
    model = models.ModuleRegressor(module, loss=loss, batch_size=50, shuffle=False, max_iter=1, tol=None)
    model.fit(as_table(X), Y, weights)
    assert [len(batch) for batch in recorded] == [50, 50, 50, 28]
    np.testing.assert_allclose(np.vstack(recorded), np.column_stack([X.sum(1), Y]))
