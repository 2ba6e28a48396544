"""Checking answers, `make_gradcheck_preparer`, diagnosis, and a class's worksheets."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from harness import Case


def make_check_implementations(shape, factor):
    """A wrong answer on 100 nodes with forks throughout. Every mistake is tried, whether or not one matches."""

    def prepare(rng):
        import autograd_lite as al

        nodes = [al.variable(rng.normal(size=shape))]
        for step in range(98):
            last, other = nodes[-1], nodes[rng.integers(len(nodes))]
            nodes.append([last * other, last.tanh(), last + other, last.sigmoid()][step % 4])
        loss = nodes[-1].sum()
        answer = al.grad(loss, nodes[0])[0].numpy() * factor
        return lambda: al.check_gradient(loss, nodes[0], answer).mistake or "none"

    return {"autograd_lite": prepare}


def make_gradcheck_preparer(library, width):
    def prepare(rng):
        lib = __import__(library)
        run = lib.gradcheck if library == "autograd_lite" else lib.autograd.gradcheck
        X = lib.tensor(rng.normal(size=(8, width)))
        weights = [lib.tensor(rng.normal(size=shape), requires_grad=True) for shape in ((width, width), (width, 2))]
        return lambda: run(lambda W, V: ((X @ W).tanh() @ V).square().mean(), weights)

    return prepare


def make_diagnose_implementations(width):
    def prepare(rng):
        import autograd_lite as al

        h = al.tensor(rng.normal(size=(64, width)))
        for _ in range(10):
            h = (h @ al.variable(rng.normal(size=(width, width)) * 0.1 / width**0.5)).relu()
        loss = ((h.sum(1) - 1) ** 2).mean()
        return lambda: al.diagnose(loss).kinds

    return {"autograd_lite": prepare}


EXERCISE = ["z = w*x + b; a = σ(z); L = (a - y)^2", "y=1"]


def run_command(*arguments):
    from autograd_lite.cli import main

    with contextlib.redirect_stdout(io.StringIO()):
        main(list(map(str, arguments)))


def make_grading_implementations(student_count):
    """Through the command line: make the sheets, write a file of answers with one error for each, and grade them."""

    def prepare(rng):
        import autograd_lite.cli  # noqa: F401

        seed = int(rng.integers(1000))

        def workload():
            with tempfile.TemporaryDirectory() as name:
                directory, inbox, marks = (Path(name, child) for child in ("class", "inbox", "marks.json"))
                run_command("worksheet", *EXERCISE, "-n", student_count, "-o", directory, "--seed", seed)
                inbox.mkdir()
                for sheet in json.loads((directory / "key.json").read_text("utf-8"))["sheets"]:
                    answers = {blank["label"]: f"{blank['answer']:.3g}" for blank in sheet["questions"]}
                    (inbox / f"{sheet['student']}.json").write_text(json.dumps(answers | {"dL/dw": "77"}))
                run_command("grade", directory, inbox, "-o", marks)
                records = json.loads(marks.read_text("utf-8"))["students"]
                return sum(record["score"] == record["out_of"] - 1 for record in records)

        return workload

    return {"autograd_lite": prepare}


def make_pdf_implementations(student_count):
    """Through the command line: a PDF for each student, and one for the printer."""

    def prepare(rng):
        import autograd_lite.cli  # noqa: F401

        seed = int(rng.integers(1000))

        def workload():
            with tempfile.TemporaryDirectory() as name:
                run_command("worksheet", *EXERCISE, "-n", student_count, "-o", name, "--seed", seed, "--format", "pdf")
                return sum(path.read_bytes().startswith(b"%PDF") for path in Path(name, "sheets").iterdir())

        return workload

    return {"autograd_lite": prepare}


CASES = [
    Case(
        "check_gradient, 100 scalar nodes",
        make_check_implementations((), -1),
        limit=0.1,
        check=lambda name: name == "sign",
    ),
    Case(
        "check_gradient, 100 nodes of 8×8",
        make_check_implementations((8, 8), [1.37, 0.6] * 4),
        limit=0.1,
        check=lambda name: name == "none",
    ),
    *[
        Case(
            f"gradcheck, {width * (width + 2)} weights",
            {
                "autograd_lite": make_gradcheck_preparer("autograd_lite", width),
                "PyTorch": make_gradcheck_preparer("torch", width),
            },
            target=2,
        )
        for width in (6, 21)
    ],
    *[
        Case(
            f"diagnose, 10 layers of {width}",
            make_diagnose_implementations(width),
            check=lambda kinds: kinds == ["vanishing"],
        )
        for width in (64, 256)
    ],
    Case(
        "1,000 worksheets made and marked",
        make_grading_implementations(1000),
        limit=10,
        once=True,
        check=lambda n: n == 1000,
    ),
    Case("200 worksheets as PDF", make_pdf_implementations(200), limit=5, once=True, check=lambda n: n == 200),
]
