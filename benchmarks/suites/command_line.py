"""The command line as whole processes, and the step-through page."""

import subprocess
import sys
import tempfile

from harness import Case

PAGE_BYTES = 500_000


def make_process_preparer(*arguments):
    def prepare(rng):
        directory = tempfile.TemporaryDirectory()
        command = [sys.executable, *arguments]
        return lambda: len(subprocess.run(command, cwd=directory.name, check=True, capture_output=True).stdout)

    return prepare


def make_command_preparer(*arguments):
    return make_process_preparer("-m", "autograd_lite", *arguments)


def prepare_torch_script(rng):
    script = (
        "import torch; x, y, z = (torch.tensor(v, requires_grad=True) for v in (-2., 5., -4.));"
        "((x + y) * z).backward(); print(x.grad, y.grad, z.grad)"
    )
    return make_process_preparer("-c", script)(rng)


def make_page_preparer(build):
    """From the output to the page's size in bytes, with nothing remembered from the last page."""

    def prepare(rng):
        import autograd_lite as al
        from autograd_lite.views.page import mathml

        out = build(al, rng)

        def workload():
            mathml._convert_latex.cache_clear()
            return len(al.trace(out).to_html().encode())

        return workload

    return prepare


def make_scalar_graph_builder(nodes):
    def build(al, rng):
        total = al.variable(rng.normal())
        for _ in range(nodes // 5):
            total = al.tanh(total + al.variable(rng.normal()) * al.variable(rng.normal()))
        return total

    return build


def build_mlp(al, rng):
    model = al.nn.Sequential(al.nn.Linear(64, 32), al.nn.ReLU(), al.nn.Linear(32, 10))
    return al.nn.functional.cross_entropy(model(al.tensor(rng.random((32, 64)))), rng.integers(10, size=32))


def build_cnn(al, rng):
    nn = al.nn
    blocks = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for a, b in [(1, 8), (8, 16)]]
    model = nn.Sequential(*blocks[0], *blocks[1], nn.Flatten(), nn.Linear(16 * 7 * 7, 10))
    return nn.functional.cross_entropy(model(al.tensor(rng.random((16, 1, 28, 28)))), rng.integers(10, size=16))


def build_chain(al, rng):
    out = al.variable(rng.normal())
    for _ in range(500_000):
        out = out * 0.999 + 0.001
    return out


def build_large_tensor(al, rng):
    return (al.variable(rng.normal(size=(2_500, 4_000))) ** 2).mean()


def is_small(size):
    return size < PAGE_BYTES


SHORT_TRACE = ("trace", "(x + y) * z", "x=-2", "y=5", "z=-4")
LONG_TRACE = ("trace", "+".join(["sin(x)y"] * 1250), "x=1", "y=2")
CASES = [
    Case(
        "trace (x + y) * z",
        {"autograd_lite": make_command_preparer(*SHORT_TRACE), "PyTorch": prepare_torch_script},
        floor=2,
        tolerance=None,
    ),
    Case(
        "the same, with a picture", {"autograd_lite": make_command_preparer(*SHORT_TRACE, "-o", "graph.svg")}, limit=0.6
    ),
    Case(
        "the same, with a page", {"autograd_lite": make_command_preparer(*SHORT_TRACE, "-o", "steps.html")}, limit=0.6
    ),
    Case("trace of 10,000 characters", {"autograd_lite": make_command_preparer(*LONG_TRACE)}, limit=5, once=True),
    Case(
        "page of 50 nodes, bytes",
        {"autograd_lite": make_page_preparer(make_scalar_graph_builder(50))},
        limit=0.3,
        check=is_small,
    ),
    Case("page of 500 nodes", {"autograd_lite": make_page_preparer(make_scalar_graph_builder(500))}, limit=3),
    Case("page of an MLP, bytes", {"autograd_lite": make_page_preparer(build_mlp)}, limit=0.3, check=is_small),
    Case("page of a CNN on 28×28, bytes", {"autograd_lite": make_page_preparer(build_cnn)}, limit=1, check=is_small),
    Case(
        "page of 10 million entries, bytes",
        {"autograd_lite": make_page_preparer(build_large_tensor)},
        limit=5,
        check=is_small,
        once=True,
    ),
    Case("page of a million ops", {"autograd_lite": make_page_preparer(build_chain)}, limit=5, once=True),
]
