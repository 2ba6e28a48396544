"""The tutor accepts the rule of every op in the OpInfo table, and detects a rule that is scaled by 1.01."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from tests.ops.op_infos.core import DIFFERENTIABLE_OP_INFOS


@pytest.mark.parametrize("info", DIFFERENTIABLE_OP_INFOS, ids=lambda info: info.name)
@settings(max_examples=3)
@given(st.data())
def test_tutor_accepts_correct_rule_and_rejects_scaled_rule(info, data):
    arrays, options, rng = data.draw(info.make_example_strategy())
    out, tensors = info.run_example(arrays, options)

    def call_op(*inputs):
        return info.call(al, *inputs, **options)

    assert al.gradcheck(call_op, tensors)
    loss = (out * rng.uniform(1, 2, out.shape)).sum()
    wrt = next(tensor for tensor in tensors if tensor.requires_grad)
    (expected,) = al.grad(loss, wrt, allow_unused=True)
    if expected is None or np.max(np.abs(expected.numpy()), initial=0) < 1e-3:
        return
    assert al.check_gradient(loss, wrt, expected)
    assert "sign" in al.check_gradient(loss, wrt, -expected).mistakes
    assert not al.check_gradient(loss, wrt, expected * 1.37 + 0.1)
    assert not al.check_gradient(loss, wrt, np.round(expected.numpy() * 2.5 + np.sign(expected.numpy()), 2))
    op = out._node.op
    if op is not None and not op.is_variadic and op not in [node.op for node in out._node.inputs if node]:
        scaled_rules = [rule and (lambda *args, rule=rule, **kwargs: rule(*args, **kwargs) * 1.01) for rule in op.rules]
        with mock.patch.object(op, "rules", scaled_rules), pytest.raises(RuntimeError, match=f"{op.name}'s rule"):
            al.gradcheck(call_op, tensors)
