"""The page in Chromium. Every test also fails on a console error or on any network request."""

import html
import re

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.notation.formatting import format_number

PHONE, NOTEBOOK = {"width": 390, "height": 844}, {"width": 1050, "height": 680}
NAMES = ["fc:w", "<w>", "w\\", "\\theta", "a&amp;b", "{a|b}", "</script>", "权重", "</template>", "$title", "'\"<!--"]


def make_fork_trace(**options):
    """Olah's example: e = 6, ∂e/∂a = 2 and ∂e/∂b = 3 + 2. Steps 1-3 go forward, 4 is the seed and 5-9 go back."""
    a, b = al.variable(2), al.variable(1)
    with al.watch():
        c = a + b
        d = b + 1
        e = c * d
    return al.trace(e, **options)


def make_dense_trace():
    x, y = al.tensor([0.1, -0.3, 1], name="x"), al.tensor([0.0], name="y")
    W1, b1 = al.variable([[0.2, 0.5, -0.1], [0.1, -0.2, 0.3]], "W1"), al.variable([0.3, 0.6], "b1")
    W2, b2 = al.variable([[0.2, 0.5]], "W2"), al.variable([0.3], "b2")
    p = al.sigmoid(W2 @ al.sigmoid(W1 @ x + b1) + b2)
    return al.trace(al.nn.functional.binary_cross_entropy(p, y).named("L"), lr=0.5)


def make_cnn_trace():
    nn = al.nn
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 10))
    return al.trace(nn.functional.cross_entropy(model(al.rand(16, 1, 8, 8)), al.randint(10, (16,))))


def get_heading(page):
    return page.inner_text("#step h2")


def go_to_step(page, step):
    """Open `step` of the trace, at whichever level it is."""
    script = "n => { history.replaceState(null, '', `#step=${n}`); dispatchEvent(new Event('hashchange')) }"
    page.evaluate(script, step.index + 1)


def get_visible_graph_texts(page):
    """Return the graph's visible texts."""
    script = "texts => texts.filter(t => getComputedStyle(t).visibility == 'visible').map(t => t.textContent)"
    return page.eval_on_selector_all("#graph text", script)


def read_node_table(page):
    rows = page.eval_on_selector_all(
        "#node-table tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.innerText))"
    )
    return {name.split(" = ")[0]: cells for name, *cells in rows}


def locate_node(page, title):
    return page.locator("#graph .diagram-node").filter(has=page.get_by_text(title, exact=True))


def get_node_boxes(page):
    return page.eval_on_selector_all(
        "#graph .diagram-node", "nodes => nodes.map(n => n.getBoundingClientRect().toJSON())"
    )


def test_keyboard_and_presenter_remote_change_step(open_page):
    trace = make_fork_trace()
    page = open_page(trace)
    keys = ["ArrowLeft", "ArrowRight", "PageDown", "Space", "PageUp", "End", "ArrowRight", "ArrowLeft", "Home"]
    for key, step in zip(keys, [0, 1, 2, 3, 2, 9, 9, 8, 0], strict=True):
        page.keyboard.press(key)
        assert get_heading(page) == (trace[step - 1].heading if step else "Start"), key


def test_buttons_slider_and_playback_change_step(open_page):
    trace = make_fork_trace()
    page = open_page(trace)
    page.click("#next")
    page.keyboard.press("Space")  # on a focused button, one step and not two
    page.click("#back")
    assert get_heading(page) == trace[0].heading
    page.locator("#slider").fill("6")
    page.keyboard.press("ArrowRight")
    assert get_heading(page) == page.get_attribute("#slider", "aria-valuetext") == trace[6].heading
    page.click("#play")
    page.wait_for_selector("#play[aria-pressed=false]")
    assert get_heading(page) == trace[-1].heading


def test_url_fragment_selects_and_follows_step(open_page):
    trace = make_fork_trace()
    page = open_page(trace, step=5)
    assert get_heading(page) == trace[4].heading
    page.keyboard.press("ArrowRight")
    page.wait_for_url("**#step=6")
    page.reload()
    assert get_heading(page) == trace[5].heading
    page.evaluate("location.hash = 'step=999'")
    page.get_by_text(trace[-1].heading).wait_for()


