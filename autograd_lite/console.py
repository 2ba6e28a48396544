"""Printing formulas on a console whose encoding lacks some of their characters."""

import codecs
import io
import sys

from autograd_lite.notation.escaping import make_printable


def transliterate(error: UnicodeError) -> tuple[str, int]:
    """Return ASCII for the characters that could not be encoded, such as d for ∂. This is a codec error handler."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].replace("▶", ">>").replace("÷", "/").replace("∑", "Σ")
    return make_printable(text, io.TextIOWrapper(io.BytesIO(), "ascii")), error.end


def configure_console() -> None:
    """Make stdout and stderr transliterate the characters that they cannot encode."""
    codecs.register_error("autograd_lite.transliterate", transliterate)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="autograd_lite.transliterate")
