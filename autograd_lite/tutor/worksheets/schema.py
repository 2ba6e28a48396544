"""The records that a key stores, and their JSON form. JSON keys are explicit, so renaming a field changes no file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from autograd_lite.graph import Op
from autograd_lite.graph.broadcast import broadcast_to
from autograd_lite.notation.escaping import make_printable
from autograd_lite.ops import arithmetic, comparison, indexing, reductions, shapes
from autograd_lite.ops.activations import leaky_relu, relu, sigmoid, softplus, tanh
from autograd_lite.ops.classification_losses import binary_cross_entropy_op, binary_cross_entropy_with_logits_op
from autograd_lite.ops.rearrangements import diagonal_op
from autograd_lite.ops.regression_losses import mse_loss_op
from autograd_lite.ops.softmax import log_softmax, logsumexp, softmax
from autograd_lite.tutor.worksheets.storage import KEY, make_header, read_json

# The ops that a key may name. For any other op it stores only the local derivatives.
STORED_OPS: dict[str | None, Op] = {
    function.op.name: function.op
    for function in (
        *(member for module in (arithmetic, comparison, shapes) for member in vars(module).values()),
        *(sigmoid, tanh, relu, leaky_relu, softplus, softmax, log_softmax, logsumexp),
        *(mse_loss_op, binary_cross_entropy_op, binary_cross_entropy_with_logits_op),
        *(reductions.sum, reductions.mean, reductions.spread, broadcast_to, diagonal_op),
        *(indexing.select, indexing.put, indexing.scatter),
    )
    if isinstance(getattr(function, "op", None), Op)
}


@dataclass(frozen=True)
class SheetStep:
    """One operation, stored so that it can be repeated on a student's own numbers."""

    name: str
    op_name: str | None  # None if the op is not in `STORED_OPS`
    operands: list[str | float]  # names and constants
    options: dict[str, Any]
    derivatives: list[float]  # the local derivative for each operand

    @property
    def op(self) -> Op | None:
        return STORED_OPS.get(self.op_name)

    @property
    def complete_options(self) -> dict[str, Any]:
        """`options`, with the default of any that the op gained after the key was written."""
        return (self.op.defaults if self.op else {}) | self.options


@dataclass(frozen=True)
class KnownMistake:
    kind: str
    value: float  # the answer that it leads to
    message: str


@dataclass(frozen=True)
class SheetBlank:
    label: str  # by which answers refer to it: "q", "df/dq"
    variable: str  # whose value or gradient it asks for
    is_gradient: bool
    question: str  # "q = x + y", "∂f/∂q"
    latex: str
    answer: float
    hints: list[str]  # where to look, which rule to use, and the numbers
    mistakes: list[KnownMistake] = field(default_factory=list)


class _PrintableRepr:
    """A mixin for containers of labels. A console may not be able to encode them: v₁ is not in Windows-1252."""

    def __repr__(self) -> str:
        return make_printable(super().__repr__())


class _PrintableList(_PrintableRepr, list[str]): ...


class _PrintableDict(_PrintableRepr, dict[str, float]): ...


@dataclass(frozen=True, repr=False)
class Sheet:
    """One student's exercise and its answers."""

    title: str
    student: str  # the primary identifier
    code: str  # printed on the sheet, so that answers to another sheet are detected
    given: dict[str, float]
    steps: list[SheetStep]
    questions: list[SheetBlank]
    name: str = ""  # the student's display name
    identifiers: dict[str, str] = field(default_factory=dict)  # by the heading of the roster's column

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", _PrintableDict(self.given))

    @property
    def has_distinct_name(self) -> bool:
        return self.name not in ("", self.student)

    @property
    def blanks(self) -> list[str]:
        """The labels of the blanks, in the order of the calculation."""
        return _PrintableList(blank.label for blank in self.questions)

    @property
    def key(self) -> dict[str, float]:
        """The correct answer for each blank."""
        return _PrintableDict({blank.label: blank.answer for blank in self.questions})


# For each kind of record, the attribute that each JSON key holds
JSON_KEYS: dict[type, dict[str, str]] = {
    Sheet: {
        "title": "title", "student": "student", "name": "name", "identifiers": "identifiers", "code": "code",
        "given": "given", "steps": "steps", "questions": "questions",
    },
    SheetStep: {"name": "name", "op": "op_name", "operands": "operands", "options": "options", "slopes": "derivatives"},
    SheetBlank: {
        "label": "label", "of": "variable", "is_gradient": "is_gradient", "question": "question", "latex": "latex",
        "answer": "answer", "hints": "hints", "slips": "mistakes",
    },
    KnownMistake: {"mistake": "kind", "value": "value", "message": "message"},
}  # fmt: skip
NESTED_RECORD_TYPES = {"steps": SheetStep, "questions": SheetBlank, "slips": KnownMistake}  # by JSON key


def _get_json_keys(record_type: type) -> dict[str, str]:
    if keys := JSON_KEYS.get(Sheet if issubclass(record_type, Sheet) else record_type):
        return keys
    raise TypeError(f"A key cannot store a value of type {record_type.__name__}.")


def serialize_key(sheets: Sequence[Sheet]) -> bytes:
    """Return the content of key.json, in the current format version."""

    def encode_record(record: object) -> dict[str, Any]:
        return {json_key: getattr(record, attribute) for json_key, attribute in _get_json_keys(type(record)).items()}

    document = make_header(KEY) | {"sheets": sheets}
    return json.dumps(document, default=encode_record, ensure_ascii=False, indent=1).encode()


def parse_key[S: Sheet](text: str, sheet_type: type[S]) -> list[S]:
    """Return the sheets in a key of any format version."""
    document = read_json(text, KEY)
    if not document["sheets"]:
        raise ValueError("it has no sheets")
    version_1_fields = {"name": "", "identifiers": {}} if float(document.get("version", 1)) == 1 else {}
    return [_decode_record(sheet_type, record | version_1_fields) for record in document["sheets"]]


def _decode_record[R](record_type: type[R], record: dict[str, Any]) -> R:
    def decode_value(json_key: str, value: Any) -> Any:
        if json_key in NESTED_RECORD_TYPES:
            return [_decode_record(NESTED_RECORD_TYPES[json_key], item) for item in value]
        return float(value) if json_key == "answer" else value

    return record_type(**{name: decode_value(key, record[key]) for key, name in _get_json_keys(record_type).items()})
