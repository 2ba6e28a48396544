"""Grading one student's answers against a stored sheet, with credit for following through a wrong number."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autograd_lite.graph import Trait
from autograd_lite.notation.escaping import make_printable
from autograd_lite.notation.formatting import format_number
from autograd_lite.tracing.rounding import Rounding
from autograd_lite.tracing.symbolic import symbolic_mode
from autograd_lite.tutor.number_parsing import AnswerParseError
from autograd_lite.tutor.worksheets.blank_labels import make_blank_finder, normalize_label
from autograd_lite.tutor.worksheets.follow_through import Estimate, StudentWork
from autograd_lite.tutor.worksheets.schema import Sheet, SheetBlank
from autograd_lite.tutor.worksheets.written_numbers import WrittenNumber, count_sheet_decimals, parse_answers

MIN_DIGIT_COUNT = 3  # that the sheet asks for
SPREADSHEET_FORMS = (  # forms with a second meaning, which a person should check
    (r"\([\d.,]+\)", -1, "its brackets mean a minus"),
    (r"[-−]?\d{1,3}\.\d{3}", 1000, "its point separates thousands"),
)


@dataclass(frozen=True, repr=False)
class Mark:
    blank: str
    answer: str  # as it was typed
    expected: float
    result: str  # "correct", "follow_through", "wrong", "unreadable" or "empty"
    points: float
    mistake: str | None = None
    message: str = ""

    def __repr__(self) -> str:
        return make_printable(f"Mark({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})")


@dataclass(frozen=True, repr=False)
class Marks:
    """One student's marks, a `Mark` for each blank."""

    items: list[Mark]
    ignored: list[str]  # labels in the answers that name nothing on the sheet

    @property
    def score(self) -> float:
        total = round(sum(item.points for item in self.items), 6)
        return int(total) if total == int(total) else total

    @property
    def out_of(self) -> int:
        return len(self.items)

    @property
    def first_wrong(self) -> str | None:
        """The label of the first blank that is not correct, or None."""
        return next((item.blank for item in self.items if item.result != "correct"), None)

    def to_dict(self) -> dict[str, Any]:
        """The marks as a dict that can be serialized to JSON."""
        summary = {"score": self.score, "out_of": self.out_of, "first_wrong": self.first_wrong}
        return summary | {"blanks": [dict(vars(item)) for item in self.items], "ignored": self.ignored}

    def __repr__(self) -> str:
        first_wrong = f" The first wrong step is {self.first_wrong}." if self.first_wrong else ""
        lines = [f"{self.score} of {self.out_of}.{first_wrong}"]
        lines += [f"  {item.blank}: {item.message}" for item in self.items if item.result != "correct"]
        lines += [f"  {label}: there is no such blank." for label in self.ignored]
        return make_printable("\n".join(lines))


def grade_answers(sheet: Sheet, answers: Any, follow_through: float = 1) -> Marks:
    if not 0 <= follow_through <= 1:
        raise ValueError(f"follow_through is a fraction of a mark, from 0 to 1, not {follow_through}.")
    if isinstance(answers, Mapping):
        answers = answers.items()
    elif not all(isinstance(item, tuple) for item in answers):
        answers = enumerate(answers, start=1)
    answers_by_label: dict[str, list[Any]] = {label: [] for label in sheet.blanks}
    find_blank, ignored = make_blank_finder(sheet), []
    given_labels = set(map(normalize_label, [*sheet.given, *(f"d{step.name}/d{step.name}" for step in sheet.steps)]))
    for label, answer in answers:
        if answer is None or answer is Ellipsis or not str(answer).rpartition("=")[2].strip(" _?\xa0"):
            continue
        if blank := find_blank(label):
            answers_by_label[blank.label].append(answer)
        elif normalize_label(str(label)) not in given_labels:
            ignored.append(str(label)[:40])
    with symbolic_mode():  # comparisons are recorded too, so that a mask counts as a use of its input
        return Marks(_Grader(sheet, answers_by_label, follow_through).grade_blanks(), ignored)


