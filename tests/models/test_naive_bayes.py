"""Naive Bayes against the play-tennis figure, scikit-learn and finite differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm
from sklearn import datasets
from sklearn import naive_bayes as sk

import autograd_lite as al
from autograd_lite_models.datasets.play_tennis import load_play_tennis
from autograd_lite_models.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

DAY = ["Sunny", "Cool", "High", "Strong"]


@pytest.fixture
def tennis():
    days = load_play_tennis()
    return CategoricalNB(alpha=0).fit(pd.DataFrame(days.data, columns=days.feature_names), days.target)


def test_play_tennis_matches_published_values(tennis):
    table = tennis.explain(DAY)
    assert table[""][:2] == ["prior", "outlook = Sunny"]
    assert table["no"][:5] == pytest.approx([5 / 14, 3 / 5, 1 / 5, 4 / 5, 3 / 5])
    assert table["no"][-1] == pytest.approx(0.7954173486, abs=1e-10)
    probabilities = tennis.predict_proba(pd.DataFrame([DAY], columns=tennis.feature_names_in_))
    assert probabilities[0, 0] == pytest.approx(0.7954173486, abs=1e-10)


def test_gradient_of_counts_is_proportional_to_log_likelihood_ratio(tennis):
    counts = al.variable(np.ones(4))
    score = tennis.score_graph(DAY, counts=counts)
    assert score.exp().item() == pytest.approx(0.7954173486)
    ratios = np.array([3 / 5, 1 / 5, 4 / 5, 3 / 5]) / [2 / 9, 3 / 9, 3 / 9, 3 / 9]
    np.testing.assert_allclose(al.grad(score, counts)[0].numpy(), (1 - 0.7954173486) * np.log(ratios))


def test_zero_count_gives_zero_probability(tennis):
    overcast = ["Overcast", *DAY[1:]]
    assert tennis.explain(overcast)["no"][-1] == 0
    assert tennis.score_graph(overcast).item() == 0
    with pytest.raises(ValueError, match="probability 0 in the class 'no'"):
        tennis.score_graph(overcast, "no")
    words = MultinomialNB(alpha=0).fit([[2, 0], [0, 2]], [0, 1])
    assert words.predict_proba([[1, 0], [0, 0]]).tolist() == [[1, 0], [0.5, 0.5]]
    with pytest.raises(ValueError, match=r"Row 1 has probability 0 in every class.*alpha"):
        words.predict([[1, 0], [1, 1]])


@pytest.mark.parametrize(
    ("seen", "unseen"), [([0, 1], 7), ([0, 1], -1), ([0, 1], 0.5), (["a", "b"], "c"), ([-3, 10**9], 5)]
)
def test_unseen_category_is_excluded(seen, unseen):
    first, second, y = [0, 0, 1, 1, 1], [seen[i] for i in (0, 1, 1, 0, 1)], [0, 0, 1, 1, 0]
    model = CategoricalNB().fit(list(zip(first, second, strict=True)), y)
    reference = sk.CategoricalNB().fit(np.c_[first], y)
    np.testing.assert_allclose(model.predict_proba([[1, unseen]]), reference.predict_proba([[1]]))
    assert f"unseen in training: x1 = {unseen}" in model.explain([1, unseen]).conclusion


YEARS = np.array([[2019], [2021], [2019], [2022], [2021], [2022], [2022]])
YEAR_LABELS = [0, 0, 0, 1, 1, 1, 1]
DTYPES = [int, np.uint16, float, np.float32, str, object]


@pytest.mark.parametrize("fit_dtype", DTYPES)
@pytest.mark.parametrize("predict_dtype", DTYPES)
def test_categories_do_not_depend_on_dtype(fit_dtype, predict_dtype):
    codes = np.unique(YEARS, return_inverse=True)[1]
    expected = sk.CategoricalNB().fit(codes, YEAR_LABELS).predict_proba(codes)
    model = CategoricalNB().fit(YEARS.astype(fit_dtype), YEAR_LABELS)
    assert model.n_categories_.tolist() == [3]
    np.testing.assert_allclose(model.predict_proba(YEARS.astype(predict_dtype)), expected)
    assert model.explain(YEARS.astype(predict_dtype)[0])["0"][-1] == pytest.approx(expected[0, 0])


@pytest.mark.parametrize(
    ("seen", "query"),
    [
        (np.float32([0.1, 0.7]), np.array([0.1])),
        (np.array([0.1, 0.7]), np.float32([0.1])),
        (np.array(["2020.0", "2021.0"]), np.array([2020])),
        (np.array(["1", "01"]), np.array([1])),
        (np.array([2.0, "3+"], object), np.array(["2"])),
        (np.array([True, False]), np.array(["True"])),
    ],
)
def test_equal_value_of_another_type_finds_its_category(seen, query):
    model = CategoricalNB().fit(seen[:, None], [0, 1])
    np.testing.assert_allclose(model.predict_proba(query[:, None]), [[2 / 3, 1 / 3]])


def test_text_in_a_numeric_column_is_rejected():
    with pytest.raises(ValueError, match="held numbers in training now holds text, such as 'last year'"):
        CategoricalNB().fit(YEARS, YEAR_LABELS).predict([["last year"]])


def test_min_categories_reproduces_scikit_learn_on_codes_with_gaps():
    X, queries = np.c_[YEARS - 2015, [0, 3, 3, 0, 0, 3, 3]], [[4, 0], [5, 3], [0, 1], [7, 2]]
    expected = sk.CategoricalNB().fit(X, YEAR_LABELS)
    actual = CategoricalNB(min_categories=X.max(axis=0) + 1).fit(X, YEAR_LABELS)
    np.testing.assert_array_equal(actual.n_categories_, expected.n_categories_)
    np.testing.assert_allclose(actual.predict_proba(queries), expected.predict_proba(queries))
    assert actual.explain(queries[2])["0"][-1] == pytest.approx(expected.predict_proba(queries)[2, 0])
    for invalid in 0, 2.5, [3, 3, 3]:
        with pytest.raises(ValueError, match="min_categories"):
            CategoricalNB(min_categories=invalid).fit(X, YEAR_LABELS)


def test_force_alpha_false_bounds_alpha():
    with pytest.warns(UserWarning, match="alpha too small"):
        expected = sk.MultinomialNB(alpha=0, force_alpha=False).fit(np.eye(2), [0, 1])
    actual = MultinomialNB(alpha=0, force_alpha=False).fit(np.eye(2), [0, 1])
    np.testing.assert_allclose(actual.feature_log_prob_, expected.feature_log_prob_, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_gaussian_weights_differ_from_scikit_learn_only_in_epsilon(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(30, 3)) * [1e-2, 1, 1e3], np.arange(30) % 3  # the first variance is below epsilon_
    weights = rng.integers(5, size=30)
    model = GaussianNB().fit(X, y, weights)
    actual = model.predict_proba(X)
    repeated = sk.GaussianNB().fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(actual, repeated.predict_proba(X), atol=1e-9)
    same_epsilon = sk.GaussianNB(var_smoothing=model.epsilon_ / X.var(axis=0).max()).fit(X, y, weights)
    np.testing.assert_allclose(actual, same_epsilon.predict_proba(X), atol=1e-9)


def test_row_of_zero_weight_changes_only_scikit_learns_gaussian():
    X, y, weights = [[1], [3], [7], [9], [1e6]], [0, 0, 1, 1, 1], [1, 1, 1, 1, 0]
    expected = sk.GaussianNB().fit(X[:4], y[:4]).predict_proba([[4]])
    np.testing.assert_allclose(GaussianNB().fit(X, y, weights).predict_proba([[4]]), expected)
    assert abs(sk.GaussianNB().fit(X, y, weights).predict_proba([[4]]) - expected).max() > 0.4


def test_gaussian_class_of_zero_weight_needs_a_zero_prior():
    with pytest.raises(ValueError, match=r"classes \['b'\] have a total sample_weight of 0"):
        GaussianNB(priors=[0.5, 0.5]).fit([[1], [3], [7]], list("aab"), [1, 1, 0])


def test_dataframe_may_mix_column_dtypes():
    table = pd.DataFrame({"a": pd.Categorical(list("xyxy")), "b": [True, False, True, True], "c": [1, 2, 0, 1]})
    codes, y = np.c_[[0, 1, 0, 1], table["b"], table["c"]], [0, 1, 0, 1]
    expected = sk.CategoricalNB().fit(codes, y).predict_proba(codes)
    np.testing.assert_allclose(CategoricalNB().fit(table, y).predict_proba(table), expected)
    with pytest.raises(ValueError, match=r"\['a'\] hold text"):
        GaussianNB().fit(table, y)


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA])
def test_missing_category_is_rejected(missing_value):
    with pytest.raises(ValueError, match=r"NaN|missing"):
        CategoricalNB().fit(pd.DataFrame({"a": ["x", missing_value, "y"]}, dtype=object), [0, 1, 1])


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (GaussianNB, {}),
        (GaussianNB, {"var_smoothing": 0.1, "priors": np.arange(1, 11) / 55}),
        (MultinomialNB, {}),
        (MultinomialNB, {"alpha": 0.1, "fit_prior": False}),
        (CategoricalNB, {}),
        (CategoricalNB, {"alpha": 2.0, "class_prior": np.arange(1, 11) / 55}),
    ],
)
def test_digits_match_scikit_learn(cls, options):
    X, y = datasets.load_digits(return_X_y=True)
    w = None if cls is GaussianNB else np.random.default_rng(0).uniform(0.5, 2, len(y))
    if cls is CategoricalNB:  # some pixels skip an intensity
        options = options | {"min_categories": X.max(axis=0).astype(int) + 1}
    model, reference = (k(**options).fit(X, y, w) for k in (cls, getattr(sk, cls.__name__)))
    np.testing.assert_allclose(model.predict_log_proba(X), reference.predict_log_proba(X), rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), reference.predict(X))


@pytest.mark.parametrize("cls", [GaussianNB, MultinomialNB])
def test_score_graph_matches_log_posterior_in_value_and_gradient(cls):
    X, y = datasets.load_iris(return_X_y=True)
    reference, x = getattr(sk, cls.__name__)().fit(X, y), al.variable(X[70])
    score = cls().fit(X, y).score_graph(x, 1)
    assert score.item() == pytest.approx(reference.predict_log_proba(X[[70]])[0, 1])
    gradient = approx_fprime(X[70], lambda row: reference.predict_log_proba([row])[0, 1], 1e-7)
    np.testing.assert_allclose(al.grad(score, x)[0].numpy(), gradient, atol=1e-4)
    assert "log_prior" in al.draw(score).source


def test_gaussian_likelihoods_are_densities_or_their_logarithms():
    model = GaussianNB().fit([[1], [3], [7], [11]], list("aabb"))
    assert model.explain([4])["b"][1] == pytest.approx(norm.pdf(4, 9, 2))
    outlier_table = model.explain([400])
    assert outlier_table[""][-2] == "sum"
    assert "logarithms" in outlier_table.title
    assert outlier_table["b"][1] == pytest.approx(norm.logpdf(400, 9, 2))


@pytest.mark.parametrize("value", [0.1, 0.2, 1e6])
def test_constant_column_is_excluded(value):
    y = [0, 0, 0, 1, 1, 1, 1]
    np.testing.assert_allclose(GaussianNB().fit(np.full((7, 1), 0.1), y).predict_proba([[value]]), [[3 / 7, 4 / 7]])
    X = np.c_[np.arange(7.0), np.full(7, 0.1)]
    reference = sk.GaussianNB().fit(X[:, :1], y).predict_proba([[2.5]])
    np.testing.assert_allclose(GaussianNB().fit(X, y).predict_proba([[2.5, value]]), reference)


def test_invalid_priors_are_rejected():
    with pytest.raises(ValueError, match="priors must be 2 probabilities"):
        GaussianNB(priors=[0.5, 0.6]).fit([[0], [1]], [0, 1])
