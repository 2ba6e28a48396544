import numpy as np
import pytest
from sklearn.datasets import load_digits

import autograd_lite as al
import autograd_lite.nn.functional as F
from autograd_lite import nn

X, Y = (al.tensor(array[:64]) for array in load_digits(return_X_y=True))
X = (X - X.mean()) / X.std()


def make_network(activation, depth, std=None, width=32):
    sizes = [64] + [width] * depth
    layers = [layer for size in sizes[:-1] for layer in (nn.Linear(size, width), activation())]
    model = nn.Sequential(*layers, nn.Linear(width, 10))
    for layer in model[::2] if std is not None else []:
        nn.init.normal_(layer.weight, std=std)
        nn.init.zeros_(layer.bias)
    return model


def diagnose_model(model):
    return al.diagnose(F.cross_entropy(model(X), Y))


def assert_only_finding(report, kind, *fragments):
    assert report.kinds == [kind]
    for fragment in fragments:
        assert fragment in report.findings[0].message


def test_vanishing_is_detected_where_weight_gradients_look_constant():
    model = make_network(nn.ReLU, 10, std=0.01)
    assert_only_finding(diagnose_model(model), "vanishing", "model.0", "14 orders")
    F.cross_entropy(model(X), Y).backward()
    sizes = [layer.weight.grad.norm().item() for layer in model[::2]]
    assert max(sizes) < 30 * min(sizes)


def test_vanishing_is_detected_in_sigmoid_network_and_scalar_chain():
    assert_only_finding(diagnose_model(make_network(nn.Sigmoid, 8)), "vanishing", "¼")
    h = al.tensor(0.5)
    for _ in range(10):
        h = al.sigmoid(al.variable(0.8) * h)
    assert_only_finding(al.diagnose((h - 1) ** 2), "vanishing")


def test_exploding_is_detected():
    assert_only_finding(diagnose_model(make_network(nn.ReLU, 10, std=1)), "exploding", "grows")


def test_divergence_is_detected():
    model = nn.Linear(64, 1)
    optimizer = al.optim.SGD(model.parameters(), lr=1)
    for _ in range(20):
        optimizer.zero_grad()
        (loss := F.mse_loss(model(X), X[:, :1])).backward()
        optimizer.step()
    assert_only_finding(al.diagnose(loss), "exploding", "learning rate")


def test_dead_relus_are_detected():
    model = make_network(nn.ReLU, 2)
    model[2].bias.data[:28] = -10
    assert_only_finding(diagnose_model(model), "dead_relu", "of the 32", "model.2", "64 rows")


@pytest.mark.parametrize("relu", [al.relu, lambda z: al.maximum(z, 0), lambda z: z.clamp(min=0)])
def test_dead_relus_are_detected_with_examples_in_columns(relu):
    W, b, V = al.variable(al.randn(20, 64)), al.variable(al.full((20, 1), -100.0)), al.variable(al.randn(1, 20))
    assert_only_finding(al.diagnose(((V @ relu(W @ X.T + b) - 1) ** 2).mean()), "dead_relu", "20 of the 20")


@pytest.mark.parametrize("activation", [nn.Tanh, nn.Sigmoid])
def test_saturation_is_detected(activation):
    assert_only_finding(diagnose_model(make_network(activation, 1, std=5)), "saturated", "model.0")


def test_saturated_output_is_reported_only_if_wrong():
    w = al.variable(30.0)
    p = al.sigmoid(w * al.tensor([1.0, -1.0, 0.9]))
    assert_only_finding(al.diagnose(F.mse_loss(p, al.tensor([0.0, 1, 0]))), "saturated")
    assert not al.diagnose(F.mse_loss(p, al.tensor([1.0, 0, 1])) + 1e-3 * w**2).findings


@pytest.mark.parametrize("constant", [0, 0.05])
def test_symmetry_is_detected_before_and_after_training(constant):
    model = make_network(nn.Sigmoid, 1)
    for parameter in model.parameters():
        nn.init.constant_(parameter, constant)
    assert_only_finding(diagnose_model(model), "symmetric", "32 of the 32")
    run_training(lambda: F.cross_entropy(model(X), Y), 30, al.optim.SGD(model.parameters(), lr=0.1))
    assert_only_finding(diagnose_model(model), "symmetric")


