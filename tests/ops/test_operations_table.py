"""The tables in docs/operations.md match the backward rules."""

from docs.operations_table import PAGE_PATH, render_page


def test_operations_page_is_current():
    assert PAGE_PATH.read_text() == render_page(), "Run python -m docs.operations_table, and commit the result."
