"""From the same weights and batches in float64, 50 steps of every layer, loss and optimizer match PyTorch to 1e-9."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import coo_matrix, csr_array

import autograd_lite as al

STEPS = 50
TOLERANCES = {"rtol": 1e-9, "atol": 1e-9}


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


def build_model_pair(torch, build_model):
    model, torch_model = build_model(al), build_model(torch).double()
    assert list(model.state_dict()) == list(torch_model.state_dict())
    torch_model.load_state_dict({name: torch.tensor(value.numpy()) for name, value in model.state_dict().items()})
    return model, torch_model


def train_model(lib, model, compute_loss, make_optimizer=None):
    """Each step's loss, then the loss in evaluation mode, then every parameter and buffer."""
    optimizer = (make_optimizer or (lambda lib, p: lib.optim.SGD(p, lr=0.05, momentum=0.5)))(lib, model.parameters())
    rng, losses = np.random.default_rng(0), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = compute_loss(lib, model, rng)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    losses.append(compute_loss(lib, model.eval(), rng).item())
    return {"losses": np.array(losses)} | {name: value.numpy() for name, value in model.state_dict().items()}


def assert_same_training(torch, build_model, compute_loss, make_optimizer=None):
    models = build_model_pair(torch, build_model)
    initial_state = models[0].state_dict()
    actual, expected = (
        train_model(lib, m, compute_loss, make_optimizer) for lib, m in zip((al, torch), models, strict=True)
    )
    assert any(np.abs(actual[name] - value.numpy()).max() > 1e-3 for name, value in initial_state.items())
    for name in expected:
        assert_allclose(actual[name], expected[name], **TOLERANCES, equal_nan=False, err_msg=name, strict=True)


def make_squared_error(shape):
    def compute_loss(lib, model, rng):
        out = model(lib.tensor(rng.normal(size=shape)))
        outputs = out if isinstance(out, tuple) else [out]
        return sum(((output - lib.tensor(rng.normal(size=output.shape))) ** 2).mean() for output in outputs)

    return compute_loss


