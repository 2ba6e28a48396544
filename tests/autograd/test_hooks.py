"""Hooks on tensors and modules, against PyTorch."""

import copy
import pickle

import pytest

import autograd_lite as al

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook is firing", "ignore:Using a non-full backward hook")


def test_tensor_hooks_run_in_order_on_the_total_gradient(compare_with_pytorch):
    def run_program(lib):
        log = []
        x = lib.tensor([1.0, -2.0], requires_grad=True)
        h = x * 3
        early_use = h * h
        h.retain_grad()
        h.register_hook(lambda g: log.append(("first", g.clone(), lib.is_grad_enabled())))
        doubling = h.register_hook(lambda g: g * 2)
        h.register_hook(lambda g: log.append(("last", g.clone())))
        x.register_hook(lambda g: g.clamp(max=50))
        x.register_post_accumulate_grad_hook(lambda leaf: log.append((leaf is x, leaf.grad.clone())))
        loss = (early_use + h).sum()
        loss.register_hook(lambda g: g + 1)
        loss.backward(retain_graph=True)
        doubling.remove()
        doubling.remove()
        loss.backward()
        return log, x.grad, h.grad, h.retains_grad, x.retains_grad, early_use.retains_grad

    compare_with_pytorch(run_program)


def test_hooks_under_grad_and_create_graph_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        calls = []
        x, w = lib.tensor(2.0, requires_grad=True), lib.tensor(5.0, requires_grad=True)
        h = x**2
        w.register_hook(lambda g: calls.append("w"))
        with h.register_hook(lambda g: g * g):
            loss = h**2 * w
            (h_gradient,) = lib.autograd.grad(loss, h, retain_graph=True)
            (first,) = lib.autograd.grad(loss, x, create_graph=True)
        return h_gradient, first, lib.autograd.grad(first, x), calls

    compare_with_pytorch(run_program)


def test_hook_that_writes_in_place_changes_only_its_own_gradient():
    x, y = al.variable([1.0, 2.0]), al.variable([1.0, 2.0])

    def clear_first_element(gradient):
        gradient[0] = 0

    x.register_hook(clear_first_element)
    (x + y).sum().backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([0, 1], [1, 1])


def test_retain_grad_follows_an_inplace_op(compare_with_pytorch):
    def run_program(lib):
        h = lib.tensor([1.0, 2.0], requires_grad=True) * 2
        h.retain_grad()
        h.mul_(3)
        for _ in range(2):
            (h * h).sum().backward(retain_graph=True)
        return h.grad, h.retains_grad

    compare_with_pytorch(run_program)


def test_gradcheck_reports_a_hook_that_changes_a_gradient():
    def compute_output(x):
        h = x * 2
        h.register_hook(lambda g: g * 3)
        return h.sin()

    with pytest.raises(RuntimeError, match="a hook that changes a gradient"):
        al.gradcheck(compute_output, [al.variable(1.0)])


def test_invalid_hooks_raise():
    x = al.variable([1.0, 2.0])
    with pytest.raises(al.GraphError, match="register_hook needs a tensor with requires_grad=True"):
        al.ones(2).register_hook(print)
    with pytest.raises(al.GraphError, match="needs a leaf"):
        (x * 2).register_post_accumulate_grad_hook(print)
    with pytest.raises(TypeError, match="hook must be a function"):
        x.register_hook(None)
    with x.register_hook(lambda g: g.sum()), pytest.raises(al.ShapeError, match=r"with one of shape \(\)"):
        x.sum().backward()
    with x.register_hook(lambda g: g.tolist()), pytest.raises(TypeError, match="Return a tensor"):
        x.sum().backward()
    assert x.grad is None


def make_module(lib):
    class Mixer(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = lib.nn.Parameter(lib.tensor([2.0, -3.0]))

        def forward(self, x, y, shift=0.0):
            product = x * self.weight
            return product, product * y + shift

    return Mixer()


def test_forward_hooks_match_pytorch(compare_with_pytorch):
    def run_program(lib):
        module, log = make_module(lib), []
        module.register_forward_pre_hook(lambda _, args: (args[0] + 1, args[1]))
        module.register_forward_pre_hook(lambda _, args: log.append(args), prepend=True)
        module.register_forward_pre_hook(lambda _, args, kwargs: (args, {"shift": 7.0}), with_kwargs=True)
        module.register_forward_hook(lambda *arguments: log.append(arguments[1:]), with_kwargs=True)

        def scale_output(_, args, output):
            return output[0] * 10, output[1]

        module.register_forward_hook(scale_output)
        module.register_forward_hook(scale_output).remove()
        return module(lib.ones(2), lib.tensor(3.0), shift=1.0), log

    compare_with_pytorch(run_program)


@pytest.mark.parametrize("requires_grad", [(True, True), (False, True), (False, False)])
def test_backward_hooks_match_pytorch(compare_with_pytorch, requires_grad):
    def run_program(lib):
        module, log = make_module(lib), []
        module.register_full_backward_pre_hook(lambda _, grad_output: (grad_output[0], grad_output[1] * 2))
        module.register_full_backward_hook(lambda _, grad_input, grad_output: log.append((grad_input, grad_output)))
        module.register_full_backward_hook(lambda _, grad_input, __: tuple(g if g is None else -g for g in grad_input))
        x, y = (lib.tensor([1.0, 4.0], requires_grad=flag) for flag in requires_grad)
        first, second = module(x, y)
        _, third = module(x, y * 2)
        (first * second + third * x).sum().backward()
        return log, x.grad, y.grad, module.weight.grad

    compare_with_pytorch(run_program)


def test_legacy_backward_hook_on_an_activation_matches_pytorch(compare_with_pytorch):
    def run_program(lib):
        relu, x = lib.nn.ReLU(), lib.tensor([1.0, -1.0, 2.0], requires_grad=True)
        relu.register_backward_hook(lambda _, grad_input, grad_output: (grad_input[0].clamp(min=0),))
        (relu(x) * lib.tensor([3.0, 3.0, -3.0])).sum().backward()
        return x.grad

    compare_with_pytorch(run_program)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_handle_of_a_copied_module_removes_the_hook_from_the_copy(duplicate):
    module = al.nn.Identity()
    module.handle = module.register_forward_pre_hook(slice)  # a picklable callable of two arguments
    duplicated = duplicate(module)
    duplicated.handle.remove()
    assert (type(module(1)), duplicated(1)) == (slice, 1)
