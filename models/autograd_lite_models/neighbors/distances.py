"""Distances between rows, along the last axis. Each is written once and runs on arrays or on tensors."""

import math
from dataclasses import dataclass
from typing import Any

import autograd_lite as al
from autograd_lite_models.utils.validation import check_choice, check_number

MINKOWSKI_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": math.inf}


def minkowski(a: Any, b: Any, p: float) -> Any:
    """(Σ |a − b|ᵖ)^(1/p): Manhattan at p = 1, Euclidean at 2, the largest difference at ∞."""
    return al.norm(a - b, p=p, dim=-1)


def cosine(a: Any, b: Any) -> Any:
    """1 − cos θ. A row of zeros has no direction, and is at distance 1 from every row."""
    norms = al.norm(a, dim=-1) * al.norm(b, dim=-1)
    return al.clamp(1 - al.sum(a * b, dim=-1) / al.where(norms > 0, norms, 1.0), 0.0, 2.0)


def hamming(a: Any, b: Any) -> Any:
    """The fraction of features that differ."""
    return al.mean(al.where(a != b, 1.0, 0.0), dim=-1)


@dataclass(frozen=True)
class Metric:
    """A distance by name. `p` is its power if it is a Minkowski distance."""

    name: str
    p: float | None = None

    @classmethod
    def from_name(cls, name: str, p: float = 2) -> Metric:
        check_choice("metric", name, ["minkowski", *MINKOWSKI_POWERS, "cosine", "hamming"])
        if name in ("cosine", "hamming"):
            return cls(name)
        p = MINKOWSKI_POWERS.get(name, p)
        check_number("p", p, 0, exclusive=True)
        return cls(next((name for name, power in MINKOWSKI_POWERS.items() if power == p), "minkowski"), p)

    def __call__(self, a: Any, b: Any) -> Any:
        if self.p is not None:
            return minkowski(a, b, self.p)
        return cosine(a, b) if self.name == "cosine" else hamming(a, b)
