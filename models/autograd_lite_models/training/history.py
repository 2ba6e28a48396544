"""The record of one fit. Every solver writes to it, so all share the progress bar and the handling of Ctrl-C."""

import sys
import time
import warnings
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

PROGRESS_BAR_DELAY = 3.0  # seconds


class DivergenceError(ValueError):
    """The loss grew without bound, which means that the learning rate is too large."""

    @classmethod
    def from_symptom(cls, name: str, symptom: str, learning_rate: float) -> Self:
        return cls(
            f"{name} diverged: {symptom}. The learning rate {learning_rate:g} is too large for this data. "
            f"Try {learning_rate / 10:g} or less, or standardize the features."
        )


class History:
    """The loss after each iteration. Inside `with`, Ctrl-C ends the fit and keeps the current weights.

    A progress bar appears once the fit has run for a few seconds: at once if `verbose`, never if that is False.

    >>> with History("My model", max_iter=10) as history:
    ...     history.record(0.5)
    >>> history.losses
    [0.5]
    """

    def __init__(self, name: str, max_iter: int, verbose: bool | None = None) -> None:
        self.name, self.max_iter = name, max_iter
        self.losses: list[float] = []
        self.validation_losses: list[float] = []
        self.validation_scores: list[float] = []
        self.initial_losses: list[float] = []  # an exact solver's starting loss, or an earlier fit's curve
        self.interrupted = False
        self._bar: Any = None
        delay = PROGRESS_BAR_DELAY if verbose is None else 0 if verbose else float("inf")
        self._bar_start_time = time.monotonic() + delay

    def record(self, loss: float) -> None:
        """Append the loss of a finished iteration."""
        self.losses.append(loss)
        self.show_progress()

    def show_progress(self, fraction: float = 0.0) -> None:
        """Update the progress bar. `fraction` is the completed part of the current iteration."""
        if self._bar is None:
            if time.monotonic() < self._bar_start_time:
                return
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self.name,
                total=self.max_iter,
                initial=len(self.losses),
                bar_format="{desc} {bar} {n:.1f} of at most {total}{postfix}",
                miniters=0,
                mininterval=0.1 if sys.stderr.isatty() else 2,
            )
        if self.losses:
            self._bar.postfix = f"loss {self.losses[-1]:.4g}"
        self._bar.update(min(len(self.losses) + fraction, self.max_iter) - self._bar.n)

    def stopped_short(self, advice: str = "Raise max_iter.") -> None:
        """Warn that the fit ended before it converged."""
        message = f"{self.name} stopped short after {len(self.losses)} iterations (max_iter={self.max_iter}). {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def store_on(self, model: Any) -> None:
        """Set the fitted attributes that every model has."""
        model.loss_curve_, model.n_iter_ = self.initial_losses + self.losses, len(self.losses)
        model.loss_ = self.losses[-1] if self.losses else float("nan")
        model.validation_loss_curve_ = self.validation_losses or None
        model.validation_scores_ = self.validation_scores or None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type | None, *details: object) -> bool:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if exception_type is KeyboardInterrupt:
            self.interrupted = True
            with warnings.catch_warnings():
                warnings.simplefilter("always")  # raised as an error, the warning would discard the model
                warnings.warn(f"{self.name} was interrupted. It keeps its current weights.", stacklevel=2)
        return exception_type is KeyboardInterrupt
