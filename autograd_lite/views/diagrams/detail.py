"""How much a diagram shows of each node. Text is never shrunk, so a diagram that does not fit shows less."""

from enum import Enum, auto
from typing import NamedTuple

MAX_OUTPUT_COUNT = 4  # shown for one group


class Body(Enum):
    """How a node shows an array and its derivative."""

    ELEMENTS = auto()  # as elements, or as a heat map with its range
    STATISTICS = auto()
    SUMMARY = auto()  # its shape and the RMS of its derivative, and perhaps thumbnails of both


class Detail(NamedTuple):
    body: Body = Body.SUMMARY
    has_rules: bool = False  # whether edges are labeled. Each parameter then has a node of its own.
    max_listed_count: int = 4  # of the parameters inside a node
    max_output_count: int = MAX_OUTPUT_COUNT
    thumbnail_size: int = 0  # in points; with 0 there are none
    max_formula_length: int = 0  # in characters, under the label of a group; with 0 it is omitted
    line_length: int = 14  # at which a title wraps
    has_flat_inputs: bool = False  # whether an input's name is beside its value, which is wider but lower


FULL = Detail(Body.ELEMENTS, has_rules=True, line_length=30)
MODULES = Detail(Body.STATISTICS, max_listed_count=6, line_length=22)
BRIEF_MODULES = Detail(max_listed_count=2)

# A level has the first of these that fits. Those with rules are for a level of single ops.
DETAILS = (
    FULL,
    Detail(has_rules=True, line_length=30),
    Detail(Body.ELEMENTS, max_listed_count=5, max_formula_length=80, line_length=34),
    Detail(max_listed_count=5, thumbnail_size=96, max_formula_length=40, line_length=26),
    Detail(thumbnail_size=48),
    Detail(max_listed_count=1, thumbnail_size=48),
    Detail(max_formula_length=40, line_length=26),
    Detail(max_listed_count=3),
    Detail(max_listed_count=1),
    Detail(max_listed_count=2, line_length=22, has_flat_inputs=True),
    Detail(max_listed_count=1, max_output_count=1, has_flat_inputs=True),
)
