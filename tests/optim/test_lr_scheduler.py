import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al

SCHEDULES = [
    [("StepLR", {"step_size": 7, "gamma": 0.5})],
    [("MultiStepLR", {"milestones": [0, 5, 5, 20]})],
    [("ExponentialLR", {"gamma": 0.9})],
    [("CosineAnnealingLR", {"T_max": 50})],
    [("CosineAnnealingLR", {"T_max": 9, "eta_min": 0.01})],
    [("LambdaLR", {"lr_lambda": lambda epoch: 0.5 / (1 + epoch)})],
    [("ReduceLROnPlateau", {"patience": 2, "cooldown": 2, "min_lr": 1e-4})],
    [("ReduceLROnPlateau", {"mode": "max", "patience": 1, "threshold": 0.3, "threshold_mode": "abs", "factor": 0.5})],
    [("ExponentialLR", {"gamma": 0.9}), ("StepLR", {"step_size": 5})],
    [("CosineAnnealingLR", {"T_max": 9}), ("ExponentialLR", {"gamma": 0.9})],
]


def record_lrs(lib, schedules, restart_epoch=None):
    def make_components():
        groups = [{"params": [lib.zeros(1, requires_grad=True)], "lr": lr} for lr in (0.1, 2.0)]
        optimizer = lib.optim.SGD(groups)
        return optimizer, *(getattr(lib.optim.lr_scheduler, name)(optimizer, **options) for name, options in schedules)

    components, lrs = make_components(), []
    for epoch, loss in enumerate(np.random.default_rng(0).uniform(1, 2, 50)):
        if epoch == restart_epoch:
            states, components = [component.state_dict() for component in components], make_components()
            for component, state in zip(components, states, strict=True):
                component.load_state_dict(state)
        lrs.append(components[-1].get_last_lr())
        components[0].step()
        for (name, _), schedule in zip(schedules, components[1:], strict=True):
            schedule.step(*[loss] * (name == "ReduceLROnPlateau"))
    return lrs


@pytest.mark.parametrize("schedules", SCHEDULES, ids=lambda schedules: "+".join(name for name, _ in schedules))
def test_schedule_matches_pytorch_and_resumes_from_state_dict(torch, schedules):
    actual = record_lrs(al, schedules)
    assert actual[-1] != actual[0]
    assert_allclose(actual, record_lrs(torch, schedules), rtol=1e-9, atol=1e-15)
    assert record_lrs(al, schedules, restart_epoch=13) == actual


def test_scheduler_rejects_invalid_arguments():
    schedules, optimizer = al.optim.lr_scheduler, al.optim.SGD([al.variable(0.0)])
    with pytest.raises(ValueError, match="load the optimizer's saved state"):
        schedules.StepLR(optimizer, 2, last_epoch=5)
    with pytest.raises(ValueError, match="step_size must be above 0"):
        schedules.StepLR(optimizer, 0)
    with pytest.raises(al.nn.StateError, match="no step_size"):
        schedules.StepLR(optimizer, 2).load_state_dict(schedules.ExponentialLR(optimizer, 0.5).state_dict())
