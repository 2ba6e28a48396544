"""What a column holds, judged by the words of its heading. Rosters and submissions share this vocabulary."""

import enum
import functools
import re
import unicodedata
from collections.abc import Sequence

type ColumnGroup = tuple[int, ...]  # the indices of the columns that together hold one identifier


class ColumnRole(enum.IntEnum):
    """The roles that identify a student come first, in the order of preference for the primary identifier."""

    STUDENT = enum.auto()  # holds ids or names
    STUDENT_ID = enum.auto()
    ID = enum.auto()
    USERNAME = enum.auto()
    EMAIL = enum.auto()
    NAME = enum.auto()
    GIVEN_NAME = enum.auto()
    FAMILY_NAME = enum.auto()
    SHEET_CODE = enum.auto()
    TIME = enum.auto()
    COMMENT = enum.auto()
    METADATA = enum.auto()  # written by the exporting program, not by a student
    UNKNOWN = enum.auto()

    @property
    def is_identity(self) -> bool:
        return self <= ColumnRole.FAMILY_NAME


FILLER_WORDS = {"what", "is", "your", "please", "enter", "the", "of", "s", "here"}
# Matched against the whole heading, in lower case, without accents, punctuation or filler words. The first match wins.
ROLE_PATTERNS = {
    ColumnRole.SHEET_CODE: r"(work)?sheet( ?(code|id))?",
    ColumnRole.COMMENT: r"(.* )?(comments?|working|notes?|remarks?|explanation|kommentar|bemerkung(en)?)( .*)?",
    ColumnRole.TIME: r"(.* )?(time ?stamp|time|date|submitted|started|completed|saved|zeitstempel|datum)( .*)?",
    ColumnRole.METADATA: r"(.* )?(section|groups?|gruppen?|course|class|team|phone|assignment|attempts?|state"
    r"|status|score|points?|grade|marks?|feedback|(in)?correct|right answer|(question|response|submission) id"
    r"|access|availability|out|total|format|version|title|given(?! ?name)|questions)( .*)?",
    # Another person's identifier
    ColumnRole.UNKNOWN: r"(.* )?(partner|parent|instructor|teacher|advis[eo]r|tutor|question|file)( .*)?",
    ColumnRole.GIVEN_NAME: r"(student )?((first|given|fore) ?names?|first|vorname|prenom|voornaam)",
    ColumnRole.FAMILY_NAME: r"(student )?((last|family|sur) ?name|last|nachname|familienname|nom de famille|apellidos?"
    r"|achternaam|cognome)",
    ColumnRole.STUDENT: r"students?",
    ColumnRole.STUDENT_ID: r"student ?(id|number|no|nr)( number)?|matrikel ?(nummer|nr)",
    ColumnRole.EMAIL: r"(\D* )?(e ?mail|mail|courriel|correo)( ?(address|adresse)|s)?( \D*)?",
    ColumnRole.USERNAME: r"(\D* )?(user ?name|user|login|log in|net ?id|benutzername|anmeldename)( id)?",
    ColumnRole.ID: r"(\D* )?(ids?|[su]id|user ?id|identifier|number|nummer|numero)",
    ColumnRole.NAME: r"((student|full|display|preferred) ?)?names?|participants?|learners?|nom|nombre|nome|naam",
}
EMAIL_PATTERN = re.compile(r"[^\s@<>,;]{1,64}@[^\s@<>,;]{1,255}")
MAX_HEADING_LENGTH = 200


def split_words(text: str) -> list[str]:
    """Return the runs of letters and digits in `text`, in lower case and without accents."""
    characters = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in characters if not unicodedata.combining(c)))


@functools.lru_cache(maxsize=4096)
def classify_heading(heading: str) -> ColumnRole:
    """Return the role that `heading` names.

    >>> [classify_heading(heading).name for heading in ("What is your student ID?", "E-Mail-Adresse", "section_id")]
    ['STUDENT_ID', 'EMAIL', 'METADATA']
    """
    if len(heading) > MAX_HEADING_LENGTH or "∂" in heading or EMAIL_PATTERN.search(heading):
        return ColumnRole.UNKNOWN
    text = " ".join(word for word in split_words(re.sub(r"\([^()]*\)", "", heading)) if word not in FILLER_WORDS)
    return next((role for role, pattern in ROLE_PATTERNS.items() if re.fullmatch(pattern, text)), ColumnRole.UNKNOWN)


def find_column(headings: Sequence[str], name: str) -> int | None:
    """Return the index of the heading that equals `name`, or else differs only in case, spacing and punctuation."""
    if name in headings:
        return headings.index(name)
    target, *normalized = ("".join(split_words(heading)) for heading in (name, *headings))
    return normalized.index(target) if target and target in normalized else None


def get_id_column_index(headings: Sequence[str], id_column: str | None) -> int | None:
    """Return the index of the column that the user chose, if any. Raise ValueError if there is no such column."""
    index = None if id_column is None else find_column(headings, id_column)
    if id_column is not None and index is None:
        choices = ", ".join(map(repr, headings))
        raise ValueError(f"it has no column {id_column!r}; give --id-column one of {choices:.300}")
    return index


def is_response_counter(headings: Sequence[str], first_column: Sequence[str]) -> bool:
    """Whether the first column numbers a form's responses: small increasing integers headed "ID", beside a time."""
    if split_words(headings[0]) != ["id"] or ColumnRole.TIME not in map(classify_heading, headings):
        return False
    numbers = [int(cell) for cell in first_column if re.fullmatch(r"[1-9][0-9]{0,4}", cell)]
    is_increasing = len(numbers) == len(first_column) and numbers == sorted(set(numbers))
    return is_increasing and max(numbers, default=0) <= 2 * len(numbers) + 20


def group_identity_columns(roles: dict[int, ColumnRole]) -> dict[ColumnGroup, ColumnRole]:
    """Return the column indices of each identifier, best first. A given name and a family name form one identifier."""
    columns = {role: index for index, role in reversed(roles.items())}
    # Beside one half of a name, "Name" is the other.
    given = columns.get(ColumnRole.GIVEN_NAME, columns.get(ColumnRole.NAME))
    family = columns.get(ColumnRole.FAMILY_NAME, columns.get(ColumnRole.NAME))
    full_name = (given, family) if given is not None and family is not None and given != family else ()
    groups: dict[ColumnGroup, ColumnRole] = {full_name: ColumnRole.NAME} if full_name else {}
    for index, role in roles.items():
        if role.is_identity and index not in full_name:
            groups[(index,)] = min(role, ColumnRole.NAME)
    return dict(sorted(groups.items(), key=lambda item: item[1]))


def join_cells(cells: Sequence[str], indices: Sequence[int], separator: str = " ") -> str:
    """Return the cells at `indices` as one line."""
    return " ".join(separator.join(cells[index] for index in indices if cells[index]).split())
