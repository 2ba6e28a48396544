"""`python -m autograd_lite` is the `autograd-lite` command, for when that is not on the PATH."""

import sys

from autograd_lite.cli import main

if __name__ == "__main__":
    sys.exit(main())
