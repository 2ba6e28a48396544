"""The `autograd-lite` command, run in this process or, where a test requires it, as a subprocess."""

import json
import os
import subprocess
import sys
import webbrowser

import pytest

import autograd_lite as al
from autograd_lite.cli.dispatcher import COMMANDS, main
from autograd_lite.graph.hooks import backward_hooks

TRACE_ARGUMENTS = ["trace", "(x + y) * z", "x=-2", "y=5", "z=-4"]
PROGRAM = [sys.executable, "-m", "autograd_lite"]


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        status = main(list(arguments))
        return status, *capsys.readouterr()

    return run_command


def test_trace_prints_every_step_and_writes_picture(run_cli, tmp_path):
    status, out, err = run_cli(*TRACE_ARGUMENTS, "-o", "graph.svg")
    assert (status, err) == (0, "")
    for text in ["Forward 2 of 2", "Seed", "Backward 4 of 4", "∂f/∂x = −4", "∂f/∂y = −4", "∂f/∂z = 3", "graph.svg"]:
        assert text in out
    picture = (tmp_path / "graph.svg").read_text(encoding="utf-8")
    assert all(text in picture for text in ["<svg", "−12", "∂f/∂z = 3", "1 × (−4) = −4"])


def test_output_suffix_selects_format(run_cli, tmp_path):
    signatures = {
        "a.png": b"\x89PNG",
        "a.PDF": b"%PDF",
        "a.dot": b"digraph",
        "a.html": b"<!DOCTYPE html>",
        "a.json": b"{",
    }
    assert run_cli(*TRACE_ARGUMENTS, *(argument for name in signatures for argument in ("-o", name)))[0] == 0
    assert {name: (tmp_path / name).read_bytes()[: len(start)] for name, start in signatures.items()} == signatures
    assert json.loads((tmp_path / "a.json").read_bytes())


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (["-x^2", "x=3"], ["f = −9", "∂f/∂x = −6"]),
        (["-o*h", "o=2", "h=3"], ["f = −6", "∂f/∂o = −3", "∂f/∂h = −2"]),
        (["x=2; y=3; f=xy"], ["f = 6", "∂f/∂x = 3", "∂f/∂y = 2"]),
        (["x", "x", "=", "-2"], ["f = −2", "∂f/∂x = 1"]),
        (["fx", "f=2,", "x=3"], ["L = 6", "∂L/∂f = 3", "∂L/∂x = 2"]),
        (["wx", "w=2", "--data", "x", "x=3"], ["f = 6", "∂f/∂w = 3"]),
        (["c = a+b; d = b+1; e = cd", "a=2", "b=1", "--wrt", "b"], ["e = 6", "∂e/∂b = 5"]),
        (["sum(Wx)", "W=[[1,2],[3,4]]", "x=[1,", "-2]"], ["f = −8", "∂f/∂W = [[1, −2], [1, −2]]", "∂f/∂x = [4, 6]"]),
        (["ln x₁ + x₁x₂ − sin x₂", "x1=2", "x2=5", "--mode=forward", "--wrt=x1"], ["f = 11.65", "∂f/∂x₁ = 5.5"]),
    ],
)
def test_quiet_trace_prints_result_and_derivatives(run_cli, arguments, lines):
    status, out, _ = run_cli("trace", "-q", *arguments)
    assert (status, out.splitlines()) == (0, lines)


def test_wrt_sums_paths_and_lr_appends_update(run_cli):
    assert "a sum over 2 paths" in run_cli("trace", "c = a+b; d = b+1; e = cd", "a=2", "b=1", "--wrt", "b")[1]
    assert "3 − 0.25 × 6 = 1.5" in run_cli("trace", "x²", "x=3", "--lr", "1/4")[1]


def test_long_trace_is_not_abridged(run_cli):
    assert run_cli("trace", "+".join("x" * 400), "x=1")[1].count("Backward ") == 2 * 399


