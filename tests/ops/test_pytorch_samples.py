"""PyTorch's own test samples: each call gives PyTorch's result or raises. pytorch_samples.py runs them."""

import collections
import json
import re
import statistics
import subprocess
import sys
from pathlib import Path

MIN_AGREEMENT_COUNT = 27_000
MIN_CALLABLE_COUNT = 500
# A refusal rate is the fraction of the calls that PyTorch runs on which we raise.
MAX_REFUSAL_RATE = 0.015
MAX_MEAN_REFUSAL_RATE = 0.015  # over callables, so that the thousands of samples of `logspace` do not hide the others
MAX_CALLABLE_REFUSAL_RATE = 0.5
# PyTorch's messages for the calls that it rejects and that have a meaningful result here
ACCEPTED_CALLS = {
    "a number in place of a tensor": r"invalid combination of arguments - got \((int, (Tensor|int))\)|Tensor, not int",
    "a tensor in place of a number": r"must be float, not Tensor|got \(Tensor, int, int\)|0-dim integral Tensor",
    "a tensor as the sequence of its rows": r"must be tuple of Tensors, not Tensor",
    "a wider out=, or out= on a method": r"out tensor to have dtype|Long tensor out|and out to match|argument 'out'",
    "PyTorch's backward pass of a float32 det fails if the default is float64": r"Expected LU and B to have the same",
    "a boolean matrix product, as in NumPy": r"\"(bmm|addm\w+)\" not implemented for 'Bool'",
    "mixed dtypes are promoted": r"should be the same|equal to src.dtype|does not match weight dtype",
    "integer weights or one-hot targets": r"multinomial only supports floating|floating point type for target",
    "an empty result": r"inconsistent with step sign|n_sample <= 0|optional 0 dim batch size",
    "a fill value that broadcasts": r"only supports a 0-dimensional value",
    "eps=0 is the textbook formula": r"eps must be positive during training, but got 0.0",
    "0 or 1 in place of a boolean": r"should be of type bool",
    "the forward pass rejects it": r"delta must be a float",
}
# These are defects, not refusals.
INTERNAL_ERRORS = ("AttributeError", "KeyError", "NameError", "UnboundLocalError", "AssertionError")


def test_every_sample_matches_pytorch_or_raises(torch):
    """One test, so that the samples run once however many xdist workers there are."""
    command = [sys.executable, "-m", "tests.ops.pytorch_samples"]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    records = collections.defaultdict(list)
    for record in map(json.loads, process.stdout.splitlines()):
        records[record["outcome"]].append(record)

    assert records["differ"] == []
    accepted_pattern = re.compile("|".join(ACCEPTED_CALLS.values()))
    assert [record for record in records["accept"] if not accepted_pattern.search(record["detail"])] == []
    assert [record for record in records["raise"] if record["detail"].startswith(INTERNAL_ERRORS)] == []

    agreement_counts, refusal_counts = (
        collections.Counter(record["name"] for record in records[outcome]) for outcome in ("agree", "raise")
    )
    call_counts = agreement_counts + refusal_counts
    refusal_rates = {name: refusal_counts[name] / call_count for name, call_count in call_counts.items()}
    assert refusal_counts.total() / call_counts.total() < MAX_REFUSAL_RATE
    assert statistics.mean(refusal_rates.values()) < MAX_MEAN_REFUSAL_RATE
    assert {name: rate for name, rate in refusal_rates.items() if rate > MAX_CALLABLE_REFUSAL_RATE} == {}

    assert {record["name"] for group in records.values() for record in group} == set(agreement_counts)
    assert len(agreement_counts) >= MIN_CALLABLE_COUNT
    assert agreement_counts.total() >= MIN_AGREEMENT_COUNT
