"""Parsing answers that a student typed as text. Each line is either understood or returned as unparsed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.tutor.number_parsing import AnswerParseError, parse_answer
from autograd_lite.tutor.worksheets.blank_labels import BlankFinder, make_blank_finder, normalize_label
from autograd_lite.tutor.worksheets.column_roles import ColumnRole, classify_heading
from autograd_lite.tutor.worksheets.schema import Sheet

MAX_LINE_LENGTH = 2000
SEPARATOR = re.compile(r"[=:≈：＝\t]+")
BULLET = re.compile(r"^(?:[•*]\s*|-\s*+(?=[^\d\s.(])|-\s++(?=.*[=:]))")  # not the sign of a number
# The comma in "q = 3, f = 4", but not in "q = 0,75" or in "max(0, z) = 3"
STATEMENT_BOUNDARY = re.compile(r"(?<=[\d).])\s*(?:[,;]\s*(?:and\s)?|\sand\s)(?=[^,;=:()\d][^,;=:()]{0,40}[=:≈])")
# Without an equals sign: "df/dq is 3", "1. −3.5", "q, 3"
LOOSE_STATEMENT = re.compile(r"(.{1,60}?)(?:\s+(?:is|equals)\s+|\s*(?:->|→)\s*|[,;]\s*|\s+)([^a-zA-Z].*)")
NUMBER = re.compile(r"(?=.*\d)[\d\s.,+\-−–/*×·^()eE%]{1,100}")


class ParsedText(NamedTuple):
    answers: list[tuple[str, str]]  # (label, answer)
    unparsed_lines: list[str]


def is_numeric(text: str) -> bool:
    """Whether `text` consists of digits and arithmetic signs."""
    return NUMBER.fullmatch(text) is not None


def parse_fields(text: str) -> Iterator[tuple[str, str]]:
    """Yield the label and the value of each `label: value` statement, such as `student: s001`."""
    for statement in _split_statements(text):
        label, *values = SEPARATOR.split(statement, maxsplit=1)
        if values and not label.startswith("#"):
            yield label.strip(" *\"'"), values[0].strip(' _*"')


def _split_statements(text: str) -> Iterator[str]:
    for line in text.splitlines():
        line = BULLET.sub("", line.strip())
        is_splittable = len(line) <= MAX_LINE_LENGTH and not line.startswith("#")
        start = 0
        for boundary in STATEMENT_BOUNDARY.finditer(line) if is_splittable else ():
            statement = line[start : boundary.start()]
            if SEPARATOR.search(statement) and statement.count("(") <= statement.count(")"):
                yield statement
                start = boundary.end()
        if any(map(str.isalnum, line[start:])):  # not an empty line or a horizontal rule
            yield line[start:].strip()


def parse_answer_text(sheet: Sheet, text: str) -> ParsedText:
    """Return the answers in `text`. A label that names no blank is returned too, so that grading reports it.

    >>> sheet = al.worksheet(lambda x, y: x * y + x)
    >>> parse_answer_text(sheet, "f = 3, df/dx = 4\\nsee the photo")
    ParsedText(answers=[('f', '3'), ('df/dx', '4')], unparsed_lines=['see the photo'])
    """
    find_blank = make_blank_finder(sheet)
    answers: list[tuple[str, str]] = []
    chained_answers: list[tuple[str, str]] = []
    unparsed_lines = []
    follows_answer = False  # the previous statement was an answer, which this one may continue
    for statement in _split_statements(text):
        label, *sides = (side.strip() for side in SEPARATOR.split(statement))
        value, can_continue, follows_answer = " = ".join(sides), follows_answer, False
        is_number_pending = can_continue and not is_numeric(answers[-1][1].rpartition("=")[2])
        if len(statement) > MAX_LINE_LENGTH:
            unparsed_lines.append(statement)
        elif label.startswith("#"):
            if sides and find_blank(label.lstrip("# ")) and is_numeric(sides[-1]):
                unparsed_lines.append(statement)
        elif sides and _is_header_field(label, value, sheet, find_blank):
            continue
        elif any(_starts_next_statement(side, find_blank) for side in sides[:-1]):
            unparsed_lines.append(statement)
        elif find_blank(label) and (sides or not is_numeric(label)):
            chained_answers += [(side, sides[-1]) for side in sides[:-1] if not is_numeric(side) and find_blank(side)]
            answers.append((label, value))
            follows_answer = True
        elif match := _match_loose_statement(statement, find_blank):
            answers.append((match[1], match[2]))
        elif (can_continue and not label) or (is_number_pending and is_numeric(label)):
            previous_label, working = answers.pop()
            answers.append((previous_label, f"{working.rstrip('=_ ')} = {statement.lstrip('=≈ ')}".lstrip("= ")))
            follows_answer = True
        elif sides and label and is_numeric(sides[-1]):
            answers.append((label, value))
        else:
            unparsed_lines.append(statement)

    # In "df/dz = q = 3", q is working if q has its own answer, and otherwise is an answer too.
    answered = [find_blank(label) for label, value in answers if value.rpartition("=")[2].strip()]
    answers += [(label, value) for label, value in chained_answers if find_blank(label) not in answered]
    return ParsedText(answers, unparsed_lines)


def find_discarded_answers(sheet: Sheet, answers: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """Yield a note for each answer that grading skips although it holds a number of the student's own."""
    given = {normalize_label(name): value for name, value in sheet.given.items()}
    for label, answer in answers:
        *working, result = (side.strip(" _?\xa0") for side in str(answer).split("="))
        if not result and any(map(is_numeric, working)):
            yield f"{label!r:.40} ends without a result: {answer!r:.100}"
        elif result and normalize_label(label) in given and not _equals_number(result, given[normalize_label(label)]):
            yield f"{label!r:.40} is a given number, not a blank, so {answer!r:.100} was not marked"


def _equals_number(text: str, expected: float) -> bool:
    try:
        return any(bool(parsed.is_rounding_of(np.array(expected)).all()) for parsed in parse_answer(text, ()))
    except AnswerParseError:
        return False


def _is_header_field(label: str, value: str, sheet: Sheet, find_blank: BlankFinder) -> bool:
    """Whether `label: value` gives the student, the sheet or the date. A step may also be called `id` or `date`."""
    is_working = "=" in value or is_numeric(value) or label[:1].isdigit()
    if find_blank(label) and is_working and value != sheet.student:
        return False
    role = classify_heading(label)
    is_date = role is ColumnRole.TIME and any(map(str.isdigit, value)) and "=" not in value
    return role <= ColumnRole.SHEET_CODE or is_date


def _starts_next_statement(side: str, find_blank: BlankFinder) -> bool:
    """Whether `side` is like "3 f" in "q = 3 f = 4", which is either two answers or a product."""
    number, _, label = side.rpartition(" ")
    return is_numeric(number) and number[-1].isdigit() and not is_numeric(label) and find_blank(label) is not None


def _match_loose_statement(statement: str, find_blank: BlankFinder) -> re.Match[str] | None:
    match = LOOSE_STATEMENT.fullmatch(statement)
    if match is None or match[1].isdigit():  # "1,5" and "1 1/2" are numbers
        return None
    return match if find_blank(match[1]) and is_numeric(SEPARATOR.split(match[2])[-1].strip()) else None
