"""Losses as modules. Each stores its options, and calls the function of the same name in `nn.functional`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_lite.graph import Operand
from autograd_lite.nn import functional as F
from autograd_lite.nn.module import Module
from autograd_lite.ops.loss_reduction import reduce_losses
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import as_tensor

type Weights = Operand | None


class Loss(Module):
    """`reduction` says whether the result is the "mean" or the "sum" of the losses, or ("none") all of them."""

    def __init__(self, function: Callable[..., Tensor], **options: Any) -> None:
        """Each option becomes an attribute. The weights become buffers, so they are saved and converted."""
        if (function, options["reduction"]) != (F.kl_div, "batchmean"):
            reduce_losses(np.zeros(1), options["reduction"])  # a misspelling is reported now, not at the first batch
        self._function, self._option_names = function, tuple(options)
        for name, value in options.items():
            if name in ("weight", "pos_weight"):
                self.register_buffer(name, None if value is None else as_tensor(value))
            else:
                setattr(self, name, value)

    def forward(self, input: Tensor, target: Operand) -> Tensor:
        return self._function(input, target, **{name: getattr(self, name) for name in self._option_names})


class MSELoss(Loss):
    """The mean of (input − target)².

    >>> al.nn.MSELoss()(al.tensor([1.0, 2.0]), al.tensor([1.0, 4.0])).item()
    2.0
    """

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__(F.mse_loss, reduction=reduction)


class L1Loss(Loss):
    """The mean of |input − target|.

    >>> al.nn.L1Loss()(al.tensor([1.0, 2.0]), al.tensor([1.0, 4.0])).item()
    1.0
    """

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__(F.l1_loss, reduction=reduction)


class HuberLoss(Loss):
    """Squared loss for errors within ±δ, and absolute loss beyond.

    >>> al.nn.HuberLoss()(al.tensor([3.0]), al.tensor([0.0])).item()
    2.5
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(F.huber_loss, reduction=reduction, delta=delta)


class SmoothL1Loss(Loss):
    """`HuberLoss` divided by its δ, here called β.

    >>> al.nn.SmoothL1Loss(beta=2)(al.tensor([3.0]), al.tensor([0.0])).item()
    2.0
    """

    def __init__(self, *, reduction: str = "mean", beta: float = 1.0) -> None:
        super().__init__(F.smooth_l1_loss, reduction=reduction, beta=beta)


class HingeLoss(Loss):
    """The mean of max(0, margin − y·f), for scores f and labels y of −1 and +1.

    >>> al.nn.HingeLoss()(al.tensor([2.0, 0.5]), al.tensor([1, -1])).item()
    0.75
    """

    def __init__(self, reduction: str = "mean", margin: float = 1.0) -> None:
        super().__init__(F.hinge_loss, reduction=reduction, margin=margin)


class MultiMarginLoss(Loss):
    """The hinge loss for many classes.

    >>> al.nn.MultiMarginLoss()(al.tensor([[1.0, 0.5]]), al.tensor([0])).item()
    0.25
    """

    def __init__(self, p: int = 1, margin: float = 1.0, weight: Weights = None, *, reduction: str = "mean") -> None:
        super().__init__(F.multi_margin_loss, p=p, margin=margin, weight=weight, reduction=reduction)


class BCELoss(Loss):
    """Binary cross-entropy, from probabilities.

    >>> al.nn.BCELoss()(al.tensor([1.0]), al.tensor([1.0])).item()
    0.0
    """

    def __init__(self, weight: Weights = None, *, reduction: str = "mean") -> None:
        super().__init__(F.binary_cross_entropy, weight=weight, reduction=reduction)


class BCEWithLogitsLoss(Loss):
    """Binary cross-entropy, from raw scores: exact however large they are.

    >>> al.nn.BCEWithLogitsLoss()(al.tensor([60.0]), al.tensor([0.0])).item()
    60.0
    """

    def __init__(self, weight: Weights = None, *, reduction: str = "mean", pos_weight: Weights = None) -> None:
        super().__init__(F.binary_cross_entropy_with_logits, weight=weight, reduction=reduction, pos_weight=pos_weight)


class NLLLoss(Loss):
    """The mean of −input[true class], from log-probabilities.

    >>> al.nn.NLLLoss()(al.tensor([[-0.5, -1.0]]), al.tensor([1])).item()
    1.0
    """

    def __init__(self, weight: Weights = None, *, ignore_index: int = -100, reduction: str = "mean") -> None:
        super().__init__(F.nll_loss, weight=weight, ignore_index=ignore_index, reduction=reduction)


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence, from log-probabilities and target probabilities. Use `reduction="batchmean"`.

    >>> al.nn.KLDivLoss(reduction="batchmean")(al.tensor([[-0.5, -1.0]]), al.tensor([[0.0, 1.0]])).item()
    1.0
    """

    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(F.kl_div, reduction=reduction, log_target=log_target)


class CrossEntropyLoss(Loss):
    """Softmax and the negative log-likelihood in one step, from raw scores.

    >>> al.nn.CrossEntropyLoss()(al.tensor([[1000.0, 0.0]]), al.tensor([1])).item()
    1000.0
    """

    def __init__(
        self, weight: Weights = None, *, ignore_index: int = -100, reduction: str = "mean", label_smoothing: float = 0.0
    ) -> None:
        options = {"ignore_index": ignore_index, "reduction": reduction, "label_smoothing": label_smoothing}
        super().__init__(F.cross_entropy, weight=weight, **options)
