"""Copying and pickling tensors."""

import copy
import pickle
from pathlib import Path

import autograd_lite as al


def test_copy_is_independent_leaf():
    w = al.variable([1, 2], name="w")
    w.sum().backward()
    for duplicate in copy.deepcopy(w), pickle.loads(pickle.dumps(w)):
        (duplicate * 2).sum().backward()
        assert (duplicate.name, duplicate.grad.tolist(), w.grad.tolist()) == ("w", [3, 3], [1, 1])
    assert copy.deepcopy(w.data).tolist() == pickle.loads(pickle.dumps(w.data)).tolist() == [1, 2]


def test_tensors_pickled_by_first_release_load():
    stored = pickle.loads(Path(__file__).with_name("tensors_version_1.pickle").read_bytes())
    expected = {"leaf": [1, 2], "parameter": [1, 1], "view": [1], "data": [1, 2], "grad": [2, 4]}
    assert {name: tensor.tolist() for name, tensor in stored.items()} == expected
    (stored["leaf"][0] * stored["parameter"]).sum().backward()
    assert (stored["leaf"].name, stored["leaf"].grad.tolist()) == ("w", [4, 4])
    assert isinstance(stored["parameter"], al.nn.Parameter)
