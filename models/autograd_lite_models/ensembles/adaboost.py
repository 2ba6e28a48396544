"""AdaBoost: each round fits a weak classifier to weighted rows, then increases the weights of those it misclassified.

With K classes, a round whose weighted error is e has the estimator weight

    α = learning_rate × (ln((1 − e)/e) + ln(K − 1))

in the final vote, and the weight of each row that it misclassified is multiplied by exp(α). This is SAMME (Zhu,
Zou, Rosset and Hastie, 2009). Courses often halve α, which changes no prediction. The tables call α the "say".
"""

from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import MetaEstimatorMixin
from sklearn.utils.validation import check_is_fitted

from autograd_lite_models.ensembles.base import Ensemble, MemberTrainer, is_builtin_tree, predict_members
from autograd_lite_models.estimator import ClassifierMixin
from autograd_lite_models.trees.estimators import DecisionTreeClassifier, make_generator
from autograd_lite_models.trees.tree import LEAF, normalize_by_sum
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.explanation import Explanation, PreciseFloat, format_value


class AdaBoostClassifier(ClassifierMixin, MetaEstimatorMixin, Ensemble):
    """AdaBoost over any classifier that takes a `sample_weight`: by default, a decision stump (a tree of depth 1).

    Round m has the estimator weight `estimator_weights_[m]` and the error `estimator_errors_[m]`, and was fitted
    with `sample_weights_[m]`.

    >>> X, y = [[1], [2], [3], [4], [5], [6]], ["a", "a", "a", "b", "b", "a"]
    >>> model = AdaBoostClassifier(n_estimators=2).fit(X, y)
    >>> model.sample_weights_[1].round(2).tolist()
    [0.1, 0.1, 0.1, 0.1, 0.1, 0.5]
    >>> round(model.rounds()["say"][0], 3)  # ln 5
    1.609
    """

    def __init__(
        self, estimator: Any = None, *, n_estimators: int = 50, learning_rate: float = 1.0, random_state: Any = None
    ) -> None:
        validation.store_parameters(self, locals())

    def _make_template(self) -> Any:
        return DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        validation.check_number("n_estimators", self.n_estimators, 1, integer=True)
        validation.check_number("learning_rate", self.learning_rate, 0, exclusive=True)
        self.estimator_ = self._make_template()
        X, y = validation.check_classification_data(self, X, y, **self._get_validation_options())
        self.n_classes_ = len(self.classes_)
        trainer = MemberTrainer(self, self.estimator_, X, self.classes_[y])
        if not trainer.accepts_weights:
            raise ValueError(f"estimator={self.estimator_!r} takes no sample_weight. Use a classifier that does.")
        rng = make_generator(self.random_state)

        weights = normalize_by_sum(validation.check_sample_weight(sample_weight, len(y)))
        min_weights = weights * 1e-16  # a weight that underflowed to 0 could never recover
        rounds: list[tuple[Any, Array, float, float]] = []
        for _ in range(self.n_estimators):
            (member,) = trainer.fit_members(weights[None], rng)
            (votes,) = predict_members([member], X, self.classes_, soft=False)
            is_misclassified = votes[np.arange(len(y)), y] == 0
            error = weights[is_misclassified].sum()
            if error == 0:  # α would be infinite. Outweighing all other rounds has the same effect.
                rounds.append((member, weights, error, 1 + sum(alpha for *_, alpha in rounds)))
                break
            if error >= 1 - 1 / self.n_classes_ - 1e-12:
                break
            alpha = self.learning_rate * (np.log1p(-error) - np.log(error) + np.log(self.n_classes_ - 1))
            rounds.append((member, weights, error, alpha))
            # After normalization this equals increasing the misclassified rows' weights, and it cannot overflow.
            weights = normalize_by_sum(np.where(is_misclassified, weights, weights * np.exp(-alpha)))
            weights = np.maximum(weights, min_weights)
        if not rounds:
            raise ValueError(
                f"estimator={self.estimator_!r} does no better than guessing on this data. "
                "Use a stronger estimator, such as DecisionTreeClassifier(max_depth=2)."
            )
        members, *records = zip(*rounds, strict=True)
        self.estimators_ = list(members)
        self.sample_weights_, self.estimator_errors_, self.estimator_weights_ = map(np.array, records)
        return self

    def _iterate_vote_fractions(self, X: Data) -> Iterator[Array]:
        """After each round, each class's fraction of the total estimator weight so far."""
        X = validation.check_new_data(self, X, **self._get_validation_options())
        totals, alphas = np.zeros((X.shape[0], self.n_classes_)), self.estimator_weights_
        member_votes = predict_members(self.estimators_, X, self.classes_, soft=False)
        for votes, alpha, total_weight in zip(member_votes, alphas, alphas.cumsum(), strict=True):
            totals += alpha * votes
            yield totals / total_weight

    def _compute_margins(self, X: Data) -> Array:
        (fractions,) = deque(self._iterate_vote_fractions(X), maxlen=1)
        return np.asarray((self.n_classes_ * fractions - 1) / (self.n_classes_ - 1))

    def decision_function(self, X: Data) -> Array:
        """Each class's weighted mean vote: +1 for, −1/(K − 1) against. With two classes, the second minus the first."""
        margins = self._compute_margins(X)
        return margins[:, 1] - margins[:, 0] if self.n_classes_ == 2 else margins

    def predict_proba(self, X: Data) -> Array:
        return np.asarray(softmax(self._compute_margins(X) / (self.n_classes_ - 1), axis=1))

    def predict(self, X: Data) -> Array:
        """The class with the highest total estimator weight."""
        class_indices = self._compute_margins(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def staged_predict(self, X: Data) -> Iterator[Array]:
        """The predictions after each round."""
        for fractions in self._iterate_vote_fractions(X):
            yield self.classes_[fractions.argmax(axis=1)]

    @property
    def feature_importances_(self) -> Array:
        """The members' importances, averaged by their estimator weights."""
        check_is_fitted(self)
        return normalize_by_sum(self.estimator_weights_ @ [member.feature_importances_ for member in self.estimators_])

    def _describe_rounds(self, feature_names: Collection[str] | None) -> dict[str, Any]:
        """The first columns of a table of rounds: the round's index, and the split at the root of its tree."""
        names = validation.get_feature_names(self, feature_names)
        columns: dict[str, Any] = {"round": range(len(self.estimators_))}
        if is_builtin_tree(self.estimator_):
            roots = [(member.tree_.feature[0], PreciseFloat(member.tree_.threshold[0])) for member in self.estimators_]
            columns["first question"] = ["" if j == LEAF else f"{names[j]} <= {format_value(t)}" for j, t in roots]
        return columns

    def rounds(self, *, feature_names: Collection[str] | None = None) -> Explanation:
        """Each round's error, estimator weight ("say") and sample weights: all for up to 12 rows, else the largest."""
        columns = self._describe_rounds(feature_names)
        columns |= {"error": self.estimator_errors_, "say": self.estimator_weights_}
        weights = self.sample_weights_
        if weights.shape[1] <= 12:
            columns["weights"] = weights
        else:
            columns |= {"heaviest row": weights.argmax(axis=1), "its weight": weights.max(axis=1)}
        conclusion = ""
        if self.estimator_errors_[-1] == 0:
            conclusion = "The last round made no mistake, so it was given more say than all the others together."
        elif len(weights) < self.n_estimators:
            conclusion = "Boosting stopped early: the next round did no better than guessing."
        return Explanation("Rounds of AdaBoost", columns, conclusion)

    def explain(self, x: Data, *, feature_names: Collection[str] | None = None) -> Explanation:
        """For one row, each round's vote and estimator weight, and the total for each class."""
        row = self._check_row(x)
        votes = np.vstack(list(predict_members(self.estimators_, row[None], self.classes_, soft=False)))
        predictions, totals = self.classes_[votes.argmax(axis=1)], self.estimator_weights_ @ votes
        summary = ", ".join(f"{format_value(c)}: {format_value(t)}" for c, t in zip(self.classes_, totals, strict=True))
        return Explanation(
            f"The votes of {len(votes)} rounds",
            self._describe_rounds(feature_names) | {"vote": predictions, "say": self.estimator_weights_},
            f"Total say for {summary}. Prediction: {format_value(self.classes_[totals.argmax()])}",
        )
