"""`autograd-lite trace`: backpropagation on a typed expression."""

import argparse
import math
import sys
import textwrap
from pathlib import Path

from autograd_lite.expressions.functions import FUNCTIONS
from autograd_lite.expressions.interpreter import parse, parse_value, parse_values
from autograd_lite.expressions.lexer import normalize_name
from autograd_lite.notation.escaping import make_printable
from autograd_lite.notation.formatting import typeset_array
from autograd_lite.notation.style import DEFAULT_DIGITS, NOTATIONS, Style, use_style
from autograd_lite.tensor.creation import tensor
from autograd_lite.tracing import Mode, Role, record_pass
from autograd_lite.tracing.explanation import explain
from autograd_lite.views.diagrams.registry import DEFAULT_VIEW, get_view_names
from autograd_lite.views.draw import draw_result
from autograd_lite.views.trace import Trace, trace
lazy from autograd_lite.cli.stepper import run_stepper

PICTURE_SUFFIXES = (".svg", ".png", ".pdf", ".dot")
STEP_SUFFIXES = (".html", ".md", ".tex", ".json", ".txt")
FORMATS_HELP = f"the picture ({' '.join(PICTURE_SUFFIXES)}) or the steps ({' '.join(STEP_SUFFIXES)})"
EXAMPLES = """examples:
  autograd-lite trace "(x + y) * z" x=-2 y=5 z=-4 -o graph.svg
  autograd-lite trace "c = a + b; d = b + 1; e = cd" a=2 b=1 --wrt b
  autograd-lite trace "L = (sigmoid(wx + b) - y)^2" w=1/2 x=2 b=-1 y=1 --data x,y --lr 0.5 -o steps.html
  autograd-lite trace "sum(relu(Wx))" "W=[[1, 2], [3, -4]]" "x=[2, 1]" --step
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    functions = textwrap.fill(" ".join(FUNCTIONS), 78, initial_indent="  ", subsequent_indent="  ")
    parser.epilog = f"{EXAMPLES}\nfunctions:\n{functions}"
    add = parser.add_argument
    add("expression", help='in quotes: "2x^2 + sin y", or assignments such as "q = x + y; f = qz"')
    add("values", nargs="*", default=[], metavar="NAME=VALUE", help="a number (-4, 1/2), a vector or a matrix")
    add("-o", "--output", action="append", default=[], type=Path, metavar="FILE", help=f"{FORMATS_HELP}; repeatable")
    add("--step", action="store_true", help="show one step for each key pressed")
    add("-q", "--quiet", action="store_true", help="print only the result and the gradients")
    add("--wrt", metavar="NAME", help="follow only the paths to this name, and sum them")
    add("--mode", choices=list(map(str, Mode)), default="reverse", help="forward propagates the tangent of --wrt")
    add("--data", action="append", default=[], metavar="NAMES", help="inputs that do not require grad, such as x,y")
    add_trace_options(parser)


def add_trace_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `trace` and `run` have in common."""
    parser.add_argument("--lr", metavar="RATE", help="end with one step of gradient descent at this learning rate")
    parser.add_argument("--view", choices=get_view_names(), default=DEFAULT_VIEW, help="how the graph is drawn")
    parser.add_argument("--digits", type=int, default=DEFAULT_DIGITS, metavar="N", help="significant digits to show")
    parser.add_argument("--hide-numbers", action="store_true", help="show only formulas and shapes")
    parser.add_argument(
        "--notation", choices=NOTATIONS, default="textbook", help="symbols such as W1, or names such as fc1.weight"
    )
    parser.add_argument("--slides", action="store_true", help="write a .pdf with one step on each page")
    parser.add_argument("--depth", type=int, metavar="N", help="with --slides, each group N levels down is one step")


def parse_style(args: argparse.Namespace) -> Style:
    return Style(args.digits, not args.hide_numbers, args.notation)


def parse_learning_rate(text: str | None) -> float | None:
    if text is None:
        return None
    learning_rate = parse_value(text.strip())
    if learning_rate.shape or not 0 < learning_rate < math.inf:
        raise ValueError(f"--lr must be one number above 0, not {text.strip()}.")
    return float(learning_rate)


