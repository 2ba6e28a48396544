"""`autograd-lite demo MODEL`."""

import argparse

from autograd_lite_models.demos import list_demos, run_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a class name or a short name; omit it for the list")
    parser.add_argument("-o", "--output", metavar="FOLDER", help="the output directory (default: MODEL_demo)")


def run(args: argparse.Namespace) -> int:
    if args.model is None:
        print(list_demos())
    else:
        import matplotlib

        matplotlib.use("Agg")  # the plots go to files, so no window system need be started
        run_demo(args.model, args.output)
    return 0
