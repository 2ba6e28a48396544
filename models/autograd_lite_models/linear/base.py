"""What the linear models share: one `Linear` layer that starts at zero, and the penalties on its weights."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

import autograd_lite as al
from autograd_lite_models.base import Classifier, GraphModel
from autograd_lite_models.training.objective import compute_penalty
from autograd_lite_models.utils.arrays import BLOCK_SIZE, Array, Data
from autograd_lite_models.utils.validation import accepts_tensors, check_new_data

MAX_PATH_WEIGHTS = 32  # a model with more weights records no `path_`
MAX_PATH_LENGTH = 10_000


class Linear(al.nn.Linear):
    """A layer that starts at zero. A convex loss has no symmetry for a random initialization to break."""

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            parameter.data = np.zeros(parameter.shape)


class LinearModel(GraphModel):
    """z = Xwᵀ + b. A subclass defines the loss and the coefficients of the two penalties."""

    _penalizes_intercept = False
    _module_accepts_sparse = True
    _keeps_small_last_batch = True  # so that a student can reproduce every step by hand

    def _get_penalty_coefficients(self) -> tuple[float, float]:
        """Return the coefficients of Σw² and Σ|w|, which are added to the mean loss."""
        return 0.0, 0.0

    def _get_intercept_feature(self) -> float | None:
        """Return the value of the constant feature whose weight gives the intercept."""
        return 1.0 if self.fit_intercept else None

    def _compute_penalty(self) -> al.Tensor | None:
        l2, l1 = (float(coefficient) or None for coefficient in self._get_penalty_coefficients())
        penalty = compute_penalty(self.module_.weight, l2, l1)
        if penalty is not None and self._penalizes_intercept and (feature := self._get_intercept_feature()):
            return penalty + compute_penalty(self.module_.bias if feature == 1 else self.module_.bias / feature, l2, l1)
        return penalty

    def _compute_mean_loss(self, output: al.Tensor, target: al.Tensor, weights: al.Tensor | None) -> al.Tensor:
        """Each column of `target` is a separate problem, so the columns' losses are summed."""
        loss = super()._compute_mean_loss(output, target, weights)
        return loss * target.shape[1] if target.ndim == 2 and target.shape[1] > 1 else loss

    def _compute_objective(self, X: al.Tensor, y: al.Tensor, weights: al.Tensor | None) -> al.Tensor:
        """The L1 penalty is detached: a proximal step applies it, since gradient steps never give exact zeros."""
        loss = super()._compute_objective(X, y, weights)
        l2, l1 = (float(coefficient) or None for coefficient in self._get_penalty_coefficients())
        if l1 is None:
            return loss if l2 is None else loss + self._compute_penalty()
        loss = loss + compute_penalty(self.module_.weight.detach(), l1=l1)
        return loss if l2 is None else loss + compute_penalty(self.module_.weight, l2)

    def _run_module(self, X: Data) -> Array:
        """float32 data is converted to float64 in blocks, which stay in the CPU cache."""
        weight, block_rows = self.module_.weight.numpy().T, max(1, BLOCK_SIZE // X.shape[1])
        if X.dtype == np.float64 or sparse.issparse(X):
            return np.asarray(X @ weight + self.intercept_)
        blocks = [X[start : start + block_rows].astype(float).dot(weight) for start in range(0, len(X), block_rows)]
        return np.asarray(np.concatenate(blocks) + self.intercept_)

    def _predict_outputs(self, X: Data) -> Array:
        X = check_new_data(self, X, dtype=[np.float64, np.float32], **self._get_check_options())
        return self._run_module(self._transform_input(X))

    def _set_weights(self, weight: Array, intercepts: Array) -> None:
        self.module_.weight.data = weight
        if self.module_.bias is not None:
            self.module_.bias.data = intercepts

    @property
    def coef_(self) -> Array:
        """The weights, with one row for each output. A read-only view of `module_.weight`."""
        return np.asarray(self.module_.weight.numpy())

    @property
    def intercept_(self) -> Any:
        """The intercept of each output."""
        bias = self.module_.bias
        return np.zeros(len(self.module_.weight)) if bias is None else bias.numpy()

    def _initialize_module(self, feature_count: int) -> None:
        self.module_ = Linear(feature_count, self._count_outputs(), self.fit_intercept, dtype=al.float64).eval()
        self.module_.weight.name = "w" if self._count_outputs() == 1 else "W"
        if self.fit_intercept:
            self.module_.bias.name = "b"
        self._path: list[Array] = []
        self._append_to_path()

    def _append_to_path(self) -> None:
        if self.module_.weight.numel() <= MAX_PATH_WEIGHTS and len(self._path) < MAX_PATH_LENGTH:
            self._path.append(np.concatenate([parameter.numpy().ravel() for parameter in self.module_.parameters()]))

    def _set_path(self, weights: Array, intercepts: Array) -> None:
        weights = weights.reshape(len(weights), -1)
        self._path = list(np.hstack([weights, intercepts]) if self.fit_intercept else weights)

    @property
    def path_(self) -> Array | None:
        """The weights, then the intercepts, at the start and after each step. None for a model with many weights."""
        return np.array(self._path) if self._path else None

    def loss_function(self, X: Data, y: Data) -> Callable[[Array], float]:
        """Return the loss on this data as a function of the weights and intercepts, ordered as in a row of `path_`."""
        batch, model_copy = self._to_tensors(self._make_evaluation_data(X, y)), copy.deepcopy(self)
        size, shape = self.module_.weight.numel(), self.module_.weight.shape

        @accepts_tensors
        def compute_loss(parameters: Array) -> float:
            parameters = np.asarray(parameters)
            model_copy._set_weights(parameters[:size].reshape(shape), parameters[size:])
            return float(model_copy._compute_objective(*batch).item())

        return compute_loss


class MarginClassifier(Classifier):
    """A classifier whose loss is a function of the margin yz, with targets y = ±1, and one-vs-rest scores.

    As in scikit-learn, with more than two classes a class's weight applies only to its own score.
    """

    _positive_weights: Array | None = None  # for each score, the weight of the rows whose target is +1

    def _compute_margin_losses(self, margins: al.Tensor) -> al.Tensor:
        raise NotImplementedError

    def _compute_loss(self, output: al.Tensor, target: al.Tensor, reduction: str = "mean") -> al.Tensor:
        losses = self._compute_margin_losses((target * output).named("margin"))
        if self._positive_weights is not None:
            losses = losses * al.tensor(self._get_target_weights(target.numpy()), name="class_weight")
        return losses.mean() if reduction == "mean" else losses

    def _encode_targets(self, y: Array, dtype: DTypeLike) -> Array:
        signs = 2 * np.eye(len(self.classes_))[y] - 1
        return signs[:, -self._count_outputs() :]

    def _compute_class_weights(self, labels: Array, sample_weights: Array) -> Array:
        class_weights = super()._compute_class_weights(labels, sample_weights)
        is_per_score = self.class_weight is not None and len(class_weights) > 2
        self._positive_weights = class_weights if is_per_score else None
        return np.ones(len(class_weights)) if is_per_score else class_weights

    def _get_target_weights(self, targets: Array) -> Array | float:
        return 1.0 if self._positive_weights is None else np.where(targets > 0, self._positive_weights, 1.0)
