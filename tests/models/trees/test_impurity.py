"""Impurity and information gain against published figures and their formulas."""

import numpy as np
import pytest

from autograd_lite_models import (
    impurity,
    information_gain,
    load_play_tennis,
)


def test_play_tennis_matches_published_values():
    days = load_play_tennis()
    assert impurity(days.target) == pytest.approx(0.9402859587, abs=1e-10)
    gains = [information_gain(column, days.target) for column in days.data.T]
    assert gains == pytest.approx([0.2467498198, 0.0292225657, 0.1518355014, 0.0481270304], abs=1e-10)


def test_gini_and_variance_match_their_formulas():
    assert impurity(list("aaab"), "gini") == pytest.approx(1 - 9 / 16 - 1 / 16)
    assert impurity([1, 2, 6], "variance") == pytest.approx(np.var([1, 2, 6]))
    assert information_gain([True, True, False], [1, 2, 6], "variance") == pytest.approx(14 / 3 - 1 / 6)
    assert str(impurity(["a", "a"])) == "0.0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 2, 3]), "inconsistent"),
        (([], []), "empty"),
        ((["a", None], [1, 2]), "missing"),
        (([1, 2], [1, 2], "ginni"), "criterion must be one of"),
    ],
)
def test_information_gain_rejects_invalid_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        information_gain(*arguments)
