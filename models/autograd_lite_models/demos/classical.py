"""Demos of the models that need no gradient descent. Each explains its prediction for one test row."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import LeaveOneOut, cross_val_score, train_test_split

import autograd_lite as al
import autograd_lite_models as models
from autograd_lite_models.demos.registry import DemoReport, register_demo
from autograd_lite_models.utils.arrays import Array


def _fit_and_score(report: DemoReport, model: Any, data: str) -> tuple[Array, Array]:
    """Fit and score the model, and return the test rows and their targets."""
    X_train, X_test, y_train, y_test = report.load_split(data)
    if data != "diabetes":
        y_train, y_test = report.data.target_names[y_train], report.data.target_names[y_test]
    report.print_score(model.fit(X_train, y_train), X_test, y_test)
    return X_test, y_test


def _split_opticks() -> Any:
    opticks = models.load_opticks()
    books = opticks.target_names[opticks.target]
    return train_test_split(opticks.data, books, random_state=0, stratify=books)


def _find_uncertain_row(model: Any, X: Array) -> Array:
    """The row with the lowest top probability, whose explanation is the most informative."""
    return np.asarray(X[model.predict_proba(X).max(axis=1).argmin()])


def _show_graph(report: DemoReport, model: Any, row: Any, **names: Any) -> None:
    print(model.explain(row, **names))
    report.save("graph.svg", al.draw(model.score_graph(row)))


def _show_tree(report: DemoReport, tree: Any, row: Array) -> None:
    names = report.data.feature_names
    print(tree.gains(feature_names=names))
    print(tree.explain(row, feature_names=names))
    report.save("tree.svg", tree.draw(row, max_depth=3, gains=True, feature_names=names))


def _show_ensemble(report: DemoReport, model: Any, data: str) -> None:
    X, _ = _fit_and_score(report, model, data)
    print(f"Out-of-bag score, from the training rows alone: {model.oob_score_:.3f}")
    row = X[0] if data == "diabetes" else _find_uncertain_row(model, X)
    if data != "diabetes":
        print(model.explain(row))
    print("The first of its trees:")
    _show_tree(report, model.estimators_[0], row)


def _show_boosting(report: DemoReport, model: Any, data: str) -> None:
    X, y = _fit_and_score(report, model, data)
    report.save_training_plots(model, X[:3], y[:3])
    report.save("tree.svg", model.estimators_[0, 0].draw(X[0], feature_names=report.data.feature_names))


@register_demo("KNeighborsClassifier", "knn")
def run_neighbors_classifier_demo(report: DemoReport) -> None:
    """Iris: the nearest flowers vote, and the graph says which measurement moves the vote."""
    model = models.KNeighborsClassifier(4, weights="distance")
    _show_graph(report, model, _find_uncertain_row(model, _fit_and_score(report, model, "iris")[0]))


@register_demo("KNeighborsRegressor")
def run_neighbors_regressor_demo(report: DemoReport) -> None:
    """Diabetes: a weighted mean of the most similar patients."""
    model = models.KNeighborsRegressor(15, weights="distance")
    _show_graph(report, model, _fit_and_score(report, model, "diabetes")[0][0])


@register_demo("NearestCentroid", "centroid")
def run_centroid_demo(report: DemoReport) -> None:
    """Iris: the distance to each species' mean flower."""
    model = models.NearestCentroid()
    _show_graph(report, model, _fit_and_score(report, model, "iris")[0][0])


@register_demo("GaussianNB", "bayes")
def run_gaussian_bayes_demo(report: DemoReport) -> None:
    """Iris: the prior, and a normal curve for each measurement."""
    model = models.GaussianNB()
    row = _find_uncertain_row(model, _fit_and_score(report, model, "iris")[0])
    _show_graph(report, model, row, feature_names=report.data.feature_names)


@register_demo("MultinomialNB")
def run_multinomial_bayes_demo(report: DemoReport) -> None:
    """Newton's Opticks: which of its three books is a paragraph from?"""
    vectorizer = CountVectorizer(stop_words="english")
    train, test, y_train, y_test = _split_opticks()
    X_train, X_test = vectorizer.fit_transform(train), vectorizer.transform(test)
    print(f"Data: Opticks, {X_train.shape[1]} words, {len(train)} paragraphs to train on and {len(test)} to test")
    model = models.MultinomialNB().fit(X_train, y_train)
    report.print_score(model, X_test, y_test)
    row_index = int(abs(X_test.getnnz(axis=1) - 8).argmin())
    print(f"A paragraph from {y_test[row_index]}: {test[row_index]}")
    _show_graph(report, model, X_test[row_index], feature_names=vectorizer.get_feature_names_out())


