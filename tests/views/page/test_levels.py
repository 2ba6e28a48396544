"""Stepping into, over and out of groups, in Chromium."""

import math

import pytest

import autograd_lite as al
from autograd_lite.tracing.group_steps import GroupStep
from autograd_lite.views.page.levels import list_levels
from tests.networks import record_network

# Presses a key until the step stops changing, and returns the URL fragment of each step.
WALK = """([key, shiftKey]) => {
    const link = document.querySelector("#step-link"), fragments = [];
    while (fragments.at(-1) !== link.hash) {
        fragments.push(link.hash);
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
    }
    return fragments;
}"""


def make_nested_trace(**options):
    """Steps 1-12 go forward: 1-4 in `encoder` and 5-12 in `decoder`, which has `first` and `second`. 13 is the seed."""

    def apply_sines(h):
        return al.sin(al.sin(al.sin(al.sin(h))))

    x = al.variable(0.5, "x")
    with al.watch():
        with al.named_scope("encoder"):
            h = apply_sines(x)
        with al.named_scope("decoder"):
            with al.named_scope("first"):
                h = apply_sines(h)
            with al.named_scope("second"):
                h = apply_sines(h)
    return al.trace(h.named("y"), **options)


def get_state(page):
    """Return the open groups and the counter."""
    labels = page.get_by_role("navigation", name="Breadcrumb").get_by_role("button").all_inner_texts()
    return labels[1:], page.inner_text("#step-link").split(" / ")[0]


def list_step_numbers(fragments):
    return [int(fragment.removeprefix("#step=")) for fragment in fragments if "level" not in fragment]


def test_buttons_step_into_over_and_out(open_page):
    page = open_page(make_nested_trace())
    for name, expected in [
        ("Next", ([], "1–4")),
        ("Step over", ([], "5–12")),
        ("Step into", (["decoder"], "5–8")),
        ("Step into", (["decoder", "first"], "5")),
        ("Step into", (["decoder", "first"], "6")),
        ("Step out", (["decoder"], "5–8")),
        ("Next", (["decoder"], "9–12")),
        ("Next", ([], "13")),
        ("Step over", ([], "14–21")),
        ("Step into", (["decoder"], "14–17")),
        ("Back", ([], "13")),
    ]:
        page.get_by_role("button", name=name, exact=True).click()
        assert get_state(page) == expected, name
    assert page.get_by_role("button", name="Step out").is_disabled()


def test_shift_reverses_keys_and_remote_steps_over(open_page):
    page = open_page(make_nested_trace())
    for key, expected in [
        ("End", ([], "22–25")),
        ("PageUp", ([], "14–21")),
        ("Shift+I", (["decoder"], "18–21")),
        ("Shift+I", (["decoder", "first"], "21")),
        ("Shift+N", (["decoder", "first"], "20")),
        ("Shift+O", (["decoder"], "14–17")),
        ("PageDown", (["decoder"], "18–21")),
        ("o", ([], "14–21")),
        ("Home", ([], "0")),
        ("i", (["encoder"], "1")),
    ]:
        page.keyboard.press(key)
        assert get_state(page) == expected, key


def test_click_opens_group_in_current_pass_and_breadcrumb_closes_it(open_page):
    page = open_page(make_nested_trace())
    page.locator("#graph [data-group]", has_text="decoder").click()
    assert get_state(page) == (["decoder"], "5–8")
    page.locator("#slider").fill("2")  # the slider has this level's steps, and the third is the first backward one
    page.locator("#graph [data-group]", has_text="first").click()
    assert get_state(page) == (["decoder", "first"], "18")
    assert "al.sin" in page.inner_text("#source .current")
    page.locator("#breadcrumb h1 button").click()
    assert get_state(page) == ([], "14–21")


def test_url_restores_level_and_step(open_page):
    trace = make_nested_trace()
    page = open_page(trace, step=15)
    assert (get_state(page), page.inner_text("#step h2")) == ((["decoder", "second"], "15"), trace[14].heading)
    page.keyboard.press("o")
    page.wait_for_url("**#step=17&level=*")
    page.reload()
    page.wait_for_selector("#step h2")
    assert get_state(page) == (["decoder"], "14–17")
    page.evaluate("location.hash = 'step=2&level=unknown'")
    page.wait_for_url("**#step=2")
    assert get_state(page) == (["encoder"], "2")


