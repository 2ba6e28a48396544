"""Reading a roster: each student's primary id, display name and other identifiers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from autograd_lite.tutor.worksheets import column_roles, inputs
from autograd_lite.tutor.worksheets.column_roles import ColumnGroup, ColumnRole, join_cells, split_words
from autograd_lite.tutor.worksheets.identity import normalize_identifier
from autograd_lite.tutor.worksheets.inputs import InputTable, TableRow

# Rows that gradebooks and spreadsheets add, as sorted words
PLACEHOLDER_NAMES = {"points possible", "student test", "average overall", "average", "total", "sum"}
UNSUPPORTED_FORMATS = {
    r"\{\\rtf": "RTF",
    r"%PDF": "PDF",
    r'\[\s*["{\]]|\{\s*"': "JSON",
    r"<(!doctype|html|\?xml)": "HTML or XML",
}
EMAIL = column_roles.EMAIL_PATTERN.pattern
ADDRESS_PATTERN = re.compile(rf"[\s,;]*(?:([^<>;@]{{0,200}})<({EMAIL})>|({EMAIL}))[\s,;]*")


@dataclass(frozen=True)
class Student:
    id: str  # the primary identifier, unique in the class
    name: str = ""  # for display
    identifiers: dict[str, str] = field(default_factory=dict)  # by the heading of the roster's column


class Roster(NamedTuple):
    students: list[Student]
    report: list[str]  # the columns that were used, and the rows that were skipped


def read_roster(path: Path, id_column: str | None = None) -> Roster:
    """Read a table, or a list with one student on each line. `id_column` is the heading of the primary identifier."""

    def score_header(cells: Sequence[str]) -> int:
        if id_column is not None and column_roles.find_column(cells, id_column) is not None:
            return 1000 + len(cells)
        roles = [column_roles.classify_heading(cell) for cell in cells]
        return sum(role is not ColumnRole.UNKNOWN for role in roles) * any(role.is_identity for role in roles)

    try:
        content = inputs.read_content(path)
        if path.suffix.lower() == ".xlsx":
            tables, separator = inputs.parse_workbook(content), "\t"
        else:
            text = inputs.decode_text(content)
            _check_text_format(text)
            separator = inputs.choose_delimiter(text, score_header)
            tables = [inputs.parse_delimited_text(text, separator)]
        tables.sort(key=lambda table: inputs.find_header_index(table, score_header) is None)
        if not tables or not tables[0].rows:
            raise ValueError("it is empty; list one student on each line")
        table = InputTable("", [row for row in tables[0].rows if not _is_comment(row)])
        header_index = inputs.find_header_index(table, score_header)
        if header_index is not None and sum(map(bool, table.rows[header_index].cells)) > 1:
            roster = _parse_table(table, header_index, id_column)
        else:
            has_columns = separator == "\t" or path.suffix.lower() in (".csv", ".tsv")
            roster = _parse_list(table, header_index, id_column, separator, has_columns)
    except ValueError as error:
        raise ValueError(f"Cannot read the roster {path}: {error}.") from None
    roster.report.extend(f"Skipped line {row.line_number}, a comment." for row in filter(_is_comment, tables[0].rows))
    roster.report.extend(f"Skipped the worksheet {table.name!r}." for table in tables[1:])
    return roster


def _check_text_format(text: str) -> None:
    for pattern, format_name in UNSUPPORTED_FORMATS.items():
        if re.match(pattern, text.lstrip(), re.IGNORECASE):
            raise ValueError(f"it is {format_name}; save it as plain text with one student on each line, CSV or xlsx")


def _is_comment(row: TableRow) -> bool:
    """A table's first heading may be "#", so a comment has text after the sign."""
    return row.cells[0].startswith("#") and row.cells[0] != "#"


def _is_placeholder(name: str) -> bool:
    return " ".join(sorted(split_words(name))) in PLACEHOLDER_NAMES


def _parse_list(
    table: InputTable, header_index: int | None, id_column: str | None, separator: str, has_columns: bool
) -> Roster:
    """Parse one student, or a list of email addresses, on each line."""
    rows, report, heading = table.rows, [], ""
    header_cells = [] if header_index is None else rows[header_index].cells
    if id_column is not None and column_roles.find_column(header_cells, id_column) is None:
        column_roles.get_id_column_index(max((row.cells for row in rows[:5]), key=len, default=[]), id_column)  # raises
    if header_index is not None:
        line_number, cells = rows[header_index]
        # A student may be called Id, so a heading must be first, or follow a title and an empty line.
        if header_index == 0 or id_column or rows[header_index - 1].line_number < line_number - 1:
            heading = "".join(cells)
            report = [f"Skipped line {row.line_number}, which is above the heading." for row in rows[:header_index]]
            rows = list(inputs.iterate_data_rows(table, header_index))
        else:
            report = [f"Line {line_number}, {''.join(cells)!r}, is a student. If it is a heading, use --id-column."]
    students = []
    for line_number, cells in rows:
        line = " ".join((", " if separator == "," else f"{separator} ").join(filter(None, cells)).split())
        if "@" in line and not ADDRESS_PATTERN.sub("", line):
            for name, address, bare_address in ADDRESS_PATTERN.findall(line):
                email = address or bare_address
                students.append(Student(email, name.strip(" \"'"), {"email": email}))
        elif has_columns and not heading and sum(map(bool, cells)) > 1:
            raise ValueError(
                f"line {line_number} has several columns, but no heading such as id, email or name was found; "
                "add a row of headings, or choose one with --id-column"
            )
        elif split_words(line) and not _is_placeholder(line):
            students.append(Student(line))
        else:
            report.append(f"Skipped line {line_number}, {line!r:.60}, which is not a student.")
    first_id = f" The first is {students[0].id!r:.60}." if students else ""
    summary = f"Students are identified by {heading!r}." if heading else f"Each line is a student.{first_id}"
    return Roster(students, [summary, *report])


