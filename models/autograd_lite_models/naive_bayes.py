"""Naive Bayes: Bayes' rule, with the features assumed to be independent within each class.

    ln P(class | x) = ln P(class) + Σⱼ ln P(xⱼ | class) − ln P(x)

The three models differ only in the likelihood P(xⱼ | class). The last term is the same for every class, and
subtracting it is a log-softmax.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_non_negative

import autograd_lite as al
from autograd_lite_models.estimator import ClassifierMixin, Estimator
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, apply_in_blocks, sum_rows_by_class
from autograd_lite_models.utils.encoding import UNKNOWN_CODE, encode_categories, find_categories, preserve_element_types
from autograd_lite_models.utils.explanation import Explanation, PreciseFloat, format_value

MIN_ALPHA = 1e-10  # scikit-learn's lower bound on alpha where force_alpha=False


def _compute_log(p: Array) -> Array:
    with np.errstate(divide="ignore"):  # without smoothing a probability can be 0, and its logarithm −∞
        return np.asarray(np.log(p))


class NaiveBayes(ClassifierMixin, Estimator):
    """Bayes' rule, with its table (`explain`) and its graph (`score_graph`)."""

    class_log_prior_: Array
    _dtype: Any = np.float64
    _title = "Each class's prior and likelihoods"
    _exclusion_reason = ""

    def _compute_log_likelihood(self, X: Data) -> Array:
        """Rows × classes: Σⱼ ln P(xⱼ | class), after validating X."""
        raise NotImplementedError

    def _compute_terms(self, row: Array) -> tuple[Array, Array]:
        """The features that contribute for one row, and the log-likelihood of each (features × classes)."""
        raise NotImplementedError

    def _build_likelihood_graph(self, row: Array, leaf: al.Tensor, classes: Array) -> al.Tensor:
        """One row's log-likelihood in each of `classes`, as a graph that starts from `leaf`."""
        raise NotImplementedError

    @validation.accepts_tensors
    def _compute_prior(self, name: str, value: Data, fit_prior: bool = True) -> Array:
        class_count = len(self.classes_)
        if value is None:
            counts = self.class_count_ if fit_prior else np.ones(class_count)
            return np.asarray(counts / counts.sum())
        prior = np.array(value, dtype=np.float64)
        if prior.shape != (class_count,) or prior.min() < 0 or not np.isclose(prior.sum(), 1):
            raise ValueError(f"{name} must be {class_count} probabilities that sum to 1, but it is {value!r}.")
        return prior

    def predict_joint_log_proba(self, X: Data) -> Array:
        """ln P(class) + ln P(x | class), for each row and class."""
        return np.asarray(self._compute_log_likelihood(X) + self.class_log_prior_)

    def _check_joint(self, joint: Array) -> Array:
        if joint.min() == -np.inf and (is_impossible := np.isneginf(joint).all(axis=1)).any():
            advice = "Smooth the counts with an alpha above 0." if hasattr(self, "alpha") else "Check its values."
            raise ValueError(f"Row {is_impossible.argmax()} has probability 0 in every class. {advice}")
        return joint

    def predict_log_proba(self, X: Data) -> Array:
        joint: Any = self._check_joint(self.predict_joint_log_proba(X))
        return np.asarray(al.log_softmax(joint, dim=1))

    def predict_proba(self, X: Data) -> Array:
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict(self, X: Data) -> Array:
        class_indices = self._check_joint(self.predict_joint_log_proba(X)).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def _compute_joint(self, terms: Array) -> Array:
        return np.asarray(self._check_joint(self.class_log_prior_ + terms.sum(axis=0, keepdims=True))[0])

    def explain(self, x: Data, *, feature_names: Collection[str] | None = None) -> Explanation:
        """For one row: each class's prior, each feature's likelihood, their product and the posterior.

        If the product is too small for a float, the table holds logarithms and their sum.
        """
        row, names = validation.check_one_row(self, x, self._dtype), validation.get_feature_names(self, feature_names)
        features, terms = self._compute_terms(row)
        joint: Any = self._compute_joint(terms)
        table = np.vstack([self.class_log_prior_, terms, joint])
        uses_logs = abs(table[np.isfinite(table)]).max() > 700
        values = [v.item() if isinstance(v, al.Tensor) else v for v in row.tolist()]
        values = [PreciseFloat(v) if isinstance(v, float) else v for v in values]
        feature_labels = [f"{name} = {format_value(value)}" for name, value in zip(names, values, strict=True)]
        labels = ["prior", *(feature_labels[j] for j in features), "sum" if uses_logs else "product"]
        title = self._title + (", as natural logarithms up to their sum" if uses_logs else "")
        table = np.vstack([table if uses_logs else np.exp(table), np.exp(al.log_softmax(joint, dim=0))])
        conclusion = f"Prediction: {format_value(self.classes_[joint.argmax()])}"
        if self._exclusion_reason and (excluded := np.delete(feature_labels, features).tolist()):
            conclusion += f"\nLeft out, as {self._exclusion_reason}: {', '.join(excluded)}"
        columns = dict(zip(map(str, self.classes_.tolist()), table.T, strict=True))
        return Explanation(title, {"": [*labels, "posterior"], **columns}, conclusion)

    def _build_posterior_graph(self, row: Array, leaf: al.Tensor, label: Any) -> al.Tensor:
        joint = self._compute_joint(self._compute_terms(row)[1])
        k = joint.argmax() if label is None else validation.get_class_index(self, label)
        if joint[k] == -np.inf:
            raise ValueError(f"x has probability 0 in the class {label!r}, so its log is -inf. Choose another label.")
        classes = np.flatnonzero(joint > -np.inf)
        prior = al.tensor(self.class_log_prior_[classes], name="log_prior")
        likelihood = self._build_likelihood_graph(row, leaf, classes).named("log_likelihood")
        posterior = al.log_softmax((prior + likelihood).named("log_joint"), dim=0).named("log_posterior")
        return posterior[int(classes.searchsorted(k))].named("score")

    def score_graph(self, x: Data, label: Any = None) -> al.Tensor:
        """The graph from one row to the log-posterior of a class: by default, the predicted class.

        Pass `al.variable(row)` to take gradients with respect to it.
        """
        row = validation.check_one_row(self, x)
        return self._build_posterior_graph(row, validation.make_input_variable(self, x), label)


