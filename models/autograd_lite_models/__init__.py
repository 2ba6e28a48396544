"""The models of an introductory course, as scikit-learn estimators whose gradients come from autograd_lite.

>>> from autograd_lite_models import LogisticRegression
>>> model = LogisticRegression().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
>>> loss = model.loss_graph([[2]], [1])  # ready for al.draw(loss) and al.trace(loss)
>>> f"{loss:.3f}"
'0.597'
"""

from autograd_lite_models.datasets import load_fashion_mnist, load_karate_club, load_mnist, load_norris, load_opticks
from autograd_lite_models.datasets.play_tennis import load_play_tennis
from autograd_lite_models.ensembles.adaboost import AdaBoostClassifier
from autograd_lite_models.ensembles.bagging import BaggingClassifier, BaggingRegressor
from autograd_lite_models.ensembles.forest import RandomForestClassifier, RandomForestRegressor
from autograd_lite_models.ensembles.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor
from autograd_lite_models.gnn.base import adjacency_from_edges
from autograd_lite_models.gnn.graph_classifier import GNNGraphClassifier
from autograd_lite_models.gnn.link_predictor import GNNLinkPredictor
from autograd_lite_models.gnn.node_classifier import GNNNodeClassifier
from autograd_lite_models.linear.logistic import LogisticRegression
from autograd_lite_models.linear.perceptron import Perceptron
from autograd_lite_models.linear.regression import Lasso, LinearRegression, PolynomialRegression, Ridge
from autograd_lite_models.linear.svm import LinearSVC
from autograd_lite_models.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from autograd_lite_models.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from autograd_lite_models.networks.cnn import CNNClassifier
from autograd_lite_models.networks.mlp import MLPClassifier, MLPRegressor
from autograd_lite_models.networks.module_estimator import ModuleClassifier, ModuleRegressor
from autograd_lite_models.plots.losses import plot_loss_curves, plot_loss_landscape
from autograd_lite_models.plots.model_plots import plot_decision_boundary, plot_embeddings, plot_filters
from autograd_lite_models.text.corpus import tokenize
from autograd_lite_models.text.lsa import LatentSemanticAnalysis
from autograd_lite_models.text.word2vec import Word2Vec
from autograd_lite_models.training.history import DivergenceError, History
from autograd_lite_models.training.loop import train
from autograd_lite_models.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from autograd_lite_models.trees.impurity import impurity, information_gain
from autograd_lite_models.utils.explanation import Explanation

__autograd_lite_library__ = True  # al.watch shows the line that called this package, not a line inside it
__all__ = [
    # Linear
    "LinearRegression", "PolynomialRegression", "Ridge", "Lasso", "LogisticRegression", "Perceptron", "LinearSVC",
    # Networks
    "MLPClassifier", "MLPRegressor", "CNNClassifier", "ModuleClassifier", "ModuleRegressor",
    # Graphs and words
    "GNNNodeClassifier", "GNNGraphClassifier", "GNNLinkPredictor", "adjacency_from_edges", "Word2Vec", "tokenize",
    # Without gradient descent
    "KNeighborsClassifier", "KNeighborsRegressor", "NearestCentroid", "GaussianNB", "MultinomialNB", "CategoricalNB",
    "DecisionTreeClassifier", "DecisionTreeRegressor", "impurity", "information_gain", "BaggingClassifier",
    "BaggingRegressor", "RandomForestClassifier", "RandomForestRegressor", "AdaBoostClassifier",
    "GradientBoostingClassifier", "GradientBoostingRegressor", "LatentSemanticAnalysis", "Explanation",
    # Training
    "train", "History", "DivergenceError",
    # Plots
    "plot_loss_curves", "plot_decision_boundary", "plot_loss_landscape", "plot_filters", "plot_embeddings",
    # Data
    "load_norris", "load_karate_club", "load_opticks", "load_mnist", "load_fashion_mnist", "load_play_tennis",
]  # fmt: skip
