"""Gradient boosting: gradient descent on the predictions themselves, with a tree for each step.

Every row has a score. Each round computes the residuals, −∂loss/∂score, with the engine, fits a small tree to them,
sets each leaf to the step that minimizes its loss, and adds `learning_rate` times that tree to the scores.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.utils.validation import check_consistent_length, check_is_fitted

import autograd_lite as al
from autograd_lite_models.ensembles import losses
from autograd_lite_models.ensembles.base import Ensemble, MemberTrainer, predict_members
from autograd_lite_models.ensembles.leaf_values import LeafOptimizer, Loss, Objective, find_best_constant
from autograd_lite_models.estimator import ClassifierMixin, RegressorMixin
from autograd_lite_models.trees.estimators import DecisionTreeRegressor, make_generator
from autograd_lite_models.trees.parameters import TreeParameters
from autograd_lite_models.trees.tree import LEAF, find_leaves, normalize_by_sum
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, squeeze_outputs
from autograd_lite_models.utils.explanation import Explanation, format_value

REGRESSION_LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoosting(TreeParameters, Ensemble):
    """The boosting loop, the same for every loss. `estimators_[m, k]` is round m's tree for score column k."""

    loss: str | Loss
    learning_rate: float = 0.1
    n_estimators: int = 100
    subsample: float = 1.0
    max_depth: int | None = 3
    max_bins: int | None = 1024

    def _make_template(self) -> DecisionTreeRegressor:
        return self._make_tree(DecisionTreeRegressor)

    def _get_loss(self, y: Array, scores: Array, weights: Array) -> Loss:
        """The loss for a round that starts from `scores`."""
        loss: Loss = self.loss if callable(self.loss) else getattr(losses, self.loss)
        return loss

    def _compute_initial_score(self, y: Array, weights: Array) -> Array:
        """The scores before the first tree: the constant that minimizes the loss."""
        return find_best_constant(Objective(self._get_loss(y, np.zeros((len(y), 1)), weights), y, weights))

    def _fit_rounds(self, X: Data, y: Array, weights: Array) -> Self:
        validation.check_number("n_estimators", self.n_estimators, 1, integer=True)
        validation.check_number("learning_rate", self.learning_rate, 0)
        validation.check_number("subsample", self.subsample, 0, 1, exclusive=True)
        if self.max_bins is not None:
            validation.check_number("max_bins", self.max_bins, 4, integer=True)
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        rng = make_generator(self.random_state)
        trainer = MemberTrainer(self, self._make_template(), X, y, self.max_bins)
        self.initial_score_ = self._compute_initial_score(y, weights)
        scores = np.tile(self.initial_score_, (len(y), 1))
        self._step_size = self.learning_rate
        rounds = []
        loss_curve: list[float] = []
        for _ in range(self.n_estimators):
            round_weights = weights
            if self.subsample < 1:
                round_weights = weights * (rng.permutation(len(y)) < max(1, int(self.subsample * len(y))))
            objective = Objective(self._get_loss(y, scores, weights), y, round_weights)
            members, scores, loss_before, loss_after = self._fit_round(trainer, objective, scores, rng)
            rounds.append(members)
            loss_curve += [loss_after] if loss_curve else [loss_before, loss_after]
            has_diverged = self.learning_rate > 1 and loss_after - loss_curve[0] > 100 * abs(loss_curve[0])
            if has_diverged or not np.isfinite(loss_after):
                raise ValueError(f"Boosting diverged with learning_rate={self.learning_rate}. Use a lower value.")
        self.estimators_ = np.array(rounds, dtype=object)
        self.n_estimators_ = len(rounds)
        self.loss_curve_ = self.train_score_ = np.array(loss_curve[1:])
        return self

    def _fit_round(
        self, trainer: MemberTrainer, objective: Objective, scores: Array, rng: np.random.Generator
    ) -> tuple[list[DecisionTreeRegressor], Array, float, float]:
        """A tree for each column of the scores, the new scores, and the loss before and after."""
        loss_before, g, h = objective.compute_derivatives(scores)
        weights = np.broadcast_to(objective.weights, g.shape)
        members = trainer.grow_trees(-g[None], weights, rng)
        trees = [member.tree_ for member in members]
        leaves_by_tree = list(find_leaves(trees, trainer.X))
        # Softmax scores have one degree of freedom too many, and Friedman (2001) shrinks their steps for it.
        step_scale = 1 - 1 / len(trees) if len(trees) > 1 else 1
        steps = np.empty_like(g)
        for safeguard in (False, True):
            for k, (tree, leaf) in enumerate(zip(trees, leaves_by_tree, strict=True)):
                optimizer = LeafOptimizer(objective, scores, k, leaf, tree.node_count)
                leaf_steps = optimizer.compute_steps(g[k], h[k], safeguard)
                # One diverging leaf can be hidden in a total loss that decreases.
                if callable(self.loss) and not safeguard and optimizer.has_overshoot(g[k], leaf_steps):
                    leaf_steps = optimizer.compute_steps(g[k], h[k], safeguard=True)
                tree.value[:, 0] = np.where(tree.feature == LEAF, step_scale * leaf_steps, tree.value[:, 0])
                steps[k] = tree.value.take(leaf)
            new_scores = scores + self._step_size * steps.T
            if (loss_after := objective.compute_loss(new_scores)) <= loss_before + 1e-12 * abs(loss_before):
                break
        return members, new_scores, loss_before, loss_after

    def _accumulate_scores(self, X: Data) -> Iterator[Array]:
        scores = np.tile(self.initial_score_, (X.shape[0], 1))
        steps = predict_members(self.estimators_.ravel().tolist(), X, None)
        for members in self.estimators_:
            scores = scores + self._step_size * np.hstack([next(steps) for _ in members])
            yield scores

    def _iterate_scores(self, X: Data) -> Iterator[Array]:
        return self._accumulate_scores(validation.check_new_data(self, X, accept_sparse="csr"))

    def _compute_scores(self, X: Data) -> Array:
        return deque(self._iterate_scores(X), maxlen=1)[0]

    def _encode_targets(self, y: Data) -> Array:
        """y in the form that the loss takes."""
        raise NotImplementedError

    def loss_graph(self, X: Data, y: Data) -> al.Tensor:
        """The summed loss of these rows, built on a leaf named `score`, ready for `al.draw` and `al.trace`.

        The gradient at that leaf, negated, is what the next tree would be fitted to.
        """
        scores, y = self._compute_scores(X), self._encode_targets(y)
        check_consistent_length(scores, y)
        weights = np.ones(len(y))
        return Objective(self._get_loss(y, scores, weights), y, weights).build_graph(scores)[1].sum().named("loss")

    def _to_predictions(self, scores: Array) -> Array:
        raise NotImplementedError

    def predict(self, X: Data) -> Array:
        return self._to_predictions(self._compute_scores(X))

    def staged_predict(self, X: Data) -> Iterator[Array]:
        """The predictions after each round."""
        return map(self._to_predictions, self._iterate_scores(X))

    def explain(self, x: Data) -> Explanation:
        """One row's score after each round. With several classes, that of the predicted class."""
        row = validation.check_one_row(self, x)
        stages = np.vstack(list(self._accumulate_scores(row[None])))
        k = stages[-1].argmax()
        trees = [member.tree_ for member in self.estimators_[:, k]]
        leaves = [tree.find_decision_path(row)[-1] for tree in trees]
        steps = [tree.value[leaf, 0] for tree, leaf in zip(trees, leaves, strict=True)]
        suffix, conclusion = "", f"Prediction: {format_value(self._to_predictions(stages[-1:])[0])}"
        if is_classifier(self):
            suffix = f" for {format_value(self.classes_[k if self.n_classes_ > 2 else 1])}"
            conclusion += f", with probability {format_value(self._to_probabilities(stages[-1:]).max())}"
        return Explanation(
            f"The score{suffix} starts at {format_value(self.initial_score_[k])}. "
            f"Each round adds {self._step_size} x its step",
            {"round": range(len(trees)), "leaf": leaves, "step": steps, "score": stages[:, k]},
            conclusion,
        )

    @property
    def feature_importances_(self) -> Array:
        """Each feature's fraction of the variance that the trees removed from the residuals."""
        check_is_fitted(self)
        gains = [member.tree_.sum_gain_by_feature(self.n_features_in_) for member in self.estimators_.flat]
        return normalize_by_sum(np.sum(gains, axis=0))


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostingRegressor(RegressorMixin, GradientBoosting):
    """Boosted trees for regression, under any loss that can be written on tensors.

    `loss` is "squared_error", "absolute_error", "huber", "quantile", "poisson" or a function of `(score, y)`.
    `alpha` is the quantile to predict, or the fraction of rows that the Huber loss treats as inliers. If a custom
    loss treats the score as a logarithm, for example, `inverse_link=al.exp` converts scores to predictions.

    >>> def poisson(score, y):
    ...     return al.exp(score) - y * score
    >>> model = GradientBoostingRegressor(loss=poisson, inverse_link=al.exp)
    >>> model.fit([[0], [0], [1], [1]], [1, 3, 10, 30]).predict([[0], [1]]).round(1).tolist()
    [2.0, 20.0]
    """

    loss: str | Loss = "squared_error"
    alpha: float = 0.9
    inverse_link: Callable[[al.Tensor], al.Tensor] | None = None

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        X, y = validation.check_regression_data(self, X, y, accept_sparse="csr")
        if not callable(self.loss):
            validation.check_choice("loss", self.loss, REGRESSION_LOSSES)
            if self.inverse_link is not None:
                raise ValueError(f"inverse_link applies only to a callable loss, but loss={self.loss!r}. Omit it.")
        if self.loss in ("huber", "quantile") and not 0 < self.alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, but it is {self.alpha!r}.")
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(f"loss='poisson' is for counts, but y contains {format_value(y.min())}.")
        return self._fit_rounds(X, y, validation.check_sample_weight(sample_weight, len(y)))

    def _get_loss(self, y: Array, scores: Array, weights: Array) -> Loss:
        if self.loss == "huber":
            return partial(losses.huber, delta=losses.compute_huber_delta(y - scores[:, 0], weights, self.alpha))
        if self.loss == "quantile":
            return partial(losses.quantile, alpha=self.alpha)
        return super()._get_loss(y, scores, weights)

    def _compute_initial_score(self, y: Array, weights: Array) -> Array:
        if self.loss == "huber":  # its delta is measured from the scores, so they start at the median, which is robust
            return find_best_constant(Objective(losses.absolute_error, y, weights))
        return super()._compute_initial_score(y, weights)

    @validation.accepts_tensors
    def _encode_targets(self, y: Data) -> Array:
        return np.asarray(y, dtype=np.float64).ravel()

    @validation.accepts_tensors
    def _to_predictions(self, scores: Array) -> Array:
        link = al.exp if self.loss == "poisson" else self.inverse_link
        return scores[:, 0] if link is None else np.array(link(al.tensor(scores[:, 0])))


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostingClassifier(ClassifierMixin, GradientBoosting):
    """Boosted trees for classification. `loss` is "log_loss", "exponential" or a function of `(score, y)`.

    A custom loss's y holds indices into `classes_`. With two classes a row has one score, the log-odds of the second;
    with more it has a score for each class, and a softmax turns them into probabilities.

    >>> model = GradientBoostingClassifier(n_estimators=10).fit([[1], [2], [6], [8]], ["a", "a", "b", "b"])
    >>> model.predict([[0], [7]]).tolist()
    ['a', 'b']
    """

    loss: str | Loss = "log_loss"

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        X, y = validation.check_classification_data(self, X, y, accept_sparse="csr")
        self.n_classes_ = len(self.classes_)
        if not callable(self.loss):
            validation.check_choice("loss", self.loss, ["log_loss", "exponential"])
        if self.loss == "exponential" and self.n_classes_ > 2:
            raise ValueError(f"loss='exponential' needs 2 classes, but y has {self.n_classes_}. Use 'log_loss'.")
        return self._fit_rounds(X, y, validation.check_sample_weight(sample_weight, len(y)))

    def _compute_initial_score(self, y: Array, weights: Array) -> Array:
        if self.n_classes_ == 2:
            return super()._compute_initial_score(y, weights)
        log_prior = np.log(np.maximum(normalize_by_sum(np.bincount(y, weights, self.n_classes_)), 1e-16))
        return np.asarray(log_prior - log_prior.mean())

    @validation.accepts_tensors
    def _encode_targets(self, y: Data) -> Array:
        labels, indices = np.unique(np.ravel(y), return_inverse=True)
        return np.array([validation.get_class_index(self, label) for label in labels.tolist()])[indices]

    def _to_probabilities(self, scores: Array) -> Array:
        if self.n_classes_ > 2:
            return np.asarray(softmax(scores, axis=1))
        return np.asarray(expit(scores * [-1, 1] * (2 if self.loss == "exponential" else 1)))

    def _to_predictions(self, scores: Array) -> Array:
        class_indices = scores.argmax(axis=1) if self.n_classes_ > 2 else (scores[:, 0] > 0).astype(np.intp)
        return np.asarray(self.classes_[class_indices])

    def decision_function(self, X: Data) -> Array:
        """The scores."""
        return squeeze_outputs(self._compute_scores(X))

    def predict_proba(self, X: Data) -> Array:
        return self._to_probabilities(self._compute_scores(X))

    def staged_predict_proba(self, X: Data) -> Iterator[Array]:
        """The probabilities after each round."""
        return map(self._to_probabilities, self._iterate_scores(X))
