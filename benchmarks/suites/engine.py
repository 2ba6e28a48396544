"""The bare engine: importing, scalar graphs, hand-written tensor code and second derivatives."""

import subprocess
import sys
from functools import partial
from importlib import import_module

from harness import Case


def prepare_import(module, rng):
    return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True).returncode


def prepare_scalar_chain(make_scalar, relu, layer_count, rng):
    """x = relu(x·w + b), repeated: three ops a layer."""
    start = rng.uniform(0.1, 0.9, 3).tolist()

    def workload():
        x, w, b = map(make_scalar, start)
        for _ in range(layer_count):
            x = relu(x * w + b)
        x.backward()
        return float(w.grad)

    return workload


def prepare_autograd_lite_chain(layer_count, rng):
    al = import_module("autograd_lite")
    return prepare_scalar_chain(al.variable, al.relu, layer_count, rng)


def prepare_torch_chain(layer_count, rng):
    torch = import_module("torch")
    return prepare_scalar_chain(
        lambda x: torch.tensor(x, dtype=torch.float64, requires_grad=True), torch.relu, layer_count, rng
    )


def prepare_micrograd_chain(layer_count, rng):
    from micrograd.engine import Value

    sys.setrecursionlimit(10 * layer_count)
    return prepare_scalar_chain(Value, Value.relu, layer_count, rng)


def prepare_mygrad_chain(layer_count, rng):
    from mygrad import tensor
    from mygrad.nnet.activations import relu

    sys.setrecursionlimit(20 * layer_count)
    return prepare_scalar_chain(tensor, relu, layer_count, rng)


def prepare_backward(op_count, pass_count, rng):
    """`pass_count` backward passes over a chain, so that a long and a short chain can do the same number of ops."""
    al = import_module("autograd_lite")
    x = w = al.variable(1.0)
    for _ in range(op_count):
        x = x * w

    def workload():
        w.grad = None
        for _ in range(pass_count):
            x.backward()
        return w.grad.item()

    return workload


def prepare_manual_descent(name, dtype, scale, rng):
    """A two-layer network written with operators alone, updated under no_grad."""
    lib = import_module(name)
    rows, inputs, hidden = int(rng.integers(20, 80)) * scale, int(rng.integers(3, 20)), int(rng.integers(8, 32))
    x, y = (lib.tensor(rng.normal(size=(rows, width)).astype(dtype)) for width in (inputs, 1))
    shapes = (inputs, hidden), (hidden,), (hidden, 1)
    w1, b1, w2 = weights = [lib.tensor(rng.normal(0, 0.3, shape).astype(dtype), requires_grad=True) for shape in shapes]

    def workload():
        loss = ((lib.tanh(x @ w1 + b1) @ w2 - y) ** 2).mean()
        loss.backward()
        with lib.no_grad():
            for w in weights:
                w -= 0.01 * w.grad
                w.grad = None
        return w1.detach()

    return workload


def prepare_logistic_hessian(name, scale, rng):
    lib = import_module(name)
    rows, columns = int(rng.integers(50, 150)) * scale, int(rng.integers(8, 20))
    x, w = lib.tensor(rng.normal(size=(rows, columns))), lib.tensor(rng.normal(size=columns))
    y = lib.tensor(rng.integers(0, 2, rows).astype(float))

    def loss(w):
        return lib.nn.functional.binary_cross_entropy_with_logits(x @ w, y) + 0.1 * (w * w).sum()

    return lambda: lib.autograd.functional.hessian(loss, w)


def make_implementations(prepare, *arguments):
    return {
        "autograd_lite": partial(prepare, "autograd_lite", *arguments),
        "PyTorch": partial(prepare, "torch", *arguments),
    }


CHAINS = {
    "autograd_lite": prepare_autograd_lite_chain,
    "PyTorch": prepare_torch_chain,
    "micrograd": prepare_micrograd_chain,
    "MyGrad": prepare_mygrad_chain,
}
CASES = [
    Case(
        "Start Python and import",
        {"autograd_lite": partial(prepare_import, "autograd_lite"), "NumPy alone": partial(prepare_import, "numpy")},
        floor=1 / 1.5,
    ),
    *[
        Case(
            f"Scalar chain, {3 * layer_count:,} ops",
            {implementation: partial(chain, layer_count) for implementation, chain in CHAINS.items()},
            floor=2,
        )
        for layer_count in (100, 1000)
    ],
    Case(
        "Backward through a million ops",
        {
            "autograd_lite": partial(prepare_backward, 10**6, 1),
            "100 passes of 10,000": partial(prepare_backward, 10**4, 100),
        },
        floor=0.5,
        tolerance=1e-3,
    ),
    *[
        Case(
            f"Descent by hand, {dtype}, {size}",
            make_implementations(prepare_manual_descent, dtype, scale),
            floor=1,
            target=2,
        )
        for dtype in ("float32", "float64")
        for size, scale in (("about 50 rows", 1), ("about 500 rows", 10))
    ],
    *[
        Case(
            f"Hessian of a logistic loss, about {100 * scale:,} rows",
            make_implementations(prepare_logistic_hessian, scale),
            floor=1,
            target=2,
        )
        for scale in (1, 10)
    ],
]
