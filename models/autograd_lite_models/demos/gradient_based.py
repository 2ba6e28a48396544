"""A demo for each model that is trained by gradients. Each is also a short example of its use."""

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import autograd_lite as al
import autograd_lite_models as models
from autograd_lite import nn
from autograd_lite_models import plots
from autograd_lite_models.base import GraphModel
from autograd_lite_models.demos.registry import DemoReport, register_demo


def _fit_and_score(report: DemoReport, model: GraphModel, data: str) -> tuple[np.ndarray, np.ndarray]:
    X_train, X_test, y_train, y_test = report.load_split(data)
    report.print_score(model.fit(X_train, y_train), X_test, y_test)
    report.save_training_plots(model, X_train[:4], y_train[:4])
    return X_train, y_train


def _save_boundary(report: DemoReport, model: GraphModel) -> None:
    iris = load_iris()
    X, y = iris.data[:, 2:], iris.target_names[iris.target]
    ax = plots.plot_decision_boundary(clone(model).fit(X, y), X, y)
    ax.set(xlabel=iris.feature_names[2], ylabel=iris.feature_names[3], title="The same model on two features of iris")
    report.save("boundary.png", ax)


def _save_landscape(report: DemoReport, model: GraphModel, X: np.ndarray, y: np.ndarray) -> None:
    X = scale(X[:, [2, 8]])
    template = clone(model).set_params(solver="gd", tol=None, random_state=0)
    fits = {
        "batch": clone(template).set_params(learning_rate=0.1, max_iter=40).fit(X, y),
        "stochastic": clone(template).set_params(learning_rate=0.005, batch_size=1, max_iter=1).fit(X, y),
    }
    ax = plots.plot_loss_landscape(fits, X, y)
    ax.set(xlabel="weight of bmi", ylabel="weight of s5", title="Gradient descent on two standardised features")
    report.save("landscape.png", ax)


@register_demo("LinearRegression", "linear")
def run_linear_demo(report: DemoReport) -> None:
    """The progress of diabetes from ten measurements."""
    model = models.LinearRegression()
    _save_landscape(report, model, *_fit_and_score(report, model, "diabetes"))


@register_demo("PolynomialRegression", "polynomial")
def run_polynomial_demo(report: DemoReport) -> None:
    """The same, with the square of each measurement."""
    _fit_and_score(report, models.PolynomialRegression(2, cross_terms=False, alpha=0.1), "diabetes")


@register_demo("Ridge")
def run_ridge_demo(report: DemoReport) -> None:
    """Diabetes, with the weights shrunk."""
    model = models.Ridge(0.1)
    _save_landscape(report, model, *_fit_and_score(report, model, "diabetes"))


@register_demo("Lasso")
def run_lasso_demo(report: DemoReport) -> None:
    """Diabetes, with the weak features dropped."""
    model = models.Lasso(0.2)
    _fit_and_score(report, model, "diabetes")
    print(f"Weights of exactly 0: {', '.join(np.array(report.data.feature_names)[model.coef_ == 0])}")


@register_demo("LogisticRegression", "logistic", "softmax")
def run_logistic_demo(report: DemoReport) -> None:
    """Three wines from their raw chemistry."""
    _fit_and_score(report, models.LogisticRegression(), "wine")
    _save_boundary(report, models.LogisticRegression())


@register_demo("Perceptron")
def run_perceptron_demo(report: DemoReport) -> None:
    """Benign or malignant, learnt one mistake at a time."""
    _fit_and_score(report, models.Perceptron(), "breast_cancer")
    _save_boundary(report, models.Perceptron())


@register_demo("LinearSVC", "svm", "svc")
def run_svm_demo(report: DemoReport) -> None:
    """Benign or malignant, with the widest margin."""
    _fit_and_score(report, models.LinearSVC(), "breast_cancer")
    _save_boundary(report, models.LinearSVC(C=100))


@register_demo("MLPClassifier", "mlp")
def run_mlp_demo(report: DemoReport) -> None:
    """Handwritten digits, with one hidden layer."""
    model = models.MLPClassifier((32,), learning_rate_init=0.01, early_stopping=True, random_state=0)
    _fit_and_score(report, model, "digits")
    report.save("filters.png", plots.plot_filters(model))
    _save_boundary(report, clone(model).set_params(early_stopping=False, max_iter=1000))


@register_demo("MLPRegressor")
def run_mlp_regressor_demo(report: DemoReport) -> None:
    """Diabetes, with one hidden layer and early stopping."""
    _fit_and_score(report, models.MLPRegressor((32,), early_stopping=True, max_iter=1000, random_state=0), "diabetes")


@register_demo("CNNClassifier", "cnn")
def run_cnn_demo(report: DemoReport) -> None:
    """Handwritten digits, with two blocks of convolution."""
    model = models.CNNClassifier(random_state=0)
    _fit_and_score(report, model, "digits")
    report.save("filters.png", plots.plot_filters(model))


