"""The page and the pictures inside the markup that each notebook puts around a cell's output."""

import pytest

import autograd_lite as al

LAPTOP_WINDOW = {"width": 1366, "height": 657}
JUPYTERLAB_TOOLBAR_HEIGHT = 120  # the menu, the tabs, the notebook's toolbar and the status bar


@pytest.fixture(scope="module")
def trace():
    x, y, z = al.variable(-2, "x"), al.variable(5, "y"), al.variable(-4, "z")
    return al.trace(((x + y) * z).named("f"))


def test_frame_and_its_controls_fit_laptop_window(open_page, trace):
    page = open_page(f'<!DOCTYPE html><meta charset="utf-8">{trace._repr_html_()}', size=LAPTOP_WINDOW)
    frame_box = page.locator("iframe").bounding_box()
    button_box = page.frame_locator("iframe").locator("#next").bounding_box()
    assert frame_box["height"] <= LAPTOP_WINDOW["height"] - JUPYTERLAB_TOOLBAR_HEIGHT
    assert button_box["y"] + button_box["height"] <= frame_box["y"] + frame_box["height"]


@pytest.mark.parametrize(
    ("attribute", "dark_value", "light_value"),
    [
        ("data-jp-theme-light", "false", "true"),
        ("class", "vscode-dark", "vscode-light"),
        ("style", "color-scheme: dark", "color-scheme: light"),
    ],
    ids=["JupyterLab", "VS Code", "marimo"],
)
def test_frame_follows_theme_of_notebook(open_page, trace, attribute, dark_value, light_value):
    page = open_page(f'<!DOCTYPE html><meta charset="utf-8"><body>{trace._repr_html_()}')
    page.emulate_media(color_scheme="null")  # an emulated scheme would override that of the iframe element
    frame = page.locator("iframe").element_handle().content_frame()
    for value, expected in [(dark_value, "dark"), (light_value, "light")]:
        page.evaluate("([name, value]) => document.body.setAttribute(name, value)", [attribute, value])
        frame.wait_for_function(f"getComputedStyle(document.documentElement).colorScheme == '{expected}'")


def test_click_enlarges_picture_and_restores_it(open_page, trace):
    page = open_page(f'<!DOCTYPE html><div style="width: 300px">{trace.draw()._repr_html_()}</div>')
    image, widths = page.locator("img"), []
    for _ in range(3):
        widths.append(image.bounding_box()["width"])
        image.click(position={"x": 100, "y": 20})
    assert widths == pytest.approx([300, image.evaluate("image => image.naturalWidth"), 300], abs=1)
    assert widths[1] > 600
