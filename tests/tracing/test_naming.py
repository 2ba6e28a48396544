"""Where names come from, and that no two tensors share one."""

import contextlib
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.graph import origins
from autograd_lite.graph.hooks import node_hooks
from autograd_lite.graph.origins import find_originals
from autograd_lite.tracing.recording import record_pass


def list_names(out, **options):
    return [vertex.name for vertex in record_pass(out, **options).vertices]


def list_titles(out):
    return [step.vertex.title.text for step in al.trace(out).forward]


def test_name_priority_is_explicit_then_variable_then_generated():
    x, y = al.variable(1.0, name="given"), al.variable(2.0)
    f = ((x + y) * 2).sin()
    assert list_names(f) == ["given", "y", "v₁", "v₂", "f"]


def test_data_tensors_and_numpy_arrays_are_named():
    X, labels, scale = np.arange(6).reshape(3, 2), al.tensor([1.0, 2, 3]), al.tensor(2.0)
    w = al.variable([1.0, 2.0])
    L = (X @ w * (X @ w) - labels * w[0] * scale + np.ones(3)).sum()
    assert {v.name for v in record_pass(L).vertices if v.role == "data"} == {"X", "labels", "scale", "c₁"}


def test_overwritten_array_does_not_name_old_values():
    c, w = np.ones(2), al.variable([1.0, 2.0])
    L = w @ c
    c[:] = 5
    assert list_titles(L) == ["L = wᵀ c₁"]


@pytest.mark.parametrize("context", [contextlib.nullcontext, al.watch])
def test_equal_arrays_keep_their_own_names(context):
    x, y, w = np.array([1.0, 2.0]), np.array([1.0, 2.0]), al.variable([3.0, 4.0])
    with context():
        L = ((w * x - y) * np.array([1.0, 2.0])).sum()
    assert list_titles(L) == ["v₁ = w ⊙ x", "v₂ = v₁ − y", "v₃ = v₂ ⊙ c₁", "L = sum(v₃)"]


def test_an_index_is_named_only_after_the_variable_that_was_used():
    A, y, rows = al.variable(np.eye(3)), np.array([0, 1, 2]), np.array([0, 1, 2])
    assert "y" not in "".join(list_titles(A.trace()))
    assert list_titles(A[rows, y].sum())[0] == "v₁ = A[rows, y]"
    assert list_titles(al.nn.functional.embedding(rows, A).sum())[0] == "v₁ = A[rows]"


@pytest.mark.parametrize("convert", [np.array, al.tensor, lambda values: np.array(values, np.int32)])
def test_data_keeps_its_name_through_copies_and_type_promotion(convert):
    unused, y, Z = convert([0, 1]), convert([0, 1]), al.variable(np.eye(2))  # noqa: F841
    for loss in al.nn.functional.cross_entropy, al.nn.functional.nll_loss:
        assert list_titles(loss(Z, y))[0].endswith("(Z, y)")
    assert list_titles((Z * y).sum())[0] == list_titles((Z * al.tensor(y)).sum())[0] == "v₁ = Z ⊙ y"


def test_origin_links_are_weak_references():
    original = np.ones(3)
    copy = al.tensor(original)._array
    references = [weakref.ref(original), weakref.ref(copy)]
    assert find_originals(copy)[1] is original
    link_count = len(origins._links)
    del original
    assert len(find_originals(copy)) == 1
    del copy
    assert [reference() for reference in references] == [None, None]
    assert len(origins._links) < link_count


def test_list_and_dict_items_are_named():
    w, params = [al.variable(1.0), al.variable(2.0)], {"b": al.variable(3.0)}
    assert list_names(w[0] * w[1] + params["b"]) == ["w[0]", "w[1]", "b", "v₁", "out"]


@pytest.mark.parametrize(
    "requested_names", [["w", "w", "w₁"], ["w1", "w_1", "w₁"], ["v₁", "v2", "u₃"], ["a" * 50, "a" * 60, "x"]]
)
def test_names_are_unique_in_text_and_latex(requested_names):
    a, b, c = (al.variable(1.0, name=name) for name in requested_names)
    symbols = [vertex.symbol for vertex in record_pass((a * b + c).exp().sin()).vertices]
    assert len({symbol.text for symbol in symbols}) == len({symbol.latex for symbol in symbols}) == 7


