"""The input path that rosters and answers share: from paths and archives to bytes, and from bytes to text or rows."""

import contextlib
import csv
import io
import itertools
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NamedTuple

MAX_FILE_SIZE = 5_000_000  # bytes, for one roster or file of answers
MAX_TOTAL_SIZE = 100_000_000  # bytes read from one archive or directory, or unpacked from one workbook
MAX_MEMBER_COUNT = 20_000  # in one archive or directory
MAX_ARCHIVE_DEPTH = 2  # a download may hold a student's own archive
MAX_CELL_COUNT = 1_000_000  # in one table or workbook
MAX_HEADER_OFFSET = 20  # rows above a header
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
ANSWER_SUFFIXES = (".json", ".csv", ".tsv", ".xlsx", ".txt", ".md", "")
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # the last is for an encrypted member


class InputFile(NamedTuple):
    source: str  # the path, as reports show it
    member_path: PurePath  # relative to the directory or archive that was given
    modified: datetime | None
    content: bytes
    error: str = ""  # why `content` could not be read


class TableRow(NamedTuple):
    line_number: int
    cells: list[str]


class InputTable(NamedTuple):
    name: str  # of the worksheet in a workbook that has several; otherwise empty
    rows: list[TableRow]  # without the empty ones


class InputLimitError(ValueError):
    """An archive or a directory exceeds a limit, so none of it is read."""


def read_input_files(path: Path) -> list[InputFile]:
    """Return the file at `path`, or every visible file in the directory or zip archive there."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give a file of answers, a directory or a zip archive.")
    collector = _FileCollector(path)
    for file_path in _walk_directory(path, collector.count_members) if path.is_dir() else [path]:
        member_path = file_path.relative_to(path) if path.is_dir() else PurePath(path.name)
        modified = datetime.fromtimestamp(file_path.stat().st_mtime)
        collector.add_file(InputFile(str(file_path), member_path, modified, b""), lambda: file_path.open("rb"))  # noqa: B023
    return collector.files


def _walk_directory(directory: Path, count_members: Callable[[int], None]) -> list[Path]:
    def raise_error(error: OSError) -> None:
        raise error

    paths = []
    for parent, directory_names, file_names in directory.walk(on_error=raise_error):
        directory_names[:] = itertools.filterfalse(_is_hidden, directory_names)
        count_members(len(directory_names) + len(file_names))
        paths += [parent / name for name in file_names if not _is_hidden(name)]
    return sorted(filter(Path.is_file, paths))


def _is_hidden(name: str) -> bool:
    """Whether an operating system or an editor made the file: `~$` starts the name of an Office lock file."""
    return (name.startswith((".", "~$", "__MACOSX")) and name != "..") or name in ("Thumbs.db", "desktop.ini")


class _FileCollector:
    """Reads files into memory, and enforces the limits on the whole input. No archive is extracted to disk."""

    def __init__(self, root: Path) -> None:
        self.root, self.member_count, self.total_size = root, 0, 0
        self.files: list[InputFile] = []

    def count_members(self, member_count: int) -> None:
        self.member_count += member_count
        if self.member_count > MAX_MEMBER_COUNT:
            raise InputLimitError(f"{self.root} has more than {MAX_MEMBER_COUNT:,} members. Give only the answers.")

    def add_file(self, file: InputFile, open_file: Callable[[], IO[bytes]], depth: int = 0) -> None:
        suffix = file.member_path.suffix.lower()
        try:
            if suffix not in (*ANSWER_SUFFIXES, ".zip"):
                raise ValueError(f"a {suffix} file is not read; hand in .json, .txt, .csv, .tsv or .xlsx")
            with open_file() as stream:
                if suffix != ".zip":
                    self.files.append(file._replace(content=self.read_stream(stream)))
                else:
                    self.add_archive(file, io.BytesIO(self.read_stream(stream)) if depth else stream, depth + 1)
        except InputLimitError:
            raise
        except ARCHIVE_ERRORS as error:
            self.files.append(file._replace(error=f"the zip archive is damaged or encrypted ({error!s:.80})"))
        except (OSError, ValueError) as error:
            self.files.append(file._replace(error=getattr(error, "strerror", None) or str(error)))

    def read_stream(self, stream: IO[bytes]) -> bytes:
        content = stream.read(MAX_FILE_SIZE + 1)
        self.total_size += len(content)
        if self.total_size > MAX_TOTAL_SIZE:
            raise InputLimitError(f"{self.root} holds more than {MAX_TOTAL_SIZE // 10**6} MB. Give only the answers.")
        return _check_file_size(content)

    def add_archive(self, file: InputFile, stream: IO[bytes], depth: int) -> None:
        if depth > MAX_ARCHIVE_DEPTH:
            raise ValueError(f"zip archives are nested more than {MAX_ARCHIVE_DEPTH} deep; extract this one")
        with _open_archive(stream) as archive:
            self.count_members(len(archive.infolist()))
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
                if member.is_dir() or any(map(_is_hidden, name.parts)):
                    continue
                modified = file.modified
                with contextlib.suppress(ValueError):  # some archivers store a date of zeros
                    modified = datetime(*member.date_time)
                member_file = InputFile(f"{file.source}{os.sep}{name}", file.member_path / name, modified, b"")
                self.add_file(member_file, lambda: archive.open(member), depth)  # noqa: B023


def _open_archive(stream: IO[bytes]) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(stream)
    # zipfile bounds the memory of one read only for these two methods.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
        raise ValueError("the zip archive uses a compression method other than Deflate; extract it first")
    return archive


def _check_file_size(content: bytes) -> bytes:
    if len(content) > MAX_FILE_SIZE:
        raise ValueError(f"it is larger than {MAX_FILE_SIZE // 10**6} MB")
    return content


def read_content(path: Path) -> bytes:
    """Return the bytes of one file of at most `MAX_FILE_SIZE`."""
    with path.open("rb") as stream:
        return _check_file_size(stream.read(MAX_FILE_SIZE + 1))


def decode_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252."""
    import chardet

    encoding = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=MAX_FILE_SIZE)["encoding"]
    if encoding is None:
        raise ValueError("it is not a text file; save it as UTF-8 text or as .xlsx")
    return content.decode(encoding)


