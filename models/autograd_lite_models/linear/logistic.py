"""Logistic regression: a linear score that a sigmoid or a softmax converts to a probability."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logit

import autograd_lite as al
from autograd_lite_models.base import SoftmaxClassifier
from autograd_lite_models.linear.convex import ConvexModel
from autograd_lite_models.training import History, TrainingData
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import check_choice, check_number, store_parameters

L1_RATIOS = {"auto": 0.0, "l2": 0.0, "l1": 1.0, "elasticnet": 0.5, None: 0.0}  # by `penalty`


class LogisticRegression(SoftmaxClassifier, ConvexModel):
    """Minimize the mean cross-entropy plus (alpha/n)·(½(1 − l1_ratio)·Σw² + l1_ratio·Σ|w|).

    `C` is an alternative to `alpha`, and means 1/alpha. `penalty` is an alternative to `l1_ratio`.

    Two classes share one score, and the second is predicted where its probability is above `threshold`. More
    classes use a softmax or, with `multi_class="ovr"` (one-vs-rest), one sigmoid each.

    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5], [2.5]]).tolist(), model.predict_proba([[1.5]]).round(6).tolist()
    (['no', 'yes'], [[0.5, 0.5]])
    """

    _solver_aliases: ClassVar[dict[str, str]] = {"newton-cholesky": "newton"}

    def __init__(
        self, penalty: str | None = "auto", *, alpha: float = 1.0, C: float | None = None,
        l1_ratio: float | None = None, fit_intercept: bool = True, class_weight: Any = None, multi_class: str = "auto",
        threshold: float = 0.5, solver: str = "auto", max_iter: int | None = 1000, tol: float | None = 1e-8,
        learning_rate: float | str = "auto", batch_size: int | None = None, shuffle: bool = True,
        optimizer: Any = "sgd", schedule: Any = None, early_stopping: bool = False, validation_fraction: float = 0.1,
        n_iter_no_change: int = 10, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def _check_penalty(self) -> None:
        """Reject invalid values, and `C` or `penalty` where it contradicts `alpha` or `l1_ratio`."""
        check_choice("penalty", self.penalty, L1_RATIOS)
        check_number("alpha", self.alpha, 0, np.finfo(float).max)
        check_number("l1_ratio", self._get_l1_ratio(), 0, 1)
        if self.C is not None:
            check_number("C", self.C, 0, exclusive=True)
            if self.alpha != 1:
                raise ValueError(f"alpha={self.alpha!r} and C={self.C!r} are both set. Remove C: alpha is 1/C.")
        if self.penalty is None and (self._get_alpha() not in (0, 1) or self.l1_ratio):
            name = "l1_ratio" if self.l1_ratio else "alpha" if self.C is None else "C"
            raise ValueError(
                f"penalty=None conflicts with {name}={getattr(self, name)!r}. Remove penalty, and write alpha=0 "
                "for no penalty."
            )
        if self.penalty in ("l1", "l2") and self._get_l1_ratio() != L1_RATIOS[self.penalty]:
            raise ValueError(f"penalty={self.penalty!r} conflicts with l1_ratio={self.l1_ratio!r}. Remove penalty.")

    def _get_alpha(self) -> float:
        return float(self.alpha if self.C is None else 1 / self.C)

    def _get_l1_ratio(self) -> float:
        return L1_RATIOS[self.penalty] if self.l1_ratio is None else self.l1_ratio

    def _get_penalty_coefficients(self) -> tuple[float, float]:
        coefficient = 0.0 if self.penalty is None else self._get_alpha() / self._total_weight
        l1_ratio = self._get_l1_ratio()
        return coefficient * (1 - l1_ratio) / 2, coefficient * l1_ratio

    def _is_one_vs_rest(self) -> bool:
        check_choice("multi_class", self.multi_class, ("auto", "multinomial", "ovr"))
        return self.multi_class == "ovr" and len(self.classes_) > 2

    def _encode_targets(self, y: Array, dtype: DTypeLike) -> Array:
        return np.eye(len(self.classes_))[y] if self._is_one_vs_rest() else super()._encode_targets(y, dtype)

    def _fit(self, data: TrainingData, validation_data: TrainingData | None, history: History) -> None:
        self._check_penalty()
        self._get_score_threshold()
        super()._fit(data, validation_data, history)
        if data.y.ndim == 1:  # a softmax is invariant to a common shift, so choose the solution that sums to 0
            weight = self.coef_ if any(self._get_penalty_coefficients()) else self.coef_ - self.coef_.mean(0)
            self._set_weights(weight, self.intercept_ - self.intercept_.mean())

    def _get_score_threshold(self) -> float:
        """Return the score at which the probability equals `threshold`."""
        check_number("threshold", self.threshold, 0, 1)
        if self.threshold != 0.5 and len(self.classes_) > 2:
            raise ValueError(f"threshold is for two classes, but there are {len(self.classes_)}.")
        return float(logit(self.threshold))

    def predict(self, X: Data) -> Array:
        """Return the most probable class or, of two, the second if its probability is above `threshold`."""
        scores, threshold = self.decision_function(X), self._get_score_threshold()
        return np.asarray(self.classes_[scores.argmax(1) if scores.ndim == 2 else (scores > threshold).astype(int)])

    def _predict_logits(self, X: Data) -> Array:
        scores = super()._predict_logits(X)
        return np.asarray(-al.softplus(-scores)) if self._is_one_vs_rest() else scores  # ln σ(z)
