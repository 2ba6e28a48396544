"""`autograd-lite worksheet`: a different exercise for each student, and a key."""

import argparse
import re
from pathlib import Path

from autograd_lite.notation.escaping import make_printable
from autograd_lite.notation.formatting import format_number
lazy from autograd_lite.expressions.interpreter import parse
lazy from autograd_lite.tutor.number_parsing import parse_answer
lazy from autograd_lite.tutor.worksheets import make_class
lazy from autograd_lite.tutor.worksheets.rendering import format_one_line
lazy from autograd_lite.tutor.worksheets.roster import read_roster
lazy from autograd_lite.tutor.worksheets.worksheet import DEFAULT_TITLE

MAX_VALUE_COUNT = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("expression", help='the function, such as "q = x + y; f = q * z"')
    add("values", nargs="*", metavar="NAME=VALUES", help="the allowed values of an input: y=1, x=2..9 or w=0.5,1.5,-2")
    students = parser.add_mutually_exclusive_group()
    students.add_argument("--roster", metavar="FILE", help="the students: one per line, or a CSV, TSV or xlsx table")
    students.add_argument("-n", "--students", type=int, default=1, metavar="N", help="N numbered sheets (default 1)")
    add("--id-column", metavar="NAME", help="the roster's column that identifies a student")
    add("-o", "--output", default="worksheets", metavar="DIR", help="a new directory (worksheets)")
    add("--format", action="append", choices=["html", "pdf", "tex", "txt", "json"], help="html; repeat for several")
    add("--seed", type=int, default=0, help="another seed gives other numbers (default 0)")
    add("--title", help="the heading of each sheet")


def run(args: argparse.Namespace) -> int:
    students = args.students
    if args.roster is not None:
        students, report = read_roster(Path(args.roster).expanduser(), args.id_column)
        for line in report:
            print(make_printable(format_one_line(line)))
    elif args.id_column is not None:
        raise ValueError("--id-column names a column of the roster. Add --roster FILE.")
    values = dict(map(_parse_allowed_values, args.values))
    program, directory = parse(args.expression, values), Path(args.output)
    title, formats = args.title or DEFAULT_TITLE, args.format or ["html"]
    try:
        sheets = make_class(program, students, directory, args.seed, values=values, title=title, formats=formats)
    except TypeError as error:  # the expression cannot be a worksheet
        raise ValueError(str(error)) from None
    for name, allowed in values.items():  # echoed, in case 0,5 was meant as 0.5
        alternatives = " or ".join(map(format_number, allowed[:8])) + " or …" * (len(allowed) > 8)
        print(make_printable(f"{name} is {alternatives}."))
    summary = (
        f"Made {len(sheets)} sheet{'s' * (len(sheets) > 1)} with the blanks {', '.join(sheets[0].blanks)}.\n"
        f"  Hand out  {directory / 'sheets'}\n"
        f"  Keep      {directory / 'key.json'}\n"
        f"  Mark      autograd-lite grade {directory} ANSWERS -o marks.csv"
    )
    print(make_printable(summary))
    return 0


def _parse_allowed_values(argument: str) -> tuple[str, list[float]]:
    name, _, text = argument.partition("=")
    values: list[float] = []
    for item in text.replace("−", "-").split(","):
        if range_match := re.fullmatch(r"\s*(-?\d+)\.\.(-?\d+)\s*", item):
            low, high = sorted(map(int, range_match.groups()))
            values += range(low, min(high, low + MAX_VALUE_COUNT) + 1)
        elif item.strip():
            values.append(parse_answer(item, ())[0].values.item())
    if not 0 < len(values) <= MAX_VALUE_COUNT:
        raise ValueError(
            f"Cannot read {argument!r}. Give 1 to {MAX_VALUE_COUNT} values, as in y=1, x=2..9 or w=0.5,1.5."
        )
    return name.strip(), values