def choose_delimiter(text: str, score_header: Callable[[Sequence[str]], int]) -> str:
    """Return the delimiter with which one of the first rows of `text` has the highest `score_header`."""

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        lines = itertools.islice(filter(str.strip, io.StringIO(text, newline=None)), MAX_HEADER_OFFSET)
        rows = csv.reader((line[:5000] for line in lines), delimiter=delimiter, skipinitialspace=True)
        return max(((score_header(cells), len(cells)) for cells in rows), default=(0, 0))

    return max("\t,;|", key=score_delimiter)


def parse_delimited_text(text: str, delimiter: str) -> InputTable:
    """Parse CSV strictly, because a lenient parser merges every row after a stray quotation mark into one cell."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line_number = [], 1
    try:
        for cells in reader:
            rows.append(TableRow(line_number, cells))
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line_number} is not valid CSV ({error}); check its quotation marks") from None
    return _make_table("", rows)


def parse_workbook(content: bytes) -> list[InputTable]:
    """Return a table for each worksheet of an xlsx file that is not empty. A formula gives its stored result."""
    from openpyxl import load_workbook

    tables, cell_count = [], 0
    try:
        with _open_archive(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TOTAL_SIZE:
                raise InputLimitError(f"it unpacks to more than {MAX_TOTAL_SIZE // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not needed
            results, formulas = (load_workbook(io.BytesIO(content), True, data_only=flag) for flag in (True, False))
            for worksheet, formula_sheet in zip(results.worksheets, formulas.worksheets, strict=True):
                worksheet.reset_dimensions()  # some exporters store a wrong size
                formula_sheet.reset_dimensions()
                rows = []
                row_pairs = zip(worksheet.rows, formula_sheet.values, strict=True)
                for line_number, (cells, sources) in enumerate(row_pairs, start=1):
                    if (cell_count := cell_count + max(len(cells), 1)) > MAX_CELL_COUNT:
                        raise InputLimitError(f"it has more than {MAX_CELL_COUNT:,} cells")
                    rows.append(TableRow(line_number, list(map(_format_cell, cells, sources))))
                tables.append(_make_table(worksheet.title, rows))
    except InputLimitError as error:
        raise ValueError(f"{error}; delete the unused rows and columns") from None
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise ValueError(f"it is not a valid xlsx workbook ({error!s:.80}); save it again, with no password") from None
    tables = [table for table in tables if table.rows]
    return tables if len(tables) > 1 else [table._replace(name="") for table in tables]


def _format_cell(cell: Any, source: object) -> str:
    """Return the text of `cell`. A formula that no spreadsheet has computed gives its `source`, so it is not lost."""
    value = source if cell.value is None and cell.data_type != "str" else cell.value  # "str": its result is ""
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _make_table(name: str, rows: Iterable[TableRow]) -> InputTable:
    stripped_rows = (TableRow(line_number, [cell.strip() for cell in cells]) for line_number, cells in rows)
    return InputTable(name, [row for row in stripped_rows if any(row.cells)])


def find_header_index(table: InputTable, score_header: Callable[[Sequence[str]], int]) -> int | None:
    """Return the index of the first row with the highest positive `score_header`, or None."""
    scores = [score_header(row.cells) for row in table.rows[:MAX_HEADER_OFFSET]]
    return scores.index(max(scores)) if any(scores) else None


def iterate_data_rows(table: InputTable, header_index: int) -> Iterator[TableRow]:
    """Yield the rows below the header, padded to its width. A repeated header is omitted."""
    headings = table.rows[header_index].cells
    if len(headings) * len(table.rows) > MAX_CELL_COUNT:
        raise ValueError(f"it has more than {MAX_CELL_COUNT:,} cells; delete the unused rows and columns")
    for line_number, cells in table.rows[header_index + 1 :]:
        if [cell.lstrip("\ufeff") for cell in cells] != headings:
            yield TableRow(line_number, cells + [""] * (len(headings) - len(cells)))
