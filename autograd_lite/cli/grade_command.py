"""`autograd-lite grade`: grade students' answers against a key."""

import argparse

from autograd_lite.notation.escaping import make_printable
lazy from autograd_lite.tutor.worksheets import grade_class
lazy from autograd_lite.tutor.worksheets.rendering import format_one_line, format_student


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("key", help="the directory that `worksheet` made, or its key.json")
    add("answers", nargs="+", help="files (.json, .txt, .csv, .tsv, .xlsx), directories or zip archives")
    add("--id-column", metavar="NAME", help="the column of a table that identifies a student")
    add("-o", "--output", action="append", default=[], metavar="FILE", help="write the marks as .csv or .json")
    add("--follow-through", type=float, default=1, metavar="FRACTION", help="the follow-through credit (default 1)")


def run(args: argparse.Namespace) -> int:
    results = grade_class(args.key, args.answers, args.follow_through, id_column=args.id_column)
    for line in results.report:
        _print_line(line)
    for row in results.rows:
        if row.marks and not args.output:
            first_wrong = f"  first wrong: {row.marks.first_wrong}" if row.marks.first_wrong else ""
            _print_line(f"{format_student(row.sheet)}  {row.marks.score}/{row.marks.out_of}{first_wrong}")
    print(results)
    for path in [results.check_save_path(path) for path in args.output]:  # all are checked before any is written
        _print_line(f"Wrote {results.save(path)}")
    return 1 if results.problems else 0


def _print_line(text: str) -> None:
    """Print text from users' files without its control characters."""
    print(make_printable(format_one_line(text)))
