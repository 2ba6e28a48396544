"""Bagging: fit the same model to many bootstrap samples of the rows, and average the predictions.

A bootstrap sample draws n rows from n with replacement, and so omits about 37% of them. Those rows are "out of
bag" for that member, and scoring each row with only such members estimates the test score with no validation set.
"""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from autograd_lite_models.ensembles.base import Ensemble, MemberTrainer, is_builtin_tree, predict_members
from autograd_lite_models.estimator import ClassifierMixin, RegressorMixin
from autograd_lite_models.trees.builder import batch_trees
from autograd_lite_models.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor, make_generator
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, squeeze_outputs, to_dense
from autograd_lite_models.utils.explanation import Explanation, format_value


@dataclass(kw_only=True, eq=False, repr=False)
class Averaging(Ensemble):
    """The base of bagging and forests, which draw samples, fit a member to each, and average the members."""

    bootstrap: bool = True
    oob_score: Any = False
    max_samples: float | None = None
    n_jobs: int | None = None
    verbose: int = 0

    def _draw_features(self, rng: np.random.Generator) -> Array | None:
        """The columns that each member is fitted on, or None if each uses all columns."""
        return None

    def _fit_members(self, X: Data, y: Array, weights: Array) -> None:
        validation.check_number("n_estimators", self.n_estimators, 1, integer=True)
        validation.check_n_jobs(self.n_jobs)
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs out-of-bag rows, but bootstrap=False. Pass bootstrap=True.")
        rng = make_generator(self.random_state)
        self.estimator_ = self._make_template()
        self._weights = weights
        self._sample_size = self._compute_sample_size(weights)
        self._seeds = rng.integers(2**63, size=int(self.n_estimators))
        self._features = self._draw_features(rng)
        trainer = MemberTrainer(self, self.estimator_, X, y)

        def fit_batch(batch: slice, rng: np.random.Generator) -> list[Any]:
            counts = np.array([np.bincount(self._draw_sample(s), minlength=len(y)) for s in self._seeds[batch]])
            features = None if self._features is None else self._features[batch]
            return trainer.fit_members(self._compute_member_weights(counts, y), rng, features)

        batches = batch_trees(self.n_estimators, len(y))
        if not is_builtin_tree(self.estimator_):
            batches = [slice(m, m + 1) for m in range(self.n_estimators)]
        jobs = map(delayed(fit_batch), batches, rng.spawn(len(batches)))
        results = Parallel(n_jobs=self.n_jobs, verbose=self.verbose, prefer="threads")(jobs)
        self.estimators_ = [member for batch in results for member in batch]

    def _compute_sample_size(self, weights: Array) -> int:
        """The number of rows that each member draws. With replacement, a float is a fraction of the total weight."""
        row_count = len(weights) if self.bootstrap else int(np.count_nonzero(weights))
        if self.max_samples is None:
            return row_count
        if not self.bootstrap:
            return validation.resolve_count("max_samples", self.max_samples, row_count)
        if isinstance(self.max_samples, Integral):
            validation.check_number("max_samples", self.max_samples, 1, integer=True)
            return int(self.max_samples)
        validation.check_number("max_samples", self.max_samples, 0, np.finfo(float).max, exclusive=True)
        size = max(1, int(self.max_samples * weights.sum()))
        if size < min(max(10, len(weights) ** (1 / 3)), int(self.max_samples * np.count_nonzero(weights))):
            warnings.warn(
                f"max_samples={self.max_samples} of a total sample weight of {weights.sum():g} gives each member "
                f"only {size} rows. Pass max_samples as an integer.",
                stacklevel=4,
            )
        return size

    def _compute_member_weights(self, counts: Array, y: Array) -> Array:
        """Members × rows: the sample weights to fit with, given how often each member drew each row."""
        return np.asarray(counts * (1.0 if self.bootstrap else self._weights))

    def _draw_sample(self, seed: int | np.integer) -> Array:
        """One member's rows. In a bootstrap, a row of twice the weight is twice as likely to be drawn."""
        rng, weights = np.random.default_rng(seed), self._weights
        if not self.bootstrap:
            return rng.choice(np.flatnonzero(weights), self._sample_size, replace=False)
        probabilities = None if weights.min() == weights.max() else weights / weights.sum()
        return rng.choice(len(weights), self._sample_size, p=probabilities)

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each member was fitted on, with repeats."""
        check_is_fitted(self)
        return [self._draw_sample(seed) for seed in self._seeds]

    def _predict_members(self, X: Data, member_slice: slice = slice(None)) -> Iterator[Array]:
        classes = getattr(self, "classes_", None)
        if self._features is None:
            yield from predict_members(self.estimators_[member_slice], X, classes)
        else:
            for member, features in zip(self.estimators_[member_slice], self._features[member_slice], strict=True):
                yield from predict_members([member], X[:, features], classes)

    def _predict_mean(self, X: Data) -> Array:
        X = validation.check_new_data(self, X, **self._get_validation_options())
        return np.asarray(sum(self._predict_members(X)) / len(self.estimators_))

    def _predict_out_of_bag(self, X: Data, output_count: int) -> tuple[Array, Array]:
        """Each row's mean output over the members that did not draw it, and a mask of the rows that have any."""
        total, count = np.zeros((X.shape[0], output_count)), np.zeros(X.shape[0])
        for m, seed in enumerate(self._seeds):
            oob_rows = np.flatnonzero(np.bincount(self._draw_sample(seed), minlength=len(count)) == 0)
            if len(oob_rows):
                total[oob_rows] += next(self._predict_members(X[oob_rows], slice(m, m + 1)))
                count[oob_rows] += 1
        if not count.any():
            raise ValueError("Every row was in every bag, so there is no oob_score. Raise n_estimators.")
        if not count.all():
            warnings.warn(
                f"{np.sum(count == 0)} of the rows were in every bag, so oob_score_ leaves them out. "
                "Raise n_estimators to include them.",
                stacklevel=3,
            )
        return total / np.where(count > 0, count, np.nan)[:, None], count > 0

    def _predict_row(self, x: Data) -> Array:
        """Members × outputs, for one row."""
        row = self._check_row(x)
        return np.vstack(list(self._predict_members(row[None])))


