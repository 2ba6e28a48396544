"""`trace --step`: one step per key press, above a table of the values and derivatives that are known at that step."""

import asyncio
import os
import shutil
import signal
import sys

from prompt_toolkit.input import create_input

from autograd_lite.notation.escaping import make_printable
from autograd_lite.notation.formatting import typeset_array
from autograd_lite.tracing import Role, StepSequence

# Keys have prompt_toolkit's names: c-m and c-j are Enter, and c-h is Backspace.
FINISH_KEYS = (" ", "c-m", "c-j")  # these also quit at the last step
QUIT_KEYS = ("q", "Q", "escape", "c-d")
KEY_OFFSETS = {
    **dict.fromkeys([*FINISH_KEYS, "n", "j", "l", "right", "down", "pagedown"], 1),
    **dict.fromkeys(["b", "p", "k", "h", "c-h", "left", "up", "pageup"], -1),
    **dict.fromkeys(["G", "end"], sys.maxsize),
    **dict.fromkeys(["g", "home"], -sys.maxsize),
}
PLAIN, BOLD, FAINT, BLUE, ORANGE = "0", "1", "2", "38;5;33", "38;5;166"  # ANSI styles
MIN_STEP_HEIGHT = 6  # shorter steps are padded, so that the table does not move


def run_stepper(steps: StepSequence) -> None:
    """Show a step for each key. Without a terminal, print a step for each line of input, and the rest at its end."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        for step in steps:
            print(step, end="\n\n", flush=True)
            if sys.stdin.readline().strip() in ("q", "Q"):
                break
        return
    index: int | None = 0
    while index is not None:
        print("\x1b[?1049h\x1b[?25l", end="")  # switch to the alternate screen, and hide the cursor
        try:
            index = asyncio.run(_handle_keys(steps, index))
        finally:
            print("\x1b[?25h\x1b[?1049l", end="", flush=True)
        if index is not None:
            os.kill(0, signal.SIGTSTP)  # stops the process group until the shell resumes it


async def _handle_keys(steps: StepSequence, index: int) -> int | None:
    """Start at the step at `index`. Return None to quit or, after Ctrl-Z, the index at which to resume."""
    terminal, input_ready = create_input(), asyncio.Event()
    with terminal.raw_mode(), terminal.attach(input_ready.set):
        while not terminal.closed:
            print("\x1b[H\x1b[2J" + render_screen(steps, index, *shutil.get_terminal_size()), end="", flush=True)
            await input_ready.wait()
            input_ready.clear()
            for press in terminal.read_keys() + terminal.flush_keys():  # flushing yields an Escape that stands alone
                if press.key == "c-c":  # raw mode sends no signal
                    raise KeyboardInterrupt
                if press.key == "c-z" and hasattr(signal, "SIGTSTP"):  # Windows has no job control
                    return index
                if press.key in QUIT_KEYS or (press.key in FINISH_KEYS and index == len(steps) - 1):
                    return None
                index = max(0, min(index + KEY_OFFSETS.get(press.key, 0), len(steps) - 1))
    return None


def render_screen(steps: StepSequence, index: int, width: int, height: int) -> str:
    """Return the step at `index`, the rows of the table that fit around its vertex, and the key bindings."""
    heading, *lines = str(steps[index]).splitlines()
    next_hint = "space: finish" if index == len(steps) - 1 else "space or →: next"
    footer = make_printable(f"{index + 1}/{len(steps)}   {next_hint}   ←: back   g G: first, last   q: quit")
    step_height = sum(max(-(-len(line) // width), 1) for line in (heading, *lines))
    table = _render_table(steps, index, width, row_count=max(height - max(step_height, MIN_STEP_HEIGHT) - 5, 1))
    body = [*lines, *[""] * (MIN_STEP_HEIGHT - step_height), "", *table, ""]
    return "\n".join([_apply_style(heading, BOLD), *body, _apply_style(footer[: width - 1], FAINT)])


def _render_table(steps: StepSequence, index: int, width: int, row_count: int) -> list[str]:
    vertices, current = steps.recording.vertices, steps[index].vertex
    start = max(min(vertices.index(current) - row_count // 2, len(vertices) - row_count), 0)
    rows = [("", "value", steps.derivative_name)]
    for vertex in vertices[start : start + row_count]:
        value, derivative, is_complete = steps.get_state(vertex, index)
        value_text = "?" if value is None else typeset_array(value).text
        derivative_text = "" if vertex.role == Role.DATA else "?"
        if derivative is not None:
            derivative_text = typeset_array(derivative).text + ("" if is_complete else " so far")
        rows.append((f"{'>' if vertex is current else ' '} {vertex.title}", value_text, derivative_text))
    column_width = min((width - 1) // 3, 36)
    return ["".join(map(_render_cell, row, (PLAIN, BLUE, ORANGE), [column_width] * 3)) for row in rows]


def _render_cell(text: str, style: str, width: int) -> str:
    text = make_printable(text)
    return _apply_style((text if len(text) < width else text[: width - 4] + "...").ljust(width), style)


def _apply_style(text: str, style: str) -> str:
    return text if os.environ.get("NO_COLOR") else f"\x1b[{style}m{text}\x1b[0m"
