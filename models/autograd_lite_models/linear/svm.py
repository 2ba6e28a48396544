"""The linear support vector machine."""

from typing import Any

import autograd_lite as al
from autograd_lite_models.linear.base import MarginClassifier
from autograd_lite_models.linear.convex import ConvexModel
from autograd_lite_models.linear.solvers.problem import Callback, Problem
from autograd_lite_models.linear.solvers.svm_dual import minimize_hinge_loss
from autograd_lite_models.utils.validation import check_choice, check_number, store_parameters


class LinearSVC(MarginClassifier, ConvexModel):
    """The soft-margin support vector machine: the mean of max(0, 1 − yz), plus ½Σw²/(Cn).

    As in scikit-learn, the intercept is penalized as the weight of a constant feature, `intercept_scaling`.

    >>> model = LinearSVC(C=100).fit([[-2], [-1], [1], [3]], [0, 0, 1, 1])
    >>> model.decision_function([[-1], [1]]).round(4)  # the support vectors lie on the margin
    array([-1.,  1.])
    """

    _penalizes_intercept = True

    def __init__(
        self, *, loss: str = "hinge", C: float = 1.0, fit_intercept: bool = True, intercept_scaling: float = 1.0,
        class_weight: Any = None, solver: str = "auto", max_iter: int | None = 1000, tol: float | None = 1e-8,
        learning_rate: float | str = "auto", batch_size: int | None = None, shuffle: bool = True,
        optimizer: Any = "sgd", schedule: Any = None, early_stopping: bool = False, validation_fraction: float = 0.1,
        n_iter_no_change: int = 10, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def _compute_margin_losses(self, margins: al.Tensor) -> al.Tensor:
        hinge = al.relu(1 - margins)
        return hinge.square() if self._is_smooth() else hinge

    def _get_penalty_coefficients(self) -> tuple[float, float]:
        check_number("C", self.C, 0, 1e300, exclusive=True)
        return 1 / (2 * self.C * self._total_weight), 0.0

    def _is_smooth(self) -> bool:
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        return bool(self.loss == "squared_hinge")

    def _get_intercept_feature(self) -> float | None:
        check_number("intercept_scaling", self.intercept_scaling, 0, exclusive=True)
        return float(self.intercept_scaling) if self.fit_intercept else None

    def _minimize(self, problem: Problem, callback: Callback, max_iter: int, tol: float) -> bool:
        if self.solver == "auto":
            target_weights = self._get_target_weights(problem.y.numpy())
            return minimize_hinge_loss(problem, target_weights, callback, max_iter, tol, is_squared=self._is_smooth())
        if not self._is_smooth():
            raise ValueError(f"solver={self.solver!r} needs a smooth loss. Use 'auto', 'gd' or loss='squared_hinge'.")
        return super()._minimize(problem, callback, max_iter, tol)
