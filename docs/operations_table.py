"""Rewrites the tables in operations.md by running every backward rule: python -m docs.operations_table"""

import random
from collections import defaultdict
from pathlib import Path

import numpy as np

import autograd_lite as al
from autograd_lite.graph.dispatch import make_dispatcher
from autograd_lite.graph.traversal import sort_topologically
from autograd_lite.tracing.formulas import get_formulas
from autograd_lite.tracing.recording import record_pass
from tests.ops.op_infos.core import DIFFERENTIABLE_OP_INFOS

PAGE_PATH = Path(__file__).with_name("operations.md")
MARKER = "<!-- The rest of this page is generated: python -m docs.operations_table -->\n"
EXAMPLE_COUNT = 100  # for each entry of the table of ops
# By module. Any other module is its own section.
SECTION_TITLES = {
    "comparison": "Masks", "linalg": "Linear algebra", "einsum": "Linear algebra",
    "matrices": "Linear algebra", "rearrangements": "Shapes", "sorting": "Reductions",
    "broadcast": "Shapes", "cross_entropy": "Classification losses",
    "cumulative": "Reductions", "statistics": "Reductions",
}  # fmt: skip


def score_simplicity(node):
    """Prefer an example that reads like a textbook's: matrices, no broadcasting, the default options."""
    arrays = [value for value in node.input_values if isinstance(value, np.ndarray | np.generic)]
    defaults = {"reduction": "mean", "beta": 1, "p": 2, "dims": (1, 0), **node.op.defaults}
    return (
        all(min(array.shape, default=2) > 1 for array in arrays),
        sum(input_node is not None for input_node in node.inputs),
        node.options.get("index") != (),
        -len(repr(node.options.get("index"))),
        -sum(abs(array.ndim - 2) for array in arrays),
        sum(np.array_equal(node.options.get(name), value) for name, value in defaults.items()),
        -len(repr([value for name, value in node.options.items() if name not in node.op.hidden_parameters])),
    )


def find_simplest_nodes():
    """For each op, the simplest node that the tests' table of ops records."""
    nodes_by_op = defaultdict(list)
    for info in DIFFERENTIABLE_OP_INFOS:
        choose = random.Random(info.name).choice
        for _ in range(EXAMPLE_COUNT):
            arrays, options, _ = info.make_example(choose)
            output, _ = info.run_example(arrays, options)
            for node in sort_topologically([output._node]):
                nodes_by_op[node.op].append(node)
    return [max(nodes, key=score_simplicity) for op, nodes in nodes_by_op.items() if op is not None]


def get_module_name(op):
    return op.forward.__module__.rpartition(".")[2]


def format_row(node):
    """Run the op again on inputs that are named as in its source, and print the rule of each edge."""
    op, values = node.op, node.input_values
    names = list("abc"[: len(values)]) if op.is_variadic else op.input_names
    if get_module_name(op) in ("arithmetic", "comparison", "special_functions"):  # elementwise, so omit broadcasting
        values = [np.broadcast_to(v, node.output_value.shape) if hasattr(v, "shape") else v for v in values]
    operands = [
        value if value is None or type(value) in (int, float) else al.tensor(value, input_node is not None, name=name)
        for name, value, input_node in zip(names, values, node.inputs, strict=True)
    ]
    out = make_dispatcher(op)(*operands, **node.options).named("out")
    vertex = record_pass((out * np.full(out.shape, 2.0)).sum().named("L"), variables={}).get_vertex(out)
    formulas_by_input = {edge.input.name: get_formulas(edge) for edge in vertex.inputs if edge.carries_gradient}
    rules = [
        f"∂L/∂{name} = {formulas.rule}" + (f", where {formulas.where}" if formulas.where else "")
        for name, formulas in formulas_by_input.items()
    ]
    sentences = dict.fromkeys(formulas.intuition for formulas in formulas_by_input.values() if formulas.intuition)
    cells = f"`{op.name}`", f"`{vertex.title}`", "<br>".join(f"`{rule}`" for rule in rules), "<br>".join(sentences)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def render_page():
    """The introduction of operations.md, followed by the current tables."""
    sections = defaultdict(lambda: "| Op | Forward | Backward | In words |\n|---|---|---|---|\n")
    for node in find_simplest_nodes():
        module_name = get_module_name(node.op)
        sections[SECTION_TITLES.get(module_name, module_name.replace("_", " ").capitalize())] += format_row(node)
    introduction, _ = PAGE_PATH.read_text().split(MARKER)
    return introduction + MARKER + "".join(f"\n## {title}\n\n{table}" for title, table in sections.items())


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page())
