"""A step sequence as Unicode text."""

from autograd_lite.tracing import StepSequence
from autograd_lite.views.exporters.sections import iterate_sections


def export_text(steps: StepSequence, max_step_count: int | None) -> str:
    paragraphs = []
    for heading, rows, step in iterate_sections(steps, max_step_count):
        lines = (f"  {row.formula}" + (f"  ({row.note})" if row.note else "") for row in rows)
        paragraphs.append(step.to_text() if step else "\n".join([heading, *lines]))
    return "\n\n".join(paragraphs) + "\n"
