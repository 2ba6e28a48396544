"""How long a picture or a page takes, from a finished forward pass to SVG or HTML text."""

from harness import Case

MAX_PAGE_SIZE = 2_000_000  # bytes
NETWORK_NAMES = ["scalar", "sequential", "attention", "recurrent", "cnn", "lstm", "transformer"]


def make_implementations(build, view="auto", **options):
    """`build(al, rng)` runs a forward pass. The first result says whether the picture reports folding."""

    def prepare(rng):
        import autograd_lite as al

        out = build(al, rng)
        return lambda: "folded" in al.draw(out, view, **options).svg.lower()

    return {"autograd_lite": prepare}


def build_neuron(al, rng):
    """A scalar neuron with 12 inputs: 25 leaves and 25 operations."""
    total = al.variable(rng.normal())
    for weight, input_value in rng.normal(size=(12, 2)):
        total = total + al.variable(weight) * al.variable(input_value)
    return al.tanh(total)


def make_loop_builder(op_count):
    def build(al, rng):
        w, u, h = (al.variable(value) for value in rng.uniform(0.1, 0.9, 3))
        for _ in range(op_count // 3):
            h = al.tanh(w * h + u)
        return h

    return build


def build_large_tensor(al, rng):
    x = al.variable(rng.normal(size=(10_000, 1000)))
    return al.relu(x).mean()


def build_mlp(al, rng):
    model = al.nn.Sequential(al.nn.Linear(4, 5), al.nn.Tanh(), al.nn.Linear(5, 3))
    return al.nn.functional.cross_entropy(
        model(al.tensor(rng.normal(size=(16, 4)))), al.tensor(rng.integers(3, size=16))
    )


def build_cnn(al, rng):
    nn, layers = al.nn, []
    for in_channels, out_channels in [(3, 5), (5, 10), (10, 15)]:
        layers += [nn.Conv2d(in_channels, out_channels, 3, padding="same"), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(1500, 10))
    images, labels = al.tensor(rng.normal(size=(8, 3, 80, 80))), al.tensor(rng.integers(10, size=8))
    return nn.functional.cross_entropy(model(images), labels)


def make_page_case(name):
    def prepare(rng):
        import autograd_lite as al
        from autograd_lite.tracing import record_pass
        from tests.networks import NETWORKS

        al.manual_seed(int(rng.integers(2**31)))
        variables = NETWORKS[name]()

        def workload():
            recording = record_pass(variables["loss"], variables=variables)
            return len(al.trace(recording).to_html().encode())

        return workload

    return Case(f"page of the {name} network, under 2 MB", {"autograd_lite": prepare}, limit=2, check=is_small)


def is_small(byte_count):
    return byte_count < MAX_PAGE_SIZE


def is_complete(folded):
    return not folded


CASES = [
    Case("picture of 50 nodes", make_implementations(build_neuron, "graph"), limit=0.3, check=is_complete),
    Case(
        "picture of a 4-5-3 network's neurons", make_implementations(build_mlp, "neurons"), limit=0.3, check=is_complete
    ),
    Case("picture of an 80×80 CNN's layers", make_implementations(build_cnn), limit=1, check=bool),
    Case(
        "picture of a 300-op loop with shared weights, whole",
        make_implementations(make_loop_builder(300), "graph"),
        limit=5,
        check=is_complete,
    ),
    Case("picture of 100,000 ops", make_implementations(make_loop_builder(100_000)), limit=5, check=bool, once=True),
    Case(
        "picture of a million ops", make_implementations(make_loop_builder(1_000_000)), limit=5, check=bool, once=True
    ),
    Case("picture of 10 million entries", make_implementations(build_large_tensor), limit=5, check=bool, once=True),
    *map(make_page_case, NETWORK_NAMES),
]
