"""Each limit in the table of docs/limits.md equals the constant that its row names."""

import pkgutil
import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"
ROWS = [line.strip("|").split(" | ") for line in PAGE.read_text().splitlines() if line.startswith("| ")][1:]
LIMITS = {cells[3].strip("` "): cells[1] for cells in ROWS if not cells[0].strip().startswith("**")}


def test_page_lists_limits():
    assert len(LIMITS) > 40


@pytest.mark.parametrize(("constant", "documented_value"), LIMITS.items())
def test_documented_limit_equals_constant(constant, documented_value):
    number, unit = re.fullmatch(r"([\d,.]+)( MiB)?", documented_value).groups()
    name = constant if constant.startswith("autograd_lite_models.") else f"autograd_lite.{constant}"
    assert pkgutil.resolve_name(name) == float(number.replace(",", "")) * (2**20 if unit else 1)