def check_output_options(paths: list[Path], args: argparse.Namespace) -> None:
    if args.depth is not None and not args.slides:
        raise ValueError(f"--depth {args.depth} applies only to slides. Add --slides -o steps.pdf.")
    if args.slides and all(path.suffix.lower() != ".pdf" for path in paths):
        raise ValueError("--slides needs a PDF file to write. Add -o steps.pdf.")
    for path in paths:
        check_suffix(path)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES + STEP_SUFFIXES:
        raise ValueError(f"{path}: the suffix selects the format. Use one for {FORMATS_HELP}.")


def save_trace(steps: Trace, path: Path, args: argparse.Namespace) -> None:
    if args.slides and path.suffix.lower() == ".pdf":
        steps.save(path, depth=args.depth)
    else:
        (steps if path.suffix.lower() in STEP_SUFFIXES else draw_result(steps, steps.view)).save(path)


def run(args: argparse.Namespace) -> int:
    check_output_options(args.output, args)
    steps = build_trace(args)
    for path in args.output:  # before any printing, which fails if the pipe is closed
        save_trace(steps, path, args)
    with use_style(steps.recording.style):
        if args.step:
            run_stepper(steps)
        if args.step or args.quiet:
            print_results(steps)
        else:
            print(make_printable(steps.to_text(most=None).rstrip()))
        if steps.wrt and steps.mode == Mode.REVERSE and not (steps.wrt.shape or args.quiet or args.hide_numbers):
            print(f"\n{explain(steps.recording, steps.wrt)}")
    if args.output:
        print(f"\nWrote {', '.join(map(str, args.output))}")
    return 0


def build_trace(args: argparse.Namespace) -> Trace:
    # The shell splits `x = 2` and `w=[1, 2]` at their spaces, so the arguments are joined again.
    values = parse_values(" ".join(text.strip() for text in args.values))
    program = parse(args.expression.strip(), values, strict=True)
    input_names = {normalize_name(name): name for name in program.inputs}
    data_names = {normalize_name(name) for names in args.data for name in names.replace(",", " ").split()}
    inputs = {}
    for name, value in values.items():
        if (key := normalize_name(name)) in input_names:
            inputs[key] = value
        elif key in program.names:
            raise ValueError(f"{name} is given a value, but the expression also computes it. Remove one of them.")
        else:
            print(f"autograd-lite: note: the expression does not use {name}.", file=sys.stderr)
    if unknown_names := data_names - input_names.keys():
        raise ValueError(f"--data names {min(unknown_names)}, but the inputs are {', '.join(program.inputs)}.")
    variable_names = input_names.keys() - data_names
    if not variable_names and len(program.names - input_names.keys()) < 2:
        raise ValueError('there is no variable to differentiate with respect to. Try "x^2" x=3.')

    leaves = {key: tensor(inputs[key], key in variable_names, name=name) for key, name in input_names.items()}
    output, tensors_by_name = program.evaluate(leaves)
    if output.numel() != 1:
        raise ValueError(
            f"the result has shape {output.shape}, but a gradient requires a scalar. "
            "Put it inside sum(...) or mean(...), or select an element with [0]."
        )
    wrt = args.wrt
    if wrt is None and args.mode == Mode.FORWARD:
        if len(variable_names) != 1:
            raise ValueError("forward mode differentiates with respect to one input. Choose it with --wrt NAME.")
        (wrt,) = variable_names
    if wrt is not None and normalize_name(wrt) not in tensors_by_name:
        raise ValueError(f"--wrt names {wrt}, but the expression's names are {', '.join(tensors_by_name)}.")
    target = wrt and tensors_by_name[normalize_name(wrt)]
    recording = record_pass(output, variables={}, style=parse_style(args))
    return trace(recording, args.mode, target, parse_learning_rate(args.lr), view=args.view)


def print_results(steps: Trace) -> None:
    """Print the output's value, and its tangent or the requested gradients."""
    output = steps.recording.output
    print(f"{output} = {typeset_array(output.value)}")
    parameters = (vertex for vertex in steps.recording.vertices if vertex.role == Role.PARAMETER)
    for vertex in [output] if steps.mode == Mode.FORWARD else [steps.wrt] if steps.wrt else parameters:
        print(f"{steps.get_derivative_symbol(vertex)} = {typeset_array(steps.get_derivative(vertex))}")
