"""`al.trace` as data, as text and as files."""

import contextlib
import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from latex2mathml.converter import convert

import autograd_lite as al

SPECIAL_NAMES = ["fc:w", "<w>", "w\\", r"\theta", "a&amp;b", "{a|b}", "</script>", "权重", "a\x07\nb", "w" * 20_000]
SPECIAL_NAMES += ["$x$ 50% #1 ~^`", "é", "🙂", "[a](b)", "θ₁²"]


def trace_product_of_sum(**options):
    x, y, z = al.variable(-2), al.variable(5), al.variable(-4)
    q = x + y
    f = q * z
    return al.trace(f, **options)


def trace_network(**options):
    model = al.nn.Sequential(
        al.nn.Conv2d(1, 2, 2), al.nn.ReLU(), al.nn.MaxPool2d(2), al.nn.Flatten(), al.nn.Linear(2, 3)
    )
    with al.watch():
        loss = al.nn.functional.cross_entropy(model(al.randn(2, 1, 3, 3)), al.tensor([0, 2]))  # {50%} of $ & _
    return al.trace(loss, **options)


def trace_special_names():
    return al.trace(al.stack([al.variable(2.0, name=name) ** 2 for name in SPECIAL_NAMES]).sum().named("<f>"), lr=0.1)


def test_steps_expose_values_and_formulas():
    steps = trace_product_of_sum()
    assert [(step.formula, step.value) for step in steps.forward] == [("q = x + y", 3), ("f = q·z", -12)]
    assert [(s.output, s.input, s.upstream, s.contribution, s.total, s.formula) for s in steps.backward] == [
        ("f", "q", 1, -4, -4, "∂f/∂q = z = −4"),
        ("f", "z", 1, 3, 3, "∂f/∂z = q = 3"),
        ("q", "x", -4, -4, -4, "∂q/∂x = 1"),
        ("q", "y", -4, -4, -4, "∂q/∂y = 1"),
    ]
    assert list(steps) == [*steps.forward, steps.seed, *steps.backward]
    assert [step.index for step in steps] == list(range(7))


def test_partial_total_is_marked_incomplete():
    a, b = al.variable(2.0), al.variable(1.0)
    c, d = a + b, b + 1
    e = c * d
    steps = al.trace(e, wrt=b).backward
    assert [step.input for step in steps] == ["c", "d", "b", "b"]
    assert [(step.total, step.lines[-1].note) for step in steps[2:]] == [
        (3, "path 1 of 2, so far"), (5, "path 2 of 2, complete"),
    ]  # fmt: skip
    assert steps[3].lines[0].note == "from backward step 1"


@pytest.mark.parametrize("size", [2, 100])
def test_running_totals_support_random_access(size):
    w = al.variable(np.ones(size))
    steps = [step for step in al.trace((w * 1 + w * 2 + w * 4 + w * 8).sum()).backward if step.input == "w"]
    assert [steps[index].total[-1] for index in (2, 0, 3, 1, 2)] == [14, 8, 15, 12, 14]


def test_gradients_match_cs231n_neuron():
    w0, w1, w2, x0, x1 = map(al.variable, (2, -3, -3, -1, -2))
    totals = {step.input: step.total for step in al.trace((w0 * x0 + w1 * x1 + w2).sigmoid()).backward}
    expected = [-0.1966119332, -0.3932238665, 0.1966119332, 0.3932238665, -0.5898357997]
    assert [totals[name] for name in ("w0", "w1", "w2", "x0", "x1")] == pytest.approx(expected, abs=1e-10)


def test_updates_match_mazur_example_without_modifying_parameters():
    W1, W2 = al.variable([[0.15, 0.20], [0.25, 0.30]]), al.variable([[0.40, 0.45], [0.50, 0.55]])

    def error(W1, W2):
        h = al.sigmoid(W1 @ al.tensor([0.05, 0.10]) + 0.35)
        return ((np.array([0.01, 0.99]) - al.sigmoid(W2 @ h + 0.6)) ** 2 / 2).sum()

    first, second = al.trace(error(W1, W2), lr=0.5).updates
    np.testing.assert_allclose(second.new_value, [[0.358916480, 0.408666186], [0.511301270, 0.561370121]], atol=1e-9)
    assert error(first.new_value, second.new_value).item() == pytest.approx(0.2910277737, abs=1e-10)
    assert (W2.grad, W2[0, 0].item()) == (None, 0.4)
    with pytest.raises(ValueError, match="read-only"):
        second.value[0, 0] = 1


def test_forward_mode_matches_baydin_example():
    x1, x2 = al.variable(2.0), al.variable(5.0)
    y = x1.log() + x1 * x2 - x2.sin()
    steps = al.trace(y, mode="forward", wrt=x1)
    assert [step.tangent for step in steps] == [1, 0.5, 5, 5.5, 0, 5.5]
    assert steps[-1].value == pytest.approx(11.652071455)
    assert steps.forward[1].formula == "∂v₂/∂x1 = x2·∂x1/∂x1"
    assert not steps.backward
    assert al.trace(y, mode="forward", wrt=x2)[-1].tangent == pytest.approx(1.7163378145)


def test_forward_mode_accepts_array_direction():
    W, x = np.array([[1.0, 2], [3, 4]]), al.variable([1.0, 1.0])
    z = W @ x
    first, along = al.trace(z, "forward")[-1], al.trace(z, "forward", x, direction=[1, -2])[-1]
    assert (first.formula, first.tangent.tolist()) == ("∂z/∂x[0] = W ∂x/∂x[0]", [1, 3])
    assert (along.formula, along.tangent.tolist()) == ("∂z/∂t = W ∂x/∂t", [-3, -5])


