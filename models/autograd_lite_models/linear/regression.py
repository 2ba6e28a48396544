"""Least squares: ordinary, ridge, lasso and polynomial regression."""

import math
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

import autograd_lite as al
from autograd_lite_models.base import Regressor
from autograd_lite_models.linear.convex import ConvexModel
from autograd_lite_models.linear.solvers.design_matrix import MAX_FACTORED_SIZE
from autograd_lite_models.linear.solvers.least_squares import solve_least_squares
from autograd_lite_models.linear.solvers.newton import SingularHessianError
from autograd_lite_models.training import History, TrainingData
from autograd_lite_models.training.objective import half_squared_error
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import check_number, get_feature_names, store_parameters

MAX_POLYNOMIAL_TERMS = 20_000


class LeastSquares(Regressor, ConvexModel):
    """The loss is quadratic, so one Newton step reaches the optimum, and a second corrects the rounding error."""

    _solvers: tuple[str, ...] = ("auto", "newton", "lbfgs", "gd", "normal")
    _is_quadratic = True

    @property
    def coef_(self) -> Array:
        """The weights: one for each feature, or a row of them for each column of y."""
        return super().coef_.reshape(*self._target_shape, -1)

    @property
    def intercept_(self) -> Any:
        """The prediction where every feature is 0."""
        return super().intercept_.reshape(self._target_shape)[()]

    def _solve_exactly(self, data: TrainingData, history: History) -> bool:
        l2, l1 = self._get_penalty_coefficients()
        is_wide = data.X.shape[1] > min(MAX_FACTORED_SIZE, data.X.shape[0])
        if l1 or not (self._get_solver() == "normal" or (self.solver == "auto" and is_wide)):
            with suppress(SingularHessianError):
                return super()._solve_exactly(data, history)
        self._set_weights(*solve_least_squares(data.X, data.y, data.weights, l2, self.fit_intercept))
        self._append_to_path()
        with al.no_grad():
            history.record(self._compute_objective(*self._to_tensors(data)).item())
        return True


class LinearRegression(LeastSquares):
    """ŷ = Xw + b, with the least mean squared error. `solver="normal"` is the closed form.

    >>> model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> print(model.coef_.round(9), round(model.intercept_, 9))
    [2.] 1.0
    >>> model.loss_graph([[3]], [8])
    tensor(1., grad_fn=<MseLossBackward0>, name='loss')
    """

    def __init__(
        self, *, fit_intercept: bool = True, copy_X: bool = True, n_jobs: int | None = None, solver: str = "auto",
        max_iter: int | None = 1000, tol: float | None = 1e-8,
        learning_rate: float | str = "auto", batch_size: int | None = None, shuffle: bool = True,
        optimizer: Any = "sgd", schedule: Any = None, early_stopping: bool = False, validation_fraction: float = 0.1,
        n_iter_no_change: int = 10, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())


class PenalizedLeastSquares(LeastSquares):
    """The parameters that `Ridge` and `Lasso` share."""

    def __init__(
        self, alpha: float = 1.0, *, fit_intercept: bool = True, copy_X: bool = True, solver: str = "auto",
        max_iter: int | None = 1000, tol: float | None = 1e-8,
        learning_rate: float | str = "auto", batch_size: int | None = None, shuffle: bool = True,
        optimizer: Any = "sgd", schedule: Any = None, early_stopping: bool = False, validation_fraction: float = 0.1,
        n_iter_no_change: int = 10, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())


class Ridge(PenalizedLeastSquares):
    """Least squares plus (alpha/n)·Σw², which shrinks the weights. The intercept is not penalized.

    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(9)
    array([1.])
    """

    _solver_aliases: ClassVar[dict[str, str]] = {"cholesky": "newton", "svd": "normal"}

    def _get_penalty_coefficients(self) -> tuple[float, float]:
        check_number("alpha", self.alpha, 0)
        return self.alpha / self._total_weight, 0.0


class Lasso(PenalizedLeastSquares):
    """Half the mean squared error plus alpha·Σ|w|, which makes the weights of weak features exactly 0.

    >>> Lasso(alpha=0.5).fit([[0, 1], [1, 0], [2, 1]], [1, 3, 5.5]).coef_.round(9)
    array([1.5, 0. ])
    """

    _solvers = ("auto", "newton", "gd")

    def _compute_loss(self, output: al.Tensor, target: al.Tensor, reduction: str = "mean") -> al.Tensor:
        return half_squared_error(output, target, reduction)

    def _get_penalty_coefficients(self) -> tuple[float, float]:
        check_number("alpha", self.alpha, 0)
        return 0.0, self.alpha


class PolynomialRegression(Ridge):
    """Linear regression on the powers of the features, and with `cross_terms` on their products. `alpha` is Ridge's.

    >>> model = PolynomialRegression(degree=2).fit([[0], [1], [2], [3]], [1, 2, 5, 10])
    >>> model.terms_, model.predict([[4]]).round(9)
    (['x0', 'x0^2'], array([17.]))
    """

    def __init__(
        self, degree: int = 2, *, cross_terms: bool = True, alpha: float = 0.0, fit_intercept: bool = True,
        solver: str = "auto", max_iter: int | None = 1000, tol: float | None = 1e-8,
        learning_rate: float | str = "auto", batch_size: int | None = None, shuffle: bool = True,
        optimizer: Any = "sgd", schedule: Any = None, early_stopping: bool = False, validation_fraction: float = 0.1,
        n_iter_no_change: int = 10, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def _get_check_options(self) -> dict[str, Any]:
        return {}

    def _transform_input(self, X: Data) -> Data:
        check_number("degree", self.degree, 1, integer=True)
        X, width = X.astype(np.float64, copy=False), X.shape[1]
        term_count = math.comb(width + self.degree, width) - 1 if self.cross_terms else width * self.degree
        if term_count > MAX_POLYNOMIAL_TERMS:
            raise ValueError(
                f"degree={self.degree} on {width} features makes {term_count:,} terms, and the limit is "
                f"{MAX_POLYNOMIAL_TERMS:,}. Lower the degree, or pass cross_terms=False."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            if self.cross_terms:
                terms = self._make_expansion().fit_transform(X)
            else:
                terms = np.hstack([X**power for power in range(1, self.degree + 1)])
        if not np.isfinite(terms).all():
            raise ValueError(f"The features overflow at degree {self.degree}. Rescale them, or lower the degree.")
        return terms

    @property
    def terms_(self) -> list[str]:
        """The name of the term that each element of `coef_` multiplies."""
        names = get_feature_names(self)
        if not self.cross_terms:
            return [name + f"^{power}" * (power > 1) for power in range(1, self.degree + 1) for name in names]
        return list(self._make_expansion().fit(np.zeros((1, len(names)))).get_feature_names_out(names))

    def _make_expansion(self) -> PolynomialFeatures:
        return PolynomialFeatures(self.degree, include_bias=False).set_output(transform="default")