@pytest.mark.parametrize(
    "make_trace",
    [make_fork_trace, lambda: make_fork_trace(wrt="b"), make_dense_trace],
    ids=["scalars", "wrt", "arrays"],
)
def test_upstream_link_shows_counter_value_of_step_that_completed_gradient(open_page, make_trace):
    trace = make_trace()
    page = open_page(trace)
    for step in trace.backward:
        page.locator("#slider").fill(str(step.index + 1))
        expected = [s for s in (trace.seed, *trace.backward) if s.vertex is step.edge.output][-1]
        link = page.locator("#step a")
        link_text = link.inner_text()
        link.click()
        assert get_heading(page) == expected.heading
        assert link_text == f"step {page.inner_text('#step-link').split(' / ')[0]}"


def test_upstream_link_stays_inside_notebook_frame(open_page):
    trace = make_fork_trace()
    frame = open_page(f'<meta charset="utf-8">{trace._repr_html_()}').frame_locator("iframe")
    frame.locator("#slider").fill("5")
    frame.get_by_role("link", name="step 4").click()
    assert frame.locator("#step h2").inner_text() == trace.seed.heading


def test_numbers_appear_at_their_step_without_moving_nodes(open_page):
    page = open_page(make_fork_trace())
    initial_boxes, actual = get_node_boxes(page), []
    for _ in range(10):
        actual.append(
            (
                read_node_table(page)["b"][1],
                read_node_table(page)["e"][0],
                [t for t in get_visible_graph_texts(page) if t.startswith("∂e/∂b")],
            )
        )
        assert get_node_boxes(page) == initial_boxes
        page.keyboard.press("ArrowRight")
    assert actual == [
        *[("?", "?", ["∂e/∂b = ?"])] * 3,
        *[("?", "6", ["∂e/∂b = ?"])] * 4,
        *[("3 so far", "6", ["∂e/∂b = 3 so far"])] * 2,
        ("5", "6", ["∂e/∂b = 3 + 2 = 5"]),
    ]


def test_current_edge_and_source_line_are_highlighted(open_page):
    page = open_page(make_fork_trace(), step=7)
    assert "∂d/∂b = 1" in page.text_content("#graph .edge-label.current")
    assert page.inner_text("#source .current code") == "d = b + 1"


def test_panel_numbers_match_trace(open_page):
    trace = make_dense_trace()
    page = open_page(trace)
    for step in trace:
        page.keyboard.press("ArrowRight")
        answer = step.total if step.kind == "backward" else step.answer
        expected = [format_number(element) for element in np.ravel(answer)]
        if len(expected) > 1:
            assert page.locator("#step figure").last.locator("td").all_inner_texts() == expected, step
        else:
            assert page.locator("#step .result math").last.text_content() == f"={expected[0]}", step
    assert read_node_table(page)["b2"] == ["0.3", "0.6827"]  # computed independently: 0.682667613
    assert read_node_table(page)["L"] == ["1.148", "1"]


def test_clicking_leaf_shows_contributions_and_highlights_paths(open_page):
    trace = make_fork_trace()
    page = open_page(trace, step=9)
    locate_node(page, "b").click()
    assert "a sum over 2 paths" in page.inner_text("#details")
    assert page.locator("#details [data-path]").all_text_contents() == ["∂e∂d×∂d∂b=3×1=3", "∂e∂c×∂c∂b=2×1=2"]
    assert page.locator("#graph .edge-label.on-path").count() == 4
    page.locator("#details [data-path]").first.hover()
    assert page.locator("#graph .edge-label.on-path").count() == 2
    page.get_by_role("link", name="from d").click()
    assert get_heading(page) == trace[6].heading
    page.keyboard.press("Escape")
    assert (page.is_visible("#inspector"), page.locator(".on-path").count()) == (False, 0)


def test_clicking_edge_selects_its_step(open_page):
    page = open_page(make_fork_trace(), step=9)
    page.locator("#graph .edge-label", has_text="∂e/∂c = d").click()
    assert get_heading(page).endswith("e → c")


