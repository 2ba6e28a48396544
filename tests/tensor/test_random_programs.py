"""Random programs of views, writes, freezing, indexing and optimiser steps give PyTorch's result, or raise."""

import random

import numpy as np
import pytest

import autograd_lite as al

PROGRAM_COUNT = 100  # for each seed
STATEMENT_COUNT = 14
SETUP = """
t0 = lib.tensor(rng.normal(size=(2, 3, 2)), requires_grad=True)
t1 = lib.tensor(rng.normal(size=(3, 3)), requires_grad=True)
t2 = lib.tensor(rng.normal(size=(3, 2)))
t3 = lib.tensor(rng.normal(size=()), requires_grad=True)
optimizer = lib.optim.SGD([t0, t1, t3], lr=0.1, momentum=0.5)
"""
VIEWS = [
    "{x}.transpose(0, -1)", "{x}.permute(*range({x}.ndim)[1:], 0)", "{x}.view(-1)", "{x}.reshape(-1)", "{x}.flatten()",
    "{x}.unsqueeze(0)", "{x}.squeeze()", "{x}.diagonal() if {x}.ndim == 2 else {x}[...]", "{x}.detach()", "{x}.data",
    "{x}.contiguous()", "{x}{index}", "{x}{index}", "{x}{index}", "{x}.unsqueeze(0).expand(2, *{x}.shape)",
    "{x}.split(1)[0]", "{leaf}.grad",
]  # fmt: skip
COMPUTATIONS = ["{x} * 1.5", "{x}.clone()", "{x} + {y}.sum()", "{x}.sin()", "{x} * {y}.mean()"]
WRITES = [
    "{x} += {y}.mean()", "{x} *= 0.5", "{x}.zero_()", "{x}.clamp_(max=0.3)", "{x}{index} = {y}.sum()",
    "{x}{index} += 2", "{x}.data -= 0.25", "{x}.data{index} = 0.75", "{x}[0][0] = {y}.mean()",
]  # fmt: skip
ACTIONS = [
    "{leaf}.requires_grad_(False)", "{leaf}.requires_grad_(True)", "{leaf}.requires_grad_(True)", "optimizer.step()",
    "optimizer.step()", "optimizer.zero_grad()", "({x}.cos().sum() + {y}.sum()).backward(retain_graph=True)",
    "({x} * {x}).sum().backward(retain_graph=True)", "{leaf}.data = {leaf}.data * 0.9",
]  # fmt: skip


def make_index(generator, shape):
    parts = []
    for size in shape[: generator.randint(1, len(shape) or 1)]:
        last = size - 1
        mask = [position == last for position in range(size)]
        parts.append(generator.choice([f"{last}", "0", ":", ":", f"{last}:", "::2", f"[{last}]", f"{mask}"]))
    if generator.random() < 0.3 or not parts:
        parts.insert(generator.randint(0, len(parts)), generator.choice(["None", "..."]))
    return f"[{', '.join(parts)},]"


def make_statement(generator, variables):
    names = [name for name, value in variables.items() if name[0] == "t" and value is not None]
    x, y = (generator.choices(names, range(1, len(names) + 1))[0] for _ in range(2))
    target = f"t{sum(name[0] == 't' for name in variables)} = "
    prefix, templates = generator.choices(
        [(target, VIEWS), (target, COMPUTATIONS), ("", WRITES), ("with lib.no_grad(): ", WRITES), ("", ACTIONS)],
        [6, 3, 3, 2, 6],
    )[0]
    index, leaf = make_index(generator, variables[x].shape), generator.choice(["t0", "t1", "t3"])
    return prefix + generator.choice(templates).format(x=x, y=y, index=index, leaf=leaf)


def run_program(library, statements):
    variables = {"lib": library, "rng": np.random.default_rng(0)}
    exec(SETUP, variables)
    for statement in statements:
        exec(statement, variables)
    return variables


def make_program(torch, generator):
    """Statements that PyTorch accepts, and its variables after them."""
    statements = []
    variables = run_program(torch, statements)
    while len(statements) < STATEMENT_COUNT:
        statement = make_statement(generator, variables)
        try:
            exec(statement, variables)
            statements.append(statement)
        except RuntimeError, IndexError:
            variables = run_program(torch, statements)  # the statement may have been partly carried out
    return statements, variables


def read_state(variables):
    tensors = {name: value for name, value in variables.items() if name[0] == "t" and value is not None}
    state = {name: value.detach().numpy() for name, value in tensors.items()}
    for name in "t0", "t1", "t3":
        gradient = variables[name].grad if variables[name].is_leaf else None
        state[f"{name}.grad"] = np.array(np.nan) if gradient is None else gradient.numpy()
    return state


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor", "ignore:Use of .* on expanded tensors")
@pytest.mark.parametrize("seed", range(8))
def test_random_program_matches_pytorch_or_raises(torch, seed):
    generator, refused_count = random.Random(seed), 0
    for _ in range(PROGRAM_COUNT):
        # With these hooks PyTorch, too, differentiates the values that the forward pass saw, whatever is written later.
        with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach().clone(), lambda saved: saved):
            try:
                statements, expected_variables = make_program(torch, generator)
                expected = read_state(expected_variables)
            except RuntimeError:  # PyTorch refuses to read some views after a write
                continue
        try:
            actual = read_state(run_program(al, statements))
        except al.GraphError:
            refused_count += 1
            continue
        for name, values in expected.items():
            message = "\n".join([f"{name} differs after:", *statements])
            np.testing.assert_allclose(actual[name], values, rtol=1e-9, atol=1e-12, strict=True, err_msg=message)
    assert refused_count < PROGRAM_COUNT / 5
