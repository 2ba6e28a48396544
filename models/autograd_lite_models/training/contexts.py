"""The context managers that surround a fit or a prediction."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sklearn.utils import check_random_state

import autograd_lite as al
from autograd_lite_models.training.history import History
from autograd_lite_models.utils.validation import check_number


def use_random_state(random_state: Any) -> AbstractContextManager[object]:
    """Seed initial weights, shuffles and dropout from `random_state`, without advancing the global generator."""
    if random_state is None:
        return nullcontext()
    return al.fork_rng(int(check_random_state(random_state).randint(2**31 - 1)))


@contextmanager
def guard_fit(model: Any, max_iter: int | None = None) -> Iterator[History]:
    """Seed a fit and yield its history. If the fit raises, restore the attributes of `model`."""
    max_iter = model.max_iter if max_iter is None else max_iter
    check_number("max_iter", max_iter, 1, integer=True)
    saved_attributes = vars(model).copy()
    try:
        with use_random_state(model.random_state), al.enable_grad():
            yield History(type(model).__name__, max_iter, model.verbose)
    except BaseException:
        model.__dict__ = saved_attributes
        raise


@contextmanager
def use_eval_mode(module: al.nn.Module) -> Iterator[None]:
    """Put `module` in eval mode, and record no graph."""
    was_training = module.training
    try:
        with al.no_grad():
            module.eval()
            yield
    finally:
        module.train(was_training)
