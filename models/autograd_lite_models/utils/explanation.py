"""A model's computation as a small table, which prints in a terminal and displays in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np


class PreciseFloat(float):
    """A float that needs more than four significant digits, such as the threshold 2019.5.

    It is formatted with at least six, and with enough to show one decimal and to differ from `distinct_from`.

    >>> format_value(PreciseFloat(1 / 3)), format_value(PreciseFloat(1 / 3, distinct_from=0.333333))
    ('0.333333', '0.3333333')
    """

    def __new__(cls, value: float, distinct_from: float | None = None) -> PreciseFloat:
        return super().__new__(cls, value + 0.0)

    def __init__(self, value: float, distinct_from: float | None = None) -> None:
        self.digits = min(17, max(6, len(f"{abs(value):.0f}") + 1))
        while distinct_from not in (None, value) and f"{value:.{self.digits}g}" == f"{distinct_from:.{self.digits}g}":
            self.digits += 1


def format_value(value: Any) -> str:
    """Format a value for a table or a picture: four significant digits, but the integer part in full."""
    if isinstance(value, PreciseFloat):
        return f"{value:.{value.digits}g}"
    if isinstance(value, float):
        return f"{value + 0.0:.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(format_value, value))}]"
    return "" if value is None else str(value)


class Explanation:
    """A table with a title and a conclusion. `table["name"]` is a column, at full precision.

    >>> table = Explanation("Votes", {"class": ["cat", "dog"], "share": [2 / 3, 1 / 3]}, "Prediction: cat")
    >>> table
    Votes
    class   share
    cat    0.6667
    dog    0.3333
    Prediction: cat
    >>> table["class"]
    ['cat', 'dog']
    """

    def __init__(self, title: str, columns: Mapping[str, Iterable[Any]], conclusion: str = "") -> None:
        self.title = title
        self.columns = {
            name: [cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell for cell in cells]
            for name, cells in columns.items()
        }
        self.conclusion = conclusion

    def __getitem__(self, column: str) -> list[Any]:
        return self.columns[column]

    def __repr__(self) -> str:
        padded = []
        for name, cells in self.columns.items():
            texts = [name, *map(format_value, cells)]
            pad = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
            width = max(map(len, texts))
            padded.append([pad(text, width) for text in texts])
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join([self.title, *lines, self.conclusion]).rstrip()

    def _repr_html_(self) -> str:
        def format_row(tag: str, cells: Iterable[Any]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(format_value(cell))}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(format_row("td", cells) for cells in zip(*self.columns.values(), strict=True))
        conclusion = escape(self.conclusion).replace("\n", "<br>")
        # The two classes keep a notebook from typesetting a name such as "$ per m$" as math.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p><table>'
            f"<thead>{format_row('th', self.columns)}</thead><tbody>{body}</tbody></table><p>{conclusion}</p></div>"
        )
