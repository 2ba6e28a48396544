"""`Worksheet`, the public interface of one sheet, and the functions that create, save and load sheets."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from autograd_lite.files import write_file
from autograd_lite.notation.escaping import make_printable
from autograd_lite.notation.style import CODE_STYLE
from autograd_lite.tensor import Tensor
from autograd_lite.tracing import record_pass
from autograd_lite.tutor.worksheets import rendering
from autograd_lite.tutor.worksheets.answer_text import parse_answer_text
from autograd_lite.tutor.worksheets.blank_labels import make_blank_finder
from autograd_lite.tutor.worksheets.formula_cache import FormulaCache
from autograd_lite.tutor.worksheets.grading import Marks, grade_answers
from autograd_lite.tutor.worksheets.questions import make_questions
from autograd_lite.tutor.worksheets.schema import Sheet, parse_key, serialize_key
from autograd_lite.tutor.worksheets.variants import generate_variants, make_choices

DEFAULT_TITLE = "Backpropagation by hand"


class Worksheet(Sheet):
    """One student's exercise and its answers. Create one with `al.worksheet`."""

    def hint(self, blank: str | int, level: int = 1) -> str:
        """Level 1 says where to look, 2 which rule to use, and 3 gives the numbers."""
        question = make_blank_finder(self)(blank)
        if question is None:
            raise ValueError(f"There is no blank {blank!r}. The blanks are {', '.join(self.blanks)}.")
        if level not in (1, 2, 3):
            raise ValueError(f"A hint's level is 1, 2 or 3, not {level!r}.")
        return make_printable(question.hints[level - 1])

    def grade(self, answers: Mapping[Any, Any] | Sequence[Any] | str, follow_through: float = 1) -> Marks:
        """Grade answers that are given by label, in order, or as lines of text such as `df/dx = −4`.

        A correct step on the student's own earlier, wrong number earns `follow_through` of a mark.
        """
        parsed_answers, unparsed_lines = parse_answer_text(self, answers) if isinstance(answers, str) else (answers, [])
        marks = grade_answers(self, parsed_answers, follow_through)
        return dataclasses.replace(marks, ignored=marks.ignored + unparsed_lines)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the student's sheet, which holds no answers: html, pdf, tex, txt or json, by the suffix of `path`."""
        return write_file(Path(path), rendering.render_file([self], Path(path).suffix, is_solved=False))

    def save_key(self, path: str | os.PathLike[str]) -> Path:
        """Write the key to a new file: json for grading, or the solved sheet as html, pdf, tex or txt."""
        return save_key([self], Path(path))

    def __repr__(self) -> str:
        return make_printable(rendering.render_text(self, is_solved=False))

    def _repr_html_(self) -> str:
        return rendering.render_notebook_table(self)


def worksheet(
    fn: Callable[..., Tensor],
    seed: int = 0,
    *,
    values: Mapping[str, Any] | None = None,
    title: str = DEFAULT_TITLE,
    student: str = "",
) -> Worksheet:
    """An exercise in backpropagation on `fn`, a function of named numbers. Each seed chooses its own numbers.

    `values` gives an input a list to choose from, or one fixed number.

    >>> sheet = al.worksheet(lambda x, y, z: (x + y).named("q") * z, seed=1)
    >>> sheet.blanks
    ['q', 'f', 'df/dq', 'df/dx', 'df/dy', 'df/dz']
    >>> sheet.grade(sheet.key).score
    6
    """
    return make_worksheets(fn, [student], seed, values=values, title=title)[0]


def make_worksheets(
    fn: Callable[..., Tensor],
    students: Sequence[str],
    seed: int = 0,
    *,
    values: Mapping[str, Any] | None = None,
    title: str = DEFAULT_TITLE,
) -> list[Worksheet]:
    """A sheet for each student, no two with the same numbers.

    >>> [sheet.student for sheet in make_worksheets(lambda x, y: x * y + x, ["s1", "s2"])]
    ['s1', 's2']
    """
    variants, formula_cache, sheets = generate_variants(fn, make_choices(fn, values), seed), FormulaCache(), []
    for student, (numbers, out, inputs) in zip(students, variants, strict=False):
        recording = record_pass(out, variables=inputs, style=CODE_STYLE)
        location, names = recording.output.source_location, {vertex.name for vertex in recording.vertices}
        if not (out.name or (location and location.variable) or "f" in names):
            recording = record_pass(out.named("f"), variables=inputs, style=CODE_STYLE)
        formula_cache.copy_formulas_to(recording)
        steps, blanks = make_questions(recording)
        # `fn` may also use tensors from an enclosing scope, and the student must be given their values.
        given = numbers | {vertex.name: float(vertex.value) for vertex in recording.vertices if vertex.op is None}
        digest = hashlib.sha256(ascii((student, numbers, [blank.question for blank in blanks])).encode()).digest()
        code = "".join("BCDFGHJKLMNPQRSTVWXZ"[byte % 20] for byte in digest[:6])  # never a word, a number or a date
        sheets.append(Worksheet(str(title), str(student), code, given, steps, blanks))
    if len(sheets) < len(students):
        raise ValueError(
            f"Only {len(sheets)} of {len(students)} variants could be made on which no known mistake gives the "
            "right answer. Allow the inputs more values, or add an input."
        )
    return sheets


def save_key(sheets: Sequence[Sheet], path: Path) -> Path:
    """A key may be the only record of what students were asked, so it never replaces a file."""
    is_json = path.suffix.lower() == ".json"
    content = serialize_key(sheets) if is_json else rendering.render_file(sheets, path.suffix, is_solved=True)
    try:
        return write_file(path, content, overwrite=False)
    except FileExistsError:
        raise FileExistsError(f"{path} already exists, and a key is never written over a file.") from None


def load_key(path: str | os.PathLike[str]) -> list[Worksheet]:
    """The sheets in a stored key, or in the `key.json` of a class's directory."""
    path = Path(path).expanduser()
    path = path / "key.json" if path.is_dir() else path
    try:
        return parse_key(path.read_text("utf-8-sig"), Worksheet)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a worksheet key, or is damaged: {error}") from None