ROWS, SIGNALS, IMAGES, SEQUENCES = (6, 4), (3, 4, 9), (3, 4, 7, 6), (5, 3, 4)
LAYERS = {
    "Linear": (ROWS, lambda nn: nn.Linear(4, 3)),
    "Linear without bias": (SEQUENCES, lambda nn: nn.Linear(4, 3, bias=False)),
    "Conv1d": (SIGNALS, lambda nn: nn.Conv1d(4, 2, 3, stride=2, padding=1)),
    "Conv1d same": (SIGNALS, lambda nn: nn.Conv1d(4, 2, 3, padding="same", dilation=2, bias=False)),
    "Conv2d": (IMAGES, lambda nn: nn.Conv2d(4, 2, (3, 2), stride=(2, 1), padding=(1, 2))),
    "Conv2d same, even": (IMAGES, lambda nn: nn.Conv2d(4, 2, (2, 4), padding="same")),
    "Conv2d valid, groups": (IMAGES, lambda nn: nn.Conv2d(4, 6, 3, padding="valid", groups=2)),
    "MaxPool1d": (SIGNALS, lambda nn: nn.MaxPool1d(2)),
    "MaxPool2d": (IMAGES, lambda nn: nn.MaxPool2d(2)),
    "MaxPool2d overlapping": (IMAGES, lambda nn: nn.MaxPool2d(3, 2, 1, ceil_mode=True)),
    "MaxPool2d with ties": (IMAGES, lambda nn: nn.Sequential(nn.ReLU(), nn.MaxPool2d(2))),
    "AvgPool1d": (SIGNALS, lambda nn: nn.AvgPool1d(3, 2, 1)),
    "AvgPool2d": (IMAGES, lambda nn: nn.AvgPool2d(2)),
    "AdaptiveAvgPool2d": (IMAGES, lambda nn: nn.AdaptiveAvgPool2d((3, 2))),
    "Flatten": (IMAGES, lambda nn: nn.Sequential(nn.Flatten(), nn.Unflatten(1, (8, 21)), nn.Identity())),
    "BatchNorm1d": (ROWS, lambda nn: nn.BatchNorm1d(4)),
    "BatchNorm1d of signals": (SIGNALS, lambda nn: nn.BatchNorm1d(4, momentum=None, affine=False)),
    "BatchNorm2d": (IMAGES, lambda nn: nn.BatchNorm2d(4, eps=1e-3, momentum=0.3)),
    "BatchNorm2d untracked": (IMAGES, lambda nn: nn.BatchNorm2d(4, track_running_stats=False)),
    "LayerNorm": (ROWS, lambda nn: nn.LayerNorm(4)),
    "LayerNorm of two axes": (SIGNALS, lambda nn: nn.LayerNorm((4, 9), bias=False)),
    "RNN": (SEQUENCES, lambda nn: nn.RNN(4, 3)),
    "RNN deep": (SEQUENCES, lambda nn: nn.RNN(4, 3, 2, nonlinearity="relu", batch_first=True, bidirectional=True)),
    "RNN unbatched": (ROWS, lambda nn: nn.RNN(4, 3, bias=False, batch_first=True)),
    "RNNCell": (ROWS, lambda nn: nn.RNNCell(4, 3)),
    "PReLU": (ROWS, lambda nn: nn.PReLU()),
    "PReLU by channel": (IMAGES, lambda nn: nn.PReLU(4, init=0.5)),
    "Softmax": (ROWS, lambda nn: nn.Softmax(dim=1)),
    "LogSoftmax": (ROWS, lambda nn: nn.LogSoftmax(dim=0)),
    **{
        name: (ROWS, lambda nn, name=name: getattr(nn, name)())
        for name in ("Sigmoid", "Tanh", "ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Softplus", "LogSigmoid")
    },
}


@pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")
@parametrize_cases(LAYERS)
def test_layer(torch, case):
    shape, layer = case

    def build_model(lib):  # the first layer is trained by the second layer's input gradient
        return lib.nn.Sequential(lib.nn.Linear(shape[-1], shape[-1]), layer(lib.nn))

    assert_same_training(torch, build_model, make_squared_error(shape))


@pytest.mark.parametrize("padding_idx", [None, -2])
def test_embedding(torch, padding_idx):
    def compute_loss(lib, model, rng):
        return ((model(lib.tensor(rng.integers(7, size=(4, 3)))) - 1) ** 2).mean()

    assert_same_training(torch, lambda lib: lib.nn.Embedding(7, 3, padding_idx), compute_loss)


@pytest.mark.parametrize("kind", ["RNN", "RNNCell"])
def test_rnn_with_trained_initial_state(torch, kind):
    def build_model(lib):
        model = lib.nn.Module()
        model.h0, model.rnn = lib.nn.Parameter(lib.ones(1, 3, 2)), getattr(lib.nn, kind)(4, 2)
        return model

    def compute_loss(lib, model, rng):
        x = lib.tensor(rng.normal(size=SEQUENCES))
        last = model.rnn(x, model.h0)[1] if kind == "RNN" else model.rnn(x[1], model.rnn(x[0], model.h0[0]))
        return ((last - 0.5) ** 2).mean()

    assert_same_training(torch, build_model, compute_loss)


@pytest.mark.parametrize("name", ["Dropout", "Dropout2d"])
def test_dropout_given_the_same_masks(torch, name):
    """The two libraries draw different random numbers, so PyTorch is given the masks that autograd_lite drew."""
    masks = []

    def compute_loss(lib, model, rng):
        out = model[0](lib.tensor(rng.normal(size=IMAGES)))
        if lib is al:
            out = model[1](out)
            masks.append(out.numpy() != 0)
        else:
            out = out * torch.tensor(masks.pop(0)) / 0.7 if model.training else model[1](out)
        return ((out - 1) ** 2).mean()

    assert_same_training(
        torch, lambda lib: lib.nn.Sequential(lib.nn.Linear(6, 6), getattr(lib.nn, name)(0.3)), compute_loss
    )


