"""`grad_fn`, the functions of `autograd`, anomaly mode, and the small methods of `Tensor` and `Module`."""

import pytest

import autograd_lite as al

EXPRESSIONS = [
    "2 * x + 1", "(1 - x) / x", "(x**2).sum()", "x**x", "2**x", "(-x).mean(0)", "(x @ x).tanh().mean()", "x @ x[0]",
    "x[0] @ x[1]", "x[1:].exp().sum(1)", "x.view(4).max()", "x.softmax(0).log()", "x.clone().clamp(0, 1).relu()",
    "x * lib.ones(2)", "lib.cat([x, x]).sigmoid()", "x.float().expand(3, 2, 2)", "x[lib.tensor([0])]",
]  # fmt: skip


def describe_graph(grad_fn):
    children = [describe_graph(child) for child, _ in grad_fn.next_functions if child is not None]
    return type(grad_fn).__name__, children


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_grad_fn_graph_matches_pytorch(compare_with_pytorch, expression):
    def run_program(lib):
        output = eval(expression, {"lib": lib, "x": lib.ones(2, 2, requires_grad=True)})
        return describe_graph(output.grad_fn), output.grad_fn.name(), output.grad_fn.next_functions[0][0] is None

    compare_with_pytorch(run_program)


def test_grad_fn_has_stable_identity_and_leads_to_its_leaf():
    x, w = al.variable(2.0), al.nn.Parameter(3.0)
    h = x * w
    (first, _), (second, _) = (h + h).grad_fn.next_functions
    assert first is second is h.grad_fn
    assert [id(leaf.variable) for leaf, _ in first.next_functions] == [id(x), id(w)]
    assert x.grad_fn is None
    y = al.variable(5.0).exp()  # the leaf tensor no longer exists
    y.backward()
    variable = y.grad_fn.next_functions[0][0].variable
    assert (variable.item(), variable.grad.item()) == (5, y.item())


def test_backward_with_inputs_and_several_outputs_matches_pytorch(compare_with_pytorch):
    def run_program(lib):
        x, w, other = (lib.tensor([1.0, 2.0], requires_grad=True) for _ in range(3))
        h = x * w
        loss = (h * h).sum()
        loss.backward(inputs=[w, h], retain_graph=True)
        partial = [x.grad, w.grad.clone(), h.grad.clone()]
        (other * 2).sum().backward(inputs=x)
        lib.autograd.backward([loss, h, h], [None, lib.ones(2), lib.tensor([5.0, 7.0])])
        return partial, x.grad, w.grad, h.grad, other.grad

    compare_with_pytorch(run_program)


def test_grad_keywords_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        x, unused = lib.tensor([1.0, 2.0], requires_grad=True), lib.ones(3, requires_grad=True)
        y = x * x.sum()
        return (
            lib.autograd.grad(y, x, lib.ones(2), True, True, True, False),
            lib.autograd.grad(y.sum(), [x, unused], retain_graph=True, materialize_grads=True),
            lib.autograd.grad(y, [x, unused], lib.eye(2), is_grads_batched=True, allow_unused=True),
        )

    compare_with_pytorch(run_program)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("name", ["vjp", "jvp", "hvp", "vhp"])
def test_functional_products_match_pytorch(compare_with_pytorch, name, create_graph):
    def run_program(lib):
        multiply, x = getattr(lib.autograd.functional, name), lib.tensor([1.0, 2.0], requires_grad=True)
        v = lib.tensor(3.0) if name == "vjp" else (lib.tensor([1.0, -1.0]), lib.tensor([0.5, 2.0]))
        return (
            multiply(lambda a, b: (a**3 * b.exp()).sum(), (x, x * 2), v, create_graph),
            multiply(func=lambda a: a**4, inputs=x[0], create_graph=create_graph),
        )

    compare_with_pytorch(run_program)


def test_variable_matches_pytorch(compare_with_pytorch):
    def run_program(lib):
        x = lib.autograd.Variable(lib.ones(2), requires_grad=True)
        (x * x).sum().backward()
        return x, x.grad, lib.autograd.Variable(x * 2), isinstance(x * 2, lib.autograd.Variable)

    compare_with_pytorch(run_program)


def test_anomaly_mode_raises_with_the_forward_line():
    x = al.variable([0.0, 4.0])
    with al.autograd.detect_anomaly():
        root = x.sqrt()
        with pytest.raises(RuntimeError, match=r"(?s)sqrt returned nan.*test_interface\.py.*root = x\.sqrt\(\)"):
            (root * 0).sum().backward()
        (x * x).sum().backward()
    assert not al.autograd.is_anomaly_enabled()
    assert x.grad.tolist() == [0, 8]
    loss = (x.sqrt() * 0).sum()
    with al.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match="forward pass in anomaly mode too"):
        al.grad(loss, x, create_graph=True)


def test_micrograd_style_code_runs():
    a, b = al.variable(2.0, label="a"), al.Tensor(-3.0, label="b", requires_grad=True)
    c = a * b
    assert c.label == ""
    c.label = "product"
    a.grad = 0.0
    c.backward()
    a.data += -0.5 * a.grad
    assert f"{a.label} {a.data:.1f} {b.label} {b.grad:.1f}" == "a 3.5 b 2.0"
    assert str(al.trace(c).forward[0].vertex.title) == "product = a·b"


def test_tensor_methods_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        x = lib.ones(2, 3, dtype=lib.float32, requires_grad=True)
        x.note = "an attribute"
        created = [
            x.new_zeros(2, 1), x.new_zeros(size=(2,)), x.new_ones((), requires_grad=True), x.new_full((2,), 1.5),
            x.new_tensor([1, 2]), x.long().new_ones(2), x.new_zeros(1, dtype=lib.bool), x.half(), x.byte(),
            x.to("cpu", lib.float64, True, False), x.to(x.double()), x.type(lib.LongTensor), (x * 2).detach_(),
        ]  # fmt: skip
        return (
            [(tensor, tensor.type(), tensor.element_size()) for tensor in created],
            [x.to("cpu") is x, x.to(lib.float32, False, True) is x, x.to(x, copy=True) is x],
            [x.numpy(force=True).tolist(), x.note, x.is_cuda, x.ndimension(), x.is_contiguous(), x.T.is_contiguous()],
        )

    compare_with_pytorch(run_program)


def test_module_finds_members_by_dotted_name():
    model = al.nn.Sequential(al.nn.Sequential(al.nn.Linear(2, 2), al.nn.BatchNorm1d(2)))
    assert model.get_submodule("") is model
    assert model.get_submodule("0.1") is model[0][1]
    assert model.get_parameter("0.0.bias") is model[0][0].bias
    assert model.get_buffer("0.1.running_var") is model[0][1].running_var
    with pytest.raises(AttributeError, match="no module named '1'"):
        model.get_submodule("1")


def test_writes_through_views_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        w = lib.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
        x = w * 2
        y = x.view(-1, 4)
        y[y > 7] = -1.0
        x[0][1] = w.sum()
        (x * x).sum().backward()
        return x, y, w.grad

    compare_with_pytorch(run_program)
