"""A custom op may have the name of any built-in op, and no tool mistakes it for that op."""

import functools
import gc
import html
import importlib
import itertools
import pkgutil
import re

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.graph.op import Op
from autograd_lite.views.diagrams import builder
from autograd_lite.views.diagrams.registry import get_view_names


def find_builtin_op_names():
    for package in ("autograd_lite.ops", "autograd_lite.nn"):
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{module.name}")
    ops = [candidate for candidate in gc.get_objects() if type(candidate) is Op]
    return sorted({op.name for op in ops if not op.is_custom})


BUILTIN_NAMES = find_builtin_op_names()


def make_ops(name):
    """Return a unary and a binary op that are called `name` and equal no built-in op."""
    unary = al.op(lambda g, out, x: g * (3 * x * x + 1), name=name)(lambda x: x**3 + x)
    binary = al.op(lambda g, out, x, y: g * y * y, lambda g, out, x, y: g * 2 * x * y, name=name)(
        lambda x, y: x * y * y
    )
    return unary, binary


@functools.cache
def describe_network(name):
    """Return the output of each tool for a dense layer followed by ops called `name`."""
    unary, binary = make_ops(name)
    x, W, b = al.tensor([1.0, -0.5]), al.variable([[0.5, 1.0], [-1.0, 0.0]]), al.variable([1.0, 0.5])

    def compute_loss(W, b):
        return unary(binary(unary(W @ x + b), b).sum())

    loss = compute_loss(W, b)
    # z = (1, −0.5), a = (2, −0.625), s = Σ a·b² = 1.84375, so ∂loss/∂b = (3s² + 1)·(b²·(3z² + 1) + 2ab)
    expected = (3 * 1.84375**2 + 1) * np.array([8, -0.1875])
    assert al.check_gradient(loss, b, expected)
    assert al.gradcheck(compute_loss, (W, b))
    sources = [al.draw(loss, view).source for view in get_view_names()]
    outputs = [" ".join(re.findall(r">([^<>]+)</", source)) for source in sources]
    outputs += [al.trace(loss).to_text(), al.check_gradient(loss, b, -expected).message, repr(al.diagnose(loss))]
    return [re.sub(r"\s", "", output) for output in outputs]


def test_builtin_ops_are_found():
    assert {"linear", "conv", "add", "relu", "max_pool", "cross_entropy"} <= set(BUILTIN_NAMES)


@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_tools_treat_builtin_name_like_any_other(name, monkeypatch):
    # Row breaks depend on the width of the name's letters.
    monkeypatch.setattr(builder, "wrap_rows", lambda diagram, viewport_size: 1)
    neutral_name = "q" * len(name)  # the same length, so that lines wrap alike
    assert describe_network(name) == [text.replace(neutral_name, name) for text in describe_network(neutral_name)]


@pytest.mark.parametrize("names", list(itertools.batched(BUILTIN_NAMES, 25, strict=False)), ids=lambda names: names[0])
def test_page_renders_ops_with_builtin_names(names, monkeypatch):
    monkeypatch.setattr("autograd_lite.views.page.document.MAX_UNCOMPRESSED_LENGTH", 10**9)
    x = al.variable([[[0.5, -1.0]]])
    for name in names:
        x = make_ops(name)[1](x, al.ones(1, 1, 2))
    trace = al.trace(x.sum())
    text = re.sub("<[^>]*>", "", html.unescape(trace.to_html()))
    assert [name for name in names if f"{name}(" not in text] == []