@pytest.mark.parametrize("convert", [np.asarray, al.tensor, csr_array, coo_matrix])
@pytest.mark.parametrize(("aggr", "output_count"), [("sum", 2), ("sum", 5), ("mean", 2), ("mean", 5)])
def test_graph_conv_against_its_formula(torch, convert, aggr, output_count):
    adjacency = np.array([[0, 1, 2, 0], [1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0]])
    aggregation = adjacency / (np.maximum(adjacency.sum(1, keepdims=True), 1) if aggr == "mean" else 1)

    def build_model(lib):
        model = lib.nn.Module()
        model.first = lib.nn.Linear(3, 3)
        if lib is al:
            model.conv = al.nn.GraphConv(3, output_count, aggr)
        else:
            members = {
                "lin_rel": lib.nn.Linear(3, output_count),
                "lin_root": lib.nn.Linear(3, output_count, bias=False),
            }
            model.conv = lib.nn.ModuleDict(members)
        return model

    def compute_loss(lib, model, rng):
        x, conv = model.first(lib.tensor(rng.normal(size=(4, 3)))), model.conv
        out = conv(x, convert(adjacency)) if lib is al else conv.lin_root(x) + conv.lin_rel(lib.tensor(aggregation) @ x)
        return ((out - 1) ** 2).mean()

    assert_same_training(torch, build_model, compute_loss)


def make_small_network(lib):
    return lib.nn.Sequential(lib.nn.Linear(4, 5), lib.nn.Tanh(), lib.nn.Linear(5, 3))


WEIGHTS = np.array([0.5, 2.0, 1.0])
TARGETS = {
    "real": lambda rng: rng.normal(size=(6, 3)),
    "binary": lambda rng: rng.integers(2, size=(6, 3)) * 1.0,
    "signs": lambda rng: rng.choice([-1.0, 1.0], size=(6, 3)),
    "labels": lambda rng: np.append(rng.integers(3, size=5), 0),
    "probabilities": lambda rng: rng.dirichlet(np.ones(3), size=6),
}
LOSSES = {
    "MSE": ("MSELoss", "real", {}),
    "L1": ("L1Loss", "real", {}),
    "Huber": ("HuberLoss", "real", {"delta": 0.7}),
    "SmoothL1": ("SmoothL1Loss", "real", {"beta": 0.7}),
    "BCE": ("BCELoss", "binary", {}),
    "BCE weighted": ("BCELoss", "binary", {"weight": WEIGHTS}),
    "BCE with logits": ("BCEWithLogitsLoss", "binary", {}),
    "BCE with logits, weighted": ("BCEWithLogitsLoss", "binary", {"weight": WEIGHTS, "pos_weight": WEIGHTS + 1}),
    "cross-entropy": ("CrossEntropyLoss", "labels", {}),
    "cross-entropy weighted": ("CrossEntropyLoss", "labels", {"weight": WEIGHTS}),
    "cross-entropy smoothed": ("CrossEntropyLoss", "labels", {"label_smoothing": 0.1, "ignore_index": 1}),
    "cross-entropy of probabilities": ("CrossEntropyLoss", "probabilities", {"weight": WEIGHTS}),
    "NLL": ("NLLLoss", "labels", {}),
    "NLL weighted": ("NLLLoss", "labels", {"weight": WEIGHTS, "ignore_index": 2}),
    "hinge": ("HingeLoss", "signs", {"margin": 0.8}),
    "multi-class hinge": ("MultiMarginLoss", "labels", {"weight": WEIGHTS}),
}


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@parametrize_cases(LOSSES)
def test_loss(torch, case, reduction):
    name, targets, options = case

    def compute_loss(lib, model, rng):
        out, target = model(lib.tensor(rng.normal(size=ROWS))), lib.tensor(TARGETS[targets](rng))
        out = out.sigmoid() if name == "BCELoss" else out.log_softmax(1) if name == "NLLLoss" else out
        arguments = {key: lib.tensor(value) if "weight" in key else value for key, value in options.items()}
        if name == "HingeLoss" and lib is torch:  # its ranking loss against a score of 0 is the hinge
            return lib.nn.MarginRankingLoss(**arguments, reduction=reduction)(out, 0 * target, target).sum() / 4
        return getattr(lib.nn, name)(**arguments, reduction=reduction)(out, target).sum() / 4

    assert_same_training(torch, make_small_network, compute_loss)


OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("SGD", {"lr": 0.01, "maximize": True, "weight_decay": 0.1}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"lr": 0.05, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.05, "weight_decay": 0.3, "maximize": True}),
]


@pytest.mark.parametrize(("name", "hyperparameters"), OPTIMIZERS, ids=str)
def test_optimizer(torch, name, hyperparameters):
    assert_same_training(
        torch,
        make_small_network,
        make_squared_error(ROWS),
        lambda lib, params: getattr(lib.optim, name)(params, **hyperparameters),
    )


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "Adam"])
def test_optimizer_on_parameters_larger_than_a_chunk(torch, name):
    def build_model(lib):
        return lib.nn.Sequential(lib.nn.Linear(150, 250), lib.nn.Tanh(), lib.nn.Linear(250, 2))

    assert_same_training(
        torch,
        build_model,
        make_squared_error((3, 150)),
        lambda lib, p: getattr(lib.optim, name)(p, lr=1e-3, weight_decay=0.1),
    )


@pytest.mark.parametrize(
    ("clip", "limit"), [("clip_grad_norm_", [0.3]), ("clip_grad_norm_", [0.1, "inf"]), ("clip_grad_value_", [0.05])]
)
def test_gradient_clipping(torch, clip, limit):
    def make_optimizer(lib, params):
        class Clipped(lib.optim.SGD):
            def step(self):
                getattr(lib.nn.utils, clip)(self.param_groups[0]["params"], *limit)
                super().step()

        return Clipped(params, lr=0.1)

    assert_same_training(torch, make_small_network, make_squared_error(ROWS), make_optimizer)


def test_training_script_matches_pytorch(torch):
    def build_model(lib):
        nn, F = lib.nn, lib.nn.functional

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.conv, self.norm, self.head = nn.Conv2d(1, 3, 3, 1), nn.BatchNorm2d(3), nn.Linear(27, 4)

            def forward(self, x):
                x = F.max_pool2d(F.relu(self.norm(self.conv(x)), inplace=True), 2)
                return F.log_softmax(self.head(x.view(x.size(0), -1)), dim=1)

        return Net()

    def run_script(lib, model):
        rng, log = np.random.default_rng(0), []
        data = lib.utils.data.TensorDataset(lib.tensor(rng.normal(size=(20, 1, 8, 8))), lib.arange(20) % 4)
        loader = lib.utils.data.DataLoader(data, batch_size=8)
        optimizer = lib.optim.SGD(model.to(lib.device("cpu")).parameters(), lr=0.1, momentum=0.9)
        scheduler = lib.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.7)
        for _ in range(4):
            model.train()
            for x, y in loader:
                model.zero_grad()
                lib.nn.functional.nll_loss(model(x), y).backward()
                optimizer.step()
            scheduler.step()
            model.eval()
            with lib.no_grad():
                for x, y in loader:
                    prediction = model(x).argmax(dim=1, keepdim=True)
                    log += [prediction.eq(y.view_as(prediction)).sum().item(), model(x).sum().item()]
        return log

    model, torch_model = build_model_pair(torch, build_model)
    assert_allclose(run_script(al, model), run_script(torch, torch_model), **TOLERANCES)
