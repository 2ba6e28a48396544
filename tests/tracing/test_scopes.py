import threading

import pytest

import autograd_lite as al
from autograd_lite.graph.hooks import node_hooks
from autograd_lite.tracing import record_pass
from autograd_lite.tracing.hierarchy import GroupKind, get_hierarchy
from tests.views.svg_reading import join_texts, read_nodes


def list_scopes(out):
    """Return the depth, the label and the ops of each scope."""
    groups = (group for group in get_hierarchy(record_pass(out)).walk() if group.kind is GroupKind.SCOPE)
    return [(len(group.ancestors), group.label, [node.op.name for node in group.nodes]) for group in groups]


def test_scopes_nest_and_each_execution_is_a_group():
    x = al.variable(1.0)
    with al.named_scope("outer"):
        for _ in range(2):
            with al.named_scope("inner"):
                x = al.cos(al.sin(x))
    assert list_scopes(al.exp(x)) == [
        (1, "outer", ["sin", "cos", "sin", "cos"]),
        (2, "inner", ["sin", "cos"]),
        (2, "inner", ["sin", "cos"]),
    ]


def test_scopes_with_the_same_ops_keep_both_names():
    with al.named_scope("outer"), al.named_scope("inner"):
        y = al.sin(al.variable(1.0))
    assert list_scopes(al.exp(y)) == [(1, "outer / inner", ["sin"])]


def test_scope_survives_a_module_call_and_outranks_its_name():
    with al.named_scope("encoder"):
        y = al.nn.Linear(2, 2)(al.ones(2))
    assert list_scopes(y.sum()) == [(1, "encoder", ["linear"])]


def test_detected_layer_does_not_hide_a_scope():
    W, b = al.ones(2, 2, requires_grad=True), al.ones(2, requires_grad=True)
    with al.named_scope("affine"):
        z = W @ al.ones(2) + b
    assert list_scopes(al.tanh(z).sum()) == [(1, "affine", ["matmul", "add"])]


def test_scope_ends_at_an_exception_and_leaves_no_hook():
    with pytest.raises(al.ShapeError), al.named_scope("failed"):
        al.ones(2, requires_grad=True) @ al.ones(3)
    assert list_scopes(al.sin(al.variable(1.0)) * 2) == []
    assert node_hooks == []


def test_scope_applies_only_to_its_own_thread():
    barrier, outputs = threading.Barrier(2, timeout=30), {}

    def record(function):
        with al.named_scope(function.__name__):
            barrier.wait()
            outputs[function] = function(al.variable(1.0))
            barrier.wait()

    threads = [threading.Thread(target=record, args=[function]) for function in (al.sin, al.cos)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(list_scopes(outputs[al.sin] + outputs[al.cos])) == [(1, "cos", ["cos"]), (1, "sin", ["sin"])]


def test_name_is_drawn_verbatim():
    name = '<b>"&amp;\\N</b>'
    with al.named_scope(name):
        y = al.cos(al.sin(al.variable(1.0)))
    assert name in read_nodes(al.draw(y * 2))
    assert f"Inside {name}." in join_texts(al.draw(y))
    assert name not in al.trace(y * 2).to_html()


@pytest.mark.parametrize(("name", "error"), [(3, TypeError), (" ", ValueError)])
def test_invalid_name_is_rejected(name, error):
    with pytest.raises(error, match=r"al\.named_scope\('encoder'\)"), al.named_scope(name):
        pass
