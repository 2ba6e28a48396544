"""Turning the files that students submit into submissions, each with its owner, its answers and what was not read."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import Any

from autograd_lite.tutor.worksheets import answer_columns, inputs
from autograd_lite.tutor.worksheets.answer_text import is_numeric, parse_answer_text, parse_fields
from autograd_lite.tutor.worksheets.blank_labels import make_blank_finder
from autograd_lite.tutor.worksheets.column_roles import ColumnRole, classify_heading, join_cells
from autograd_lite.tutor.worksheets.identity import Evidence, StudentIndex
from autograd_lite.tutor.worksheets.inputs import InputFile, InputTable
from autograd_lite.tutor.worksheets.schema import Sheet
from autograd_lite.tutor.worksheets.storage import ANSWERS, KEY, MARKS, detect_format, read_json


@dataclass
class Submission:
    source: str  # the file, and the line if the file holds a class
    evidence: list[Evidence] = field(default_factory=list)
    answers: list[tuple[str, Any]] = field(default_factory=list)  # (label, answer)
    text: str = ""  # lines of answers, which are parsed once the owner's sheet is known
    unparsed: list[str] = field(default_factory=list)  # a note for each line or cell that was not understood
    comments: list[str] = field(default_factory=list)
    stated_time: str = ""
    time: datetime | None = None
    owner_index: int | None = None  # of the sheet
    error: str = ""  # why it cannot be graded


class SubmissionReader:
    """Reads files against one key. `report` lists the columns that were used, and the rows and files skipped."""

    def __init__(self, sheets: Sequence[Sheet], id_column: str | None = None) -> None:
        self.students, self.id_column = StudentIndex(sheets), id_column
        self.blanks = sheets[0].blanks
        self.find_blank = functools.cache(make_blank_finder(sheets[0]))
        self.score_header = functools.partial(answer_columns.score_answer_header, find_blank=self.find_blank)
        self.report: list[str] = []

    def read_files(self, files: Sequence[InputFile]) -> Iterator[Submission]:
        """Yield every submission. A file that cannot be read yields one, with its `error`."""
        for file in files:
            if (stored_format := detect_format(file.content)) in (KEY, MARKS):
                contents = "a key" if stored_format == KEY else "marks"
                self.report.append(f"Skipped {file.source}, which holds {contents}.")
                continue
            try:
                submissions = self._parse_file(file)
            except ValueError as error:
                submissions = [Submission(file.source, error=str(error))]
            for submission in submissions:
                self._set_owner(submission, file if len(submissions) == 1 else None)
                self._parse_text(submission)
                submission.time = file.modified
                with contextlib.suppress(ValueError, OverflowError, OSError):  # only ISO dates are unambiguous
                    stated_time = datetime.fromisoformat(submission.stated_time.replace(" UTC", "Z"))
                    submission.time, submission.stated_time = stated_time.astimezone().replace(tzinfo=None), ""
                has_answers = any(self.find_blank(label) for label, _ in submission.answers)
                if submission.text and not has_answers and _is_receipt(file, submission.text, files):
                    self.report.append(f"Skipped {file.source}, a receipt for another file.")
                else:
                    yield submission

    def _parse_file(self, file: InputFile) -> list[Submission]:
        if file.error:
            raise ValueError(file.error)
        suffix = file.member_path.suffix.lower()
        if suffix == ".xlsx":
            submissions = self._parse_workbook(file.source, inputs.parse_workbook(file.content))
        elif (text := inputs.decode_text(file.content)).lstrip().startswith("{\\rtf"):
            raise ValueError("it is RTF; save it as plain text")
        elif suffix == ".json" or text.lstrip().startswith("{"):
            submissions = list(self._parse_json(file.source, read_json(text, ANSWERS)))
        elif suffix in (".csv", ".tsv") or self._has_header(text):
            table = inputs.parse_delimited_text(text, inputs.choose_delimiter(text, self.score_header))
            submissions = self._parse_table(file.source, table)
        else:
            submissions = [self._make_text_submission(file.source, text)]
        if not submissions:
            raise ValueError("it holds no answers")
        return submissions

    def _has_header(self, text: str) -> bool:
        """A spreadsheet saves a table as .txt too. Two columns read the same as lines of `label = answer`."""
        lines = [line for line in text.splitlines()[: inputs.MAX_HEADER_OFFSET] if not line.startswith("#")]
        rows = (line.replace('"', "").split(delimiter) for line in lines for delimiter in "\t,;")
        return any(len(cells) > 2 and self.score_header([cell.strip() for cell in cells]) > 2 for cells in rows)

    def _make_text_submission(self, source: str, text: str) -> Submission:
        """Take the identifiers, the sheet code and the time from the `label: value` fields of `text`."""
        submission = Submission(source, text=text)
        fields = [(label, value) for label, value in parse_fields(text) if value]
        fields = [(label, value) for label, value in fields if not self._is_answer(label, value, fields)]
        mapping = answer_columns.map_fields([label for label, _ in fields])
        self._add_identity(submission, mapping, [value for _, value in fields])
        submission.comments += [  # "final number = 7" may be an answer
            f"{label:.60}: {value}"
            for label, value in fields
            if classify_heading(label).is_identity and is_numeric(value) and not self.students.find_candidates(value)
        ]
        return submission

    def _is_answer(self, label: str, value: str, fields: list[tuple[str, str]]) -> bool:
        """A step may be called `id` or `name`. Of two fields with such a label, the last is the answer."""
        return label in self.blanks and is_numeric(value.rpartition("=")[2]) and value == dict(fields)[label]

    def _add_identity(self, submission: Submission, mapping: answer_columns.ColumnMapping, cells: list[str]) -> None:
        for group in mapping.identity_groups:
            if value := join_cells(cells, group):
                submission.evidence.append(self.students.match_value(join_cells(mapping.headings, group, " + "), value))
        for index, role in mapping.roles.items():
            if role is ColumnRole.SHEET_CODE and (code := cells[index].upper()):
                if code in self.students.by_code:
                    candidates = frozenset([self.students.by_code[code]])
                    submission.evidence.append(Evidence(f"the sheet code is {code}", candidates))
                else:
                    submission.error = f"sheet {code:.20} is not in this key"
            elif role is ColumnRole.TIME and ":" in cells[index]:  # the last, as a start precedes a completion
                submission.stated_time = cells[index][:40]

    def _parse_json(self, source: str, document: Any) -> Iterator[Submission]:
        is_keyed_by_student = isinstance(document, dict) and document and "answers" not in document
        if is_keyed_by_student and all(isinstance(value, dict) for value in document.values()):
            document = [
                {"student": student} | (record if "answers" in record else {"answers": record})
                for student, record in document.items()
            ]
        for number, record in enumerate(document if isinstance(document, list) else [document], start=1):
            submission = Submission(f"{source}, item {number}" if isinstance(document, list) else source)
            if isinstance(record, dict) and isinstance(answers := record.pop("answers", {}), dict):
                # Beside an "answers" object, "student" and "sheet" are never answers.
                labels = list(record) if answers else [label for label in record if label not in self.blanks]
                values = ["" if record[label] is None else str(record[label]).strip() for label in labels]
                self._add_identity(submission, answer_columns.map_fields(labels), values)
                answer_roles = (ColumnRole.UNKNOWN, ColumnRole.COMMENT)
                fields = {label for label in labels if classify_heading(label) not in answer_roles}
                submission.answers = [*(item for item in record.items() if item[0] not in fields), *answers.items()]
            else:
                submission.error = 'it is not of the form {"student": …, "answers": {"q": …}}'
            yield submission

    def _parse_workbook(self, source: str, tables: list[InputTable]) -> list[Submission]:
        submissions = []
        for table in tables:
            table_source = f"{source}, worksheet {table.name!r}" if table.name else source
            if table.name and not any(self.score_header(row.cells) for row in table.rows[: inputs.MAX_HEADER_OFFSET]):
                self.report.append(f"Skipped {table_source}, which names no student and no blank.")
                continue
            try:
                submissions += self._parse_table(table_source, table)
            except ValueError as error:
                submissions.append(Submission(table_source, error=str(error)))
        return submissions

    def _parse_table(self, source: str, table: InputTable) -> list[Submission]:
        """Parse a row for each student, a row for each answer, or one student's labels beside their values."""
        header_index = inputs.find_header_index(table, self.score_header)
        if header_index is None or (
            self.score_header(table.rows[header_index].cells) < 2 and all(len(row.cells) <= 2 for row in table.rows)
        ):
            text = "\n".join("\t".join(row.cells) for row in table.rows)
            return [self._make_text_submission(source, text)] if text else []
        headings, rows = table.rows[header_index].cells, list(inputs.iterate_data_rows(table, header_index))
        row_cells = [row.cells for row in rows]
        mapping = answer_columns.map_columns(headings, row_cells, self.students, self.find_blank, self.id_column)
        self.report.append(f"{source}: {mapping}.")
        unmapped_blanks = [label for label in self.blanks if label not in mapping.labels.values()]
        if unmapped_blanks and not mapping.has_row_per_answer:
            self.report.append(f"{source}: no column answers {', '.join(unmapped_blanks)}.")

        submissions: dict[object, Submission] = {}
        skipped_lines = {"above the headings": [row.line_number for row in table.rows[:header_index]]}
        for line_number, cells in rows:
            submission = self._parse_row(f"{source}, line {line_number}", mapping, cells)
            if not (submission.answers or submission.unparsed or submission.comments or submission.error):
                skipped_lines.setdefault("with no answers", []).append(line_number)
            elif mapping.has_row_per_answer and not submission.error:
                merged = submissions.setdefault(tuple(submission.evidence), Submission(source, submission.evidence))
                merged.answers += submission.answers
                merged.unparsed += submission.unparsed
                merged.comments += submission.comments
            else:
                submissions[line_number] = submission
        for reason, line_numbers in skipped_lines.items():
            if line_numbers:
                self.report.append(f"{source}: skipped {_format_line_numbers(line_numbers)}, {reason}.")
        return list(submissions.values())

    def _parse_row(self, source: str, mapping: answer_columns.ColumnMapping, cells: list[str]) -> Submission:
        submission = Submission(source)
        self._add_identity(submission, mapping, cells)
        if any(cells[len(mapping.headings) :]):
            submission.error = 'it has more cells than there are headings; put a number such as "0,75" in quotes'
        for index, label in mapping.labels.items():
            if index in mapping.question_columns:  # questions may come in another order for each student
                question = cells[mapping.question_columns[index]]
                fallback = label if self.find_blank(label) and not is_numeric(question) else question
                label = answer_columns.match_question_text(question, self.find_blank) or fallback
            if cells[index]:
                submission.answers.append((label, cells[index]))
        for index, role in mapping.roles.items():
            heading, cell = mapping.headings[index] or f"column {index + 1}", cells[index]
            if role is ColumnRole.COMMENT and is_numeric(cell):
                note = f"{heading!r:.60} is the number {cell}, so a decimal comma may have shifted the row"
                submission.unparsed.append(note)
            elif role is ColumnRole.COMMENT and cell:
                submission.comments.append(f"{heading:.60}: {cell}")
            elif role is ColumnRole.UNKNOWN and cell:
                submission.unparsed.append(f"{heading!r:.60} names no blank, so {cell!r:.100} was not marked")
        return submission

    def _set_owner(self, submission: Submission, file: InputFile | None) -> None:
        """Set `owner_index`, or else `error`. The path of `file` counts as evidence, unless it holds a class."""
        if file is not None:
            submission.evidence += self.students.match_path(file.member_path)
            if not any(item.candidates for item in submission.evidence):
                # A short number, or the directory above the input, counts only if there is no other evidence.
                path = PurePath(file.source)
                weak_evidence = [self.students.match_value("file name", name) for name in (path.stem, path.parent.name)]
                weak_evidence += self.students.match_path(PurePath(path.parent.name, "_"))
                submission.evidence += [item for item in weak_evidence if item.candidates][:1]
        try:
            submission.owner_index = self.students.find_owner(submission.evidence)
        except LookupError as error:
            submission.error = submission.error or str(error)

    def _parse_text(self, submission: Submission) -> None:
        if submission.text:
            parsed = parse_answer_text(self.students.sheets[submission.owner_index or 0], submission.text)
            submission.answers = parsed.answers
            submission.unparsed = [f"the line {line!r:.100} was not understood" for line in parsed.unparsed_lines]


def _is_receipt(file: InputFile, text: str, files: Sequence[InputFile]) -> bool:
    """Whether `text` lists a file whose name extends its own, as `A.txt` lists `b.txt` beside `A_b.txt`."""
    prefix = os.path.splitext(file.source)[0] + "_"
    names = (other.source.removeprefix(prefix) for other in files if other.source.startswith(prefix))
    return any(name.partition(os.sep)[0] in text for name in names)


def _format_line_numbers(line_numbers: list[int]) -> str:
    """Format increasing numbers as ranges: "lines 2-5, 9"."""
    members = set(line_numbers)
    starts, ends = ([number for number in line_numbers if number + step not in members] for step in (-1, 1))
    ranges = (f"{start}-{end}" if start < end else str(start) for start, end in zip(starts, ends, strict=True))
    return f"line{'s' * (len(members) > 1)} {', '.join(ranges)}"
