"""Each model without gradient descent has a demo that scores it and draws something."""

import re

import matplotlib
import pytest

from autograd_lite_models.demos import classical, run_demo
from autograd_lite_models.demos.registry import DEMOS

NAMES = [demo.names[0] for demo in DEMOS if demo.run.__module__ == classical.__name__]


def test_every_classical_model_has_a_demo():
    assert len(set(NAMES)) == 16


@pytest.mark.parametrize("name", NAMES)
def test_demo_prints_a_score_and_saves_pictures(name, tmp_path, capsys):
    matplotlib.use("agg")
    paths = run_demo(name, tmp_path)
    metric, score = re.search(r"Test (accuracy|R\^2): (\S+)", capsys.readouterr().out).groups()
    min_score = 0.1 if metric == "R^2" else 0.5 if name == "CategoricalNB" else 0.75  # play tennis has only 14 rows
    assert float(score) >= min_score
    assert paths
    assert all(path.stat().st_size > 1000 for path in paths)
