import numpy as np
import pytest

import autograd_lite as al

DRAWS = [
    lambda **options: al.rand(9, **options),
    lambda **options: al.randn_like(al.zeros(9), **options),
    lambda **options: al.randint(1000, (9,), **options),
    lambda **options: al.randperm(20, **options),
    lambda **options: al.normal(1.0, 2.0, (9,), **options),
    lambda **options: al.bernoulli(al.full((40,), 0.5), **options),
    lambda **options: al.multinomial(al.ones(50), 9, **options),
    lambda **options: al.zeros(9).uniform_(**options),
    lambda **options: al.nn.init.kaiming_normal_(al.zeros(3, 3), **options),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_generator_is_independent_of_the_global_stream(draw):
    al.manual_seed(5)
    expected = draw().tolist()
    al.manual_seed(5)
    generator = al.Generator().manual_seed(5)
    assert draw(generator=generator).tolist() == expected
    assert draw(generator=generator).tolist() != expected
    assert draw(generator=np.random.default_rng(5)).tolist() == expected
    assert draw().tolist() == expected


def test_seed_gives_numpy_stream():
    al.manual_seed(7)
    rng = np.random.default_rng(7)
    assert al.randn(3).tolist() + al.rand(2).tolist() == [*rng.standard_normal(3), *rng.random(2)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: al.rand(2, generator=42), "generator=42 is not a generator"),
        (lambda: al.multinomial(al.tensor([-1.0, 2.0]), 1), "apply softmax first"),
        (lambda: al.multinomial(al.zeros(3), 1), "a positive one in each row"),
        (lambda: al.multinomial(al.ones(3), 4), "replacement=True"),
        (lambda: al.bernoulli(al.tensor([1.5])), "from 0 to 1"),
        (lambda: al.normal(0.0, -1.0, (2,)), "std must not be negative"),
        (lambda: al.randint(3, 3, (2,)), "low=3 up to high=3"),
    ],
)
def test_invalid_argument_raises(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
