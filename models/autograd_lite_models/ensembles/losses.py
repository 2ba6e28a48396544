"""The built-in losses of gradient boosting. Each returns one loss per row, from that row's score and target.

No derivative is written here or anywhere else in boosting. A custom loss has the same form.
"""

import numpy as np

import autograd_lite as al
from autograd_lite_models.utils.arrays import Array


def squared_error(score: al.Tensor, y: al.Tensor) -> al.Tensor:
    """Halved, so that the residual is y − score. The optimal constant is the mean."""
    return 0.5 * al.square(y - score)


def absolute_error(score: al.Tensor, y: al.Tensor) -> al.Tensor:
    """The optimal constant is the median."""
    return al.abs(y - score)


def huber(score: al.Tensor, y: al.Tensor, delta: float) -> al.Tensor:
    """Squared within `delta` of the target and absolute beyond, so that no gradient exceeds `delta`."""
    error = al.abs(y - score)
    loss: al.Tensor = al.where(error <= delta, 0.5 * al.square(error), delta * (error - delta / 2))
    return loss


def quantile(score: al.Tensor, y: al.Tensor, alpha: float) -> al.Tensor:
    """The pinball loss. The optimal constant is the `alpha` quantile of the targets."""
    return al.maximum(alpha * (y - score), (alpha - 1) * (y - score))


def poisson(score: al.Tensor, y: al.Tensor) -> al.Tensor:
    """For counts: the negative log-likelihood, up to a constant, where the expected count is exp(score)."""
    return al.exp(score) - y * score


def log_loss(score: al.Tensor, y: al.Tensor) -> al.Tensor:
    """Cross-entropy. With two classes the score is the log-odds; with more there is a score for each class."""
    if score.ndim == 1:
        return al.softplus((1 - 2 * y) * score)
    return al.logsumexp(score, dim=1) - score[np.arange(len(y)), y]


def exponential(score: al.Tensor, y: al.Tensor) -> al.Tensor:
    """The loss that AdaBoost minimizes, for two classes. The score is half the log-odds."""
    return al.exp((1 - 2 * y) * score)


def compute_huber_delta(residuals: Array, weights: Array, alpha: float) -> float:
    """The weighted `alpha` quantile of the nonzero absolute residuals."""
    weights = weights * (residuals != 0)
    return float(np.quantile(abs(residuals), alpha, weights=weights, method="inverted_cdf")) if weights.any() else 1.0