def test_symmetry_is_detected_in_scalar_neurons():
    def compute_loss(draw_weight):
        hidden = [al.tanh(al.variable(draw_weight()) * 0.7 + al.variable(draw_weight())) for _ in range(3)]
        return (sum(al.variable(draw_weight()) * h for h in hidden) - 1) ** 2

    assert_only_finding(al.diagnose(compute_loss(lambda: 0.5)), "symmetric", "3 of the 3")
    assert not al.diagnose(compute_loss(np.random.default_rng(0).normal)).findings


def test_dead_and_identical_filters_are_detected():
    model = nn.Sequential(nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 6, 3), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten())
    model.append(nn.Linear(54, 10))
    assert not diagnose_model(model).findings
    model[1].bias.data[:] = -20
    assert_only_finding(diagnose_model(model), "dead_relu", "6 of the 6")
    for parameter in model.parameters():
        nn.init.constant_(parameter, 0.1)
    assert_only_finding(diagnose_model(model), "symmetric", "6 of the 6")


def test_vanishing_in_recurrence_needs_many_steps():
    cell, head = nn.RNNCell(8, 16), nn.Linear(16, 10)

    def find_kinds(step_count):
        h = None
        for step in range(step_count):
            h = cell(X.reshape(64, 8, 8)[:, step % 8], h)
        return al.diagnose(F.cross_entropy(head(h), Y)).kinds

    assert (find_kinds(16), find_kinds(80)) == ([], ["vanishing"])


def test_column_and_vector_broadcast_is_detected():
    model, y = nn.Linear(64, 1), (Y > 4).double()
    prediction = model(X)
    assert_only_finding(
        al.diagnose(((prediction - y) ** 2).mean()), "broadcast", "(64, 1)", "(64,)", "64×64", "y.reshape(-1, 1)"
    )
    p = prediction.sigmoid()
    assert_only_finding(al.diagnose(-(y * p.log() + (1 - y) * (1 - p).log()).sum()), "broadcast")


def test_intentional_pairwise_broadcast_is_ignored():
    points = al.variable(al.randn(6, 2))
    squares = (points**2).sum(1)
    assert not al.diagnose((squares[:, None] - squares).abs().mean()).findings
    assert not al.diagnose(((points**2).sum(1, keepdim=True) + squares - 2 * points @ points.T).mean()).findings


@pytest.mark.parametrize(
    "loss",
    [
        lambda z: F.cross_entropy(z.softmax(1), Y),
        lambda z: F.nll_loss(z.softmax(1), Y),
        lambda z: F.nll_loss(z.softmax(1).log_softmax(1), Y),
        lambda z: F.binary_cross_entropy_with_logits(z.sigmoid()[:, 0], (Y > 4).double()),
        lambda z: F.binary_cross_entropy(z[:, 0].sigmoid().sigmoid(), (Y > 4).double()),
    ],
)
def test_probabilities_used_as_logits_are_detected(loss):
    assert_only_finding(al.diagnose(loss(nn.Linear(64, 10)(X))), "double_softmax")


def test_stale_gradients_are_detected():
    model = make_network(nn.ReLU, 1)
    optimizer = al.optim.SGD(model.parameters(), lr=0.1)
    loss = F.cross_entropy(model(X), Y)
    loss.backward()
    assert not al.diagnose(loss).findings
    loss.backward()
    assert_only_finding(al.diagnose(loss), "stale_gradient", "0.weight", "2 times")
    optimizer.step()
    optimizer.zero_grad()
    loss = F.cross_entropy(model(X), Y)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.01)
    optimizer.step()
    assert not al.diagnose(loss).findings
    loss = F.cross_entropy(model(X), Y)
    assert not al.diagnose(loss).findings  # zero_grad may still come
    loss.backward()
    expected_grad = model[0].weight.grad.numpy()
    assert_only_finding(al.diagnose(loss), "stale_gradient", "zero_grad")
    assert np.array_equal(model[0].weight.grad.numpy(), expected_grad)