def compute_gaussian_log_density(x: Any, mean: Any, two_var: Any, log_peak: Any) -> Any:
    """ln of the normal density, on arrays or on tensors. It peaks at the mean, at 1/√(2πσ²)."""
    return log_peak - al.square(x - mean) / two_var


@dataclass(kw_only=True, eq=False, repr=False)
class GaussianNB(NaiveBayes):
    """Each feature is normally distributed in each class, with mean `theta_` and variance `var_`.

    A feature that was constant in training carries no information about the class, so it is excluded.

    >>> model = GaussianNB().fit([[1], [3], [7], [9]], ["low", "low", "high", "high"])
    >>> x = al.variable([5.0])
    >>> score = model.score_graph(x, "high")
    >>> round(score.exp().item(), 6), round(al.grad(score, x)[0].item(), 6)
    (0.5, 3.0)
    """

    _title = "Each class's prior and likelihoods (densities, which may exceed 1)"
    _exclusion_reason = "constant in training"
    priors: Data = None
    var_smoothing: float = 1e-9

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        validation.check_number("var_smoothing", self.var_smoothing, 0)
        X, y = validation.check_classification_data(self, X, y, min_classes=1)
        weights, class_count = validation.check_sample_weight(sample_weight, len(y)), len(self.classes_)
        self.class_count_ = np.bincount(y, weights, class_count)
        normalized_weights = weights / np.where(self.class_count_ > 0, self.class_count_, 1)[y]
        origin = X[weights.argmax()]  # measured from one of the rows, a constant column is exactly 0
        deviations = X - origin
        means = sum_rows_by_class(deviations, y, normalized_weights, class_count)
        deviations -= means.take(y, axis=0)
        variance = sum_rows_by_class(np.square(deviations, out=deviations), y, normalized_weights, class_count)
        class_fractions = self.class_count_ / self.class_count_.sum()
        total_variance = class_fractions @ (variance + np.square(means - class_fractions @ means))
        self._varying_features = np.flatnonzero(total_variance)
        # A feature may be constant within a class, so a fraction of the largest variance is added to all.
        # scikit-learn ignores the sample weights in that variance, so there even a row of weight 0 has an effect.
        self.epsilon_ = self.var_smoothing * total_variance.max()
        self.theta_, self.var_ = origin + means, variance + self.epsilon_
        if not self.var_[:, self._varying_features].all():
            raise ValueError("A feature is constant within a class, and var_smoothing=0. Pass var_smoothing > 0.")
        self.class_prior_ = self._compute_prior("priors", self.priors)
        if (has_no_data := (self.class_count_ == 0) & (self.class_prior_ > 0)).any():
            raise ValueError(
                f"The classes {self.classes_[has_no_data].tolist()} have a total sample_weight of 0, so they have no "
                "mean or variance. Set their priors to 0."
            )
        self.class_log_prior_ = _compute_log(self.class_prior_)
        return self

    def _get_density_constants(self) -> dict[str, Array]:
        """The constants of `compute_gaussian_log_density` (classes × features), under their names in a picture."""
        mean, two_var = self.theta_[:, self._varying_features], 2 * self.var_[:, self._varying_features]
        return {"μ": mean, "two_var": two_var, "log_peak": -0.5 * np.log(np.pi * two_var)}

    def _compute_log_likelihood(self, X: Data) -> Array:
        X = validation.check_new_data(self, X)
        constants = [constant[:, :, None] for constant in self._get_density_constants().values()]

        def sum_log_densities(rows: Array) -> Array:
            return np.asarray(compute_gaussian_log_density(rows.T[self._varying_features], *constants).sum(axis=1).T)

        return apply_in_blocks(sum_log_densities, X, self.theta_.size)

    def _compute_terms(self, row: Array) -> tuple[Array, Array]:
        terms = compute_gaussian_log_density(row[self._varying_features], *self._get_density_constants().values())
        return self._varying_features, terms.T

    def _build_likelihood_graph(self, row: Array, leaf: al.Tensor, classes: Array) -> al.Tensor:
        x = leaf if len(self._varying_features) == len(row) else leaf[self._varying_features]
        constants = [al.tensor(array[classes], name=name) for name, array in self._get_density_constants().items()]
        density: al.Tensor = compute_gaussian_log_density(x, *constants)
        return density.named("log_density").sum(dim=1)


