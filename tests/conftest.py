import pytest

from tests.browser import launch_browser


@pytest.fixture(scope="module")
def browser():
    """The browser closes after each module, as its event loop would block others."""
    with launch_browser() as chromium:
        yield chromium
