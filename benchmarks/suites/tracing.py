"""Traces, their exports and sums over paths. No peer does these, so each has a time limit."""

from itertools import pairwise

from harness import Case


def build_chain(rng, op_count):
    import autograd_lite as al

    x = h = al.variable(rng.uniform(0.5, 1), name="x")
    for _ in range(op_count // 2):
        h = (h * x).sin()
    return al, x, h


def build_classifier(rng, rows, widths):
    import autograd_lite as al

    al.manual_seed(int(rng.integers(2**31)))
    layers = [layer for pair in pairwise(widths) for layer in (al.nn.Linear(*pair), al.nn.Tanh())]
    model = al.nn.Sequential(*layers[:-1])
    scores = model(al.tensor(rng.normal(size=(rows, widths[0]))))
    return al, model, al.nn.functional.cross_entropy(scores, al.tensor(rng.integers(0, widths[-1], rows)))


def make_export_preparer(op_count, method="to_text", **options):
    def prepare(rng):
        al, _, out = build_chain(rng, op_count)
        return lambda: len(getattr(al.trace(out, **options), method)())

    return prepare


def prepare_network_trace(rng):
    al, _, loss = build_classifier(rng, 64, (784, 256, 128, 10))
    return lambda: len(al.trace(loss, lr=0.1).to_text())


def prepare_doubling_paths(rng):
    import autograd_lite as al

    x = h = al.variable(rng.normal())
    for _ in range(300):
        h = h + h
    return lambda: al.explain(h, x).count == 2**300


def make_explain_preparer(rows, widths):
    def prepare(rng):
        al, model, loss = build_classifier(rng, rows, widths)
        return lambda: len(al.explain(loss, model[0].weight, (0, 0)).to_text())

    return prepare


def prepare_watch(rng):
    import autograd_lite as al

    def workload():
        with al.watch():
            return build_chain(rng, 1000)[2].item()

    return workload


def make_case(name, prepare, limit, **options):
    return Case(name, {"autograd_lite": prepare}, limit=limit, tolerance=None, **options)


CASES = [
    make_case("trace of 50 ops as text", make_export_preparer(50), 0.1),
    make_case("trace of 50 ops as LaTeX", make_export_preparer(50, "to_latex"), 0.1),
    make_case("trace of 500 ops as JSON", make_export_preparer(500, "to_json"), 1),
    make_case("forward-mode trace of 50 ops as text", make_export_preparer(50, mode="forward"), 0.1),
    make_case("trace of 100,000 ops as text", make_export_preparer(100_000), 2, once=True),
    make_case("trace of a million ops as text", make_export_preparer(1_000_000), 5, once=True),
    make_case("trace of 784→256→128→10 as text", prepare_network_trace, 0.3),
    make_case("explain, 2³⁰⁰ paths", prepare_doubling_paths, 0.1, check=bool),
    make_case("explain a weight of 4→8→3, 16 rows", make_explain_preparer(16, (4, 8, 3)), 0.1),
    make_case(
        "explain a weight of 784→256→128→10, 64 rows", make_explain_preparer(64, (784, 256, 128, 10)), 3, once=True
    ),
    make_case("1,000 ops under watch", prepare_watch, 0.1),
]