def test_backward_step_of_group_shows_its_gradient(open_page):
    page = open_page(make_nested_trace())
    page.keyboard.press("End")
    h, expected = 0.5, 1
    for _ in range(12):
        h, expected = math.sin(h), expected * math.cos(h)
    assert f"{expected:.4g}" in page.text_content("#step")
    assert f"{expected:.4g}" in page.locator("#node-table tbody tr").first.inner_text()


@pytest.mark.parametrize("options", [{"lr": 0.1}, {"wrt": "U"}, {"mode": "forward", "wrt": "b"}], ids=str)
def test_step_into_visits_every_step_in_both_directions(open_page, options):
    trace = al.trace(record_network("recurrent", step_count=3), **options)
    page, expected = open_page(trace), list(range(len(trace) + 1))
    forward = list_step_numbers(page.evaluate(WALK, ["i", False]))
    assert forward[: len(expected)] == expected  # a summary of the updates may follow
    assert list_step_numbers(page.evaluate(WALK, ["I", True])) == forward[::-1]


def make_chain_trace(op_count):
    out = al.variable(1.0, "x")
    for _ in range(op_count):
        out = -out
    return al.trace(out.named("out"))


def test_levels_of_5000_ops_have_every_step():
    levels = list_levels(make_chain_trace(5000))
    steps = [step for level in levels for step in level.steps]
    assert sorted(step.index for step in steps if not isinstance(step, GroupStep)) == list(range(10_001))
    assert {step.group for step in steps if isinstance(step, GroupStep)} == {level.group for level in levels[1:]}


def test_url_opens_any_step_of_compressed_page(open_page):
    trace = make_chain_trace(200)
    page = open_page(trace)
    assert page.locator("#compressed-fragments").count() == 1
    for number in [1, 137, 201, 277, 401]:
        page.evaluate(f"location.hash = 'step={number}'")
        page.get_by_role("heading", name=trace[number - 1].phase).wait_for()
    assert "left out" not in page.inner_text("#notes")


def test_page_of_longer_trace_says_what_it_leaves_out(open_page, monkeypatch):
    monkeypatch.setattr("autograd_lite.views.page.levels.MAX_STEP_COUNT", 1000)
    monkeypatch.setattr("autograd_lite.views.page.levels.MAX_ABRIDGED_STEP_COUNT", 40)
    page = open_page(make_chain_trace(1000), step=1500)
    first, last = map(int, get_state(page)[1].split("–"))
    assert first <= 1500 <= last
    assert "of its 2,001 steps are left out" in page.inner_text("#notes")
    page.keyboard.press("End")
    assert page.locator("#node-table tbody tr").first.locator("td").all_inner_texts() == ["x", "1", "1"]


def test_group_labels_are_escaped(open_page):
    labels, out = ["</script><img src=x>", "'\"<!--<script>"], al.variable(0.5)
    for label in labels:
        with al.named_scope(label):
            for _ in range(6):
                out = al.sin(out)
    page = open_page(al.trace(out))
    for label in labels:
        page.locator("#graph [data-group]", has_text=label).click()
        assert (get_state(page)[0], page.locator("img").count()) == ([label], 0)
        page.keyboard.press("o")


def test_flat_graph_has_no_level_controls(open_page):
    page = open_page(al.trace((al.variable(-2) + al.variable(5)) * al.variable(-4)))
    assert page.get_by_role("button", name="Step into").count() == 0


def test_page_without_javascript_shows_finished_top_level(browser, tmp_path):
    page = browser.new_page(java_script_enabled=False)
    page.goto(make_nested_trace().save(tmp_path / "page.html").as_uri())
    assert page.locator("#graph").get_by_text("decoder").is_visible()
    assert "?" not in page.inner_text("#node-table")
    page.close()


def test_example_select_switches_picture_of_neurons(open_page):
    model = al.nn.Sequential(al.nn.Linear(2, 2), al.nn.Tanh(), al.nn.Linear(2, 1))
    page = open_page(al.trace(model(al.tensor([[1.25, 2.5], [3.75, 4.5]])).sum(), view="neurons"))
    assert ("1.25" in page.text_content("#graph"), "3.75" in page.text_content("#graph")) == (True, False)
    page.get_by_label("Example").select_option(label="Example 2")
    page.click("#next")
    assert ("1.25" in page.text_content("#graph"), "3.75" in page.text_content("#graph")) == (False, True)
