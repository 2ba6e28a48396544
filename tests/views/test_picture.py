import os
import subprocess
import sys
from pathlib import Path

import graphviz
import pygraphviz
import pytest
from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font
from matplotlib.image import imread

import autograd_lite as al
from autograd_lite.notation.escaping import SYMBOLS
from autograd_lite.views.dot import runner
from tests.views.svg_reading import SVG, join_texts, list_texts, parse_svg

NAMES = ["fc:w", "<w>", "w\\", r"\theta", r"\N\G", "a&amp;b", "{a|b}", "</script>", "权重", 'say "w"', "]", "<b>w</b>"]

# Graphviz needs minutes for this.
SLOW_SOURCE = (
    "digraph {" + " ".join(f"h{i} -> h{i + 1} w -> h{i} u -> h{i} h{i // 2} -> h{i + 1}" for i in range(900)) + "}"
)


def draw_names(*names):
    nodes = " ".join(f"n{i} [label=<{al.escape_label(name)}>]" for i, name in enumerate(names))
    return al.Picture(f"digraph {{ {nodes} }}")


def test_escaped_text_is_displayed_verbatim():
    assert sorted(list_texts(draw_names(*NAMES))) == sorted(NAMES)


def test_control_characters_are_replaced_and_long_text_is_truncated():
    assert sorted(list_texts(draw_names("a\x00\x1b\ud800b", "w" * 20_000))) == ["a���b", "w" * 59 + "…"]


def test_tensor_names_are_displayed_verbatim():
    names = [*NAMES, "bell\x07", "w" * 20_000]
    halves = [sum(al.variable(1.0, name) for name in chunk) for chunk in (names[:7], names[7:])]
    picture = al.draw(halves[0] * halves[1], view="graph")
    assert set(NAMES) <= set(list_texts(picture))
    assert "\x07" not in picture.svg
    assert "bell" in join_texts(picture)
    assert "w…" in join_texts(picture)
    assert "w" * 100 not in picture.source


