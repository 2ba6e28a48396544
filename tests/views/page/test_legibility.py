"""The rendered size of the graph's text on real networks. tests/course checks the lessons' pages in the same way."""

import pytest

import autograd_lite as al
from tests.browser import assert_legible
from tests.networks import NETWORKS, record_network


@pytest.mark.parametrize("name", NETWORKS)
def test_network_is_legible_at_every_depth(browser, tmp_path, name):
    path = al.trace(record_network(name)).save(tmp_path / "page.html")
    levels = assert_legible(browser, path)
    assert [level for level in levels if level["isClipped"] and not level["path"]] == []
    assert path.stat().st_size < 2_000_000
    if name in ("scalar", "lstm", "transformer"):
        assert max(len(level["path"]) for level in levels) >= 2


def test_small_text_is_detected(browser, tmp_path):
    path = tmp_path / "page.html"
    html = al.trace(al.variable(2.0) * 3).to_html()
    path.write_text(html.replace("</style>", "#graph text { font-size: 5px }</style>"), encoding="utf-8")
    with pytest.raises(AssertionError):
        assert_legible(browser, path)
