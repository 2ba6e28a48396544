"""A step sequence as Markdown, with its formulas between dollar signs."""

import re

from autograd_lite.notation.escaping import escape_control_characters
from autograd_lite.notation.formatting import Formula
from autograd_lite.tracing import StepSequence
from autograd_lite.views.exporters.sections import format_title, iterate_sections


def export_markdown(steps: StepSequence, max_step_count: int | None) -> str:
    lines = [f"# {_escape_text(format_title(steps))}"]
    for heading, rows, step in iterate_sections(steps, max_step_count):
        lines += ["", f"## {_escape_text(heading)}", ""]
        if step and step.source_location and step.source_location.code:
            code = escape_control_characters(step.source_location.code)
            lines += [f"Line {step.source_location.line}:", "", f"    {code}", ""]
        if step and step.forward_formula:
            lines += [f"Forward was: {_format_formula(step.forward_formula)}", ""]
        for row in rows:
            label, note = row.label and f"**{row.label}** ", row.note and f" ({_escape_text(row.note)})"
            lines.append(f"- {label}{_format_formula(row.formula)}{note}")
    return "\n".join(lines) + "\n"


def _escape_text(text: str) -> str:
    return re.sub(r"[\\`*_{}\[\]<>#|$&~!]", r"\\\g<0>", escape_control_characters(text))


def _format_formula(formula: Formula) -> str:
    # Markdown is parsed before the LaTeX is, so nothing in the formula may look like a tag or a link.
    latex = formula.latex.replace("<", r"\lt ").replace(">", r"\gt ").replace("](", "]{}(")
    return f"${latex.strip()}$"