@dataclass(kw_only=True, eq=False, repr=False)
class DiscreteNaiveBayes(NaiveBayes):
    """The base of the two models of counts. `alpha` is added to every count (Laplace smoothing)."""

    alpha: Data = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Data = None

    def _count_classes(self, y: Array, sample_weight: Data) -> Array:
        weights = validation.check_sample_weight(sample_weight, len(y))
        self.class_count_ = np.bincount(y, weights, len(self.classes_))
        self.class_log_prior_ = _compute_log(self._compute_prior("class_prior", self.class_prior, self.fit_prior))
        return weights

    def _get_alpha(self) -> Array:
        alpha = validation.check_per_feature("alpha", self.alpha, self.n_features_in_, 0)
        return alpha if self.force_alpha else np.maximum(alpha, MIN_ALPHA)

    def _compute_log_probabilities(self, counts: Array, alpha: Array) -> Array:
        smoothed = counts + alpha
        totals = smoothed.sum(axis=1, keepdims=True)
        return _compute_log(smoothed / np.where(totals > 0, totals, 1))


class MultinomialNB(DiscreteNaiveBayes):
    """For counts, such as a bag of words: each class draws its words from its own distribution.

    >>> model = MultinomialNB().fit([[3, 0], [0, 2]], ["spam", "ham"])
    >>> model.explain([2, 0], feature_names=["prize", "meeting"])
    Each class's prior and likelihoods
                   ham   spam
    prior          0.5    0.5
    prize = 2   0.0625   0.64
    product    0.03125   0.32
    posterior  0.08897  0.911
    Prediction: spam
    """

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        X, y = validation.check_classification_data(self, X, y, min_classes=1, accept_sparse="csr")
        check_non_negative(X, "MultinomialNB, which takes counts")
        self.feature_count_ = sum_rows_by_class(X, y, self._count_classes(y, sample_weight), len(self.classes_))
        self.feature_log_prob_ = self._compute_log_probabilities(self.feature_count_, self._get_alpha())
        return self

    def _get_finite_log_prob(self) -> Array:
        """Features × classes, with 0 for −∞: a word of probability 0 must contribute 0 where its count is 0."""
        return np.where(self.feature_log_prob_ == -np.inf, 0, self.feature_log_prob_).T

    def _compute_log_likelihood(self, X: Data) -> Array:
        X = validation.check_new_data(self, X, accept_sparse="csr")
        total: Array = X @ self._get_finite_log_prob()
        if (is_zero_probability := self.feature_log_prob_ == -np.inf).any():
            total[X @ is_zero_probability.T > 0] = -np.inf
        return total

    def _compute_terms(self, row: Array) -> tuple[Array, Array]:
        features = np.flatnonzero(row)
        return features, row[features, None] * self.feature_log_prob_.T[features]

    def _build_likelihood_graph(self, row: Array, leaf: al.Tensor, classes: Array) -> al.Tensor:
        return leaf @ al.tensor(self._get_finite_log_prob()[:, classes], name="log_p")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class CategoricalNB(DiscreteNaiveBayes):
    """For features that are categories, given as text or as numbers. Each distinct value is one category.

    `min_categories` adds categories with a count of 0, and a value unseen in training is one of those. If there are
    none, an unseen value carries no information about the class, so that feature is excluded.

    >>> X = [["sun", "warm"], ["sun", "cold"], ["rain", "cold"]]
    >>> model = CategoricalNB().fit(X, ["play", "play", "stay"])
    >>> model.predict([["rain", "cold"], ["fog", "warm"]]).tolist()
    ['stay', 'play']
    """

    _dtype = object
    _exclusion_reason = "unseen in training"
    min_categories: Data = None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        X, y = validation.check_classification_data(self, preserve_element_types(X), y, min_classes=1, dtype=None)
        weights, class_count = self._count_classes(y, sample_weight), len(self.classes_)
        columns = np.ascontiguousarray(X.T)
        self.categories_ = [find_categories(column[weights > 0]) for column in columns]
        self.n_categories_ = np.array([len(categories) for categories in self.categories_])
        if self.min_categories is not None:
            minima = validation.check_per_feature("min_categories", self.min_categories, len(columns), 1, integer=True)
            self.n_categories_ = np.maximum(self.n_categories_, minima)
        self.category_count_ = []
        for column, categories, category_count in zip(columns, self.categories_, self.n_categories_, strict=True):
            pairs = np.maximum(encode_categories(column, categories), 0) * class_count + y
            counts = np.bincount(pairs, weights, category_count * class_count)
            self.category_count_.append(counts.reshape(-1, class_count).T)
        self.feature_log_prob_ = list(map(self._compute_log_probabilities, self.category_count_, self._get_alpha()))
        return self

    def _look_up_feature(self, j: int, column: Array) -> tuple[Array, Array]:
        """The codes of feature j's values, and their log-likelihoods (rows × classes)."""
        codes = encode_categories(column, self.categories_[j])
        if self.n_categories_[j] > len(self.categories_[j]):
            codes = np.where(codes == UNKNOWN_CODE, len(self.categories_[j]), codes)
        table = np.vstack([self.feature_log_prob_[j].T, np.zeros(len(self.classes_))])  # the last row: unseen
        return codes, table.take(codes, axis=0)

    def _compute_log_likelihood(self, X: Data) -> Array:
        columns = np.ascontiguousarray(validation.check_new_data(self, preserve_element_types(X), dtype=None).T)
        return np.asarray(sum(self._look_up_feature(j, column)[1] for j, column in enumerate(columns)))

    def _compute_terms(self, row: Array) -> tuple[Array, Array]:
        codes, terms = map(np.concatenate, zip(*map(self._look_up_feature, range(len(row)), row[:, None]), strict=True))
        return np.flatnonzero(codes != UNKNOWN_CODE), terms[codes != UNKNOWN_CODE]

    def score_graph(self, x: Data, label: Any = None, *, counts: al.Tensor | None = None) -> al.Tensor:
        """The graph of one row's log-posterior for a class: by default, the predicted class.

        A category is not differentiable, so the graph starts from `counts`, a multiplier of 1 on each feature's
        log-likelihood. Pass `al.variable(np.ones(n_features))`. The gradient is positive for each feature
        that is evidence for the class.
        """
        row = validation.check_one_row(self, x, object)
        leaf = validation.make_input_variable(self, np.ones(len(row)) if counts is None else counts, "counts")
        return self._build_posterior_graph(row, leaf, label)

    def _build_likelihood_graph(self, row: Array, leaf: al.Tensor, classes: Array) -> al.Tensor:
        terms = np.vstack([self._look_up_feature(j, row[j : j + 1])[1] for j in range(len(row))])
        return leaf @ al.tensor(terms[:, classes], name="log_p")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags
