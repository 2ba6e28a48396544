"""Standardization, for the models whose training would otherwise depend on the units of the data."""

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from autograd_lite_models.utils.arrays import Array

MAX_BATCH_ELEMENTS = 1 << 20  # `StandardScaler` makes float64 copies of what it is given


def compute_mean_and_scale(X: Array, weights: Array | None, center: bool = True) -> tuple[Array, Array]:
    """Return the mean and standard deviation of each column, or of each channel of images. A constant has scale 1.

    Without `center`, the mean is 0 and the scale is the root mean square.

    >>> compute_mean_and_scale(np.array([[1.0, 5.0], [5.0, 5.0]]), None)
    (array([3., 5.]), array([2., 1.]))
    """
    scaler, pixel_count = StandardScaler(), X[0, 0].size
    for rows in gen_batches(len(X), max(1, MAX_BATCH_ELEMENTS // X[0].size)):
        samples = np.moveaxis(X[rows], 1, -1).reshape(-1, X.shape[1]).astype(np.float64, copy=False)
        with np.errstate(invalid="ignore"):  # the weighted variance of a constant may round to below 0
            scaler.partial_fit(samples, sample_weight=None if weights is None else weights[rows].repeat(pixel_count))
    mean, scale = scaler.mean_, scaler.scale_
    if not center:
        mean, scale = np.zeros_like(mean), np.sqrt(mean**2 + scaler.var_)
        scale[scale == 0] = 1
    shape = (-1, *[1] * (X.ndim - 2))
    return mean.astype(X.dtype).reshape(shape), scale.astype(X.dtype).reshape(shape)


def is_near_standard(mean: Array, scale: Array, max_abs_mean: float = 8) -> bool:
    """Return whether data is close enough to mean 0 and scale 1 for a network to train on it unscaled.

    >>> is_near_standard(np.array([0.5]), np.array([0.5])), is_near_standard(np.array([1990.0]), np.array([3.0]))
    (True, False)
    """
    return bool(np.all((np.abs(mean) <= max_abs_mean) & (scale >= 1 / 4) & (scale <= 4)))
