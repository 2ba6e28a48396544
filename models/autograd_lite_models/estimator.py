"""scikit-learn's base classes, with the extensions that every model shares."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from functools import cache
from typing import Any, Self

from sklearn import base
from sklearn.utils import all_estimators

from autograd_lite_models.utils.validation import accepts_tensors


class Estimator(base.BaseEstimator):
    """An estimator that names the parameters which only scikit-learn's class of the same name implements."""

    def __new__(cls, *args: Any, **parameters: Any) -> Self:
        _reject_absent_parameters(cls, parameters)
        return object.__new__(cls)

    def set_params(self, **parameters: Any) -> Self:
        """Set constructor parameters by name, as a grid search does."""
        _reject_absent_parameters(type(self), parameters)
        super().set_params(**parameters)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that the pickle does not contain takes its default."""
        cls: type = type(self)
        parameters = _get_signature(cls).values()
        super().__setstate__({p.name: p.default for p in parameters if p.default is not p.empty} | state)


@cache
def _get_signature(cls: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls.__init__, annotation_format=Format.FORWARDREF).parameters


def _reject_absent_parameters(cls: type, parameters: dict[str, Any]) -> None:
    """Other unknown names are left to the usual errors of Python and of `set_params`."""
    known_names = _get_signature(cls)
    unknown_names = [name for name in parameters if name not in known_names and "__" not in name]
    if not unknown_names or not (reference := _find_scikit_learn_class(cls)):
        return
    for name in unknown_names:
        if name in _get_signature(reference):
            module = reference.__module__.split("._")[0]
            raise TypeError(
                f"{cls.__name__} does not implement scikit-learn's parameter {name} (got {parameters[name]!r:.60}). "
                f"Remove it, or use {module}.{cls.__name__}."
            )


@cache
def _find_scikit_learn_class(cls: type) -> type | None:
    """Return the class of the same name. The search imports all of scikit-learn, so a user's subclass skips it."""
    is_built_in = cls.__module__.startswith("autograd_lite_models.")
    return dict(all_estimators()).get(cls.__name__) if is_built_in else None


class ClassifierMixin(base.ClassifierMixin):
    """scikit-learn's mixin, whose `score` also accepts tensors."""

    score = accepts_tensors(base.ClassifierMixin.score)


class RegressorMixin(base.RegressorMixin):
    """scikit-learn's mixin, whose `score` also accepts tensors."""

    score = accepts_tensors(base.RegressorMixin.score)
