"""A trace as a PDF, read back with Poppler."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import autograd_lite as al
from autograd_lite.cli.dispatcher import main
from autograd_lite.views.pdf import slides
from tests.networks import record_network

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="apt install poppler-utils")
XHTML = "{http://www.w3.org/1999/xhtml}"


def read_pages(path):
    """Return each page's element, whose words have bounding boxes."""
    output = subprocess.run(["pdftotext", "-bbox", "-enc", "UTF-8", path, "-"], capture_output=True, check=True).stdout
    return list(ElementTree.fromstring(output).iter(f"{XHTML}page"))


def join_words(page):
    return "".join(word.text for word in page)


def test_small_graph_has_one_page_for_each_step(tmp_path):
    x, y, z = al.variable(-2), al.variable(5), al.variable(-4)
    q = x + y
    f = q * z
    steps = al.trace(f, lr=0.5)
    pages = read_pages(steps.save(tmp_path / "steps.pdf"))
    assert len(pages) == len(steps)
    for page, step in zip(pages, steps, strict=True):
        assert float(page.get("width")) / float(page.get("height")) == pytest.approx(16 / 9)
        assert step.heading.replace(" ", "") in join_words(page)
    assert ["−12" in join_words(page) for page in pages[:2]] == [False, True]
    assert "=1×3=3" in join_words(pages[4])


def test_groups_are_steps_and_fit_their_pages(tmp_path):
    pages = read_pages(al.trace(record_network("recurrent", step_count=3)).save(tmp_path / "steps.pdf", depth=1))
    assert "Backward:t=3" in join_words(pages[6])
    assert "δ" in join_words(pages[6])
    for page in pages:
        assert all(float(word.get("xMin")) > 0 and float(word.get("xMax")) < 960 for word in page)
        assert all(float(word.get("yMin")) > 0 and float(word.get("yMax")) < 540 for word in page)


@pytest.mark.parametrize("depth", [None, 1, 2, 9])
@pytest.mark.parametrize("options", [{"lr": 0.1}, {"wrt": "Wf"}, {"mode": "forward", "wrt": "bf"}])
def test_slides_cover_each_step_once(options, depth):
    steps = al.trace(record_network("lstm", step_count=3), **options)
    indices = [getattr(slide.step, "indices", [slide.step.index]) for slide in slides.list_slides(steps, depth)]
    assert [index for slide_indices in indices for index in slide_indices] == list(range(len(steps)))


def test_invalid_depth_and_too_many_pages_are_rejected(tmp_path, monkeypatch):
    steps = al.trace(record_network("recurrent"))
    with pytest.raises(ValueError, match="depth=0"):
        steps.to_pdf(depth=0)
    with pytest.raises(ValueError, match="only to a PDF"):
        steps.save(tmp_path / "steps.txt", depth=1)
    monkeypatch.setattr(slides, "MAX_PAGE_COUNT", 20)
    with pytest.raises(ValueError, match="smaller depth"):
        steps.save(tmp_path / "steps.pdf", depth=9)
    assert not list(tmp_path.iterdir())


def test_command_writes_slides_or_picture(tmp_path, capsys):
    path = tmp_path / "steps.pdf"
    assert main(["trace", "x^2", "x=1/3", "--digits", "2", "-q", "--slides", "-o", str(path)]) == 0
    assert "= 0.67\n" in capsys.readouterr().out
    assert ["0.67" in join_words(page) for page in read_pages(path)] == [False, False, True]
    assert main(["trace", "x^2", "x=1/3", "--hide-numbers", "-o", str(path)]) == 0
    (page,) = read_pages(path)
    assert "0." not in join_words(page) + capsys.readouterr().out
