"""Cases of convolution and pooling that the op table does not cover: row blocks, ties, and reused memory."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as al
from autograd_lite.kernels import buffers
from autograd_lite.nn import functional as F


def run_forward_backward(lib, call, arrays):
    tensors = [lib.tensor(array, requires_grad=True) for array in arrays]
    out = call(lib.nn.functional, *tensors)
    out.backward(lib.tensor(np.random.default_rng(1).normal(size=out.shape)))
    return [out.detach().numpy(), *(tensor.grad.numpy() for tensor in tensors)]


def make_pair_strategy(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@settings(max_examples=150)
@given(
    size=make_pair_strategy(7, 19),
    kernel=make_pair_strategy(1, 4),
    stride=make_pair_strategy(1, 4),
    padding=make_pair_strategy(0, 4),
    dilation=make_pair_strategy(1, 2),
)
def test_image_split_into_many_row_blocks_matches_pytorch(torch, size, kernel, stride, padding, dilation):
    rng, pool_padding = np.random.default_rng(0), [min(p, k // 2) for p, k in zip(padding, kernel, strict=True)]
    x = rng.integers(3, size=(3, 2, *size)) * 1.0  # full of ties
    calls = [
        (lambda F, x, w: F.conv2d(x, w, None, stride, padding, dilation), [x, rng.normal(size=(3, 2, *kernel))]),
        (lambda F, x: F.max_pool2d(x, kernel, stride, pool_padding, dilation, ceil_mode=True), [x]),
        (lambda F, x: F.avg_pool2d(x, kernel, stride, pool_padding, ceil_mode=True), [x]),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(buffers, "CACHE_BYTES", 1)
        patch.setattr(buffers, "MIN_POOLED_BYTES", 1)  # so that outputs reuse memory with stale values
        for call, arrays in calls:
            for actual, expected in zip(
                run_forward_backward(al, call, arrays), run_forward_backward(torch, call, arrays), strict=True
            ):
                assert_allclose(actual, expected, atol=1e-11, strict=True)


def test_max_pool_gradient_goes_to_first_maximum_and_is_zero_elsewhere():
    x = al.variable([[[1.0, 3.0], [3.0, 3.0]]])
    with pytest.warns(al.NonFiniteWarning):
        F.max_pool2d(x, 2).backward([[[np.inf]]])
    assert x.grad.tolist() == [[[0, np.inf], [0, 0]]]


def test_max_pool_propagates_nan():
    assert np.isnan(F.max_pool1d(al.tensor([[1.0, np.nan, 2.0]]), 3).item())


def run_conv_block(seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.normal(size=(16, 2, 32, 32)), rng.normal(size=(4, 2, 3, 3))]
    return run_forward_backward(al, lambda F, x, w: F.max_pool2d(F.conv2d(x, w, padding=1).relu(), 2), arrays)


def test_pool_does_not_reuse_memory_that_a_view_references():
    views = [array[1:, 1].T for array in run_conv_block(0)]
    copies = [view.copy() for view in views]
    gc.collect()
    for seed in range(1, 4):
        run_conv_block(seed)
    for view, copy in zip(views, copies, strict=True):
        assert_array_equal(view, copy)


def test_pool_reuses_unreachable_memory_and_is_bounded(monkeypatch):
    def check_pool():
        def allocate_array():
            return buffers.allocate_pooled((100_000,), al.float64)

        first = allocate_array()
        address, view = first.ctypes.data, memoryview(first[5:])
        del first
        assert allocate_array().ctypes.data != address
        del view
        assert allocate_array().ctypes.data == address
        arrays = [allocate_array() for _ in range(9)]
        assert len({array.ctypes.data for array in arrays}) == 9
        assert len(buffers._cache.pool) == 5

    monkeypatch.setattr(buffers, "MAX_POOL_BYTES", 4_000_000)
    with ThreadPoolExecutor(1) as fresh_thread:
        fresh_thread.submit(check_pool).result()


def test_threads_do_not_share_workspaces():
    with ThreadPoolExecutor(4) as pool:
        for seed, results in enumerate(list(pool.map(run_conv_block, range(12)))):
            for actual, expected in zip(results, run_conv_block(seed), strict=True):
                assert_allclose(actual, expected, atol=1e-10)