class Residual(nn.Module):
    """A dense layer, then a second whose output is added to its input."""

    def __init__(self, n_features: int, n_outputs: int) -> None:
        super().__init__()
        self.first, self.second, self.head = nn.Linear(n_features, 64), nn.Linear(64, 64), nn.Linear(64, n_outputs)

    def forward(self, x: al.Tensor) -> al.Tensor:
        h = self.first(x).relu()
        return self.head(h + self.second(h).relu())  # type: ignore[no-any-return]


@register_demo("ModuleClassifier", "module")
def run_module_classifier_demo(report: DemoReport) -> None:
    """Handwritten digits, with a residual network written as a module."""
    _fit_and_score(report, models.ModuleClassifier(Residual, learning_rate=0.001, random_state=0), "digits")


@register_demo("ModuleRegressor")
def run_module_regressor_demo(report: DemoReport) -> None:
    """Diabetes, with a line trained on the absolute error."""
    _fit_and_score(report, models.ModuleRegressor(nn.Linear, nn.L1Loss(), learning_rate=1, random_state=0), "diabetes")


@register_demo("GNNNodeClassifier", "gnn")
def run_node_classifier_demo(report: DemoReport) -> None:
    """Which side each member of a karate club took, from four labels."""
    club = models.load_karate_club()
    is_labeled = np.isin(np.arange(34), [0, 1, 32, 33])
    print("Data: Zachary's karate club, 78 friendships, 4 members to train on and 30 to test")
    y = np.where(is_labeled, club.target, -1)
    model = models.GNNNodeClassifier(random_state=0).fit(None, y, club.adjacency)
    report.print_score(model, None, np.where(is_labeled, -1, club.target))
    report.save_training_plots(model, None, y)
    vectors, factions = model.module_.nodes.numpy(), club.target_names[club.target]
    report.save("embeddings.png", plots.plot_embeddings(vectors, range(34), classes=factions))


@register_demo("GNNGraphClassifier")
def run_graph_classifier_demo(report: DemoReport) -> None:
    """Handwritten digits, each as a graph of its inked pixels."""

    def convert_to_graph(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = np.argwhere(image.reshape(8, 8) > 4)
        adjacency = np.abs(pixels[:, None] - pixels).max(2) == 1
        return np.column_stack([pixels, image[image > 4]]), adjacency

    X_train, X_test, y_train, y_test = report.load_split("digits")
    X_train, X_test = ([convert_to_graph(image) for image in images] for images in (X_train, X_test))
    model = models.GNNGraphClassifier(max_iter=30, tol=None, random_state=0).fit(X_train, y_train)
    report.print_score(model, X_test, y_test)
    report.save_training_plots(model, X_train[:2], y_train[:2])


@register_demo("GNNLinkPredictor", "links")
def run_link_predictor_demo(report: DemoReport) -> None:
    """Friendships of the karate club that were hidden from the model."""
    club = models.load_karate_club()
    train_edges, test_edges = train_test_split(club.edges, test_size=20, random_state=0)
    non_edges = np.argwhere(np.triu(club.adjacency == 0, 1))
    print(f"Data: Zachary's karate club, {len(train_edges)} friendships to train on and {len(test_edges)} to test")
    model = models.GNNLinkPredictor(random_state=0).fit(None, models.adjacency_from_edges(train_edges, 34))
    is_link = np.repeat([1, 0], [len(test_edges), len(non_edges)])
    print(f"Test ROC AUC: {model.score(np.concatenate([test_edges, non_edges]), is_link):.3f}")
    report.save_training_plots(model)
    factions = club.target_names[club.target]
    report.save("embeddings.png", plots.plot_embeddings(model.transform(), range(34), classes=factions))


@register_demo("Word2Vec")
def run_word2vec_demo(report: DemoReport) -> None:
    """Word vectors from Newton's Opticks."""
    X_train, X_test, y_train, y_test = train_test_split(*models.load_opticks(return_X_y=True), random_state=0)
    print(f"Data: Newton's Opticks, {len(X_train)} paragraphs to train on and {len(X_test)} to test")
    model = models.Word2Vec(random_state=0).fit(X_train)
    for word in "red", "inch", "salt", "third":
        print(f"Nearest to {word}: {', '.join(neighbor for neighbor, _ in model.most_similar(word, topn=5))}")
    classifier = models.LogisticRegression(alpha=0.01).fit(model.transform(X_train), y_train)
    print("Telling which of the three books a paragraph is from, by its mean word vector:")
    report.print_score(classifier, model.transform(X_test), y_test)
    report.save_training_plots(model, ["the rays of light"])
    topics = {
        "colours": "red orange yellow green blue violet",
        "substances": "salt oil acid sulphur spirit mercury",
        "lengths": "inch inches feet half quarter",
        "geometry": "sine angle incidence refraction perpendicular",
    }
    pairs = [(word, topic) for topic, words in topics.items() for word in words.split()]
    report.save("embeddings.png", plots.plot_embeddings(model, [w for w, _ in pairs], classes=[t for _, t in pairs]))
