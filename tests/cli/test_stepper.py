"""`--step`: what each screen shows, and the keys, on a real pseudo-terminal."""

import io
import os
import re
import select
import signal
import subprocess
import sys

import pytest

import autograd_lite as al
from autograd_lite.cli.stepper import render_screen, run_stepper


@pytest.fixture
def fork_trace():
    a, b = al.variable(2, "a"), al.variable(1, "b")
    return al.trace(((a + b).named("c") * (b + 1).named("d")).named("e"))


def get_screen_rows(trace, index, width=100, height=24):
    return [
        " ".join(line.split())
        for line in re.sub(r"\x1b\[[\d;]*m", "", render_screen(trace, index, width, height)).split("\n")
    ]


def test_table_shows_numbers_known_at_each_step(fork_trace):
    assert {"b 1 ?", "> c = a + b 3 ?", "d = b + 1 ? ?"} <= set(get_screen_rows(fork_trace, 0))
    assert {"a 2 ?", "> b 1 3 so far", "d = b + 1 2 3"} <= set(get_screen_rows(fork_trace, 6))
    assert {"a 2 2", "> b 1 5"} <= set(get_screen_rows(fork_trace, 8))


def test_forward_mode_table_shows_zero_tangent_of_other_input():
    a, b = al.variable(2, "a"), al.variable(5, "b")
    assert {"a 2 1", "b 5 0", "> f = a·b 10 5"} <= set(get_screen_rows(al.trace((a * b).named("f"), "forward", a), 1))


def test_long_table_fits_screen_and_includes_current_row():
    out = al.variable(1.0)
    for _ in range(100):
        out = out + 1
    rows = get_screen_rows(al.trace(out), 50, height=20)
    assert len(rows) <= 20
    assert [row for row in rows if row.startswith(">")][0].endswith(" 52 ?")  # noqa: RUF015


@pytest.mark.parametrize(("input_text", "count"), [("\n\nq\n", 3), ("", 9)])
def test_without_terminal_each_input_line_prints_one_step(fork_trace, monkeypatch, capsys, input_text, count):
    monkeypatch.setattr(sys, "stdin", io.StringIO(input_text))
    run_stepper(fork_trace)
    assert capsys.readouterr().out == "".join(f"{step}\n\n" for step in list(fork_trace)[:count])


@pytest.mark.parametrize(("quit_keys", "expected_status"), [("q", 0), ("\x1b", 0), ("G ", 0), ("\x03", 130)])
def test_keys_change_step_and_terminal_settings_are_restored(quit_keys, expected_status):
    termios = pytest.importorskip("termios", reason="this system has no pseudo-terminals")
    controller, terminal = os.openpty()
    original_settings = termios.tcgetattr(terminal)

    def wait_for_output(text):
        output = b""
        while text.encode() not in output:
            assert select.select([controller], [], [], 20)[0], output
            output += os.read(controller, 4096)

    command = [sys.executable, "-m", "autograd_lite", "trace", "(x+y)z", "x=-2", "y=5", "z=-4", "--step"]
    environment = os.environ | {"PYTHONUTF8": "1"}
    # Ctrl-Z stops a whole process group, so the command has its own, as it does under a shell.
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=environment, process_group=0) as process:
        try:
            wait_for_output("1/7")
            for key, step_number in [
                (" ", 2),
                ("\x1b[C", 3),
                ("\x1bOC\n", 5),
                ("\x1b[D", 4),
                ("G", 7),
                ("g", 1),
                ("b", 1),
                ("n", 2),
            ]:
                os.write(controller, key.encode())
                wait_for_output(f"{step_number}/7")
            os.write(controller, b"\x1a")  # Ctrl-Z
            wait_for_output("\x1b[?1049l")
            assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
            assert termios.tcgetattr(terminal) == original_settings
            process.send_signal(signal.SIGCONT)
            wait_for_output("2/7")
            os.write(controller, quit_keys.encode())
            wait_for_output("∂f/∂z = 3" if expected_status == 0 else "\x1b[?1049l")
            assert process.wait(20) == expected_status
        finally:
            process.kill()
    assert termios.tcgetattr(terminal) == original_settings
    os.close(controller)
    os.close(terminal)