def _parse_table(table: InputTable, header_index: int, id_column: str | None) -> Roster:
    headings, rows = table.rows[header_index].cells, list(inputs.iterate_data_rows(table, header_index))
    report = [f"Skipped line {row.line_number}, which is above the headings." for row in table.rows[:header_index]]
    chosen_index = column_roles.get_id_column_index(headings, id_column)
    groups = column_roles.group_identity_columns(_classify_columns(headings, rows))
    name_group = next((group for group, role in groups.items() if role is ColumnRole.NAME), ())
    if chosen_index is not None:
        groups = {(chosen_index,): ColumnRole.ID} | groups
    labels = {group: join_cells(headings, group, " + ") or f"column {group[0] + 1}" for group in groups}

    records: dict[int, dict[ColumnGroup, str]] = {}  # by line number
    for line_number, cells in rows:
        if any(cells[len(headings) :]):
            raise ValueError(f"line {line_number} has more cells than headings; put a cell with a comma in quotes")
        record = {group: value for group in groups if split_words(value := join_cells(cells, group))}
        if record and not any(map(_is_placeholder, [*record.values(), cells[0]])):
            records[line_number] = record
        else:
            report.append(f"Skipped line {line_number}, {next(filter(None, cells))!r:.60}, which is not a student.")

    id_groups = [(chosen_index,)] if chosen_index is not None else list(groups)
    id_group = _choose_id_group(records, {group: labels[group] for group in id_groups})
    students = []
    for line_number, record in records.items():
        group = id_group if id_group in record else next(iter(record))
        if group != id_group:
            report.append(f"Line {line_number} has no {labels[id_group]!r}, so its id is {record[group]!r:.60}.")
        identifiers = {labels[group]: value for group, value in record.items()}
        students.append(Student(record[group], record.get(name_group, ""), identifiers))

    summary = f"Students are identified by {labels[id_group]!r}"
    summary += f" and named by {labels[name_group]!r}." if name_group not in ((), id_group) else "."
    filled_groups = {group for record in records.values() for group in record} - {id_group, name_group}
    if filled_groups:
        summary += f" Answers may also give {', '.join(repr(labels[group]) for group in sorted(filled_groups))}."
    summary += f" The first is {students[0].name or students[0].id!r:.60}."
    return Roster(students, [summary, *report])


def _classify_columns(headings: list[str], rows: list[TableRow]) -> dict[int, ColumnRole]:
    """Return each column's role, from its heading or, where that leaves it open, from its cells."""
    roles = {}
    for index, heading in enumerate(headings):
        role, cells = column_roles.classify_heading(heading), [row.cells[index] for row in rows if row.cells[index]]
        are_distinct = len(set(cells)) == len(cells) > 0
        if role is ColumnRole.STUDENT and 2 * sum(" " in cell or "," in cell for cell in cells) > len(cells):
            role = ColumnRole.NAME
        elif role is ColumnRole.UNKNOWN and are_distinct and all(map(column_roles.EMAIL_PATTERN.fullmatch, cells)):
            role = ColumnRole.EMAIL
        elif index == 0 and column_roles.is_response_counter(headings, cells):
            role = ColumnRole.METADATA
        roles[index] = role
    return roles


def _choose_id_group(records: dict[int, dict[ColumnGroup, str]], labels: dict[ColumnGroup, str]) -> ColumnGroup:
    """Return the first group of `labels` without duplicates, preferring one that every student has."""
    errors, usable_groups = [], []
    for group, label in labels.items():
        first_lines: dict[str, int] = {}
        for line_number, record in records.items():
            if group not in record:
                continue
            if (first_line := first_lines.setdefault(normalize_identifier(record[group]), line_number)) != line_number:
                errors.append(f"{label!r} has {record[group]!r:.60} twice, on lines {first_line} and {line_number}")
                break
        else:
            if first_lines:
                usable_groups.append((len(first_lines) < len(records), group))
    if not usable_groups:
        reason = errors[0] if errors else "no row has an id, an email address or a name"
        raise ValueError(f"{reason}; give each student a unique id, or choose its column with --id-column")
    return min(usable_groups, key=lambda item: item[0])[1]