def test_zoom_pan_and_fit(open_page):
    page = open_page(make_fork_trace())
    fitted = get_node_boxes(page)
    page.mouse.move(500, 300)
    page.mouse.wheel(0, -60)
    page.wait_for_selector("#graph.zoomed")
    page.keyboard.press("+")
    zoomed = get_node_boxes(page)
    assert zoomed[0]["width"] > 1.5 * fitted[0]["width"]
    page.mouse.down()
    page.mouse.move(440, 300)
    page.mouse.up()
    assert get_node_boxes(page)[0]["x"] == pytest.approx(zoomed[0]["x"] - 60, abs=0.5)
    page.click("#zoom-fit")
    assert get_node_boxes(page) == fitted


def test_graph_that_does_not_fit_follows_step_at_legible_size(open_page):
    trace = make_fork_trace()
    page = open_page(trace, size=PHONE)
    area = page.locator("#graph").bounding_box()
    for _ in trace:
        page.keyboard.press("ArrowRight")
        node = page.locator("#graph .diagram-node.current").first.bounding_box()
        assert area["x"] <= node["x"] <= area["x"] + area["width"] - node["width"]
    scales = []
    for _ in range(3):
        scales.append(page.eval_on_selector("#graph > svg", "svg => svg.getScreenCTM().a"))
        page.click("#zoom-fit")
    assert scales[0] == scales[2] == pytest.approx(1, abs=0.01)
    assert scales[1] < 0.6


def test_wide_graph_gets_row_layout_without_resize_event(open_page):
    resize_blocker = "<script>addEventListener('resize', event => event.stopImmediatePropagation())</script>"
    html = al.trace(al.variable(1.0).exp().sin().cos().tanh()).to_html().replace("<head>", f"<head>{resize_blocker}")
    page = open_page(html, size={"width": 3000, "height": 300})
    page.wait_for_selector("body.column-layout", state="attached")
    page.set_viewport_size(NOTEBOOK)
    page.wait_for_selector("body.row-layout")
    assert max(box["right"] for box in get_node_boxes(page)) - min(box["left"] for box in get_node_boxes(page)) > 800


def test_small_convolution_shows_receptive_field_beside_rule_at_nearly_full_size(open_page):
    X, K = al.variable([[[[1.0, 2, 0], [4, 3, 1], [0, 5, 2]]]]), al.variable([[[[2.0, 0], [1, -1]]]])
    page = open_page(al.trace(al.nn.functional.conv2d(X, K).sum()), step=5, size={"width": 1600, "height": 900})
    page.evaluate("document.fonts.ready")
    lines, window = (page.locator(f"#step {selector}").bounding_box() for selector in (".lines", ".receptive-field"))
    assert window["x"] >= lines["x"] + lines["width"]
    assert page.eval_on_selector("#step-panel", "panel => parseFloat(panel.style.getPropertyValue('--font-size'))") >= 1


@pytest.mark.parametrize("size", [NOTEBOOK, PHONE], ids=["notebook", "phone"])
def test_module_parameters_fit_start_panel(open_page, size):
    network = al.nn.Sequential(al.nn.Linear(3, 5), al.nn.ReLU(), al.nn.Linear(5, 1))
    page = open_page(al.trace(network(al.rand(4, 3)).sum()), size=size)
    page.evaluate("document.fonts.ready")
    right_edges = page.eval_on_selector_all(
        "#step math", "items => items.map(item => item.getBoundingClientRect().right)"
    )
    panel = page.locator("#step-panel").bounding_box()
    assert len(right_edges) >= 4
    assert max(right_edges) <= panel["x"] + panel["width"]


def test_expanded_element_and_its_upstream_elements_are_outlined(open_page):
    X, W = al.tensor([[1.0, 2.0], [3.0, 9.0]]), al.variable(np.ones((2, 3)))
    trace = al.trace(((X @ W) * al.tensor([[1.0, 2.0, 7.0], [4.0, 5.0, 8.0]])).sum())
    page = open_page(trace, step=len(trace))
    outlined = page.eval_on_selector_all("#step td.outlined", "cells => cells.map(cell => cell.title)")
    assert outlined == ["[0, 2] = 7", "[1, 2] = 8", "[1, 2] = 86"]
    assert "7×2+8×9=86" in page.text_content("#step .result")


def test_forward_mode_shows_tangents(open_page):
    x1, x2 = al.variable(2), al.variable(5)
    y = al.log(x1) + x1 * x2 - al.sin(x2)
    page = open_page(al.trace(y, mode="forward", wrt=x1), step=6)
    assert (read_node_table(page)["y"], read_node_table(page)["x2"]) == (["11.65", "5.5"], ["5", "0"])
    assert any(re.fullmatch("∂(y/∂x1 =.*)? 5.5", text) for text in get_visible_graph_texts(page))


