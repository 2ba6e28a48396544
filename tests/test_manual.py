"""Every Python example in the README and the manual runs, and prints what the page says that it prints."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
# A Python block, and the `text` block straight after it, if there is one: that is its output.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.M | re.S)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_their_documented_output(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for index, example in enumerate(EXAMPLE.finditer(text)):
        code, expected_output = example.groups()
        if "import torch" in code or "safetensors.torch" in code:
            request.getfixturevalue("torch")
        script = tmp_path / f"example_{index}.py"  # a real file, so that `watch` can read its lines
        script.write_text(code, "utf-8")
        exec(compile(code, str(script), "exec"), names)
        printed = " ".join(capsys.readouterr().out.split())
        for fragment in re.split(
            r"^\s*(?:…|\.\.\.)\s*$", expected_output or "", flags=re.M
        ):  # a lone … stands for lines left out
            assert " ".join(fragment.split()) in printed
    plt.close("all")


def test_architecture_excerpts_match_the_source():
    excerpts = re.findall(r"From `(\S+)`:\n\n```py\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    assert len(excerpts) == 2
    for path, excerpt in excerpts:
        assert " ".join(excerpt.split()) in " ".join((ROOT / "autograd_lite" / path).read_text().split())
