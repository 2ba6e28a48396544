"""What the stored files share: a format name and a version, and safe spreadsheet cells."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

from autograd_lite.files import KEY_FORMAT

KEY, ANSWERS, MARKS = KEY_FORMAT, "autograd-lite-answers", "autograd-lite-marks"
VERSIONS = {KEY: 2, ANSWERS: 1, MARKS: 1}
MARKS_COLUMNS = ["student", "status", "score", "out_of", "first_wrong", "mistake", "feedback", "note", "file"]


def make_header(kind: str) -> dict[str, Any]:
    return {"format": kind, "version": VERSIONS[kind]}


def detect_format(content: bytes) -> str | None:
    """Return the format name of a JSON or CSV file that this package wrote, from its first bytes, or None."""
    start = content[:200].decode("utf-8-sig", "ignore")
    if match := re.match(r'\s*\{\s*"format":\s*"([\w-]+)"', start):
        return match[1]
    return MARKS if re.findall(r"\w+", start)[: len(MARKS_COLUMNS)] == MARKS_COLUMNS else None


def read_json(text: str, kind: str) -> Any:
    """Answers may be written by hand, so they need no header, and their numbers keep the digits that were typed."""
    try:
        document = json.loads(text, parse_float=str if kind == ANSWERS else None, object_pairs_hook=_make_unique_dict)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    fields = document if isinstance(document, dict) else {}
    if fields.get("format", ANSWERS) != kind:
        raise ValueError(f"its format is {fields.get('format', 'not given')!s:.40}, not {kind}")
    if str(fields.get("version", 1)).removesuffix(".0") not in map(str, range(1, VERSIONS[kind] + 1)):
        raise ValueError(f"it has format version {fields['version']!s:.10}, which needs a newer autograd-lite")
    return document


def _make_unique_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in pairs:
        if name in record and record[name] != value:
            raise ValueError(f"it gives {name!r:.40} twice")
        record[name] = value
    return record


def serialize_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. The BOM tells Excel it is UTF-8."""

    def escape_formula(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")
