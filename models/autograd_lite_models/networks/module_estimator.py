"""Any module as an estimator, with `fit`, `predict`, pipelines, grid search and `loss_graph`."""

import copy
import inspect
import math
from annotationlib import Format
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import is_classifier

import autograd_lite as al
from autograd_lite import nn
from autograd_lite_models.base import Regressor, SoftmaxClassifier
from autograd_lite_models.networks.base import NetworkModel
from autograd_lite_models.training import History, TrainingData, make_optimizer, use_eval_mode
from autograd_lite_models.utils.arrays import Array, Data, to_dense
from autograd_lite_models.utils.validation import store_parameters


class ModuleModel(NetworkModel):
    """`module` is a module, of which a copy is trained, or a function `module(n_features, n_outputs)` that makes one.

    `loss(output, target)` is any function or module that returns a tensor. If it has several elements, their mean
    is minimized. X is not scaled, and may have any number of axes.
    """

    def __init__(
        self, module: Any, loss: Any = None, *, optimizer: Any = "adam", learning_rate: float = 0.01,
        schedule: Any = "constant", batch_size: int | None = 32, max_iter: int = 1000, shuffle: bool = True,
        tol: float | None = 1e-3, n_iter_no_change: int = 10, early_stopping: bool = False,
        validation_fraction: float = 0.1, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def _get_check_options(self) -> dict[str, Any]:
        return {"allow_nd": True, "accept_sparse": "csr", "dtype": [np.float64, np.float32, np.int64]}

    def _check_training_data(self, X: Data, y: Data, sample_weight: Data) -> tuple[Data, Array, Array]:
        X, y, weights = super()._check_training_data(X, y, sample_weight)
        self.module_ = self._make_module(X.shape[-1])
        if not (parameters := list(self.module_.parameters())):
            raise ValueError("The module has no parameters to train. Wrap its tensors in nn.Parameter.")
        self._dtype = parameters[0].dtype
        self._takes_indices = any(isinstance(submodule, nn.Embedding) for submodule in self.module_.modules())
        with use_eval_mode(self.module_):
            output = self.module_(al.tensor(to_dense(self._transform_input(X[:2]))))
        if not isinstance(output, al.Tensor) or output.shape[:1] != X[:2].shape[:1]:
            actual = f"shape {output.shape}" if isinstance(output, al.Tensor) else f"a {type(output).__name__}"
            raise ValueError(
                f"The module must return one tensor with an output for each row, but 2 rows gave {actual}."
            )
        self._output_shape = output.shape[1:]
        self._check_output_count(math.prod(self._output_shape))
        return X, y, weights

    def _make_module(self, feature_count: int) -> nn.Module:
        if isinstance(self.module, nn.Module):
            return copy.deepcopy(self.module)
        output_count = len(self.classes_) if is_classifier(self) else self._count_outputs()
        module = None
        if callable(self.module):
            takes_sizes = bool(inspect.signature(self.module, annotation_format=Format.FORWARDREF).parameters)
            module = self.module(feature_count, output_count) if takes_sizes else self.module()
        if not isinstance(module, nn.Module):
            raise TypeError(
                f"module must be an al.nn.Module, or a function of (n_features, n_outputs) that returns one, "
                f"not {self.module!r:.80}."
            )
        return module

    def _transform_input(self, X: Data) -> Data:
        """Integers are kept only for a module with an embedding, which takes them as indices."""
        return X if self._takes_indices and X.dtype.kind == "i" else X.astype(self._dtype, copy=False)

    def _compute_loss(self, output: al.Tensor, target: al.Tensor, reduction: str = "mean") -> al.Tensor:
        if self.loss is None:
            return super()._compute_loss(output, target, reduction)
        loss = self.loss(output, target)
        if not isinstance(loss, al.Tensor):
            raise TypeError(f"The loss must return a tensor, not {type(loss).__name__}. Remove any .item().")
        if reduction == "none" and loss.shape[:1] != output.shape[:1]:
            raise ValueError(
                "With sample_weight, the loss must return one element for each row, as with reduction='none'."
            )
        if loss.numel() > output.numel() and loss.shape[:2] == (len(output),) * 2:
            raise ValueError(
                f"The loss has shape {loss.shape}, so it compares every row with every other. Its output and "
                f"target have shapes {output.shape} and {target.shape}."
            )
        return loss.mean() if reduction == "mean" and loss.ndim else loss

    def _fit(self, data: TrainingData, validation_data: TrainingData | None, history: History) -> None:
        self._has_zero_baseline = self.loss is None
        optimizer = make_optimizer(self.optimizer, self.module_.parameters(), self.learning_rate)
        self._train(data, validation_data, optimizer, history, schedule=self.schedule)


class ModuleClassifier(ModuleModel, SoftmaxClassifier):
    """Train a module that returns a logit for each class, by default on the cross-entropy.

    The target is each row's class index. For two classes the module may return one logit instead, and the target is
    then 0.0 or 1.0, in the output's shape.

    >>> module = al.nn.Sequential(al.nn.Linear(2, 8), al.nn.Tanh(), al.nn.Linear(8, 2))
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> ModuleClassifier(module, learning_rate=0.1).fit(X, y).predict([[1, 0]]).tolist()
    ['differ']
    """

    class_weight = None

    def _check_output_count(self, count: int) -> None:
        if len(self._output_shape) > 1 or not (count == len(self.classes_) or (count == 1 and len(self.classes_) == 2)):
            raise ValueError(f"The module returns {count} scores for a row, but y has {len(self.classes_)} classes.")
        last = list(self.module_.modules())[-1]
        if self.loss is None and isinstance(self.module_, nn.Sequential) and isinstance(last, (nn.Softmax, nn.Sigmoid)):
            raise ValueError(f"The module must return logits. Remove its last layer, {type(last).__name__}.")

    def _count_outputs(self) -> int:
        return math.prod(self._output_shape)

    def _encode_targets(self, y: Array, dtype: DTypeLike) -> Array:
        return y.reshape(-1, *self._output_shape).astype(self._dtype) if self._count_outputs() == 1 else y


class ModuleRegressor(ModuleModel, Regressor):
    """Train a module with one output for each column of y, by default on the mean squared error.

    The target reaches the loss in the output's shape, so that the two never broadcast.

    >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 2, 3, 400]
    >>> absolute = lambda output, target: (output - target).abs()
    >>> model = ModuleRegressor(al.nn.Linear(1, 1), absolute, tol=None, max_iter=400).fit(X, y)
    >>> model.predict([[2]]).round()  # the absolute error is robust to the outlier
    array([2.])
    """

    def _check_output_count(self, count: int) -> None:
        if count != self._count_outputs():
            raise ValueError(f"The module returns {count} outputs for a row, but y has {self._count_outputs()}.")

    def _encode_targets(self, y: Array, dtype: DTypeLike) -> Array:
        return y.reshape(len(y), *self._output_shape).astype(self._dtype, copy=False)