@np.errstate(all="ignore")
def test_nonfinite_finding_names_op():
    z = al.variable([1000.0, -1000.0])
    assert_only_finding(al.diagnose(z.softmax(0).log().sum()), "non_finite", "was log", "[1]", "log_softmax")
    assert_only_finding(
        al.diagnose((z.exp() / z.exp().sum()).log().sum()), "non_finite", "was exp", "z = 1000", "log_softmax"
    )
    x = al.variable([4.0, -1.0])
    assert_only_finding(
        al.diagnose(al.where(x > 0, x.sqrt(), 0).sum()), "non_finite", "was sqrt", "x = −1", "[1]", "clamp"
    )
    assert_only_finding(al.diagnose((x + 1).sqrt().sum()), "non_finite", "A gradient", "was sqrt")
    data = al.tensor([1.0, np.nan])
    assert_only_finding(al.diagnose((x * data).sum()), "non_finite", "data already held NaN")


def test_diagnose_ignores_negative_infinity_mask():
    z = al.variable(al.randn(3, 3))
    assert not al.diagnose(z.masked_fill(al.eye(3) > 0, -np.inf).softmax(1)[0, 1]).findings


def run_training(compute_loss, step_count, optimizer):
    for _ in range(step_count):
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
    return loss


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("activation", [nn.ReLU, nn.Tanh, nn.Sigmoid, nn.LeakyReLU, nn.PReLU, nn.Softplus])
def test_healthy_networks_have_no_finding(activation, depth):
    model = make_network(activation, depth)
    assert not diagnose_model(model).findings
    optimizer = al.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(4):
        loss = run_training(lambda: F.cross_entropy(model(X), Y), 100, optimizer)
        assert not al.diagnose(loss).findings
        assert not al.diagnose(F.cross_entropy(model(X[:1]), Y[:1])).findings
    assert loss.item() < 0.1


def test_report_draws_badges_and_plots_layers():
    report = diagnose_model(make_network(nn.ReLU, 10, std=0.01))
    assert "vanishing" in report.draw().svg
    activations, gradients = report.plot().axes
    assert len(activations.lines[0].get_ydata()) == 11
    scores = np.exp(report.layers[-1].z)
    expected = (scores / scores.sum(1, keepdims=True) - np.eye(10)[Y.numpy()]) / 64
    assert gradients.lines[0].get_ydata()[-1] == pytest.approx(np.sqrt(np.mean(expected**2)))
    assert [text.get_text() for text in gradients.get_legend().texts] == ["vanishing"]


def compute_mlp_loss(activation, depth, std=None, width=64):
    """The loss of a network of plain tensors. With no `std`, the weights have variance 1/fan_in."""
    h = X
    for _ in range(depth):
        W = al.variable(al.randn(h.shape[1], width) * (std or h.shape[1] ** -0.5))
        h = activation(h @ W + al.variable(al.zeros(width)))
    return F.cross_entropy(h @ al.variable(al.randn(width, 10) * (std or width**-0.5)), Y)


SIGMOIDS = [
    al.sigmoid,
    lambda z: 1 / (1 + al.exp(-z)),
    lambda z: (1 + (-z).exp()) ** -1,
    lambda z: z.exp() / (z.exp() + 1),
]


@pytest.mark.parametrize("sigmoid", SIGMOIDS)
def test_sigmoid_formulas_are_recognized(sigmoid):
    report = al.diagnose(compute_mlp_loss(sigmoid, 5))
    assert_only_finding(report, "vanishing", "¼")
    assert [layer.activation for layer in report.layers] == ["sigmoid"] * 5 + [None]
    assert not al.diagnose(compute_mlp_loss(sigmoid, 2)).findings


