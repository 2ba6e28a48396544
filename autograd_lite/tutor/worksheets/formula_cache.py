"""Reusing formulas between the sheets of a class. They differ only in their numbers, and deriving a formula is slow."""

from autograd_lite.tracing import Recording, get_formulas
from autograd_lite.tutor.worksheets.schema import STORED_OPS

# The cached properties that hold symbols and no values
VERTEX_FORMULAS = ("formula", "title", "gradient_symbol")
EDGE_FORMULAS = ("local", "rule")


class FormulaCache:
    """Keeps the first recording of each graph structure, whose formulas are derived when they are first used."""

    def __init__(self) -> None:
        self.recordings: dict[str, Recording] = {}

    def copy_formulas_to(self, recording: Recording) -> None:
        """Give `recording` the formulas that an earlier recording of the same structure has derived."""
        structure = _describe_structure(recording)
        if structure is None or (template := self.recordings.setdefault(structure, recording)) is recording:
            return
        for source, target in zip(template.vertices, recording.vertices, strict=True):
            _copy_cached_properties(source, target, VERTEX_FORMULAS)
            for source_edge, target_edge in zip(source.inputs, target.inputs, strict=True):
                _copy_cached_properties(get_formulas(source_edge), get_formulas(target_edge), EDGE_FORMULAS)


def _copy_cached_properties(source: object, target: object, names: tuple[str, ...]) -> None:
    vars(target).update((name, vars(source)[name]) for name in names if name in vars(source))


def _describe_structure(recording: Recording) -> str | None:
    """Return everything that the formulas depend on, or None for a custom op, whose rule may branch on a value."""
    structure = []
    for node in recording.nodes:
        if node.op is not None and node.op not in STORED_OPS.values():
            return None
        operands = [
            vertex.name if (vertex := recording.get_operand(node, index)) else value
            for index, value in enumerate(node.input_values if node.op else ())
        ]
        structure.append((recording.get_vertex(node).name, node.op and (node.op.name, node.options), operands))
    return repr(structure)
