"""A seed gives PyTorch's random numbers, and leaves the stream where PyTorch leaves it."""

import pytest

from autograd_lite.torch_replacement import replace_torch
from tests.torch_replacement.seeded_runs import assert_same_numbers

DRAWS = """
torch.rand(3, 7)
torch.rand(5, dtype=torch.float64)
torch.randn(3), torch.randn(2), torch.randn(16), torch.randn(5, 7)
torch.randn(40, dtype=torch.float64)
torch.randn_like(torch.zeros(4, 5)), torch.rand_like(torch.zeros(2))
torch.normal(2.0, 3.0, (4, 5)), torch.normal(torch.arange(20.0), 0.5)
torch.randint(-3, 50, (9,)), torch.randint(2**40, (3,)), torch.randint_like(torch.zeros(3), 7)
torch.randperm(50), torch.randperm(1), torch.randperm(0)
torch.bernoulli(torch.full((30,), 0.3)), torch.zeros(30).bernoulli_(0.3)
torch.zeros(20).uniform_(-2, 5), torch.zeros(20).normal_(1, 2), torch.zeros(5).random_(3, 9)
torch.multinomial(torch.arange(12.0).reshape(3, 4), 1), torch.multinomial(torch.arange(9.0), 5)
torch.multinomial(torch.arange(12.0).reshape(3, 4), 20, replacement=True)
torch.randn(20, generator=torch.Generator()), torch.rand(2, generator=torch.Generator().manual_seed(2**40 + 5))
torch.nn.functional.dropout(torch.ones(4, 9), 0.3), torch.nn.functional.dropout2d(torch.ones(3, 5, 2, 2))
tuple(torch.nn.Linear(3, 4).parameters()), tuple(torch.nn.Conv2d(2, 3, 2).parameters()), torch.nn.Embedding(9, 3).weight
torch.nn.init.xavier_uniform_(torch.zeros(3, 4)), torch.nn.init.kaiming_normal_(torch.zeros(5, 4))
torch.nn.init.orthogonal_(torch.zeros(4, 6)), torch.nn.init.orthogonal_(torch.zeros(6, 4))
2 * [*data.DataLoader(range(9), 4)], [[*loader] for loader in 2 * [data.DataLoader(range(9), 4, shuffle=True)]]
[[*loader] for loader in 2 * [data.DataLoader(range(9), 4, True, generator=torch.Generator().manual_seed(1))]]
list(data.RandomSampler(range(9), True, 40)), list(data.RandomSampler(range(4), num_samples=10))
next(iter(data.DataLoader(range(9), 40, sampler=data.RandomSampler(range(9), True, 10**10))))
list(data.SubsetRandomSampler([5, 6, 7, 8])), list(data.WeightedRandomSampler([1, 2, 3], 9))
[subset.indices for subset in data.random_split(range(9), [4, 5])]
torch.distributions.Normal(torch.zeros(20), 2.0).rsample(), torch.distributions.Uniform(1.0, 3.0).sample((4,))
torch.distributions.Categorical(torch.ones(2, 5)).sample((3,)), torch.distributions.Bernoulli(0.5).sample((20,))
torch.distributions.multinomial.Multinomial(10, torch.ones(6)).sample((2,))
""".strip().splitlines()


@pytest.mark.parametrize(("default_dtype", "tolerance"), [(None, 5e-6), ("float64", 1e-12)])
@pytest.mark.parametrize("code", DRAWS)
def test_seeded_draw_matches_pytorch(torch, code, default_dtype, tolerance):
    assert_same_numbers(torch, lambda lib: eval(code, {"torch": lib, "data": lib.utils.data}), default_dtype, tolerance)


def test_restored_state_repeats_the_stream():
    with replace_torch():
        import torch

        torch.randn(1)  # this leaves the second sample of a pair in the state
        state = torch.get_rng_state()
        first = torch.randn(3).tolist()
        assert torch.randn(3).tolist() != first
        torch.set_rng_state(state)
        assert torch.randn(3).tolist() == first


def test_gradcheck_repeats_a_dropout_mask():
    with replace_torch():
        import torch

        assert torch.autograd.gradcheck(torch.nn.functional.dropout, torch.ones(9, requires_grad=True))
