"""A convolutional network for images: blocks of convolution, ReLU and max-pooling, then a dense head."""

import math
from typing import Any

import numpy as np

from autograd_lite import nn
from autograd_lite_models.base import SoftmaxClassifier
from autograd_lite_models.networks.base import LayeredModel, Network, make_dense_layers
from autograd_lite_models.training import History, TrainingData, make_optimizer
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import check_choice, check_layer_sizes, check_number, store_parameters


class CNNClassifier(SoftmaxClassifier, LayeredModel):
    """One block for each number in `filters`, then dense layers of `hidden_layer_sizes`.

    Each row of X is one image: height × width, with any channels first or last, or flattened. A flattened image is
    assumed to be square and grayscale, unless `image_shape` gives the shape that it had.

    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = CNNClassifier(filters=(8,), max_iter=3, tol=None, random_state=0).fit(X[:1000], y[:1000])
    >>> model.score(X[1000:], y[1000:]) > 0.85, model.module_[0].weight.shape
    (True, (8, 1, 3, 3))
    """

    _max_prediction_elements = 1 << 16

    def __init__(
        self, filters: Any = (16, 32), *, kernel_size: int = 3, pool_size: int = 2, hidden_layer_sizes: Any = (64,),
        image_shape: Any = None, dropout: float = 0.0, batch_norm: bool = False, standardize: Any = "auto",
        dtype: Any = "float32", class_weight: Any = None, optimizer: Any = "adam", learning_rate: float = 3e-3,
        schedule: Any = "constant", batch_size: int | None = 32, max_iter: int = 100, shuffle: bool = True,
        tol: float | None = 1e-2, n_iter_no_change: int = 5, early_stopping: bool = False,
        validation_fraction: float = 0.1, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def _get_check_options(self) -> dict[str, Any]:
        check_choice("dtype", np.dtype(self.dtype).name, ("float32", "float64"))
        return {"allow_nd": True, "dtype": np.dtype(self.dtype)}

    def _check_training_data(self, X: Data, y: Data, sample_weight: Data) -> tuple[Data, Array, Array]:
        X, labels, weights = super()._check_training_data(X, y, sample_weight)
        self.image_shape_: tuple[int, ...] = reshape_to_images(X, self.image_shape).shape[1:]
        return X, labels, weights

    def _transform_input(self, X: Data) -> Data:
        images = reshape_to_images(X, self.image_shape)
        if images.shape[1:] != self.image_shape_:
            raise ValueError(f"The model was fitted on images of shape {self.image_shape_}, not {images.shape[1:]}.")
        return images

    def _make_layers(self) -> list[nn.Module]:
        check_number("kernel_size", self.kernel_size, 1, integer=True)
        check_number("pool_size", self.pool_size, 1, integer=True)
        (channels, height, width), layers = self.image_shape_, list[nn.Module]()
        for filters in check_layer_sizes("filters", self.filters):
            pool = min(self.pool_size, height), min(self.pool_size, width)
            layers.append(nn.Conv2d(channels, filters, self.kernel_size, padding="same"))
            layers += [nn.BatchNorm2d(filters)] if self.batch_norm else []
            layers += [nn.MaxPool2d(pool), nn.ReLU()]  # the same as ReLU first, with a quarter of the work
            channels, height, width = filters, height // pool[0], width // pool[1]
        sizes = [channels * height * width, *check_layer_sizes("hidden_layer_sizes", self.hidden_layer_sizes)]
        return [*layers, nn.Flatten(), *make_dense_layers([*sizes, self._count_outputs()], "relu", self.dropout, False)]

    def _fit(self, data: TrainingData, validation_data: TrainingData | None, history: History) -> None:
        self.module_ = Network(self._make_layers()).to(data.X.dtype)
        self._fit_standardization(data)
        optimizer = make_optimizer(self.optimizer, self.module_.parameters(), self.learning_rate)
        self._train(self._standardize_data(data), validation_data, optimizer, history, schedule=self.schedule)


def reshape_to_images(X: Array, shape: Any = None) -> Array:
    """Return rows × channels × height × width. An image is channels-last if only its last axis has size 4 or less.

    >>> reshape_to_images(np.zeros((5, 64))).shape, reshape_to_images(np.zeros((5, 80, 80, 3))).shape
    ((5, 1, 8, 8), (5, 3, 80, 80))
    """
    if shape is None and X.ndim == 2:
        shape = (math.isqrt(X.shape[1]),) * 2
        if math.prod(shape) != X.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, which is not a square number. Give image_shape=(height, width)."
            )
    if shape is not None:
        try:
            X = X.reshape(len(X), *shape)
        except TypeError, ValueError:
            raise ValueError(f"image_shape={shape!r} does not fit a row of shape {X.shape[1:]}.") from None
    if X.ndim not in (3, 4):
        raise ValueError(f"A row of X has shape {X.shape[1:]}. An image needs 2 axes, or 3 with channels.")
    return X[:, None] if X.ndim == 3 else np.moveaxis(X, 3, 1) if X.shape[3] <= 4 < X.shape[1] else X
