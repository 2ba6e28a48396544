"""Textbook symbols for the tensors of a network: W₁, b₁, z₁ and a₁ for a layer, hₜ for a state, Q, K and V for a head.

A symbol is only displayed. It replaces a name that was generated, or that is a path through modules and lists, and
never one that the user chose. A variable that a loop reassigns keeps its name, and gains the time step as a subscript.

`structure.py` and `repetitions.py` analyze the graph. `time_steps.py`, `attention.py` and `layers.py` request symbols
from the table in `table.py`, and `textbook.py` makes those unique.
"""

from autograd_lite.tracing.symbols.textbook import TextbookNames

__all__ = ["TextbookNames"]
