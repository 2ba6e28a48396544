"""Distance-based models: k nearest neighbors, and the nearest class centroid."""

from autograd_lite_models.neighbors.centroid import NearestCentroid
from autograd_lite_models.neighbors.knn import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestCentroid"]