@pytest.mark.parametrize(
    ("name", "signature"), [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("权 重.dot", b"digraph")]
)
def test_suffix_selects_format_without_dot_on_path(name, signature, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert al.draw(al.variable(2.0) ** 2).save(tmp_path / name).read_bytes().startswith(signature)


def test_failed_save_keeps_existing_file(tmp_path):
    for name in ("old.jpg", "old.svg"):
        (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf or \.dot"):
        draw_names("x").save(tmp_path / "old.jpg")
    with pytest.raises(runner.LayoutError, match="syntax error"):
        al.Picture("digraph { -> }").save(tmp_path / "old.svg")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_huge_png_is_scaled_without_clipping(tmp_path, monkeypatch):
    monkeypatch.setattr("autograd_lite.views.dot.picture.MAX_PNG_SIDE", 1000)
    pixels = imread(draw_names(*range(100)).save(tmp_path / "wide.png"))
    assert 990 <= pixels.shape[1] <= 1001
    assert pixels[:, -10:, :3].min() < 1  # the last node is there


def test_working_directory_does_not_shadow_layout_imports(tmp_path, monkeypatch):
    (tmp_path / "re.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    assert list_texts(draw_names("x")) == ["x"]


def test_layout_timeout_uses_fallback(monkeypatch):
    monkeypatch.setattr("autograd_lite.views.dot.picture.TIMEOUT_WITH_FALLBACK", 0.3)
    picture = al.Picture(SLOW_SOURCE, simpler=lambda: draw_names("simpler"))
    assert list_texts(picture) == ["simpler"]
    assert "simpler" in picture.source


def test_layout_timeout_without_fallback_raises(monkeypatch):
    monkeypatch.setattr("autograd_lite.views.dot.picture.TIMEOUT", 0.3)
    with pytest.raises(TimeoutError, match=r"stopped after 0\.3 s"):
        _ = al.Picture(SLOW_SOURCE).svg


@pytest.mark.skipif(sys.platform == "win32", reason="the mock dot is a shell script")
def test_system_dot_is_used_without_pygraphviz(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(runner.LayoutError, match="pip install pygraphviz"):
        _ = draw_names("x").svg
    (tmp_path / "dot").write_text('#!/bin/sh\necho "<svg>$1</svg>"')
    os.chmod(tmp_path / "dot", 0o755)
    assert parse_svg(draw_names("x")).text == "-Tsvg"


@pytest.mark.skipif(sys.platform == "win32", reason="the mock host application is a shell script")
@pytest.mark.parametrize("executable", ["", None, "host-application", "missing/python3", "."])
def test_layout_runs_when_sys_executable_is_not_python(executable, tmp_path, monkeypatch):
    host = tmp_path / "host-application"
    host.write_text('#!/bin/sh\necho "<svg>wrong program</svg>"')
    host.chmod(0o755)
    monkeypatch.setattr(sys, "executable", executable and str(tmp_path / executable))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert list_texts(draw_names("x")) == ["x"]

    monkeypatch.setattr(sys, "base_exec_prefix", str(tmp_path))  # a frozen application has no interpreter at all
    with pytest.raises(runner.LayoutError, match=r"sys\.executable=.* is not Python.*install Graphviz"):
        _ = draw_names("x").svg
    host.rename(tmp_path / "dot").write_text('#!/bin/sh\necho "<svg>$1</svg>"')
    assert parse_svg(draw_names("x")).text == "-Tsvg"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack fonts")
def test_png_and_pdf_have_text_without_system_fonts(tmp_path, monkeypatch):
    (tmp_path / "a&b.conf").write_text("<fontconfig/>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "a&b.conf"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert b"DejaVuSans" in draw_names("∂f/∂x").save(tmp_path / "text.pdf").read_bytes()
    # Missing glyphs are boxes of equal width.
    narrow, wide = (imread(draw_names(character * 20).save(tmp_path / "text.png")).shape[1] for character in "iW")
    assert wide > 2 * narrow


def test_fallback_font_has_every_symbol_that_pictures_use():
    sources = [
        path for path in Path(runner.__file__).parents[1].rglob("*.py") if not {"exporters", "page"} & set(path.parts)
    ]
    symbols = set("".join(path.read_text(encoding="utf-8") for path in sources) + "".join(SYMBOLS)) - {"\n"}
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        character_map = FT2Font(str(Path(get_data_path(), "fonts", "ttf", name))).get_charmap()
        assert {symbol for symbol in symbols if ord(symbol) not in character_map} == set()


def test_replacement_backend_renders_pictures_and_pages_without_subprocess(tmp_path, monkeypatch):
    output_formats = []

    def render_in_process(source, output_format, timeout):
        output_formats.append(output_format)
        return pygraphviz.AGraph(string=source).draw(format=output_format, prog="dot")

    monkeypatch.delattr(subprocess, "run")
    monkeypatch.setattr(runner, "layout_backend", render_in_process)
    x = al.variable(3.0, "x")
    f = (x * x).named("f")
    assert "∂f/∂x = 3 + 3 = 6" in list_texts(al.draw(f))
    assert "∂f/∂x = 3 so far</text>" in al.trace(f).to_html()
    assert al.draw(f).save(tmp_path / "graph.pdf").read_bytes().startswith(b"%PDF")
    assert output_formats == ["svg", "svg", "pdf"]


def test_svg_of_custom_dot_keeps_links_and_is_well_formed():
    picture = al.Picture('digraph { a [label="bell\x07" URL="a.html?x&y" tooltip="tip"] }')
    assert '<a xlink:href="a.html?x&amp;y" xlink:title="tip">' in picture.svg
    assert list_texts(picture) == ["bell\ufffd"]
    assert parse_svg(picture).find(f".//{SVG}title") is None


def test_to_graphviz_keeps_source():
    picture = al.draw(al.variable(2.0) ** 2)
    assert isinstance(picture.to_graphviz(), graphviz.Source)
    assert picture.to_graphviz().source == picture.source
