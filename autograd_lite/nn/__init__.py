"""Layers and networks, with PyTorch's names, arguments, defaults and weight layouts.

>>> from autograd_lite import nn
>>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
>>> nn.CrossEntropyLoss()(model(al.randn(5, 4)), al.tensor([0, 1, 2, 1, 0])).backward()
>>> model[0].weight.grad.shape
(8, 4)
"""

# isort: skip_file
from autograd_lite.nn import functional, init, utils
from autograd_lite.nn.activations import (
    ELU, GELU, LeakyReLU, LogSigmoid, LogSoftmax, PReLU, ReLU, Sigmoid, SiLU, Softmax, Softplus, Tanh,
)  # fmt: skip
from autograd_lite.nn.attention import MultiheadAttention
from autograd_lite.nn.containers import ModuleDict, ModuleList, ParameterList, Sequential
from autograd_lite.nn.convolution import Conv1d, Conv2d
from autograd_lite.nn.graph_conv import GraphConv
from autograd_lite.nn.layers import DataParallel, Dropout, Dropout2d, Embedding, Flatten, Identity, Linear, Unflatten
from autograd_lite.nn.lazy import LazyBatchNorm1d, LazyBatchNorm2d, LazyConv1d, LazyConv2d, LazyLinear
from autograd_lite.nn.losses import (
    BCELoss, BCEWithLogitsLoss, CrossEntropyLoss, HingeLoss, HuberLoss, KLDivLoss, L1Loss, MSELoss, MultiMarginLoss,
    NLLLoss, SmoothL1Loss,
)  # fmt: skip
from autograd_lite.nn.module import Module
from autograd_lite.nn.normalization import BatchNorm1d, BatchNorm2d, LayerNorm
from autograd_lite.nn.parameter import Parameter
from autograd_lite.nn.pooling import (
    AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveMaxPool2d, AvgPool1d, AvgPool2d, MaxPool1d, MaxPool2d,
)  # fmt: skip
from autograd_lite.nn.recurrent import GRU, LSTM, RNN
from autograd_lite.nn.recurrent_cells import GRUCell, LSTMCell, RNNCell
from autograd_lite.nn.state_dict import StateError
from autograd_lite.nn.transformer import (
    Transformer, TransformerDecoder, TransformerDecoderLayer, TransformerEncoder, TransformerEncoderLayer,
)  # fmt: skip
from autograd_lite.nn.uninitialized import UninitializedParameter

__all__ = [
    "functional", "init", "utils", "StateError",
    "Module", "Parameter", "Sequential", "ModuleList", "ModuleDict", "ParameterList", "DataParallel",
    "Linear", "Embedding", "Dropout", "Dropout2d", "Flatten", "Unflatten", "Identity",
    "Conv1d", "Conv2d", "MaxPool1d", "MaxPool2d", "AvgPool1d", "AvgPool2d",
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveMaxPool2d",
    "BatchNorm1d", "BatchNorm2d", "LayerNorm", "GraphConv",
    "RNN", "LSTM", "GRU", "RNNCell", "LSTMCell", "GRUCell",
    "MultiheadAttention", "TransformerEncoderLayer", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerDecoder", "Transformer",
    "LazyLinear", "LazyConv1d", "LazyConv2d", "LazyBatchNorm1d", "LazyBatchNorm2d", "UninitializedParameter",
    "Sigmoid", "Tanh", "ReLU", "LeakyReLU", "PReLU", "ELU", "GELU", "SiLU", "Softplus", "LogSigmoid",
    "Softmax", "LogSoftmax",
    "MSELoss", "L1Loss", "HuberLoss", "SmoothL1Loss", "HingeLoss", "MultiMarginLoss",
    "BCELoss", "BCEWithLogitsLoss", "CrossEntropyLoss", "NLLLoss", "KLDivLoss",
]  # fmt: skip
