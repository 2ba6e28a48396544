"""Pictures of trees, read back from the SVG that Graphviz makes."""

from xml.etree import ElementTree

import pytest
from sklearn import datasets

from autograd_lite_models.trees.drawing import PATH_COLOR
from autograd_lite_models.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor


def extract_texts(picture):
    return [element.text.strip() for element in ElementTree.fromstring(picture.svg).iterfind(".//{*}text")]


def test_picture_shows_splits_gains_and_decision_path():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    picture = DecisionTreeClassifier(max_depth=2).fit(X, y).draw(X.iloc[60], gains=True)
    texts = extract_texts(picture)
    for text in [
        "petal length (cm) ≤ 2.45",
        "gini 0.6667 · gain 0.3333",
        "sepal length (cm) ≤ 5.45",
        "0.2278",
    ]:
        assert text in texts
    highlighted = [line.split("[")[0].strip() for line in picture.source.splitlines() if PATH_COLOR in line]
    assert highlighted == ["n0", "n2", "n3", "n0 -> n2", "n2 -> n3"]
    assert "no: it is 3.5" in texts


def test_large_tree_is_truncated_with_a_caption():
    model = DecisionTreeRegressor().fit(*datasets.load_diabetes(return_X_y=True))
    texts = extract_texts(model.draw(max_depth=1))
    assert any(text.startswith(f"Showing 3 of {model.tree_.node_count} nodes") for text in texts)
    assert sum(int(text.split()[0]) for text in texts if "more nodes" in text) == model.tree_.node_count - 3
    assert model.draw().source.count("->") <= 30


@pytest.mark.parametrize("name", ["fc:w", "<w>", "w\\", "\\theta", "a&amp;b", "{a|b}", "</script>", "权重"])
def test_feature_and_class_names_are_escaped(name):
    model = DecisionTreeClassifier().fit([[0], [1]], [name, "other"])
    texts = extract_texts(model.draw(gains=True, feature_names=[name]))
    assert name in texts
    assert f"{name} ≤ 0.5" in texts
    table = ElementTree.fromstring(model.gains(feature_names=[name])._repr_html_())
    assert table.find(".//td").text == name


def test_draw_accepts_empty_names():
    assert "other" in extract_texts(DecisionTreeClassifier().fit([[0], [1]], ["", "other"]).draw(feature_names=[""]))
