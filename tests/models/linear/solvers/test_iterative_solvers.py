"""Where the Hessian is too large to factor, as on text, the iterative solvers reach scikit-learn's optimum."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import PolynomialFeatures, scale

from autograd_lite_models import Lasso, LinearSVC, LogisticRegression, PolynomialRegression, Ridge, load_opticks

OPTICKS = load_opticks()
COUNTS = CountVectorizer().fit_transform(OPTICKS.data).astype(float)  # its rows are not sorted
TEXT = {"counts": COUNTS, "tf-idf": TfidfTransformer().fit_transform(COUNTS)}
BOOK = np.unique(OPTICKS.target, return_inverse=True)[1]
WEIGHTS = np.random.default_rng(0).choice([0.5, 1, 3], len(BOOK))
MODELS = [
    LinearSVC(),
    LinearSVC(loss="squared_hinge"),
    LogisticRegression(),
    LogisticRegression(l1_ratio=1),
    Lasso(0.001),
]


def assert_objective_not_higher(actual, expected, X, y, weights=None, tolerance=1e-7):
    """Compare the objective of `actual` at its own weights and at those of `expected`."""
    objective = actual.loss_graph(X, y, weights).item()
    assert actual.loss_ == pytest.approx(objective, rel=1e-7)
    actual.module_.weight.data = np.atleast_2d(expected.coef_)
    if actual.fit_intercept:
        actual.module_.bias.data = np.atleast_1d(expected.intercept_)
    assert objective <= actual.loss_graph(X, y, weights).item() * (1 + tolerance)


@pytest.mark.parametrize("form", TEXT)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("C", "weights"), [(1e-4, None), (1, WEIGHTS), (1e4, None)])
def test_svm_on_text_matches_liblinear(form, loss, C, weights):
    expected = svm.LinearSVC(loss=loss, C=C, tol=1e-8, max_iter=10**5, random_state=0).fit(TEXT[form], BOOK, weights)
    actual = LinearSVC(loss=loss, C=C).fit(TEXT[form], BOOK, weights)
    np.testing.assert_allclose(actual.coef_, expected.coef_, atol=2e-3 * np.abs(expected.coef_).max())
    assert_objective_not_higher(actual, expected, TEXT[form], BOOK, weights, 1e-4 if loss == "hinge" else 1e-7)


@pytest.mark.parametrize("form", TEXT)
@pytest.mark.parametrize(("n_classes", "alpha", "weights"), [(2, 1e-3, None), (3, 1, WEIGHTS)])
def test_logistic_regression_on_text_matches_scikit_learn(form, n_classes, alpha, weights):
    X, y = TEXT[form], BOOK % n_classes
    expected = linear_model.LogisticRegression(alpha=alpha, solver="newton-cg", tol=1e-10).fit(X, y, weights)
    assert_objective_not_higher(LogisticRegression(alpha=alpha).fit(X, y, weights), expected, X, y, weights)


@pytest.mark.parametrize("form", TEXT)
def test_l1_penalty_on_text_matches_scikit_learn(form):
    X, y, options = TEXT[form], BOOK % 2, {"alpha": 1 / 30, "l1_ratio": 1, "fit_intercept": False}
    expected = linear_model.LogisticRegression(solver="newton-cd", tol=1e-7, max_iter=1000, **options)
    actual = LogisticRegression(**options).fit(X, y, WEIGHTS)
    assert np.count_nonzero(actual.coef_) < len(y)
    assert_objective_not_higher(actual, expected.fit(X, y, WEIGHTS), X, y, WEIGHTS)
    expected = linear_model.Lasso(X.mean() / 5, tol=1e-10, max_iter=10**5).fit(X, BOOK)
    assert_objective_not_higher(Lasso(expected.alpha).fit(X, BOOK), expected, X, BOOK)


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_multinomial_l1_on_text_satisfies_kkt_conditions(l1_ratio):
    X = TEXT["tf-idf"]
    model = LogisticRegression(alpha=1 / 20, l1_ratio=l1_ratio).fit(X, BOOK)
    errors, is_nonzero = np.eye(3)[BOOK] - model.predict_proba(X), model.coef_ != 0
    negative_gradient = 20 * errors.T @ X - (1 - l1_ratio) * model.coef_
    np.testing.assert_allclose(negative_gradient[is_nonzero], l1_ratio * np.sign(model.coef_[is_nonzero]), rtol=1e-3)
    np.testing.assert_allclose(errors.sum(0), 0, atol=1e-4)
    assert np.abs(negative_gradient[~is_nonzero]).max() <= l1_ratio * 1.001


@pytest.mark.parametrize("model", MODELS)
def test_empty_columns_get_zero_weight(model):
    X = TEXT["tf-idf"]
    wide = sparse.csr_array((X.data, X.indices * 7, X.indptr), (X.shape[0], X.shape[1] * 7))
    baseline, padded = clone(model).fit(X, BOOK % 2).coef_.ravel(), clone(model).fit(wide, BOOK % 2).coef_.ravel()
    np.testing.assert_allclose(padded[::7], baseline, atol=1e-3 * np.abs(baseline).max())
    assert not padded.reshape(-1, 7)[:, 1:].any()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(300, 30), (40, 400)])
def test_sparse_matrix_with_duplicate_indices_matches_dense(model, shape):
    rng = np.random.default_rng(0)
    count = shape[1] // 6
    indices = rng.integers(shape[1], size=shape[0] * count)
    X = sparse.csr_array((rng.random(len(indices)), indices, np.arange(shape[0] + 1) * count), shape)
    y, before = rng.integers(2, size=shape[0]), X.indices.copy()
    assert clone(model).fit(X, y).loss_ == pytest.approx(clone(model).fit(X.toarray(), y).loss_, rel=1e-4)
    assert X.data.flags.writeable
    np.testing.assert_array_equal(X.indices, before)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_svm_converges_on_contradictory_duplicates_with_large_c(loss):
    X, y = TEXT["counts"][np.r_[0:480:8, 0:80:8]], np.r_[BOOK[0:480:8] > 0, BOOK[0:80:8] == 0]
    model = LinearSVC(loss=loss, C=1e6).fit(X, y)
    assert model.loss_ == pytest.approx(20 / 70, rel=1e-4)  # each pair of copies must cost 2, and the rest nothing


def test_ill_conditioned_features_reach_optimum():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = PolynomialFeatures(include_bias=False).fit_transform(X[:, :22])
    expected = linear_model.LogisticRegression(alpha=100, solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert_objective_not_higher(LogisticRegression(alpha=100).fit(X, y), expected, X, y)
    assert_objective_not_higher(Ridge().fit(X, y), linear_model.Ridge(solver="svd").fit(X, y), X, y)


def test_ridge_with_many_features_and_two_targets():
    X, y = datasets.make_regression(900, 300, n_targets=2, noise=5, random_state=0)
    X = scale(X) * np.logspace(-2, 2, 300) + 50
    np.testing.assert_allclose(Ridge().fit(X, y).coef_, linear_model.Ridge(solver="svd").fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_iterative_solver_warns_at_max_iter_and_rejects_overflow(model):
    with pytest.warns(ConvergenceWarning, match="stopped short after 1 iterations"):
        clone(model).set_params(max_iter=1).fit(COUNTS, BOOK)
    with pytest.raises(ValueError, match="overflow"):
        clone(model).fit(COUNTS * 1e200, BOOK)


@pytest.mark.parametrize("model", [Ridge(), PolynomialRegression()])
def test_float32_rows_are_predicted_in_float64(model):
    X = np.random.default_rng(0).normal(size=(9000, 10)).astype(np.float32)
    model.fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    np.testing.assert_allclose(model.predict(X), model.predict(X.astype(float)), rtol=0, atol=1e-12)


@pytest.mark.parametrize("class_count", [2, 3])
def test_unpenalized_newton_cg_is_independent_of_feature_units(class_count):
    X, y = datasets.make_classification(2000, 210, n_informative=20, n_classes=class_count, flip_y=0.5, random_state=0)
    expected = linear_model.LogisticRegression(alpha=0, solver="newton-cg", tol=1e-10).fit(X, y).predict_proba(X)
    rescaled = X * np.logspace(-8, 8, 210)
    np.testing.assert_allclose(
        LogisticRegression(alpha=0).fit(rescaled, y).predict_proba(rescaled), expected, atol=1e-3
    )
