"""Full-batch training of any module by SciPy's L-BFGS, on the engine's gradients."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

import autograd_lite as al
from autograd_lite.nn.utils import parameters_to_vector, vector_to_parameters
from autograd_lite_models.training.history import History
from autograd_lite_models.utils.arrays import Array


def fit_module(
    module: al.nn.Module, compute_loss: Callable[[], al.Tensor], history: History, tol: float | None, max_fun: int
) -> None:
    """Minimize `compute_loss()` over the parameters of `module`, until no element of the gradient exceeds `tol`."""
    parameters = list(module.parameters())
    accepted_x = parameters_to_vector(parameters).numpy().astype(float)

    def evaluate(x: Array) -> tuple[float, Array]:
        vector_to_parameters(x, parameters)
        loss = compute_loss()
        return loss.item(), np.concatenate([g.numpy().ravel() for g in al.grad(loss, parameters)], dtype=float)

    def record_iteration(intermediate_result: OptimizeResult) -> None:  # SciPy requires this parameter name
        accepted_x[:] = intermediate_result.x
        history.record(float(intermediate_result.fun))

    options = {"maxiter": history.max_iter, "maxfun": max_fun, "maxls": 50, "ftol": 0, "gtol": tol or 0}
    with history, np.errstate(over="ignore"):
        result = minimize(evaluate, accepted_x, method="L-BFGS-B", jac=True, callback=record_iteration, options=options)
        if not history.losses:  # the initial weights met `tol`
            history.record(float(result.fun))
        if result.status == 1 and tol is not None:
            reached_max_iter = len(history.losses) >= history.max_iter
            history.stopped_short("Raise max_iter." if reached_max_iter else f"Raise max_fun from {max_fun}.")
    vector_to_parameters(accepted_x, parameters)