@register_demo("CategoricalNB")
def run_categorical_bayes_demo(report: DemoReport) -> None:
    """Play tennis: the textbook's fourteen days, worked for a fifteenth."""
    days = models.load_play_tennis()
    print("Data: play tennis, 4 features, 14 rows, each tested in turn on a model of the other 13")
    scores = cross_val_score(models.CategoricalNB(), days.data, days.target, cv=LeaveOneOut())
    print(f"Test accuracy: {scores.mean():.3f}")
    print("With all 14 rows and no smoothing, as it is worked by hand:")
    model = models.CategoricalNB(alpha=0).fit(days.data, days.target)
    _show_graph(report, model, ["Sunny", "Cool", "High", "Strong"], feature_names=days.feature_names)


@register_demo("DecisionTreeClassifier", "tree")
def run_tree_classifier_demo(report: DemoReport) -> None:
    """Wine: the gain of every feature, and one wine's decision path."""
    model = models.DecisionTreeClassifier(criterion="entropy", max_depth=3)
    _show_tree(report, model, _fit_and_score(report, model, "wine")[0][0])


@register_demo("DecisionTreeRegressor")
def run_tree_regressor_demo(report: DemoReport) -> None:
    """Diabetes: splits that reduce the variance."""
    model = models.DecisionTreeRegressor(max_depth=3, min_samples_leaf=30)
    _show_tree(report, model, _fit_and_score(report, model, "diabetes")[0][0])


@register_demo("BaggingClassifier", "bagging")
def run_bagging_classifier_demo(report: DemoReport) -> None:
    """Wine: trees on bootstrap samples, and their votes."""
    _show_ensemble(report, models.BaggingClassifier(n_estimators=50, oob_score=True, random_state=0), "wine")


@register_demo("BaggingRegressor")
def run_bagging_regressor_demo(report: DemoReport) -> None:
    """Diabetes: the mean of trees on bootstrap samples."""
    _show_ensemble(report, models.BaggingRegressor(n_estimators=50, oob_score=True, random_state=0), "diabetes")


@register_demo("RandomForestClassifier", "forest")
def run_forest_classifier_demo(report: DemoReport) -> None:
    """Breast cancer: a forest, its out-of-bag score, and the few features that a node may try."""
    _show_ensemble(report, models.RandomForestClassifier(oob_score=True, random_state=0), "breast_cancer")


@register_demo("RandomForestRegressor")
def run_forest_regressor_demo(report: DemoReport) -> None:
    """Diabetes: a forest and its out-of-bag score."""
    model = models.RandomForestRegressor(max_features="sqrt", min_samples_leaf=5, oob_score=True, random_state=0)
    _show_ensemble(report, model, "diabetes")


@register_demo("AdaBoostClassifier", "adaboost")
def run_adaboost_demo(report: DemoReport) -> None:
    """Breast cancer: each round's split, error and estimator weight."""
    model = models.AdaBoostClassifier(n_estimators=15)
    X, _ = _fit_and_score(report, model, "breast_cancer")
    names = report.data.feature_names
    print(model.rounds(feature_names=names))
    print(model.explain(_find_uncertain_row(model, X), feature_names=names))
    report.save("tree.svg", model.estimators_[0].draw(gains=True, feature_names=names))


@register_demo("GradientBoostingClassifier", "boosting")
def run_boosting_classifier_demo(report: DemoReport) -> None:
    """Breast cancer: trees fitted to the gradient of the log loss."""
    _show_boosting(report, models.GradientBoostingClassifier(), "breast_cancer")


@register_demo("GradientBoostingRegressor")
def run_boosting_regressor_demo(report: DemoReport) -> None:
    """Diabetes: boosting under Poisson's loss, written as one line with no derivative."""
    model = models.GradientBoostingRegressor(
        loss=lambda score, y: al.exp(score) - y * score, inverse_link=al.exp, n_estimators=40, max_depth=2
    )
    print("Loss: exp(score) - y * score")
    _show_boosting(report, model, "diabetes")


@register_demo("LatentSemanticAnalysis", "lsa")
def run_lsa_demo(report: DemoReport) -> None:
    """Newton's Opticks: its topics, and how well they tell its three books apart."""
    vectorizer = TfidfVectorizer(stop_words="english", min_df=3)
    train, test, y_train, y_test = _split_opticks()
    model = models.LatentSemanticAnalysis(10)
    coordinates = model.fit_transform(vectorizer.fit_transform(train))
    print(f"Data: Opticks, {model.n_features_in_} words, {len(train)} paragraphs to train on, {len(test)} to test")
    print(model.topics(vectorizer.get_feature_names_out()))
    print("Naming a paragraph's book from its nearest neighbours among the topics:")
    classifier = models.KNeighborsClassifier(metric="cosine").fit(coordinates, y_train)
    report.print_score(classifier, model.transform(vectorizer.transform(test)), y_test)
    report.save("topics.png", models.plot_embeddings(coordinates, classes=y_train))
