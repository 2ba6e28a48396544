"""Plots of fitted models. Each draws on `ax`, or on a new figure, and returns the Matplotlib axes."""

from autograd_lite_models.plots.losses import plot_loss_curves, plot_loss_landscape
from autograd_lite_models.plots.model_plots import plot_decision_boundary, plot_embeddings, plot_filters

__all__ = ["plot_loss_curves", "plot_loss_landscape", "plot_decision_boundary", "plot_filters", "plot_embeddings"]