@pytest.mark.parametrize("tanh", [al.tanh, lambda z: (z.exp() - (-z).exp()) / (z.exp() + (-z).exp())])
def test_tanh_formulas_are_recognized(tanh):
    assert "saturated" in al.diagnose(compute_mlp_loss(tanh, 3, std=1, width=100)).kinds
    assert not al.diagnose(compute_mlp_loss(tanh, 10)).findings


@pytest.mark.parametrize("relu", [al.relu, lambda z: z * (z > 0), lambda z: al.where(z > 0, z, 0)])
def test_relu_formulas_are_recognized(relu):
    assert_only_finding(al.diagnose(compute_mlp_loss(relu, 4, std=1)), "exploding")
    assert_only_finding(al.diagnose(compute_mlp_loss(lambda z: relu(z - 50), 1)), "dead_relu")
    assert not al.diagnose(compute_mlp_loss(relu, 10, std=(2 / 64) ** 0.5)).findings


def test_zero_weights_are_not_attributed_to_negative_bias():
    W1, W2 = al.variable(al.zeros(64, 8)), al.variable(al.zeros(8, 10))
    report = al.diagnose(F.cross_entropy(al.relu(X @ W1) @ W2, Y))
    assert report.kinds == ["symmetric", "dead_relu"]
    assert "the layer of W1" in report.findings[0].message
    assert "not from zeros" in report.findings[1].message


@pytest.mark.parametrize(("weight", "kinds"), [(0.5, ["vanishing"]), (1.0, []), (1.5, ["exploding"])])
def test_chain_of_elementwise_products_is_checked(weight, kinds):
    w, h = al.variable(weight), 1.0
    for _ in range(30):
        h = w * h
    assert al.diagnose(h).kinds == kinds


@pytest.mark.parametrize(("lr", "kinds"), [(0.01, []), (0.1, ["exploding"])])
def test_line_fit_diverges_only_with_large_learning_rate(lr, kinds):
    x, w, b = al.linspace(0, 10, 20), al.variable(0.0), al.variable(0.0)
    loss = run_training(lambda: ((w * x + b - (3 * x + 1)) ** 2).mean(), 6, al.optim.SGD([w, b], lr=lr))
    assert al.diagnose(loss).kinds == kinds


def test_polynomial_has_no_layers():
    assert not al.diagnose(sum(al.variable(0.5) * 3.0**power for power in range(6))).layers


def test_softmax_formula_is_recognized():
    e = nn.Linear(64, 10)(X).exp()
    assert_only_finding(al.diagnose(F.cross_entropy(e / e.sum(1, keepdim=True), Y)), "double_softmax")


@pytest.mark.parametrize("zero", ["never", "to None", "in place"])
def test_missing_zero_grad_is_detected_despite_clipping(zero):
    model = make_network(nn.ReLU, 1)
    optimizer = al.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(6):
        if zero != "never":
            optimizer.zero_grad(set_to_none=zero == "to None")
        F.cross_entropy(model(X), Y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        optimizer.step()
    assert diagnose_model(model).kinds == ["stale_gradient"] * (zero == "never")
    optimizer.zero_grad(set_to_none=False)
    assert not diagnose_model(model).findings


def test_separate_backward_passes_of_one_loss_are_not_stale():
    w = al.variable([1.0, 2.0])
    data_loss, penalty = (w.sum() - 1) ** 2, w.abs().sum()
    data_loss.backward()
    penalty.backward()
    assert not al.diagnose(data_loss + penalty).findings


def test_nll_loss_message_does_not_mention_confidence():
    scores = al.variable([[2.0, 0.5], [0.1, 1.0]])
    (finding,) = al.diagnose(al.nn.functional.nll_loss(scores.softmax(1), al.tensor([0, 1]))).findings
    assert (finding.kind, "never" in finding.message) == ("double_softmax", False)


def test_domain_error_is_not_called_overflow():
    arcsine = al.op(lambda g, out, x: g / (1 - x**2) ** 0.5, name="arcsine")(lambda x: np.arcsin(x))
    with np.errstate(invalid="ignore"):
        (finding,) = al.diagnose(arcsine(al.variable(2.0))).findings
    assert ("domain" in finding.message, "overflow" in finding.message) == (True, False)
