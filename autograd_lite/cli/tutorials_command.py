"""`autograd-lite tutorials`: write the lessons and their solutions to a directory."""

import argparse
from pathlib import Path

from autograd_lite.course.notebooks import write_lessons


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", type=Path, help="the output directory; no file in it is replaced")
    parser.add_argument("--scripts", action="store_true", help="write .py scripts, which need no Jupyter")


def run(args: argparse.Namespace) -> int:
    directory = args.directory.expanduser()
    is_new_by_path = write_lessons(directory, args.scripts)
    new_count, first_path = sum(is_new_by_path.values()), next(iter(is_new_by_path))
    noun = "file" if new_count == 1 else "files"
    print(f"Wrote {new_count} {noun} to {directory}. Solved copies are in {directory / 'solutions'}.")
    if skipped_count := len(is_new_by_path) - new_count:
        print(f"Left {skipped_count} that were already there. For a fresh copy of one, rename it and run this again.")
    if args.scripts:
        print(f'Start with: python "{first_path}"')
    else:
        print(f'Start with: jupyter lab "{first_path}"\nNo Jupyter? pip install jupyterlab, or add --scripts.')
    return 0
