"""Deciding which columns of an answer table identify the student, and which answer each blank."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from autograd_lite.tutor.worksheets import column_roles
from autograd_lite.tutor.worksheets.answer_text import is_numeric
from autograd_lite.tutor.worksheets.blank_labels import BlankFinder
from autograd_lite.tutor.worksheets.column_roles import ColumnGroup, ColumnRole, join_cells, split_words
from autograd_lite.tutor.worksheets.identity import StudentIndex

NUMBERED_HEADING = re.compile(r"(q|question|frage|blank|a|answer|response|antwort|) ?(\d{1,3})")
QUESTION_WORDS, ANSWER_WORDS = ("blank", "question", "label", "frage"), ("answer", "value", "response", "antwort")
TIME_PATTERN = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*|.{0,40}\d:\d\d.{0,20}")


@dataclass
class ColumnMapping:
    """How to read the rows of one table. Columns are given by index."""

    headings: list[str]
    roles: dict[int, ColumnRole] = field(default_factory=dict)  # of the columns that hold no answer
    identity_groups: list[ColumnGroup] = field(default_factory=list)
    labels: dict[int, str] = field(default_factory=dict)  # of the blank that each answer column holds
    question_columns: dict[int, int] = field(default_factory=dict)  # for an answer column, the one that names its blank

    @property
    def has_row_per_answer(self) -> bool:
        return len(self.labels) == len(self.question_columns) == 1

    def __str__(self) -> str:
        def format_heading(index: int) -> str:
            return f"{self.headings[index]!r:.60}"

        identity = [repr(join_cells(self.headings, group, " + ")) for group in self.identity_groups]
        code_indices = [index for index, role in self.roles.items() if role is ColumnRole.SHEET_CODE]
        identity += map(format_heading, code_indices)
        answers = []
        for index, label in sorted(self.labels.items()):
            if index in self.question_columns:
                label = f"the blank in {format_heading(self.question_columns[index])}"
            answers.append(label if label == self.headings[index] else f"{format_heading(index)} as {label}")
        used = set(code_indices).union(*self.identity_groups)
        unused_indices = [index for index in self.roles if index not in used and self.headings[index]]
        unused = dict.fromkeys(map(format_heading, unused_indices))
        summary = f"students from {', '.join(identity) or 'the path'}; answers from {', '.join(answers)}"
        return summary + f"; unused: {', '.join(unused)}" * bool(unused)


def match_question_text(text: str, find_blank: BlankFinder) -> str | None:
    """Return the label of the only blank that `text` mentions, as in "What is df/dx?" and "9101: q", or None."""
    if len(text) > column_roles.MAX_HEADING_LENGTH or is_numeric(text):
        return None
    words = [word.strip("?:,.()[]'\"") for word in text.partition("=")[0].split()]
    prefix = "grad " if {"gradient", "derivative"} & set(split_words(text)) else ""
    if prefix and len(words) > 1 and not any("/" in word for word in words):
        words = [prefix + words[-1]]
    blanks = [find_blank(text)] if find_blank(text) else [find_blank(word) for word in words if not is_numeric(word)]
    labels = {blank.label for blank in blanks if blank}
    return labels.pop() if len(labels) == 1 else None


def score_answer_header(cells: Sequence[str], find_blank: BlankFinder) -> int:
    """Return how many of `cells` are headings of an identifier or an answer, or 0 if they are not a row of headings."""
    texts = [cell for cell in cells if cell and not is_numeric(cell) and not re.search(r"[=:]\s*\S*\d", cell)]
    return sum(
        column_roles.classify_heading(text) <= ColumnRole.SHEET_CODE
        or text.casefold() in QUESTION_WORDS + ANSWER_WORDS
        or NUMBERED_HEADING.fullmatch(text.casefold()) is not None
        or match_question_text(text, find_blank) is not None
        for text in texts
    )


def map_fields(labels: list[str]) -> ColumnMapping:
    """Classify the labels of one student's fields, such as `student` and `sheet`, as if they were headings."""
    roles = dict(enumerate(map(column_roles.classify_heading, labels)))
    return ColumnMapping(labels, roles, list(column_roles.group_identity_columns(roles)))


