"""The convolutional classifier."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.base import clone

from autograd_lite_models import CNNClassifier

DIGITS = datasets.load_digits()


def test_default_cnn_classifies_digits():
    model = CNNClassifier(random_state=0).fit(DIGITS.data[::2], DIGITS.target[::2])
    assert model.score(DIGITS.data[1::2], DIGITS.target[1::2]) > 0.95


def test_image_layouts_give_same_model():
    images, y = np.random.default_rng(0).integers(0, 256, (12, 9, 6, 3), np.uint8), [0, 1, 2] * 4
    model = CNNClassifier((2, 2, 2, 2), max_iter=2, tol=None, random_state=0)
    expected = clone(model).fit(images, y).predict_proba(images)
    for layout, shape in (images.transpose(0, 3, 1, 2), None), (images.reshape(12, -1), (9, 6, 3)):
        actual = clone(model).set_params(image_shape=shape).fit(layout, y).predict_proba(layout)
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    with pytest.raises(ValueError, match="Give image_shape"):
        model.fit(images.reshape(12, -1), y)
    with pytest.raises(ValueError, match=r"fitted on images of shape \(3, 9, 6\)"):
        model.fit(images, y).predict(images[:, :, :5])


def test_layer_shapes_match_course_example():
    images = np.random.default_rng(0).random((4, 80, 80, 3))
    model = CNNClassifier((5, 10, 15), max_iter=1, tol=None).fit(images, [0, 1, 0, 1])
    shapes = [layer.weight.shape for layer in model.module_.get_weighted_layers()]
    assert shapes == [(5, 3, 3, 3), (10, 5, 3, 3), (15, 10, 3, 3), (64, 1500), (1, 64)]
