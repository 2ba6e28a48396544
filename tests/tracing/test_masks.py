"""A deliberate −∞ is a mask, and any other non-finite element is an error."""

import math

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tracing import record_pass
from autograd_lite.tracing.masks import find_mask

FUTURE = np.triu(np.ones((3, 3), bool), 1)
ADDITIVE_MASK = np.where(FUTURE, -np.inf, 0)


def list_masked_elements(loss, tensor):
    mask = find_mask(record_pass(loss).get_vertex(tensor))
    return None if mask is None else mask.tolist()


@pytest.mark.parametrize(
    "apply_mask",
    [
        lambda S: S.masked_fill(al.tensor(FUTURE), -math.inf),
        lambda S: S + al.tensor(ADDITIVE_MASK),
        lambda S: S + (ADDITIVE_MASK - np.arange(3)),
        lambda S: al.where(al.tensor(FUTURE), -math.inf, S) / 2,
        lambda S: (S + ADDITIVE_MASK.T).T,
        lambda S: (S + ADDITIVE_MASK).log_softmax(1),
    ],
)
def test_mask_is_followed_through_ops(apply_mask):
    scores = apply_mask(al.variable(al.randn(3, 3)))
    assert list_masked_elements(scores.softmax(1)[2, 0], scores) == FUTURE.tolist()


@np.errstate(all="ignore")
def test_overflow_beside_a_mask_is_not_masked():
    scores = (al.variable([1.0, -1e308, 2.0]) + np.array([0, 0, -np.inf])) * 10
    assert list_masked_elements(scores.softmax(0)[0], scores) == [False, False, True]


@np.errstate(all="ignore")
def test_errors_are_not_masks():
    logs, parameter = al.variable([1.0, 0.0]).log(), al.variable([1.0, -np.inf])
    assert list_masked_elements(logs.softmax(0)[0], logs) is None
    assert list_masked_elements((doubled := parameter * 2).softmax(0)[0], doubled) is None
    assert list_masked_elements(parameter.softmax(0)[0], parameter) is None
    corrupt_data = al.tensor([3.0, -np.inf])
    assert list_masked_elements((al.variable(1.0) * corrupt_data).sum(), corrupt_data) is None
    row_sums = (al.variable(al.ones(3, 3)) + ADDITIVE_MASK).sum(1)
    assert list_masked_elements(row_sums[2], row_sums) is None


@np.errstate(all="ignore")
def test_fully_masked_row_is_a_mask_whose_softmax_is_not():
    scores = al.variable([1.0, 2.0]).masked_fill(al.tensor([True, True]), -math.inf)
    weights = scores.softmax(0)
    assert list_masked_elements(weights[0], scores) == [True, True]
    assert list_masked_elements(weights[0], weights) is None