def map_columns(
    headings: list[str], rows: list[list[str]], students: StudentIndex, find_blank: BlankFinder, id_column: str | None
) -> ColumnMapping:
    """Classify every column by its heading and its cells. Raise ValueError if there is no answer column."""
    columns = [[cells[index] for cells in rows if cells[index]] for index in range(len(headings))]
    mapping = map_fields(headings)
    id_index = column_roles.get_id_column_index(headings, id_column)
    _map_named_columns(mapping, columns, students.sheets[0].blanks, find_blank, id_index)
    _map_numbered_columns(mapping, find_blank)
    if not mapping.labels:
        raise ValueError(f"no column is headed by a blank; use the headings {', '.join(students.sheets[0].blanks)}")
    for index in (*mapping.labels, *mapping.question_columns.values()):
        del mapping.roles[index]

    is_counter = 0 in mapping.roles and column_roles.is_response_counter(headings, columns[0])
    if is_counter:
        mapping.roles[0] = ColumnRole.METADATA
    if id_index is not None:
        mapping.roles[id_index], mapping.identity_groups = ColumnRole.ID, [(id_index,)]
    else:
        mapping.identity_groups = _find_identity_groups(mapping, rows, students)
    is_anonymous = not mapping.identity_groups and ColumnRole.SHEET_CODE not in mapping.roles.values()
    if is_anonymous and len(rows) > 1 and not mapping.has_row_per_answer:
        reason = f" ({headings[0]!r} counts the responses)" * is_counter
        raise ValueError(f"no column identifies the students{reason}; choose one with --id-column")

    for index, role in mapping.roles.items():
        is_constant = len(columns[index]) == len(rows) > 2 and len(set(columns[index])) == 1
        if role is ColumnRole.UNKNOWN and columns[index]:
            if all(map(TIME_PATTERN.fullmatch, columns[index])):
                mapping.roles[index] = ColumnRole.TIME
            elif is_constant or (is_numeric(headings[index]) and index - 1 in mapping.labels):  # a question's points
                mapping.roles[index] = ColumnRole.METADATA
    return mapping


def _map_named_columns(
    mapping: ColumnMapping, columns: list[list[str]], blanks: list[str], find_blank: BlankFinder, id_index: int | None
) -> None:
    """Map the headings that are a blank's label, and then those that mention a blank that is still unmapped."""
    headings = mapping.headings
    for index, heading in enumerate(headings):
        role = mapping.roles[index]
        if index == id_index or is_numeric(heading):
            continue
        if role is not ColumnRole.UNKNOWN:  # a step may be called `id` or `name`, like another column
            has_numbers = not columns[index] or any(map(is_numeric, columns[index]))
            if heading in blanks and heading not in headings[index + 1 :] and has_numbers:
                mapping.labels[index] = heading
        elif blank := find_blank(heading):
            mapping.labels[index] = blank.label
    named_labels = set(mapping.labels.values())
    for index, heading in enumerate(headings):
        if index in mapping.labels or index == id_index or mapping.roles[index] is not ColumnRole.UNKNOWN:
            continue
        label = match_question_text(heading, find_blank)
        if label and label not in named_labels and (not columns[index] or any(map(is_numeric, columns[index]))):
            mapping.labels[index] = label


def _map_numbered_columns(mapping: ColumnMapping, find_blank: BlankFinder) -> None:
    """Map "Q3" and "Response 3" to the third blank, unless a column "Question 3" names the blank in each row."""
    numbered = {}  # index: (word, number), where a table with a row for each answer has no numbers
    for index, heading in enumerate(mapping.headings):
        text = " ".join(split_words(heading))
        if index not in mapping.labels and (match := NUMBERED_HEADING.fullmatch(text)):
            numbered[index] = (match[1], match[2])
        elif index not in mapping.labels and text in QUESTION_WORDS + ANSWER_WORDS:
            numbered[index] = (text, "")
    counts, named_labels = Counter(numbered.values()), set(mapping.labels.values())
    question_indices = {number: index for index, (word, number) in numbered.items() if word in QUESTION_WORDS}
    answer_numbers = {number for word, number in numbered.values() if word in ANSWER_WORDS}
    for index, (word, number) in numbered.items():
        blank = find_blank(number) if number else None
        if word in ANSWER_WORDS and number in question_indices:
            mapping.labels[index] = blank.label if blank else mapping.headings[index]
            mapping.question_columns[index] = question_indices[number]
        elif word in QUESTION_WORDS and number in answer_numbers:
            continue
        elif blank and blank.label not in named_labels and counts[word, number] == 1:
            mapping.labels[index] = blank.label


def _find_identity_groups(mapping: ColumnMapping, rows: list[list[str]], students: StudentIndex) -> list[ColumnGroup]:
    """Return the columns with an identifier's heading that match a student, or else those whose text mostly does."""

    def count_matches(group: ColumnGroup, allow_numbers: bool) -> int:
        values = (join_cells(cells, group) for cells in rows)
        return sum(bool(students.find_candidates(value)) for value in values if allow_numbers or not is_numeric(value))

    headed_groups = list(column_roles.group_identity_columns(mapping.roles))
    if groups := [group for group in headed_groups if count_matches(group, allow_numbers=True)]:
        return groups
    unknown_indices = [index for index, role in mapping.roles.items() if role is ColumnRole.UNKNOWN]
    indices = [index for index in unknown_indices if 2 * count_matches((index,), allow_numbers=False) > len(rows)]
    mapping.roles |= dict.fromkeys(indices, ColumnRole.ID)
    return [(index,) for index in indices] or headed_groups