class AveragingClassifier(ClassifierMixin, Averaging):
    def _apply_class_weight(self, labels: Array, weights: Array) -> Array:
        return weights

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        X, y = validation.check_classification_data(self, X, y, min_classes=1, **self._get_validation_options())
        self.n_classes_ = len(self.classes_)
        weights = self._apply_class_weight(y, validation.check_sample_weight(sample_weight, len(y)))
        self._fit_members(X, self.classes_[y], weights)
        if self.oob_score:
            self.oob_decision_function_, has_prediction = self._predict_out_of_bag(X, self.n_classes_)
            score = self.oob_score if callable(self.oob_score) else accuracy_score
            predicted = self.oob_decision_function_[has_prediction].argmax(axis=1)
            self.oob_score_ = score(self.classes_[y[has_prediction]], self.classes_[predicted])
        return self

    def predict_proba(self, X: Data) -> Array:
        """The mean of the members' probabilities (or of their votes, if they give no probabilities)."""
        return self._predict_mean(X)

    def predict(self, X: Data) -> Array:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def explain(self, x: Data) -> Explanation:
        """For one row, how many members predict each class, and the mean probabilities."""
        outputs = self._predict_row(x)
        votes, mean = np.bincount(outputs.argmax(axis=1), minlength=self.n_classes_), outputs.mean(axis=0)
        return Explanation(
            f"The answers of {len(outputs)} members",
            {"class": self.classes_, "first choice of": votes, "mean probability": mean},
            f"Prediction: {format_value(self.classes_[mean.argmax()])}",
        )


class AveragingRegressor(RegressorMixin, Averaging):
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        options = {"multi_output": get_tags(self).target_tags.multi_output}
        X, y = validation.check_regression_data(self, X, y, **options, **self._get_validation_options())
        y = to_dense(y)
        self._fit_members(X, y, validation.check_sample_weight(sample_weight, len(y)))
        if self.oob_score:
            predicted, has_prediction = self._predict_out_of_bag(X, y.size // len(y))
            self.oob_prediction_ = predicted.reshape(y.shape)
            score = self.oob_score if callable(self.oob_score) else r2_score
            self.oob_score_ = score(y[has_prediction], self.oob_prediction_[has_prediction])
        return self

    def predict(self, X: Data) -> Array:
        """The mean of the members' predictions."""
        return squeeze_outputs(self._predict_mean(X))

    def explain(self, x: Data) -> Explanation:
        """For one row, each member's prediction, and their mean."""
        outputs = squeeze_outputs(self._predict_row(x))
        return Explanation(
            f"The answers of {len(outputs)} members",
            {"member": range(len(outputs)), "prediction": outputs},
            f"Prediction: their mean, {format_value(outputs.mean(axis=0))}",
        )


@dataclass(eq=False, repr=False)
class Bagging(MetaEstimatorMixin, Averaging):
    """The parameters of bagging, which are the same for classification and regression."""

    _default_estimator_class: ClassVar[type]
    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_features: float = 1.0
    bootstrap_features: bool = False
    random_state: Any = None

    def _make_template(self) -> Any:
        return self._default_estimator_class() if self.estimator is None else self.estimator

    def _draw_features(self, rng: np.random.Generator) -> Array | None:
        feature_count = self.n_features_in_
        size = validation.resolve_count("max_features", self.max_features, feature_count)
        draws = [np.sort(rng.choice(feature_count, size, self.bootstrap_features)) for _ in range(self.n_estimators)]
        self.estimators_features_ = draws
        return np.array(draws) if size < feature_count or self.bootstrap_features else None


class BaggingClassifier(AveragingClassifier, Bagging):
    """Bagging over any classifier: by default, a full decision tree.

    >>> from autograd_lite_models.naive_bayes import GaussianNB
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> BaggingClassifier(GaussianNB(), random_state=0).fit(X, y).predict([[2], [8]]).tolist()
    ['low', 'high']
    """

    _default_estimator_class = DecisionTreeClassifier


class BaggingRegressor(AveragingRegressor, Bagging):
    """Bagging over any regressor: by default, a full decision tree.

    >>> X = np.linspace(0, 1, 101)[:, None]
    >>> BaggingRegressor(random_state=0).fit(X, 10 * X[:, 0]).predict([[0.5]]).round().tolist()
    [5.0]
    """

    _default_estimator_class = DecisionTreeRegressor
