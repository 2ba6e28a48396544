"""Schedules for the learning rate. Call `scheduler.step()` after each epoch.

As in PyTorch, most schedules compute the next rate from the current one, so two of them can be combined, and a
rate that you set manually is carried forward.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from autograd_lite.graph import Operand, get_array
from autograd_lite.nn.state_dict import StateError
from autograd_lite.optim.optimizer import Optimizer

type LrFactor = Callable[[int], float]


class Schedule:
    """The base class of all schedules: it sets an optimizer's learning rates, and can be saved."""

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"A schedule needs an optimizer, not a {type(optimizer).__name__}.")
        self.optimizer = optimizer

    def get_last_lr(self) -> list[float]:
        """The current rate of each group of parameters."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_lrs(self, rates: Iterable[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, list(rates), strict=True):
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        """The schedule's hyperparameters and progress. The rates themselves are in the optimizer's state."""
        return {name: value for name, value in vars(self).items() if name not in ("optimizer", "lr_lambdas")}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`. If it does not fit, nothing changes."""
        names = self.state_dict()
        if missing := [name for name in names if name not in state_dict]:
            raise StateError(f"This state has no {', '.join(missing)}, so it is not that of a {type(self).__name__}.")
        vars(self).update({name: state_dict[name] for name in names})


class LRScheduler(Schedule):
    """The base class of schedules that depend on the epoch. A subclass writes `get_lr`, using `self.last_epoch`.

    >>> class Inverse(al.optim.lr_scheduler.LRScheduler):
    ...     def get_lr(self):
    ...         return [lr / (1 + self.last_epoch) for lr in self.base_lrs]
    >>> schedule = Inverse(al.optim.SGD([al.variable(0.0)], lr=1.0))
    >>> schedule.step(); schedule.get_last_lr()
    [0.5]
    """

    _sets_initial_lr = True  # False if the first epoch keeps the optimizer's current rate

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer)
        if last_epoch != -1 and not all("initial_lr" in group for group in optimizer.param_groups):
            raise ValueError("last_epoch resumes a schedule, so load the optimizer's saved state first.")
        self.base_lrs: list[Any] = [group.setdefault("initial_lr", group["lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch + 1
        if self._sets_initial_lr:
            self._set_lrs(self.get_lr())

    def get_lr(self) -> list[float]:
        """The rate of each group for the epoch `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method.")

    def step(self) -> None:
        """Advance to the next epoch."""
        self.last_epoch += 1
        self._set_lrs(self.get_lr())


class StepLR(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs.

    >>> schedule = al.optim.lr_scheduler.StepLR(al.optim.SGD([al.variable(0.0)], lr=1.0), step_size=2, gamma=0.5)
    >>> [schedule.step() or schedule.get_last_lr()[0] for _ in range(4)]
    [1.0, 0.5, 0.5, 0.25]
    """

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = _check_positive("step_size", step_size), _check_positive("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [lr * self.gamma if is_due else lr for lr in self.get_last_lr()]


class MultiStepLR(LRScheduler):
    """Multiply the rate by `gamma` at each of the epochs in `milestones`.

    >>> schedule = al.optim.lr_scheduler.MultiStepLR(al.optim.SGD([al.variable(0.0)], lr=1.0), [1, 3], gamma=0.5)
    >>> [schedule.step() or schedule.get_last_lr()[0] for _ in range(4)]
    [0.5, 0.5, 0.25, 0.25]
    """

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = list(milestones), _check_positive("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * self.gamma ** self.milestones.count(self.last_epoch) for lr in self.get_last_lr()]


class ExponentialLR(LRScheduler):
    """Multiply the rate by `gamma` every epoch.

    >>> schedule = al.optim.lr_scheduler.ExponentialLR(al.optim.SGD([al.variable(0.0)], lr=1.0), gamma=0.5)
    >>> [schedule.step() or schedule.get_last_lr()[0] for _ in range(3)]
    [0.5, 0.25, 0.125]
    """

    _sets_initial_lr = False

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = _check_positive("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * self.gamma for lr in self.get_last_lr()]


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` along half a cosine wave of `T_max` epochs. After that it rises again.

    >>> schedule = al.optim.lr_scheduler.CosineAnnealingLR(al.optim.SGD([al.variable(0.0)], lr=1.0), T_max=3)
    >>> [schedule.step() or round(schedule.get_last_lr()[0], 4) for _ in range(3)]
    [0.75, 0.25, 0.0]
    """

    _sets_initial_lr = False

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = _check_positive("T_max", T_max), eta_min
        super().__init__(optimizer, last_epoch)

    def _compute_cosine_factor(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2

    def get_lr(self) -> list[float]:
        factor = self._compute_cosine_factor(self.last_epoch)
        if (self.last_epoch - 1 - self.T_max) % (2 * self.T_max) == 0:  # the previous factor is 0, so there is no ratio
            return [self.eta_min + (lr - self.eta_min) * factor for lr in self.base_lrs]
        ratio = factor / self._compute_cosine_factor(self.last_epoch - 1)
        return [self.eta_min + (lr - self.eta_min) * ratio for lr in self.get_last_lr()]


class LambdaLR(LRScheduler):
    """The initial rate times `lr_lambda(epoch)`. Give one function, or one for each group.

    >>> optimizer = al.optim.SGD([al.variable(0.0)], lr=1.0)
    >>> schedule = al.optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch))
    >>> schedule.step(); schedule.get_last_lr()
    [0.5]
    """

    def __init__(self, optimizer: Optimizer, lr_lambda: LrFactor | Sequence[LrFactor], last_epoch: int = -1) -> None:
        self.lr_lambdas = [lr_lambda] * len(optimizer.param_groups) if callable(lr_lambda) else list(lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * factor(self.last_epoch) for lr, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]


class ReduceLROnPlateau(Schedule):
    """Multiply the rate by `factor` once the number given to `step` has not improved for over `patience` epochs.

    >>> schedule = al.optim.lr_scheduler.ReduceLROnPlateau(al.optim.SGD([al.variable(0.0)], lr=1.0), patience=1)
    >>> [schedule.step(loss) or schedule.get_last_lr()[0] for loss in (3, 2, 2, 2)]
    [1.0, 1.0, 1.0, 0.1]
    """

    def __init__(
        self, optimizer: Optimizer, mode: str = "min", factor: float = 0.1, patience: int = 10,
        threshold: float = 1e-4, threshold_mode: str = "rel", cooldown: int = 0, min_lr: float = 0, eps: float = 1e-8,
    ) -> None:  # fmt: skip
        super().__init__(optimizer)
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs") or not 0 < factor < 1:
            raise ValueError("mode must be 'min' or 'max', threshold_mode 'rel' or 'abs', and factor between 0 and 1.")
        self.mode, self.factor, self.patience, self.min_lr, self.eps = mode, factor, patience, min_lr, eps
        self.threshold, self.threshold_mode, self.cooldown = threshold, threshold_mode, cooldown
        self.best = math.inf if mode == "min" else -math.inf
        self.num_bad_epochs = self.cooldown_counter = 0

    def step(self, metrics: Operand) -> None:
        """Report this epoch's validation loss or, with mode="max", its score."""
        score, sign = float(get_array(metrics)), -1 if self.mode == "min" else 1
        margin = sign * self.threshold
        threshold_score = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        self.num_bad_epochs += 1
        if sign * score > sign * threshold_score:
            self.best, self.num_bad_epochs = score, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            reduced = [(lr, max(lr * self.factor, self.min_lr)) for lr in self.get_last_lr()]
            self._set_lrs(new if old - new > self.eps else old for old, new in reduced)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0


def _check_positive(name: str, value: Any) -> Any:
    if not value > 0:
        raise ValueError(f"{name} must be above 0, not {value}.")
    return value
