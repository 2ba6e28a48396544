"""Optimizers, which turn gradients into steps, and schedules for their learning rate.

>>> w = al.variable(1.0)
>>> optimizer = al.optim.SGD([w], lr=0.25)
>>> optimizer.zero_grad()
>>> (w * w).backward()
>>> optimizer.step()
>>> w.item()
0.5
"""

from autograd_lite.optim import lr_scheduler
from autograd_lite.optim.adagrad import Adagrad
from autograd_lite.optim.adam import Adam, AdamW
from autograd_lite.optim.optimizer import Optimizer
from autograd_lite.optim.rmsprop import RMSprop
from autograd_lite.optim.sgd import SGD

__all__ = ["Optimizer", "SGD", "Adagrad", "RMSprop", "Adam", "AdamW", "lr_scheduler"]