class Net(al.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1, self.head = al.nn.Linear(2, 3), al.nn.Sequential(al.nn.ReLU(), al.nn.Linear(3, 1))

    def forward(self, x):
        hidden = self.fc1(x)
        return self.head(hidden)


def test_parameters_and_calls_are_named_by_module_path():
    net = Net()
    weight = net.fc1.weight
    recording = record_pass(net(al.ones(2)).sum())
    assert recording.get_vertex(weight).name == "fc1.weight"
    assert [(call.path, call.depth) for call in recording.calls] == [
        ("net", 0), ("fc1", 1), ("head", 1), ("head.0", 2), ("head.1", 2),
    ]  # fmt: skip
    assert [vertex.module for vertex in recording.vertices if vertex.op] == ["fc1", "head.0", "head.1", None]


def test_numeric_paths_and_standalone_layers_are_prefixed_with_variable_name():
    model, last = al.nn.Sequential(al.nn.Linear(2, 2)), al.nn.Linear(2, 1)
    assert {"model.0.weight", "last.bias"} <= set(list_names(last(model(al.ones(2)))))


def test_pytorch_modules_are_ignored(torch):
    torch_module, x = torch.nn.Linear(2, 2), al.variable(1.0)
    assert list_names(x * torch_module.in_features) == ["x", "out"]


def test_gradient_graph_nodes_are_named_as_derivatives():
    x = al.variable(2.0)
    q = x * x
    f = q.sin()
    recording = record_pass(al.grad(f, x, create_graph=True)[0])
    assert {"q", "∂f/∂q", "∂f/∂x"} <= {vertex.name for vertex in recording.vertices}
    assert recording.get_vertex("∂f/∂q").value == pytest.approx(np.cos(4))
    assert recording.get_vertex(x).gradient_symbol.text == "∂²f/∂x²"
    assert recording.get_vertex(x).gradient == pytest.approx(2 * np.cos(4) - 16 * np.sin(4))


def compute_neuron(x):
    w, inputs = al.variable([2.0, 1.0]), np.array([3.0, 4.0])
    z, unused = w @ inputs + x, w @ inputs
    out = (z * unused).tanh()
    return out


def test_watch_records_local_variable_names():
    def loss(x):
        a = compute_neuron(x)
        return a * a

    with al.watch():
        L = loss(al.variable(1.0))
    assert list_titles(L) == [
        "v₁ = wᵀ inputs", "z = v₁ + x", "unused = wᵀ inputs", "v₂ = z·unused", "a = tanh(v₂)", "L = a·a",
    ]  # fmt: skip
    source = al.trace(L).forward[4].source_location
    assert (source.code, source.function) == ("out = (z * unused).tanh()", "compute_neuron")
    assert source.line == compute_neuron.__code__.co_firstlineno + 3
    assert not node_hooks


def test_watch_numbers_loop_iterations_and_names_module_locals():
    with al.watch():
        h = al.variable(0.5, name="x")
        for _ in range(3):
            h = h.sin()
        out = Net()(al.ones(2))
    assert list_titles(h) == ["h₁ = sin(x)", "h₂ = sin(h₁)", "h = sin(h₂)"]
    assert "hidden" in list_names(out)


def test_watch_ignores_other_threads_and_unregisters_on_error():
    x, results = al.variable(1.0), []
    with al.watch():
        thread = threading.Thread(target=lambda: results.append(x * 2))
        thread.start()
        thread.join()
    assert record_pass(results[0]).output.source_location is None
    with pytest.raises(KeyError), al.watch():
        raise KeyError
    assert not node_hooks


def test_watch_skips_library_frames():
    from autograd_lite_models import LinearRegression

    X, y = np.array([[0.0], [1.0], [3.0]]), np.array([1.0, 2.0, 5.0])
    model = LinearRegression().fit(X, y)
    with al.watch():
        loss = model.loss_graph(X, y)
    assert {step.source_location.code for step in al.trace(loss).forward} == {"loss = model.loss_graph(X, y)"}


def test_watch_records_ipython_cells():
    pytest.importorskip("IPython", reason="IPython is not installed: pip install '.[docs]'")
    cells = [
        "import autograd_lite as al\ndef f(x):\n    q = x + 1\n    return q * q",
        "with al.watch():\n    y = f(al.variable(2.0))\ny",
        "print([(step.vertex.name, step.source_location.code) for step in al.trace(_).forward])",
    ]
    script = (
        "from IPython import InteractiveShell; from traitlets.config import Config\n"
        "shell = InteractiveShell.instance(config=Config(HistoryManager={'enabled': False}))\n"
        f"for cell in {cells!r}: shell.run_cell(cell, store_history=True)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "[('q', 'q = x + 1'), ('y', 'return q * q')]" in printed
