"""A step sequence as JSON. Stored files depend on these keys, so each is written out, whatever its attribute's name."""

import json
from typing import Any

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.tracing import Mode, Step, StepSequence, Vertex
from autograd_lite.tracing.steps import BackwardStep, SeedStep, TangentStep, UpdateStep

FORMAT_VERSION = 1
MAX_ELEMENT_COUNT = 10_000  # of an array that is written in full


def export_json(steps: StepSequence) -> str:
    document = {
        "format": "autograd-lite trace",
        "version": FORMAT_VERSION,
        "mode": steps.mode,
        "output": steps.recording.output.id,
        "wrt": steps.wrt and steps.wrt.id,
        "lr": steps.lr,
        "vertices": [_encode_vertex(vertex, steps.mode is Mode.REVERSE) for vertex in steps.recording.vertices],
        "steps": [_encode_step(step) for step in steps],
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _encode_vertex(vertex: Vertex, with_gradient: bool) -> dict[str, Any]:
    source = vertex.source_location
    return {
        "id": vertex.id,
        "name": vertex.name,
        "symbol": vertex.symbol.text,
        "role": vertex.role,
        "op": vertex.op and vertex.op.name,
        "inputs": [edge.input.id for edge in vertex.inputs],
        "shape": vertex.shape,
        "value": _encode_array(vertex.value),
        "gradient": _encode_array(vertex.gradient) if with_gradient else None,
        "module": vertex.module,
        "source": source and {"line": source.line, "code": source.code, "function": source.function},
    }


def _encode_step(step: Step) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": step.kind, "heading": step.heading, "vertex": step.vertex.id}
    match step:
        case BackwardStep(edge=edge):
            fields |= {"input": edge.input.name, "output": edge.output.name, "slot": edge.input_index}
            fields["complete"] = edge.is_last_use
            arrays = {"upstream": step.upstream, "contribution": step.contribution, "total": step.total}
        case UpdateStep():
            arrays = {"value": step.value, "gradient": step.gradient, "new_value": step.new_value}
        case TangentStep():
            arrays = {"value": step.value, "tangent": step.tangent}
        case SeedStep():
            arrays = {"answer": step.answer}
        case _:
            arrays = {"value": step.value}
    fields |= {key: _encode_array(array) for key, array in arrays.items()}
    lines = [
        {"label": line.kind, "text": line.formula.text, "latex": line.formula.latex, "note": line.note}
        for line in step.lines
    ]
    return fields | {"formula": step.formula, "lines": lines}


def _encode_array(value: Array | None) -> Any:
    """Return nested lists. JSON has no NaN or infinity, so those are strings that `float` parses."""
    if value is None:
        return None
    array = np.asarray(value)
    if array.size > MAX_ELEMENT_COUNT:
        with np.errstate(all="ignore"):
            statistics = {"min": array.min(), "max": array.max(), "mean": array.mean()}
        return {key: _encode_array(statistic) for key, statistic in statistics.items()}
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), array.astype(str).astype(object)).tolist()
