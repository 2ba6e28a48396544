"""Fitting a linear model with a convex loss, by gradient descent or by an exact solver."""

import copy
from typing import ClassVar

import numpy as np
from scipy.linalg.interpolative import estimate_spectral_norm

import autograd_lite as al
from autograd_lite_models.linear.base import LinearModel
from autograd_lite_models.linear.solvers.design_matrix import DesignMatrix
from autograd_lite_models.linear.solvers.lbfgs import minimize_lbfgs
from autograd_lite_models.linear.solvers.newton import minimize_newton
from autograd_lite_models.linear.solvers.problem import Callback, Iterate, Problem
from autograd_lite_models.training import DivergenceError, History, TrainingData, make_optimizer
from autograd_lite_models.utils.arrays import Array
from autograd_lite_models.utils.validation import check_choice

GRADIENT_DESCENT_DEFAULTS = {"learning_rate": "auto", "batch_size": None, "optimizer": "sgd", "schedule": None}


class ConvexModel(LinearModel):
    """`solver="auto"` finds the optimum in any units of the data. `solver="gd"` is gradient descent.

    Gradient descent starts from zero weights and does not scale the data. It takes `learning_rate`, `batch_size`,
    `shuffle`, `optimizer`, `schedule`, `early_stopping`, `validation_fraction` and `n_iter_no_change`.
    """

    _solvers: tuple[str, ...] = ("auto", "newton", "lbfgs", "gd")
    _solver_aliases: ClassVar[dict[str, str]] = {}  # scikit-learn's names for the same methods
    _default_max_iter = 1000
    _is_quadratic = False

    def _is_smooth(self) -> bool:
        return True

    def _get_solver(self) -> str:
        check_choice("solver", self.solver, (*self._solvers, *self._solver_aliases))
        return str(self._solver_aliases.get(self.solver, self.solver))

    def _fit(self, data: TrainingData, validation_data: TrainingData | None, history: History) -> None:
        self._initialize_module(data.X.shape[1])
        if self._get_solver() == "gd":
            self._fit_by_gradient_descent(data, validation_data, history)
            return
        unused_options = [name for name, default in GRADIENT_DESCENT_DEFAULTS.items() if getattr(self, name) != default]
        if validation_data is not None:
            unused_options.append("early_stopping" if self.early_stopping else "X_val")
        if unused_options:
            raise ValueError(f"{unused_options[0]} is for gradient descent. It needs solver='gd', not {self.solver!r}.")
        _, y, weights = data._replace(X=()).to_tensors()
        zero_scores = al.zeros(len(y), self._count_outputs(), dtype=al.float64)
        history.initial_losses = [self._compute_mean_loss(zero_scores, y, weights).item()]
        with history:
            if not self._solve_exactly(data, history):
                history.stopped_short()

    # Gradient descent

    def _fit_by_gradient_descent(
        self, data: TrainingData, validation_data: TrainingData | None, history: History
    ) -> None:
        start = Iterate(self._make_problem(data))
        is_monotone = self._is_smooth() and self._is_full_batch(data)  # at a stable learning rate
        learning_rate, schedule = self.learning_rate, self.schedule or "constant"
        if learning_rate == "auto":
            learning_rate = _estimate_stable_step(start, self.batch_size) if self.optimizer == "sgd" else 0.01
            schedule = self.schedule or ("constant" if is_monotone else "adaptive")  # noisy steps must decay
        optimizer = make_optimizer(self.optimizer, self.module_.parameters(), learning_rate)
        self.learning_rate_, (_, l1) = learning_rate, self._get_penalty_coefficients()

        def finish_step() -> None:
            if l1:  # soft-thresholding, the proximal step of the L1 penalty
                weight = self.module_.weight.data
                self.module_.weight.data = weight.sign() * al.relu(weight.abs() - optimizer.param_groups[0]["lr"] * l1)
            self._append_to_path()

        options = {"schedule": schedule, "after_step": finish_step, "untrained": lambda: start.objective}
        self._run_training_loop(data, validation_data, optimizer, history, **options)
        if history.interrupted or self.early_stopping:
            return
        with al.no_grad():
            final_loss = self._compute_objective(*self._to_tensors(data)).item()
        last_losses = [*history.losses[-4:], final_loss]
        is_increasing = len(last_losses) == 5 and (np.diff(last_losses) > 1e-9 * start.objective).all()
        if not final_loss <= 2 * start.objective or (is_increasing and is_monotone and self.optimizer == "sgd"):
            symptom = f"the loss rose from {min(history.losses):.4g} to {final_loss:.4g}"
            raise DivergenceError.from_symptom(history.name, symptom, learning_rate)
        if self.tol is not None:
            self._warn_if_suboptimal(data, final_loss, start.objective, history)

    def _warn_if_suboptimal(self, data: TrainingData, final_loss: float, initial_loss: float, history: History) -> None:
        """An ill-conditioned loss plateaus far above its optimum, so this computes the optimum to compare with."""
        reference = copy.copy(self).set_params(solver="auto", max_iter=200, tol=1e-6)
        reference._initialize_module(data.X.shape[1])
        with History(history.name, reference.max_iter, verbose=False) as reference_history:
            reference._solve_exactly(data, reference_history)
        optimum = reference_history.losses[-1] if reference_history.losses else np.inf
        if final_loss > 1.02 * optimum + 1e-8 * initial_loss:
            history.stopped_short(
                f"Its loss is {final_loss:.4g}, and the optimum is {optimum:.4g}. Standardize the features, "
                f"raise max_iter, change learning_rate from {self.learning_rate_:.3g}, or use solver='auto'."
            )

    # The exact solvers

    def _make_problem(self, data: TrainingData) -> Problem:
        center = not self._penalizes_intercept and self.solver != "gd"
        design = DesignMatrix(data.X, self._get_intercept_feature(), center)
        is_penalized = np.ones(design.matrix.shape[1])
        if self.fit_intercept and not self._penalizes_intercept:
            is_penalized[-1] = 0
        l2, l1 = (coefficient * is_penalized for coefficient in self._get_penalty_coefficients())
        _, y, weights = data._replace(X=()).to_tensors()
        return Problem(design, y, weights, self._compute_mean_loss, self._count_outputs(), l2, l1, self._is_quadratic)

    def _minimize(self, problem: Problem, callback: Callback, max_iter: int, tol: float) -> bool:
        if self.solver == "lbfgs":
            if problem.has_l1:
                raise ValueError("solver='lbfgs' does not support an L1 penalty. Use solver='auto' or 'gd'.")
            return minimize_lbfgs(problem, callback, max_iter, tol)
        # Unpenalized least squares may have many solutions, which only a factorization detects.
        may_be_singular = problem.is_quadratic and not any(self._get_penalty_coefficients())
        return minimize_newton(problem, callback, max_iter, tol, may_be_singular or self._get_solver() == "newton")

    def _solve_exactly(self, data: TrainingData, history: History) -> bool:
        """Set the weights to the optimum, and return whether the solver converged."""
        problem = self._make_problem(data)
        thetas = [np.zeros(problem.shape)]

        def record_iteration(theta: Array, objective: float) -> None:
            thetas[:] = [*thetas, theta] if self._path else [theta]
            history.record(float(objective))

        try:
            with np.errstate(all="ignore"):
                return self._minimize(problem, record_iteration, history.max_iter, self.tol or 0)
        finally:  # also after Ctrl-C
            weights, intercepts = problem.design.split_parameters(np.array(thetas))
            self._set_weights(weights[-1], intercepts[-1])
            if self._path:
                self._set_path(weights, intercepts)


def _estimate_stable_step(start: Iterate, batch_size: int | None) -> float:
    """Return 1/L, where L estimates the largest eigenvalue of the Hessian anywhere. That step never overshoots."""
    problem = start.problem
    max_curvature = start.curvatures.max() * problem.row_count or 1.0  # the hinge loss has none
    if problem.is_multinomial:  # with k classes it starts at (k − 1)/k², and its bound is ½
        max_curvature *= problem.output_count**2 / (2 * problem.output_count - 2)
    max_eigenvalue = estimate_spectral_norm(problem.design.matrix, 30, rng=0) ** 2 / problem.row_count  # of XᵀX/n
    if batch_size is not None and batch_size < problem.row_count:  # that of one batch can be larger
        max_eigenvalue += problem.design.squares.sum(1).max() / batch_size
    return 1 / (float(max_curvature * max_eigenvalue + 2 * problem.l2.max()) or 1)
