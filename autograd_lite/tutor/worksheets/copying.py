"""Finding submissions whose numbers were computed on another student's sheet."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autograd_lite.tutor.number_parsing import AnswerParseError, parse_answer
from autograd_lite.tutor.worksheets.grading import Marks, grade_answers
from autograd_lite.tutor.worksheets.schema import Sheet

RELATIVE_TOLERANCE = 0.01  # covers rounding to three digits at each step
MIN_MATCH_FRACTION = 0.75  # of the blanks
MAX_CANDIDATE_COUNT = 3  # sheets that a submission is graded against, besides its own


class CopySource(NamedTuple):
    sheet_index: int
    is_conclusive: bool  # false if one error on the student's own sheet gives the same numbers


def find_copy_sources(sheets: Sequence[Sheet], marked: Sequence[tuple[int, Marks]]) -> list[CopySource | None]:
    """For each (sheet index, marks), return another sheet on which the same answers have fewer errors, or None.

    Follow-through accepts most of a copied solution, as each step follows from the one before. Only the steps that
    read a given number are wrong, so the errors are counted on both sheets. Candidates are the sheets whose key, or
    whose owner's answers, nearly equal the submission.
    """
    blanks = sheets[0].blanks
    keys = [[sheet.key.get(label, math.nan) for label in blanks] for sheet in sheets]
    suspects = {index: _parse_numbers(marks, blanks) for index, (_, marks) in enumerate(marked) if _count_errors(marks)}
    reference = np.array([*keys, *suspects.values()])
    owners = np.array([*range(len(sheets)), *(marked[index][0] for index in suspects)])
    tolerance = RELATIVE_TOLERANCE * np.abs(reference)

    sources: list[CopySource | None] = [None] * len(marked)
    for index, numbers in suspects.items():
        owner, marks = marked[index]
        match_counts = (np.abs(reference - numbers) <= tolerance).sum(axis=1)
        is_candidate = (match_counts >= MIN_MATCH_FRACTION * len(blanks)) & (match_counts > match_counts[owner])
        candidates = np.flatnonzero(is_candidate & (owners != owner))
        ranked_owners = owners[candidates[np.argsort(-match_counts[candidates], kind="stable")]]
        answers = [(item.blank, item.answer) for item in marks.items]
        error_counts = {
            other: _count_errors(grade_answers(sheets[other], answers))
            for other in list(dict.fromkeys(ranked_owners.tolist()))[:MAX_CANDIDATE_COUNT]
        }
        if error_counts:
            other = min(error_counts, key=error_counts.__getitem__)
            if (difference := _count_errors(marks) - error_counts[other]) > 0:
                sources[index] = CopySource(other, is_conclusive=difference > 1)
    return sources


def _count_errors(marks: Marks) -> int:
    return sum(item.result == "wrong" for item in marks.items)


def _parse_numbers(marks: Marks, blanks: list[str]) -> list[float]:
    numbers = {item.blank: item.expected for item in marks.items if item.result == "correct"}
    for item in (item for item in marks.items if item.result in ("wrong", "follow_through")):
        try:
            values = parse_answer(item.answer, ())[0].values
        except AnswerParseError:
            continue
        if values.size == 1 and math.isfinite(values.item()):
            numbers[item.blank] = values.item()
    return [numbers.get(label, math.nan) for label in blanks]
