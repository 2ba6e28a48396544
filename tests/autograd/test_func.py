"""The function transforms, against `torch.func`."""

import pytest

import autograd_lite as al

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # from PyTorch's forward mode


def compute_loss(parameters, x):
    return ((x * parameters["weights"][0]).tanh() * parameters["weights"][1] + parameters["bias"] ** 2).sum()


def make_parameters(lib):
    return {"weights": [lib.tensor([0.5, -1.0]), lib.tensor(2.0)], "bias": lib.tensor([3.0]), "unused": lib.ones(2)}


def compute_with_aux(x, y):
    return (x**3 * y).sum(), {"double": x * 2}


def compute_pair(x, y):
    return {"outer": x[:, None] * y.sin(), "sum": (x * x).sum()}


PROGRAMS = {
    "containers": lambda lib, f, x, y: f.grad(compute_loss, argnums=(0, -1))(make_parameters(lib), x),
    "aux": lambda lib, f, x, y: f.grad(compute_with_aux, has_aux=True)(x, y=y),
    "value": lambda lib, f, x, y: f.grad_and_value(compute_with_aux, argnums=1, has_aux=True)(x, y),
    "third_order": lambda lib, f, x, y: f.grad(f.grad(f.grad(lambda a: a.sin() * a)))(x[0]),
    "closure": lambda lib, f, x, y: f.grad(lambda a: a * f.grad(lambda b: a * b * b)(a))(x[1]),
    "constant": lambda lib, f, x, y: f.grad(f.grad(lambda a: 3 * a))(x[1].detach()),
    "no_grad": lambda lib, f, x, y: lib.no_grad()(lambda: f.grad(f.grad(lambda a: a**3))(x[1]))(),
    "vjp": lambda lib, f, x, y: f.vjp(compute_pair, x, y)[1]({"outer": lib.eye(2), "sum": lib.tensor(2.0)}),
    "vjp_aux": lambda lib, f, x, y: f.vjp(compute_with_aux, x, y, has_aux=True)[::2],
    "jvp": lambda lib, f, x, y: f.jvp(compute_pair, (x, y), (y, y * 2)),
    "hvp": lambda lib, f, x, y: f.jvp(f.grad(lambda a: (a**4).sum()), (x,), (y,)),
    "jacrev": lambda lib, f, x, y: f.jacrev(lambda a, b: [a * b.sum() * a], argnums=(0, 1))(x, y),
    "jacfwd": lambda lib, f, x, y: f.jacfwd(compute_with_aux, has_aux=True)(x, y),
    "hessian": lambda lib, f, x, y: f.hessian(lambda a: (a[0] * a).exp().sum())(x),
    "vmap": lambda lib, f, x, y: f.vmap(compute_pair, (1, None), {"outer": 2, "sum": 0})(lib.stack([x, y, x]), y),
    "per_example": lambda lib, f, x, y: f.vmap(f.grad(compute_loss), (None, 0))(make_parameters(lib), lib.eye(2) + y),
}


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_transform_matches_pytorch(compare_with_pytorch, name, requires_grad):
    def run_program(lib):
        x = lib.tensor([0.5, 2.0], requires_grad=requires_grad)
        return PROGRAMS[name](lib, lib.func, x, lib.tensor([1.0, -3.0])), x.grad

    compare_with_pytorch(run_program)


def test_functional_call_matches_pytorch(compare_with_pytorch):
    def run_program(lib):
        model = lib.nn.Sequential(lib.nn.Linear(2, 2), lib.nn.BatchNorm1d(2), lib.nn.Linear(2, 2))
        model[2].weight = model[0].weight
        original_weight, x = model[0].weight, lib.tensor([[1.0, 2.0], [-1.0, 0.5], [0.0, 3.0]])
        values = {name: lib.linspace(-1, 2, p.numel()).view(p.shape) for name, p in model.named_parameters()}
        buffers = {"1.running_mean": lib.zeros(2)}
        output = lib.func.functional_call(model, (values, buffers), x)
        model.eval()
        gradients = lib.func.grad(lambda p: lib.func.functional_call(model, p, (x,)).square().sum())(values)
        return output, buffers, gradients, model[1].running_mean, model[2].weight is original_weight

    compare_with_pytorch(run_program)


def test_invalid_arguments_raise():
    x = al.ones(2)
    with pytest.raises(al.ShapeError, match=r"one number, not shape \(2,\)"):
        al.func.grad(al.exp)(x)
    with pytest.raises(TypeError, match="Pass a float tensor"):
        al.func.grad(al.exp)(2.0)
    with pytest.raises(ValueError, match="argnums has 1"):
        al.func.jacrev(al.exp, argnums=1)(x)
    with pytest.raises(TypeError, match="must return a pair"):
        al.func.grad(al.sum, has_aux=True)(x)
    with pytest.raises(al.ShapeError, match=r"sizes \[2, 3\]"):
        al.func.vmap(al.add)(x, al.ones(3))
    with pytest.raises(ValueError, match=r"has no \['weights'\]"):
        al.func.functional_call(al.nn.Linear(2, 2), {"weights": x}, x)
