"""A sheet as text, HTML, LaTeX, PDF or JSON. Unless `is_solved` is true, no answer goes into any of them."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from importlib import resources
from string import Template

from autograd_lite.notation.escaping import escape_latex_text
from autograd_lite.notation.formatting import format_number, typeset_number
from autograd_lite.tutor.worksheets.schema import Sheet, SheetBlank
from autograd_lite.tutor.worksheets.storage import ANSWERS, KEY, make_header
from autograd_lite.views.exporters.latex import make_latex_document
from autograd_lite.views.markup import Content, Html, render_html

INSTRUCTIONS = "Fill in each blank with a number: exactly, as a fraction, or to three or more significant digits."
LATEX_PREAMBLE = r"""\pagestyle{empty}\large
\newcommand{\blank}[1]{\framebox[3cm]{\rule[-0.5em]{0pt}{1.6em}#1}}
"""


def render_file(sheets: Sequence[Sheet], suffix: str, is_solved: bool) -> bytes:
    """The content of a file with `suffix`. LaTeX and PDF hold any number of sheets, and the other formats one.

    A solved sheet starts with a comment that holds `KEY`, so that `write_file` refuses to replace it.
    """
    match suffix.lower():
        case ".pdf":
            return _render_pdf(sheets, is_solved)
        case ".tex":
            return _render_latex(sheets, is_solved).encode()
        case ".html":
            return _render_page(sheets[0], is_solved).encode()
        case ".txt":
            return render_text(sheets[0], is_solved).encode()
        case ".json":
            return _render_json(sheets[0]).encode()
    raise ValueError(f"A worksheet is saved as .html, .pdf, .tex, .txt or .json, not as {suffix or 'no suffix'}.")


def format_one_line(text: str) -> str:
    """Replace each control character with a space."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_student(sheet: Sheet) -> str:
    """Return the student's display name and id, or the id alone."""
    return f"{sheet.name} ({sheet.student})" if sheet.has_distinct_name else sheet.student


def _format_given(sheet: Sheet) -> list[str]:
    return [f"{name} = {format_number(value, 12)}" for name, value in sheet.given.items()]


def _iterate_sections(sheet: Sheet) -> Iterator[tuple[str, str, list[tuple[int, SheetBlank]]]]:
    """Yield the heading, the instruction and the numbered blanks of each pass."""
    numbered, out = list(enumerate(sheet.questions, start=1)), sheet.steps[-1].name
    yield "Forward pass", "Work out each value.", [(n, blank) for n, blank in numbered if not blank.is_gradient]
    instruction = f"Start from ∂{out}/∂{out} = 1. Multiply upstream gradient by local derivative, and add at a fork."
    yield "Backward pass", instruction, [(n, blank) for n, blank in numbered if blank.is_gradient]


def render_text(sheet: Sheet, is_solved: bool) -> str:
    """Once it is filled in, this is itself a file of answers."""
    lines = [*[f"# {KEY}"] * is_solved, f"# {sheet.title}", f"student: {sheet.student}"]
    lines += [f"name: {sheet.name}"] * sheet.has_distinct_name
    lines += [f"sheet: {sheet.code}", f"# {INSTRUCTIONS}", "", f"# Given {', '.join(_format_given(sheet))}"]
    for heading, instruction, blanks in _iterate_sections(sheet):
        lines += ["", f"# {heading}. {instruction}"]
        lines += [f"{n}. {blank.question} = {format_number(blank.answer) * is_solved}" for n, blank in blanks]
    return "\n".join(map(format_one_line, lines)) + "\n"


def _render_json(sheet: Sheet) -> str:
    document = make_header(ANSWERS) | {"title": sheet.title, "student": sheet.student, "sheet": sheet.code}
    document |= {"name": sheet.name} if sheet.name else {}
    document |= {"given": sheet.given, "questions": [blank.question for blank in sheet.questions]}
    return json.dumps(document | {"answers": dict.fromkeys(sheet.blanks, "")}, ensure_ascii=False, indent=1)


def render_notebook_table(sheet: Sheet) -> str:
    """The blanks, with the labels under which `grade` takes their answers."""
    rows = (
        t'<tr><td><code>{blank.label}</code></td><td style="text-align:left">{blank.question} = ?</td></tr>'
        for blank in sheet.questions
    )
    return render_html(t"<p><b>{sheet.title}</b>: {', '.join(_format_given(sheet))}</p><table>{rows}</table>")


@functools.cache
def _read_resource(name: str) -> Html:
    return Html(resources.files(__package__).joinpath(name).read_text())


def _render_page(sheet: Sheet, is_solved: bool) -> str:
    sections = []
    for heading, instruction, blanks in _iterate_sections(sheet):
        items = [
            t'\n<li value="{n}"><label><span>{blank.question} =</span> <input autocomplete="off" '
            t'data-blank="{blank.label}" value="{format_number(blank.answer) * is_solved}"></label></li>'
            for n, blank in blanks
        ]
        sections.append(t"\n<h2>{heading}</h2>\n<p>{instruction}</p>\n<ol>{items}\n</ol>")
    fields: dict[str, Content] = make_header(ANSWERS) | {
        "title": format_one_line(sheet.title) + " (key)" * is_solved,
        "student": format_one_line(sheet.student),
        "name": t" <b>{format_one_line(sheet.name)}</b>" if sheet.has_distinct_name else None,
        "key_marker": t"<!-- {KEY} -->" if is_solved else None,
        "draft": hashlib.sha256(ascii((sheet.code, sheet.title, is_solved)).encode()).hexdigest()[:16],
        "code": sheet.code,
        "instructions": INSTRUCTIONS,
        "given": [t"<span>{text}</span>" for text in _format_given(sheet)],
        "sections": sections,
        "style": _read_resource("sheet.css"),
        "script": _read_resource("sheet.js"),
    }
    return Template(_read_resource("sheet.html")).substitute({name: render_html(fields[name]) for name in fields})


def _render_latex(sheets: Sequence[Sheet], is_solved: bool) -> str:
    pages = []
    for sheet in sheets:
        student = escape_latex_text(format_student(sheet)) or r"\rule{6cm}{0.4pt}"
        given = r",\quad ".join(rf"\mbox{{{escape_latex_text(text)}}}" for text in _format_given(sheet))
        lines = [rf"\section*{{{escape_latex_text(sheet.title)}{' (key)' * is_solved}}}"]
        lines += [rf"Student: {student} \hfill Sheet \texttt{{{sheet.code}}}\par"]
        lines += [rf"{INSTRUCTIONS}\par", rf"\textbf{{Given}}\quad {given}"]
        for heading, instruction, blanks in _iterate_sections(sheet):
            lines += [rf"\subsection*{{{heading}}}", escape_latex_text(instruction), r"\begin{itemize}\itemsep 0.2em"]
            for n, blank in blanks:
                answer = f"${typeset_number(blank.answer).latex}$" * is_solved
                lines += [rf"\item[{n}.] $\displaystyle {blank.latex} =$ \dotfill\ \blank{{{answer}}}"]
            lines += [r"\end{itemize}"]
        pages.append("\n".join(lines))
    return f"% {KEY}\n" * is_solved + make_latex_document(LATEX_PREAMBLE + "\n\\newpage\n".join(pages))


def _render_pdf(sheets: Sequence[Sheet], is_solved: bool) -> bytes:
    """Needs no TeX. Raises ValueError if no installed font has one of the characters."""
    from autograd_lite.tutor.worksheets.pdf import Paragraph, render_pdf  # which loads ReportLab

    def generate_paragraphs(sheet: Sheet) -> Iterator[Paragraph]:
        yield Paragraph(format_one_line(sheet.title) + " (key)" * is_solved, 17, 25, is_bold=True)
        yield Paragraph(f"Student: {format_one_line(format_student(sheet)) or '_' * 40}", 11, 29)
        yield Paragraph(INSTRUCTIONS, 9.5, 25)
        yield Paragraph("Given", 13, 36, is_bold=True)
        given = (format_one_line(text).replace(" ", "\xa0") for text in _format_given(sheet))
        yield Paragraph(",    ".join(given), 12, 22)
        for heading, instruction, blanks in _iterate_sections(sheet):
            yield Paragraph(heading, 13, 40, is_bold=True)
            yield Paragraph(format_one_line(instruction), 9.5, 17)
            for n, blank in blanks:
                answer = format_number(blank.answer) * is_solved
                yield Paragraph(f"{format_one_line(blank.question)} =", 12, 29.5, number=n, answer=answer)

    documents = [(f"Sheet {sheet.code}", generate_paragraphs(sheet)) for sheet in sheets]
    return render_pdf(documents, format_one_line(sheets[0].title), comment=KEY * is_solved)
