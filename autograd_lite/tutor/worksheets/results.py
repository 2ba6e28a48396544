"""A class's marks, and the files that they are saved in. A save never discards a mark or a manual edit."""

import hashlib
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from autograd_lite.files import write_file
from autograd_lite.notation.escaping import make_printable
from autograd_lite.tutor.worksheets import inputs, storage
from autograd_lite.tutor.worksheets.grading import Marks
from autograd_lite.tutor.worksheets.rendering import format_one_line, format_student
from autograd_lite.tutor.worksheets.schema import Sheet

TRAILING_COLUMNS = ["name", "sheet", "time", "counted", "checksum"]  # after the blanks


class ResultRow(NamedTuple):
    sheet: Sheet
    status: str  # "marked", "check" (a person should read `note`) or "missing"
    marks: Marks | None = None
    source: str = ""
    note: str = ""
    time: str = ""
    is_counted: bool = True  # false for a submission that a later one supersedes

    def __repr__(self) -> str:
        score = self.marks and self.marks.score
        fields = f"student={self.sheet.student!r}, status={self.status!r}, {score=}, note={self.note!r}"
        return make_printable(f"ResultRow({fields})")


@dataclass(frozen=True, repr=False)
class Results:
    """A class's marks: `rows` in the order of the roster, and a line in `problems` for whatever was not marked.

    `report` says which columns were used, and which rows and files were skipped.
    """

    rows: list[ResultRow]
    problems: list[str]
    report: list[str] = field(default_factory=list)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the marks as json, in full, or as csv, a row for each student. See `check_save_path`."""
        path = self.check_save_path(path)
        return write_file(path, self._serialize(path.suffix.lower()))

    def check_save_path(self, path: str | os.PathLike[str]) -> Path:
        """Return `path` with `~` expanded, or raise FileExistsError if saving there would lose anything."""
        path = Path(path).expanduser()
        suffix = path.suffix.lower()
        if suffix not in (".json", ".csv"):
            raise ValueError(f"Marks are saved as .json or .csv, not as {path.name}.")
        if path.is_file() and (content := path.read_bytes()):
            try:
                if storage.detect_format(content) != storage.MARKS:
                    raise ValueError
                reason = _describe_loss(_parse_marks(content), _parse_marks(self._serialize(suffix)))
            except ValueError, LookupError, TypeError, AttributeError:
                reason = "it does not hold marks as `grade` wrote them"
            if reason:
                raise FileExistsError(f"{path} was not replaced, because {reason}. Choose another name, or delete it.")
        return path

    def _serialize(self, suffix: str) -> bytes:
        if suffix == ".json":
            records = list(map(_make_record, self.rows))
            document = storage.make_header(storage.MARKS) | {"students": records, "problems": self.problems}
            document["checksum"] = _compute_checksum(document)
            return json.dumps(document, ensure_ascii=False, indent=1).encode(errors="backslashreplace")
        blanks = list(dict.fromkeys(label for row in self.rows for label in row.sheet.blanks))
        headings = [*storage.MARKS_COLUMNS, *blanks, *TRAILING_COLUMNS]
        rows = [_make_cells(row, blanks) for row in self.rows]
        # The checksum covers the cells as they are read back, after escaping.
        checksum = _compute_checksum(_parse_csv(storage.serialize_csv([headings[:-1], *rows])))
        return storage.serialize_csv([headings, *([*cells, checksum] for cells in rows)])

    def __repr__(self) -> str:
        counted = [row.marks for row in self.rows if row.marks and row.is_counted]
        lines = [f"Marked {len(counted)} of {sum(row.is_counted for row in self.rows)} students."]
        if counted:
            mean_score = sum(marks.score for marks in counted) / len(counted)
            lines[0] += f" Mean score {mean_score:.2f} of {counted[0].out_of}."
        if mistakes := Counter(item.mistake for marks in counted for item in marks.items if item.mistake):
            lines.append("Mistakes: " + ", ".join(f"{kind} {count}" for kind, count in mistakes.most_common()) + ".")
        lines += [f"Check {format_student(row.sheet)}: {row.note}" for row in self.rows if row.status == "check"]
        lines += [f"Not marked: {problem}" for problem in self.problems]
        return make_printable("\n".join(map(format_one_line, lines)))


def _make_record(row: ResultRow) -> dict[str, Any]:
    sheet = row.sheet
    record = {"student": sheet.student, "name": sheet.name, "identifiers": sheet.identifiers, "sheet": sheet.code}
    record |= {"status": row.status, "file": row.source, "time": row.time, "note": row.note}
    marks = row.marks.to_dict() if row.marks else {"score": None, "out_of": len(sheet.blanks)}
    return record | {"counted": row.is_counted} | marks


def _make_cells(row: ResultRow, blanks: list[str]) -> list[Any]:
    items = row.marks.items if row.marks else []
    error = next((item for item in items if item.result != "correct"), None)
    points = {item.blank: item.points for item in items}
    return [
        *(row.sheet.student, row.status, row.marks.score if row.marks else "", len(row.sheet.blanks)),
        *((error.blank, error.mistake or "", error.message) if error else ("", "", "")),
        *(row.note, row.source),
        *(points.get(label, "") for label in blanks),
        *(row.sheet.name, row.sheet.code, row.time, "yes" if row.is_counted else "no"),
    ]


def _compute_checksum(data: object) -> str:
    """The prefix stops a spreadsheet from converting the checksum to a number."""
    return "x" + hashlib.sha256(json.dumps(data).encode()).hexdigest()[:12]


def _parse_csv(content: bytes) -> list[list[str]]:
    return [row.cells for row in inputs.parse_delimited_text(content.decode("utf-8-sig"), ",").rows]


class _SavedMarks(NamedTuple):
    records: list[dict[str, Any]]  # a row of a CSV file, or an element of "students"
    is_unedited: bool | None  # None if the file has no checksum


def _parse_marks(content: bytes) -> _SavedMarks:
    if content.lstrip().startswith(b"{"):
        document = storage.read_json(content.decode(), storage.MARKS)
        checksum = document.pop("checksum", None)
        return _SavedMarks(document["students"], checksum and checksum == _compute_checksum(document))
    headings, *rows = _parse_csv(content)
    has_checksum = headings[-len(TRAILING_COLUMNS) :] == TRAILING_COLUMNS
    blank_indices = range(len(storage.MARKS_COLUMNS), len(headings) - len(TRAILING_COLUMNS) * has_checksum)
    # A step may have the name of another column.
    names = [f"blank {heading}" if index in blank_indices else heading for index, heading in enumerate(headings)]
    records = [dict(zip(names, cells, strict=True)) for cells in rows]
    if not has_checksum:
        return _SavedMarks(records, None)
    checksum = _compute_checksum([cells[:-1] for cells in (headings, *rows)])
    return _SavedMarks(records, all(record["checksum"] == checksum for record in records))


def _describe_loss(old: _SavedMarks, new: _SavedMarks) -> str:
    """Return what replacing `old` with `new` would lose, or an empty string."""
    if old.is_unedited is False:
        return "it was edited after `grade` wrote it"
    new_records = defaultdict(list)
    for record in new.records:
        new_records[record["student"]].append(record)
    for record in old.records:
        student, candidates = record["student"], new_records[record["student"]]
        if old.is_unedited is None:  # edits cannot be detected, so every value must reappear
            ignored = ("file", "status") if record["status"] == "missing" else ("file",)
            values = {name: value for name, value in record.items() if value not in ("", None) and name not in ignored}
            if not any(values.items() <= other.items() for other in candidates):
                return f"its row for {student} differs from the new one, and may have been edited"
        elif record["score"] not in ("", None):
            same_sheet = [other for other in candidates if other["sheet"] == record["sheet"]]
            scored = [other for other in same_sheet if other["score"] not in ("", None)]
            if not scored:
                return f"it has a mark for {student} on sheet {record['sheet']}, and the new marks have none"
            # The same file may score less, as it does with a smaller `follow_through`.
            old_score = float(record["score"])
            if not any(float(other["score"]) >= old_score or other["file"] == record["file"] for other in scored):
                return f"it has a higher mark for {student}, from {record['file']}, which was not marked this time"
    return ""