def test_trace_retains_forward_values_after_training():
    w = al.variable(3.0)
    loss = w * w
    loss.backward()
    steps = al.trace(loss)
    for _ in range(10):
        w.data -= 0.1
        (w * w).backward()
    assert "loss = w·w = 3 × 3 = 9" in steps.to_text()
    assert steps.backward[-1].total == 6


def test_long_trace_is_abridged():
    x = h = al.variable(1.0)
    for _ in range(100_000):
        h = h + x
    steps = al.trace(h)
    assert (len(steps), steps.backward[-1].total) == (300_001, 100_001)
    text = steps.to_text(most=20)
    assert "199,990 steps are left out" in text
    assert "(99,998 more) = 100001" in text


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_trace_falls_back_to_ascii_on_legacy_console(encoding):
    x = al.variable(2.0)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as console:
        print(
            trace_product_of_sum(),
            trace_network(lr=0.1),
            trace_special_names(),
            al.explain(x * x, x),
            list(trace_network()),
            flush=True,
        )
    text = console.buffer.getvalue().decode(encoding)
    assert "df/dq * dq/dy = -4 * 1 = -4" in text
    assert set(re.findall(r"\\u\w{4}", text)) == {r"\u6743", r"\u91cd"}  # the Chinese name, and no mathematical symbol


def test_special_characters_in_names_are_escaped():
    steps = trace_special_names()
    text = steps.to_text()
    assert all(name in text for name in SPECIAL_NAMES[:8])
    assert all(line.isprintable() and len(line) < 400 for line in text.split("\n"))
    assert not re.search(r"(?<!\\)<|(?<!\\)\]\(", steps.to_markdown())
    for name, step in zip(SPECIAL_NAMES[:8], steps.updates, strict=False):
        mathml = ElementTree.fromstring(convert(step.vertex.symbol.latex))
        assert "".join(mathml.itertext()).replace("∣", "|").replace("∖", "\\") == name


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_latex_compiles(engine, tmp_path):
    if shutil.which(engine) is None:
        pytest.skip(f"{engine} is not installed")
    x = al.variable([[1.0, 2.0], [3.0, 4.0]])
    others = [trace_network(lr=0.1), al.trace((x @ x).sqrt().softmax(0)[0], "forward")]
    bodies = [re.search(r"begin\{document\}(.*)\\end\{document", t.to_latex(), re.DOTALL)[1] for t in others]
    bodies.append(rf"\[{al.explain((x @ x).sum(), x, (0, 1), most=2).latex}\]")
    document = trace_special_names().to_latex().replace(r"\end{document}", "".join(bodies) + r"\end{document}")
    (tmp_path / "steps.tex").write_text(document, encoding="utf-8")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "steps.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout[-1500:]
    assert "Missing character" not in (tmp_path / "steps.log").read_text(errors="replace")


def test_json_contains_gradients_and_updates(tmp_path):
    saved = json.loads(trace_product_of_sum(lr=0.5).save(tmp_path / "steps.JSON").read_text(encoding="utf-8"))
    assert (saved["format"], saved["version"]) == ("autograd-lite trace", 1)
    assert {vertex["name"]: vertex["gradient"] for vertex in saved["vertices"]} == dict(x=-4, y=-4, z=3, q=-4, f=1)  # noqa: C408
    assert [step["new_value"] for step in saved["steps"] if step["kind"] == "update"] == [0, 7, -5.5]


def test_json_quotes_infinities_and_summarizes_large_arrays():
    x, big = al.variable([0.0, 4.0]), al.variable(np.arange(20_000.0))
    saved = json.loads(al.trace(x.sqrt().sum() + big.sum()).to_json(), parse_constant=pytest.fail)
    assert saved["vertices"][0]["gradient"] == ["inf", 0.25]
    assert saved["vertices"][1]["value"] == {"min": 0, "max": 19_999, "mean": 9999.5}


def test_save_writes_markdown_and_text(tmp_path):
    steps = trace_product_of_sum()
    markdown = steps.save(tmp_path / "a.md").read_text(encoding="utf-8")
    assert r"- **Local** $\frac{\partial f}{\partial q} = z = -4$" in markdown
    assert steps.save(str(tmp_path / "a.txt")).read_text(encoding="utf-8") == steps.to_text()


def test_trace_renders_page_and_step_picture(tmp_path):
    steps = trace_product_of_sum()
    assert "<svg" in steps.save(tmp_path / "a.html").read_text(encoding="utf-8")
    assert "<iframe" in steps._repr_html_()
    assert steps.draw(3).source == steps.draw(steps.backward[0]).source != steps.draw(0).source


def test_view_option_applies_to_page_and_pictures():
    layers = trace_network(view="layers")
    assert layers.draw().source == layers.draw(view="layers").source != layers.draw(view="graph").source
    assert layers.to_html() != layers.to_html("graph")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "backward"}, "'reverse' or 'forward'"),
        ({"mode": "forward"}, "wrt=x"),
        ({"mode": "forward", "lr": 0.1}, "Omit lr"),
        ({"lr": "0.1"}, "lr must be a number"),
        ({"direction": 1}, "mode='forward'"),
    ],
)
def test_trace_rejects_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        trace_product_of_sum(**options)


def test_save_rejects_unknown_suffix_without_overwriting(tmp_path):
    (tmp_path / "notes.docx").write_text("mine")
    with pytest.raises(ValueError, match=r"\.html, \.md"):
        trace_product_of_sum().save(tmp_path / "notes.docx")
    assert (tmp_path / "notes.docx").read_text() == "mine"


def test_page_of_large_graph_creates_only_the_vertices_that_it_shows():
    out = al.variable(1.0)
    for _ in range(100_000):  # far more steps than a page holds
        out = out + 1
    trace = al.trace(out)
    trace.to_html()
    assert len(trace.recording._vertices) < 20_000
