"""Running Graphviz. Every layout goes through `layout_backend`, which a host without subprocesses can replace.

The default backend is a child process, because the Graphviz inside pygraphviz holds the GIL and cannot be interrupted,
and its running time is hard to predict from a graph's size.
"""

import html
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

IMPORT_ERROR_EXIT_CODE = 3
GRAPH_SEPARATOR = "\n// The next graph.\n"  # a comment, since `dot` reads several graphs without one
CHILD_SCRIPT = f"""
import sys
sys.path += sys.argv[2:]
try:
    import pygraphviz
except ImportError:
    sys.exit({IMPORT_ERROR_EXIT_CODE})
for source in sys.stdin.buffer.read().decode().split({GRAPH_SEPARATOR!r}):
    graph = pygraphviz.AGraph(string=source)
    sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=graph.graph_attr.get("layout") or "dot"))
"""
# matplotlib's other fonts are rejected: those from TeX map characters to the wrong glyphs.
FONT_CONFIG = """<fontconfig>
<include ignore_missing="yes">{system_config}</include>
{default_directories}
<dir>{directory}</dir>
<cachedir prefix="xdg">fontconfig</cachedir>
<selectfont>
  <rejectfont><glob>*/mpl-data/fonts/ttf/*</glob></rejectfont>
  <acceptfont><glob>*/DejaVuSans.ttf</glob><glob>*/DejaVuSans-Bold.ttf</glob></acceptfont>
</selectfont>
</fontconfig>
"""
DEFAULT_FONT_DIRECTORIES = '<dir>/usr/share/fonts</dir><dir prefix="xdg">fonts</dir>'


class LayoutError(RuntimeError):
    """Graphviz is missing, or rejected a graph."""


def run_graphviz_process(source: str, output_format: str, timeout: float) -> bytes:
    """Render the DOT `source` as "svg", "png" or "pdf". After `timeout` seconds, raise TimeoutError."""
    with _configure_fonts() as environment:
        for command in _list_commands(output_format):
            try:
                process = subprocess.run(
                    command, input=source.encode(), capture_output=True, timeout=timeout, env=environment, check=False
                )
            except subprocess.TimeoutExpired:
                raise TimeoutError(f"Graphviz was stopped after {timeout:g} s of laying out this graph.") from None
            if process.returncode != IMPORT_ERROR_EXIT_CODE:
                return _get_output(process)
    if _find_package_directory("pygraphviz") and not _find_python():
        cause = f"pygraphviz runs in a Python subprocess, but sys.executable={sys.executable!r} is not Python"
        remedy = "Set sys.executable to the path of a Python interpreter"
    else:
        cause, remedy = "pygraphviz cannot be imported", "Run `pip install pygraphviz`"
    raise LayoutError(
        f"Pictures need Graphviz: {cause}, and the program `dot` is not on PATH. "
        f"{remedy}, or install Graphviz from graphviz.org."
    )


# To replace it, assign a function with the same signature. That function may ignore the timeout, and
# every graph of a source but the first.
layout_backend: Callable[[str, str, float], bytes] = run_graphviz_process


def _list_commands(output_format: str) -> Iterator[list[str]]:
    """Yield the available commands that convert DOT on stdin to `output_format`, the preferred one first."""
    if (package_directory := _find_package_directory("pygraphviz")) and (python := _find_python()):
        # Without `site` the child starts sooner, so it needs the path of pygraphviz.
        yield [python, "-I", "-S", "-c", CHILD_SCRIPT, output_format, str(package_directory.parent)]
    if dot := shutil.which("dot"):
        yield [dot, f"-T{output_format}"]


def _find_package_directory(name: str) -> Path | None:
    """Return the directory of an installed package without importing it."""
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def _find_python() -> str | None:
    """Return the path of this installation's interpreter.

    Where Python is embedded or frozen, `sys.executable` is empty or is the host application, which must not be run.
    """
    prefix, version = Path(sys.base_exec_prefix), sysconfig.get_python_version()
    candidates = [Path(sys.executable or ""), prefix / "bin" / f"python{version}", prefix / "python.exe"]
    interpreters = (path for path in candidates if re.fullmatch(r"(?i)python[\d.]*[dtw]*(\.exe)?", path.name))
    return next(filter(None, map(shutil.which, interpreters)), None)


def _get_output(process: subprocess.CompletedProcess[bytes]) -> bytes:
    """Return the stdout of Graphviz, or raise LayoutError with its error message."""
    if process.returncode or not process.stdout:
        messages = process.stderr.decode(errors="replace").strip().splitlines() or [f"exit code {process.returncode}"]
        cause = next((line for line in messages if line.startswith("Error")), messages[-1])
        raise LayoutError(f"Graphviz could not draw this graph. {cause}")
    return process.stdout


@contextmanager
def _configure_fonts() -> Iterator[dict[str, str] | None]:
    """Yield an environment in which fontconfig also finds DejaVu Sans, which matplotlib ships.

    A minimal Linux image has no fonts, and Graphviz would draw each character as a box. Other systems always have some.
    """
    if sys.platform != "linux" or (matplotlib_directory := _find_package_directory("matplotlib")) is None:
        yield None
        return
    config = FONT_CONFIG.format(
        system_config=html.escape(os.environ.get("FONTCONFIG_FILE", "fonts.conf")),
        # Fontconfig's defaults, for a system that has fonts but no fonts.conf
        default_directories="" if "FONTCONFIG_FILE" in os.environ else DEFAULT_FONT_DIRECTORIES,
        directory=html.escape(str(matplotlib_directory / "mpl-data" / "fonts" / "ttf")),
    )
    with tempfile.NamedTemporaryFile(suffix=".conf", buffering=0) as file:
        file.write(os.fsencode(config))
        yield os.environ | {"FONTCONFIG_FILE": file.name}