def test_unused_value_prints_note(run_cli):
    assert run_cli("trace", "2x", "x=1", "z=2", "-q")[::2] == (
        0,
        "autograd-lite: note: the expression does not use z.\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trace", "(x + y * z", "x=1", "y=1", "z=1"], '"▶(x + y * z"'),
        (["trace", "x +\n", "x=1"], "not the end"),
        (["trace", "x*y", "x=1"], "y has no value"),
        (["trace", "x", "+", "y", "x=1"], "in quotes"),
        (["trace", "2 + 3"], "no variable"),
        (["trace", "2x", "x=[1,2]"], "sum(...)"),
        (["trace", "f = 2x", "x=1", "f=2"], "also computes"),
        (["trace", "xy", "x=1", "y=2", "--mode", "forward"], "--wrt"),
        (["trace", "(" * 4000 + "x" + ")" * 4000, "x=1"], "100 levels"),
        (["trace", "x" * 100_000, "x=1"], "10,000 characters"),
        ([*TRACE_ARGUMENTS, "--wrt", "k"], "x, y, z"),
        ([*TRACE_ARGUMENTS, "--data", "k"], "x, y, z"),
        ([*TRACE_ARGUMENTS, "--lr", "-1"], "above 0"),
        ([*TRACE_ARGUMENTS, "-o", "graph.jpg"], ".svg"),
        ([*TRACE_ARGUMENTS, "-o", os.path.join("missing", "graph.svg")], "graph.svg"),
        ([*TRACE_ARGUMENTS, "-o", os.path.join("missing", "steps.html")], "steps.html"),
        ([*TRACE_ARGUMENTS, "--nonsense"], "--help"),
        (["trace"], "expression"),
        (["nonsense"], "trace"),
        ([*TRACE_ARGUMENTS, "--slides"], "Add -o steps.pdf"),
        ([*TRACE_ARGUMENTS, "--depth", "1", "-o", "a.pdf"], "Add --slides"),
        (["run"], "name the script"),
        (["run", "missing.py"], "missing.py"),
    ],
)
def test_invalid_arguments_print_one_line_and_return_status_2(run_cli, tmp_path, arguments, message):
    status, out, err = run_cli(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert len(err) < 250
    assert not list(tmp_path.iterdir())


def test_expression_is_never_executed_as_python(run_cli, tmp_path):
    assert run_cli("trace", "open('made', 'w')")[0] == run_cli("trace", "x", "x=open('made', 'w')")[0] == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_subcommand_is_listed_and_has_help(run_cli, capsys, name):
    assert f"\n  {name} " in run_cli()[1]
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"autograd-lite {name}" in capsys.readouterr().out


def test_worksheet_reports_expression_error(run_cli):
    status, _, err = run_cli("worksheet", "(x + y")
    assert (status, "never closed" in err) == (2, True)


def test_ascii_console_gets_transliterated_text():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    success = subprocess.run([*PROGRAM, *TRACE_ARGUMENTS], env=environment, capture_output=True, check=True)
    failure = subprocess.run([*PROGRAM, "trace", "x +* 1", "x=1"], env=environment, capture_output=True)
    assert b"df/dx = -4" in success.stdout
    assert b"\\" not in success.stdout
    assert (failure.returncode, b'"x +>>* 1"' in failure.stderr) == (2, True)


def test_closed_pipe_prints_no_error_and_picture_is_written(tmp_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run(
        [*PROGRAM, *TRACE_ARGUMENTS, "-o", "a.dot"], cwd=tmp_path, stdout=write_end, stderr=subprocess.PIPE
    )
    os.close(write_end)
    assert (process.stderr, (tmp_path / "a.dot").exists()) == (b"", True)


def test_trace_imports_no_slow_dependency():
    code = f"import sys; from autograd_lite.cli import main; main({TRACE_ARGUMENTS}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code]).split())
    assert b"numpy" in loaded
    assert not loaded & {
        b"sklearn",
        b"scipy",
        b"matplotlib",
        b"latex2mathml",
        b"prompt_toolkit",
        b"autograd_lite_models",
    }


SCRIPT = """
import os, sys
import autograd_lite as al
from sibling_module import TARGET

def compute_loss(weight):
    error = weight * 2 - TARGET
    return error * error

if __name__ == "__main__":
    os.chdir(os.path.dirname(__file__))
    w = al.variable(1.0)
    for _ in range(2):
        try:
            compute_loss(w).backward()
        except Exception:
            pass
        print(w.grad.item(), *sys.argv[1:])
        w.data -= 1
        w.grad = None
"""


@pytest.fixture
def opened_urls(tmp_path, monkeypatch):
    """Write the script, and yield the list of URLs that are opened in a browser."""
    (tmp_path / "lesson").mkdir()
    (tmp_path / "lesson" / "train.py").write_text(SCRIPT)
    (tmp_path / "lesson" / "sibling_module.py").write_text("TARGET = 7")
    urls = []
    monkeypatch.setattr(webbrowser, "open", urls.append)
    yield urls
    sys.modules.pop("sibling_module", None)
    assert backward_hooks == []
    assert (al.variable(1.0) * 2)._node.metadata.source_location is None  # nothing is still watching


def test_run_opens_page_for_first_backward_and_script_finishes(run_cli, opened_urls, tmp_path):
    status, out, _ = run_cli("run", "lesson/train.py", "--lr", "3", "-o", "own.json")
    assert (status, out.splitlines()) == (0, ["-20.0 --lr 3 -o own.json", "-28.0 --lr 3 -o own.json"])
    page = tmp_path / "train_backward.html"
    assert opened_urls == [page.as_uri()]
    text = page.read_text(encoding="utf-8")
    assert "<code>error = weight * 2 - TARGET</code>" in text
    assert ("= −20" in text, "= −28" in text) == (True, False)
    assert str(tmp_path) not in text


@pytest.mark.parametrize("is_after", [False, True])
def test_run_accepts_stop_and_no_open_before_or_after_script(run_cli, opened_urls, tmp_path, is_after):
    options = ["--stop", "--no-open", "-o", "first.html"]
    status, out, _ = run_cli("run", *options * (not is_after), "lesson/train.py", *options * is_after)
    assert (status, out, opened_urls, (tmp_path / "first.html").exists()) == (0, "", [], True)


def test_run_forwards_arguments_after_double_dash(run_cli, opened_urls):
    assert run_cli("run", "--no-open", "lesson/train.py", "--", "--stop")[1].splitlines()[-1] == "-28.0 --stop"


def test_run_reports_write_error_although_script_catches_exceptions(run_cli, opened_urls):
    status, _, err = run_cli("run", "-o", "missing/page.html", "lesson/train.py")
    assert (status, "page.html" in err, opened_urls) == (2, True, [])


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("x = 1", 2, "without calling backward()"),
        ("raise SystemExit", 2, "without calling backward()"),
        ("int('one')", 1, "line 1, in <module>"),
        ("x = (", 1, "SyntaxError"),
    ],
)
def test_run_reports_script_that_never_calls_backward(run_cli, opened_urls, tmp_path, code, status, message):
    (tmp_path / "short.py").write_text(code)
    actual_status, _, err = run_cli("run", "short.py")
    assert (actual_status, message in err, "runpy" in err) == (status, True, False)


