"""The training loop, its data and its history, which the gradient-based models share."""

from autograd_lite_models.training.contexts import guard_fit, use_eval_mode, use_random_state
from autograd_lite_models.training.data import TrainingData, make_batch_indices
from autograd_lite_models.training.history import DivergenceError, History
from autograd_lite_models.training.loop import Epoch, make_optimizer, train
