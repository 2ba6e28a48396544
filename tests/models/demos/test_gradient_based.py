"""The demos of the models that train on the graph."""

import re

import matplotlib.pyplot as plt
import pytest

import autograd_lite_models as models
from autograd_lite.cli import main
from autograd_lite_models.demos import gradient_based
from autograd_lite_models.demos.registry import DEMOS


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", [demo.names[0] for demo in DEMOS if demo.run.__module__ == gradient_based.__name__])
def test_demo_prints_score_and_writes_pictures(name, tmp_path, capsys):
    assert main(["demo", name.lower(), "-o", str(tmp_path)]) == 0
    metric, score = re.search(r"Test (.*): (\S+)", capsys.readouterr().out).groups()
    assert float(score) > {"accuracy": 0.85, "R^2": 0.25, "ROC AUC": 0.6}[metric]
    assert "loss" in (tmp_path / "graph.svg").read_text(encoding="utf-8")
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_every_estimator_has_demo_and_misspelling_gets_suggestion(capsys):
    assert main(["demo"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert listed == {name for name in models.__all__ if hasattr(getattr(models, name), "fit")}
    assert main(["demo", "lassso"]) == 2
    assert "Did you mean Lasso" in capsys.readouterr().err
