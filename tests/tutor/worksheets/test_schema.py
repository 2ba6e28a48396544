"""The names in a key are a stored format: they must not follow a rename or a move in the source."""

import json
from pathlib import Path

import pytest

import autograd_lite as al
from autograd_lite.tutor.worksheets import load_key
from autograd_lite.tutor.worksheets.schema import STORED_OPS, SheetStep, serialize_key

RELEASED_OP_NAMES = """
    abs add binary_cross_entropy binary_cross_entropy_with_logits broadcast_to cat ceil clamp clone constant_in cos
    diagonal div exp flip floor floor_divide gate index leaky_relu log log1p log_softmax logsumexp maximum mean minimum
    mse_loss mul neg permute pow put relu remainder reshape round scatter sigmoid sign sin softmax softplus spread sqrt
    square stack sub sum tan tanh transpose where zero_as_one
"""


def test_stored_ops_are_those_of_released_keys():
    assert {name for name, op in STORED_OPS.items() if op.is_differentiable} == {*RELEASED_OP_NAMES.split(), "trunc"}


@pytest.mark.parametrize("function", [al.round, al.diagonal])
def test_step_without_a_later_option_is_repeated_with_its_default(function):
    """Released keys store no `decimals` for round, and no `offset` for diagonal."""
    x = al.variable([[1.6, 2.0], [3.0, 4.0]])
    node = function(x)._node
    step = SheetStep("y", node.op.name, ["x"], {}, [])
    assert step.complete_options == node.options


def test_key_round_trip_keeps_every_json_key_and_value():
    path = Path(__file__).with_name("key_version_1.json")
    (expected,) = json.loads(path.read_text())["sheets"]
    (actual,) = json.loads(serialize_key(load_key(path)))["sheets"]
    assert actual == expected | {"name": "", "identifiers": {}}
