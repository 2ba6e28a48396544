"""Networks, written as a student would write them, on which pictures and pages must be legible.

A builder runs one forward pass and returns its local variables, from which tensors get their names. `loss` is the
output. `al.draw` and `al.trace` accept the result of `record_network`.
"""

import math
import random

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.nn import functional as F
from autograd_lite.tracing import record_pass


class Neuron:
    def __init__(self, input_count, rng):
        self.w = [al.variable(rng.uniform(-1, 1)) for _ in range(input_count)]
        self.b = al.variable(rng.uniform(-1, 1))

    def __call__(self, x):
        return sum((wi * xi for wi, xi in zip(self.w, x, strict=True)), self.b).tanh()


class Layer:
    def __init__(self, input_count, output_count, rng):
        self.neurons = [Neuron(input_count, rng) for _ in range(output_count)]

    def __call__(self, x):
        outputs = [neuron(x) for neuron in self.neurons]
        return outputs[0] if len(outputs) == 1 else outputs


class MLP:
    def __init__(self, widths, rng):
        self.layers = [Layer(widths[i], widths[i + 1], rng) for i in range(len(widths) - 1)]

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def build_scalar_network():
    """A 3-4-4-1 network of scalars on four examples, with plain classes and nested lists."""
    model = MLP([3, 4, 4, 1], random.Random(1))
    xs = [[2.0, 3.0, -1.0], [3.0, -1.0, 0.5], [0.5, 1.0, 1.0], [1.0, 1.0, -1.0]]
    ys = [1.0, -1.0, -1.0, 1.0]
    ypred = [model(x) for x in xs]
    loss = sum((prediction - y) ** 2 for y, prediction in zip(ys, ypred, strict=True))
    return locals()


def build_sequential():
    """A 64-32-16-10 classifier on a batch of 8."""
    net = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 10))
    X, y = al.randn(8, 64), al.randint(0, 10, (8,))
    loss = F.cross_entropy(net(X), y)
    return locals()


def build_attention_head():
    """One causal attention head on four tokens, with no modules."""
    X, target = al.randn(4, 3), al.randn(4, 2)
    Wq, Wk, Wv = (al.randn(3, 2, requires_grad=True) for _ in range(3))
    mask = al.ones(4, 4).tril() == 0
    Q = X @ Wq
    K = X @ Wk
    V = X @ Wv
    S = Q @ K.T / math.sqrt(2)
    A = al.softmax(S.masked_fill(mask, -math.inf), dim=-1)
    Y = A @ V
    loss = F.mse_loss(Y, target)
    return locals()


def build_recurrent_loop(step_count=5):
    """A recurrent loop with no modules, whose loss reads the last state."""
    W, U = (al.variable(0.5 * al.randn(3, width).numpy()) for width in (3, 2))
    b = al.zeros(3, requires_grad=True)
    xs, y = [al.randn(2) for _ in range(step_count)], al.randn(3)
    h = al.zeros(3)
    for x in xs:
        h = al.tanh(W @ h + U @ x + b)
    loss = ((h - y) ** 2).sum()
    return locals()


class CNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 4, 3, padding=1)
        self.conv2 = nn.Conv2d(4, 8, 3, padding=1)
        self.pool = nn.MaxPool2d(2)
        self.fc1 = nn.Linear(8 * 3 * 3, 16)
        self.fc2 = nn.Linear(16, 10)

    def forward(self, x):
        x = self.pool(F.relu(self.conv1(x)))
        x = self.pool(F.relu(self.conv2(x)))
        x = F.relu(self.fc1(x.flatten(1)))
        return self.fc2(x)


def build_cnn():
    """Two convolutions and two dense layers, on four 12×12 images."""
    model = CNN()
    images, labels = al.randn(4, 1, 12, 12), al.randint(0, 10, (4,))
    loss = F.cross_entropy(model(images), labels)
    return locals()


def build_lstm(step_count=6):
    """An LSTM with a matrix for each gate, and a loss at every time step."""
    Wi, Wf, Wo, Wg = (al.variable(0.5 * al.randn(7, 4).numpy()) for _ in range(4))
    bi, bf, bo, bg = (al.zeros(4, requires_grad=True) for _ in range(4))
    Wy = al.variable(0.5 * al.randn(4, 5).numpy())
    xs, ys = list(al.randn(step_count, 2, 3)), list(al.randint(0, 5, (step_count, 2)))
    h, c, loss = al.zeros(2, 4), al.zeros(2, 4), 0
    for t in range(step_count):
        u = al.cat([xs[t], h], dim=1)
        i = al.sigmoid(u @ Wi + bi)
        f = al.sigmoid(u @ Wf + bf)
        o = al.sigmoid(u @ Wo + bo)
        g = al.tanh(u @ Wg + bg)
        c = f * c + i * g
        h = o * al.tanh(c)
        loss = loss + F.cross_entropy(h @ Wy, ys[t])
    return locals()


class SelfAttention(nn.Module):
    def __init__(self, width, head_count):
        super().__init__()
        self.head_count = head_count
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x):
        batch_size, length, width = x.shape
        shape = batch_size, length, self.head_count, width // self.head_count
        q = self.query(x).reshape(shape).transpose(1, 2)
        k = self.key(x).reshape(shape).transpose(1, 2)
        v = self.value(x).reshape(shape).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) / math.sqrt(shape[-1])
        weights = al.softmax(scores.masked_fill(al.ones(length, length).tril() == 0, -math.inf), dim=-1)
        return self.out((weights @ v).transpose(1, 2).reshape(batch_size, length, width))


class Block(nn.Module):
    def __init__(self, width, head_count):
        super().__init__()
        self.norm1, self.attention = nn.LayerNorm(width), SelfAttention(width, head_count)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self, vocabulary_size, length, width, head_count, block_count):
        super().__init__()
        self.embedding, self.position = nn.Embedding(vocabulary_size, width), nn.Embedding(length, width)
        self.blocks = nn.ModuleList(Block(width, head_count) for _ in range(block_count))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary_size)

    def forward(self, tokens):
        x = self.embedding(tokens) + self.position(al.arange(tokens.shape[1]))
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))


def build_transformer():
    """A two-block decoder with two heads, on two sequences of six tokens."""
    model = Transformer(vocabulary_size=12, length=6, width=16, head_count=2, block_count=2)
    tokens, targets = al.randint(0, 12, (2, 6)), al.randint(0, 12, (12,))
    logits = model(tokens)
    loss = F.cross_entropy(logits.reshape(12, 12), targets)
    return locals()


NETWORKS = {
    "scalar": build_scalar_network,
    "sequential": build_sequential,
    "attention": build_attention_head,
    "recurrent": build_recurrent_loop,
    "cnn": build_cnn,
    "lstm": build_lstm,
    "transformer": build_transformer,
}


def record_network(name, **options):
    """The recording of the network called `name`. `options` go to its builder."""
    al.manual_seed(0)
    variables = NETWORKS[name](**options)
    return record_pass(variables["loss"], variables=variables)
