"""Finding the sheet of the student whom a submission names, by any identifier that the key holds."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from autograd_lite.tutor.worksheets.column_roles import split_words
from autograd_lite.tutor.worksheets.schema import Sheet

MAX_NAME_WORD_COUNT = 10
MIN_PATH_NUMBER_LENGTH = 5  # shorter numbers in a path are more often a date, a week or a copy number than an id


class Evidence(NamedTuple):
    """One statement of whose a submission is."""

    description: str  # "'Email' is 'ana@example.edu'"
    candidates: frozenset[int]  # the indices of the sheets that it fits


def normalize_identifier(identifier: str) -> str:
    """Remove what typing or a spreadsheet changes: case, spacing, a leading apostrophe, leading zeros and `.0`."""
    text = " ".join(unicodedata.normalize("NFKC", identifier).casefold().split()).lstrip("'")
    return match[1] if (match := re.fullmatch(r"0*(\d{1,40}?)(\.0+)?", text)) else text


class StudentIndex:
    """Maps identifiers to sheets. An identifier that several students share maps to all of their sheets."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets = sheets
        self.by_code = {sheet.code: index for index, sheet in enumerate(sheets)}
        self.by_identifier: defaultdict[str, set[int]] = defaultdict(set)
        self.by_words: defaultdict[str, set[int]] = defaultdict(set)
        for index, sheet in enumerate(sheets):
            self.by_words[sheet.code.casefold()].add(index)
            for identifier in filter(None, {sheet.student, sheet.name, *sheet.identifiers.values()}):
                self.by_identifier[normalize_identifier(identifier)].add(index)
                words = split_words(identifier)[:MAX_NAME_WORD_COUNT]
                # Rotations make "Ruiz, Ana" and "ruizana" match "Ana Ruiz".
                for start in range(len(words) if all(map(str.isalpha, words)) else 1):
                    self.by_words["".join(words[start:] + words[:start])].add(index)

    def find_candidates(self, value: str) -> frozenset[int]:
        """Return the indices of the sheets that have the identifier `value`."""
        candidates = self.by_identifier.get(normalize_identifier(value))
        if not candidates and any(map(str.isalpha, value)):
            candidates = self.by_words.get("".join(split_words(value)))
        return frozenset(candidates or ())

    def match_value(self, heading: str, value: str) -> Evidence:
        return Evidence(f"{heading!r:.60} is {value!r:.60}", self.find_candidates(value))

    def match_path(self, path: PurePath) -> list[Evidence]:
        """Match each run of words in `path` that is an identifier or a sheet code, and not part of a longer one."""
        evidence = []
        for component in (*path.parent.parts, path.stem):
            words, matched_end = split_words(component), 0
            for start in range(len(words)):
                for end in range(min(len(words), start + MAX_NAME_WORD_COUNT), max(start, matched_end), -1):
                    text = "".join(words[start:end])
                    if text in self.by_words and not (text.isdigit() and len(text) < MIN_PATH_NUMBER_LENGTH):
                        description = f"the path has {' '.join(words[start:end])!r}"
                        evidence.append(Evidence(description, frozenset(self.by_words[text])))
                        matched_end = end
                        break
        return evidence

    def find_owner(self, evidence: Sequence[Evidence]) -> int:
        """Return the index of the one sheet that fits all of `evidence`. A value that fits no sheet is disregarded."""
        matches = sorted((item for item in evidence if item.candidates), key=lambda item: len(item.candidates))
        if not matches:
            if len(self.sheets) == 1 and not self.sheets[0].student:
                return 0
            if evidence:
                descriptions = " and ".join(item.description for item in evidence[:3])
                raise LookupError(f"{descriptions}, which is not on the roster; give an id that the roster had")
            raise LookupError("it does not name its student; add the id to the row, the file or the file's name")
        first, candidates = matches[0], matches[0].candidates
        for other in matches[1:]:
            if candidates.isdisjoint(other.candidates):
                raise LookupError(
                    f"{first.description} ({self._format_students(candidates)}), but {other.description} "
                    f"({self._format_students(other.candidates)}); correct one, or choose a column with --id-column"
                )
            candidates &= other.candidates
        if len(candidates) > 1:
            raise LookupError(f"{first.description}, which fits {self._format_students(candidates)}; add the id")
        return min(candidates)

    def _format_students(self, indices: frozenset[int]) -> str:
        return " and ".join(f"student {self.sheets[index].student}" for index in sorted(indices)[:5])
