"""A save that fails leaves the previous file intact, and no save replaces a worksheet key."""

import ast
import contextlib
import os
import signal
import stat
from pathlib import Path

import pytest

import autograd_lite as al
from autograd_lite.cli import main
from autograd_lite.files import write_figure, write_file
from autograd_lite.tutor.worksheets import grade_class, make_class
from autograd_lite.views.dot.runner import LayoutError

ROOT = Path(__file__).parent.parent


@contextlib.contextmanager
def limit_file_size(byte_count):
    resource = pytest.importorskip("resource")
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def multiply_and_add(x, y):
    return x * y + x


def make_output():
    return multiply_and_add(al.variable(2, name="x"), al.variable(3, name="y"))


def make_figure_saver(directory):
    from matplotlib.figure import Figure

    return lambda path: write_figure(path, Figure(), dpi=50)


def make_marks_saver(directory):
    (sheet,) = make_class(multiply_and_add, ["ada"], directory)
    (directory / "ada.txt").write_text("\n".join(f"{blank} = {value}" for blank, value in sheet.key.items()))
    return grade_class(directory, directory / "ada.txt").save


SAVERS = {
    "graph.svg": lambda directory: al.draw(make_output()).save,
    "graph.dot": lambda directory: al.draw(make_output()).save,
    "steps.html": lambda directory: al.trace(make_output()).save,
    "steps.json": lambda directory: al.trace(make_output()).save,
    "sheet.html": lambda directory: al.worksheet(multiply_and_add).save,
    "sheet.json": lambda directory: al.worksheet(multiply_and_add).save,
    "weights.json": lambda directory: lambda path: al.save({"w": al.ones(100)}, path),
    "plot.png": make_figure_saver,
    "marks.csv": make_marks_saver,
    "marks.json": make_marks_saver,
}


@pytest.mark.parametrize("file_name", SAVERS)
def test_full_disk_leaves_previous_file_intact(tmp_path, file_name):
    save, path = SAVERS[file_name](tmp_path / "class"), tmp_path / file_name
    save(path)
    content, listing = path.read_bytes(), sorted(tmp_path.iterdir())
    with limit_file_size(20), pytest.raises((OSError, LayoutError), match="too large"):
        save(path)
    assert (path.read_bytes(), sorted(tmp_path.iterdir())) == (content, listing)


def test_failed_key_save_can_be_retried(tmp_path):
    sheet, path = al.worksheet(multiply_and_add), tmp_path / "key.json"
    with limit_file_size(20), pytest.raises(OSError, match="too large"):
        sheet.save_key(path)
    assert list(tmp_path.iterdir()) == []
    assert sheet.save_key(path).stat().st_size > 20


@pytest.mark.parametrize("file_name", SAVERS)
def test_save_refuses_to_replace_key(tmp_path, file_name):
    path = al.worksheet(multiply_and_add).save_key(tmp_path / "key.json").rename(tmp_path / file_name)
    content = path.read_bytes()
    with pytest.raises(FileExistsError):
        SAVERS[file_name](tmp_path / "class")(path)
    assert path.read_bytes() == content


def test_trace_command_refuses_to_replace_key(tmp_path, capsys):
    path = al.worksheet(multiply_and_add).save_key(tmp_path / "key.json")
    content = path.read_bytes()
    assert main(["trace", "x*y", "x=1", "y=2", "-o", str(path)]) != 0
    assert "worksheet key" in capsys.readouterr().err
    assert path.read_bytes() == content


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and named pipes")
def test_write_preserves_link_permissions_and_pipe(tmp_path):
    target, link, pipe = tmp_path / "target", tmp_path / "link", tmp_path / "pipe"
    target.touch(0o600)
    link.symlink_to(target)
    write_file(link, b"new")
    assert (link.is_symlink(), target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (True, b"new", 0o600)
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"streamed")
        assert (reader.read(), pipe.is_fifo()) == (b"streamed", True)


def test_only_write_file_writes_files():
    def is_file_write(call):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        modes = [argument.value for argument in call.args[-1:] if isinstance(argument, ast.Constant)]
        return name in ("write_text", "write_bytes") or (
            name == "open" and any(set(mode) & set("wxa") for mode in modes)
        )

    writers = {
        path.name
        for package in ("autograd_lite", "models")
        for path in (ROOT / package).rglob("*.py")
        if any(isinstance(node, ast.Call) and is_file_write(node) for node in ast.walk(ast.parse(path.read_text())))
    }
    assert writers == {"files.py"}
