"""Phrases that the tutor's messages share."""

import math
from collections.abc import Iterable

from autograd_lite.notation.formatting import format_number

MAX_LIST_LENGTH = 4


def format_list(items: Iterable[str], total_count: int = 0) -> str:
    """The distinct `items` as "a, b and c". A long list ends in "and 5 more", counted from `total_count` if given."""
    items = list(dict.fromkeys(items))
    if (count := total_count or len(items)) > MAX_LIST_LENGTH:
        items = [*items[: MAX_LIST_LENGTH - 1], f"{count - MAX_LIST_LENGTH + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_factor(factor: float) -> str:
    """`factor` as "4 times" or "1/4 of"."""
    divisor = round(1 / factor) if math.isfinite(1 / factor) else 0
    return f"1/{divisor} of" if divisor > 1 and abs(divisor * factor - 1) < 1e-5 else f"{format_number(factor)} times"