def test_replace_torch_runs_pytorch_script_and_writes_its_page(run_cli, tmp_path):
    (tmp_path / "homework.py").write_text(
        "import torch\n"
        "import torch.nn.functional as F\n"
        "weight = torch.randn(2, generator=torch.Generator().manual_seed(42), requires_grad=True)\n"
        "loss = F.mse_loss(weight, torch.zeros(2))\n"
        "loss.backward()\n"
        "print(*(f'{number:.4f}' for number in weight.grad))\n"
    )
    status, out, _ = run_cli("run", "homework.py", "--replace-torch", "--no-open")
    assert (status, out) == (0, "0.3367 0.1288\n")  # PyTorch's output
    assert "F.mse_loss(weight" in (tmp_path / "homework_backward.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("code", "expected_status", "message"),
    [
        ("torch.ones(2)", 0, "No page was written"),
        ("torch.ones(2).cummax(0)", 1, "does not have Tensor.cummax. The nearest that it has is Tensor."),
        ("torch.nn.Conv3d", 1, "does not have torch.nn.Conv3d"),
    ],
)
def test_replace_torch_reports_why_there_is_no_page(run_cli, tmp_path, code, expected_status, message):
    (tmp_path / "homework.py").write_text(f"import torch\n{code}\n")
    status, _, err = run_cli("run", "--replace-torch", "homework.py")
    assert status == expected_status
    assert message in err