@pytest.mark.parametrize("size", [None, PHONE], ids=["projector", "phone"])
def test_cnn_steps_show_receptive_fields_without_overflow(open_page, size):
    trace = make_cnn_trace()
    page, op_names = open_page(trace, size=size), []
    for step in trace:
        go_to_step(page, step)
        op_names += [step.edge.output.op.name] * page.locator("#step .receptive-field svg").count() if step.edge else []
        overflow_script = "id => { const e = document.querySelector(id); return e.scrollWidth > e.clientWidth + 1 }"
        assert not any(page.evaluate(overflow_script, selector) for selector in ("html", "#step-panel")), step
    assert op_names == ["max_pool", "conv"]
    assert len(trace.to_html().encode()) < 500_000


def test_names_are_escaped(open_page):
    leaves = [al.variable(2.0, name) for name in [*NAMES, "bell\a", "x" * 20_000]]
    total = sum(leaves[1:], leaves[0]).named("<img src=x>")
    trace = al.trace(total, lr=0.1, view="graph")
    page = open_page(trace, step=len(trace))
    assert set(NAMES) <= set(get_visible_graph_texts(page)) & set(read_node_table(page))
    for step in trace.updates[: len(NAMES)]:
        page.locator("#slider").fill(str(step.index + 1))
        assert get_heading(page) == step.heading
        assert step.vertex.name in page.text_content("#step math")
    assert page.title() == "Backpropagation through <img src=x>"
    assert page.locator("img, w").count() == 0


def test_page_renders_empty_and_nonfinite_arrays(open_page):
    empty, nonpositive = al.variable(np.zeros((0, 3))), al.variable([-1.0, 0.0, 4.0])
    with np.errstate(all="ignore"):
        trace = al.trace(empty.sum() + al.sqrt(nonpositive).sum() + al.variable(np.ones((2, 1, 2), "f4")).sum(), lr=1)
    page, nonfinite_count = open_page(trace), 0
    for step in trace:
        go_to_step(page, step)
        nonfinite_count += page.locator("#step td.not-finite").count()
    assert nonfinite_count
    assert get_heading(page) == trace[-1].heading


def test_theme_follows_system_until_toggled(open_page):
    page = open_page(make_fork_trace())

    def is_dark_theme():
        script = "text => [getComputedStyle(document.body).backgroundColor, getComputedStyle(text).fill]"
        colors = page.eval_on_selector(".diagram-node.inner text", script)
        background, foreground = (int(re.findall(r"\d+", color)[0]) for color in colors)
        assert abs(background - foreground) > 150
        return background < foreground

    assert not is_dark_theme()
    page.emulate_media(color_scheme="dark")
    assert is_dark_theme()
    page.click("#theme")
    assert not is_dark_theme()


def test_math_font_loads_and_controls_have_accessible_names(open_page):
    page = open_page(make_fork_trace(), step=5)
    assert page.evaluate("document.fonts.ready.then(fonts => [...fonts].map(font => font.status))") == ["loaded"]
    controls = re.findall(r"- (?:button|slider|link|img)\b.*", page.locator("body").aria_snapshot())
    assert len(controls) > 10
    assert [control for control in controls if '"' not in control] == []


def test_notebook_iframe_is_interactive_and_has_fallback_picture(open_page):
    trace = al.trace((al.variable(3.0, "'a&amp;\"") * 2).named("f"))
    output = trace._repr_html_()
    page = open_page(f'<meta charset="utf-8">{output}')
    frame = page.frame_locator("iframe[sandbox=allow-scripts]")
    frame.locator("#predict").click()
    frame.locator("#answer").fill("6")
    frame.locator("#answer").press("Enter")
    assert "Right" in frame.locator("#verdict").inner_text()
    assert frame.locator("#node-table button").first.inner_text() == "'a&amp;\""
    assert not page.is_visible("img")
    page.evaluate("document.querySelector('iframe').remove()")
    assert page.is_visible("img")
    assert page.evaluate("document.querySelector('img').naturalWidth") > 100
    assert html.unescape(re.search("srcdoc='([^']*)'", output)[1]) == trace.to_html()