class _Grader:
    def __init__(self, sheet: Sheet, answers: dict[str, list[Any]], follow_through: float) -> None:
        self.blanks, self.answers, self.follow_through = sheet.questions, answers, follow_through
        self.parsed: dict[str, list[WrittenNumber]] = {}
        self.parse_errors: dict[str, str] = {}
        for label in filter(answers.get, answers):
            try:
                self.parsed[label] = parse_answers(answers[label])
            except AnswerParseError as error:
                self.parse_errors[label] = str(error)
        self.decimal_count = count_sheet_decimals(numbers[0] for numbers in self.parsed.values())
        rounding = Rounding(tuple(range(MIN_DIGIT_COUNT, 7)), (self.decimal_count,))
        self.work = StudentWork(sheet, rounding)
        self.has_stopped = False

    def grade_blanks(self) -> list[Mark]:
        marks = []
        for blank in self.blanks:
            text = " | ".join(dict.fromkeys(str(answer)[:100] for answer in self.answers[blank.label]))
            result, message, mistake, estimates = self.grade_blank(blank, text)
            self.work.estimates[blank.variable, blank.is_gradient] = estimates
            points = {"correct": 1, "follow_through": self.follow_through}.get(result, 0)
            marks.append(Mark(blank.label, text, blank.answer, result, points, mistake, message))
        return marks

    def grade_blank(self, blank: SheetBlank, text: str) -> tuple[str, str, str | None, list[Estimate]]:
        """The result, the message, the known mistake, and the estimates that later answers may be computed from."""
        key, numbers = Estimate(blank.answer, blank.answer), self.parsed.get(blank.label, [])
        if carried := self.match_estimate(numbers, key):
            inputs = itertools.chain(*self.work.get_inputs(blank).values())
            if carried.low == carried.high and any(estimate.low != estimate.high for estimate in inputs):
                # The key's exact number may have come from rounded inputs, so the student's own value can differ.
                low, high, _ = next(self.work.compute_estimates(blank), key)
                carried = self.match_estimate(numbers, Estimate(low, high)) or carried
            return "correct", "", None, [carried]

        estimates = []
        for estimate in self.work.compute_estimates(blank) if not self.has_stopped else ():
            if carried := self.match_estimate(numbers, estimate):
                if estimate.is_wrong and not estimate.low <= blank.answer <= estimate.high:
                    message = "The method is right, but it uses an earlier wrong number."
                    return "follow_through", message, None, [carried]
                carried = carried._replace(is_wrong=False)
                return "correct", "Right, given the rounding of earlier steps.", None, [carried]
            estimates.append(estimate)
            if not numbers:
                break
        # The student may have continued from a correct value that is not on the sheet.
        unwritten = list(dict.fromkeys(map(self.widen_estimate, [*estimates[:1], key])))
        if not numbers:
            if blank.label in self.parse_errors:
                return "unreadable", self.parse_errors[blank.label], None, unwritten
            return "empty", "No answer.", None, unwritten

        value, radius = numbers[0].value, numbers[0].radius
        self.has_stopped = self.has_stopped or self.starts_trailing_zeros(blank)
        written = self.widen_estimate(Estimate(value, value, is_wrong=True), numbers[0])
        if not value.is_integer() and radius > written.high - value:
            written = Estimate(value - radius, value + radius, is_wrong=True)
        return *self.explain_error(blank, text, numbers), [written, unwritten[0]]

    def match_estimate(self, numbers: list[WrittenNumber], estimate: Estimate) -> Estimate | None:
        """If one of `numbers` is a rounding of a value in `estimate`: the values that the student may continue from."""
        for written in numbers:
            nearest = min(max(written.value, estimate.low), estimate.high)
            if not written.is_rounding_of(nearest, max(self.decimal_count, MIN_DIGIT_COUNT)):
                continue
            carried = Estimate(written.value, written.value, estimate.is_wrong)
            if written.is_decimal and estimate.low == estimate.high and math.isclose(written.value, nearest):
                return carried
            carried = self.widen_estimate(carried, written)
            return Estimate(min(carried.low, nearest), max(carried.high, nearest), estimate.is_wrong)
        return None

    def widen_estimate(self, estimate: Estimate, written: WrittenNumber | None = None) -> Estimate:
        """Add the error of the coarsest rounding that the sheet allows or, if `written` has more digits, of those."""
        magnitude = max(abs(estimate.low), abs(estimate.high))
        radius = 5 * 10.0 ** (math.floor(math.log10(magnitude)) - MIN_DIGIT_COUNT) if magnitude else 0.0
        if written is not None and written.is_decimal:
            radius = min(radius, written.radius)
        radius = max(radius, 0.5 * 10.0**-self.decimal_count)
        return Estimate(estimate.low - radius, estimate.high + radius, estimate.is_wrong)

    def starts_trailing_zeros(self, blank: SheetBlank) -> bool:
        """Zeros to the end of the sheet follow from one another and show no work, unless a rectifier explains them."""
        remaining = self.blanks[self.blanks.index(blank) :]
        are_zeros = all(self.parsed[later.label][0].value == 0 for later in remaining if later.label in self.parsed)
        has_rectifier = any(step.op and Trait.RECTIFIER in step.op.traits for step in self.work.get_steps(blank))
        return are_zeros and not has_rectifier

    def explain_error(self, blank: SheetBlank, text: str, numbers: list[WrittenNumber]) -> tuple[str, str, str | None]:
        value = numbers[0].value
        for pattern, factor, meaning in SPREADSHEET_FORMS:
            if re.fullmatch(pattern, text.strip()) and math.isclose(factor * value, blank.answer, rel_tol=0.05):
                return "unreadable", f"{text} is right only if {meaning}. Write the number plainly.", None
        for mistake in sorted(blank.mistakes, key=lambda mistake: abs(mistake.value - value)):
            is_from_rounded_steps = value % 1 and math.isclose(value, mistake.value, rel_tol=5e-3)
            if is_from_rounded_steps or self.match_estimate(numbers, Estimate(mistake.value, mistake.value)):
                return "wrong", mistake.message, mistake.kind
        return "wrong", f"It is not {format_number(value, 7)}. {blank.hints[1]}", None
