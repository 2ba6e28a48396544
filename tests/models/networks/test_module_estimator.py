"""Estimators that wrap a user's module and loss."""

import numpy as np
import pytest
from sklearn import datasets

import autograd_lite as al
from autograd_lite import nn
from autograd_lite_models import ModuleClassifier, ModuleRegressor

X, Y = datasets.load_wine(return_X_y=True)


def test_custom_loss_trains_copy_of_module():
    module, y = nn.Sequential(nn.Linear(1, 1), nn.Flatten(0)), np.arange(101.0) / 100
    before = module[0].bias.item()

    def pinball(output, target):
        return al.maximum(0.9 * (target - output), 0.1 * (output - target))

    model = ModuleRegressor(module, pinball, learning_rate=0.05, schedule="cosine", max_iter=100, tol=None).fit(
        np.zeros((101, 1)), y
    )
    assert model.predict([[0]]) == pytest.approx([0.9], abs=0.02)
    assert module[0].bias.item() == before


def test_embedding_module_with_one_logit():
    class Bag(nn.Module):
        def __init__(self):
            super().__init__()
            self.words = nn.Embedding(6, 1)

        def forward(self, x):
            return self.words(x).sum((1, 2))

    sentences = np.random.default_rng(0).integers(0, 6, (80, 3))
    y = np.where((sentences == 5).any(1), "has five", "has not")
    assert ModuleClassifier(Bag, learning_rate=0.1, random_state=0).fit(sentences, y).score(sentences, y) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ModuleClassifier(nn.Linear(13, 5)), "returns 5 scores for a row, but y has 3 classes"),
        (ModuleClassifier(nn.Sequential(nn.Linear(13, 3), nn.Softmax(1))), "Remove its last layer, Softmax"),
        (ModuleRegressor(nn.Linear(13, 2)), "returns 2 outputs for a row, but y has 1"),
        (ModuleRegressor(nn.ReLU()), "no parameters"),
        (ModuleRegressor("linear"), "must be an al.nn.Module"),
        (ModuleRegressor(nn.Linear, lambda out, y: (out - y).mean().item()), "must return a tensor"),
        (ModuleRegressor(nn.Linear, lambda out, y: (out - y.flatten()) ** 2), "every row with every other"),
    ],
)
def test_invalid_module_or_loss_raises(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, Y)
