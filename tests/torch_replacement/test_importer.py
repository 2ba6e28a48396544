import sys

import pytest

import autograd_lite as al
from autograd_lite.torch_replacement import replace_torch


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import torch; result = torch.Tensor", al.Tensor),
        ("import torch.nn.functional as F; result = F.relu", al.nn.functional.relu),
        ("from torch.nn import functional as F; result = F.relu", al.nn.functional.relu),
        ("from torch.nn.parameter import Parameter as result", al.nn.Parameter),
        ("from torch.nn import *; result = Linear", al.nn.Linear),
        ("from torch.optim.lr_scheduler import StepLR as result", al.optim.lr_scheduler.StepLR),
        ("from torch.utils.data.dataloader import DataLoader as result", al.utils.data.DataLoader),
        ("from torch.utils.data.sampler import SubsetRandomSampler as result", al.utils.data.SubsetRandomSampler),
        ("import torch.backends.cudnn as cudnn; cudnn.benchmark = True; result = cudnn.benchmark", True),
        ("import torch.cuda; torch.cuda.manual_seed_all(1); result = torch.cuda.device_count()", 0),
        ("import torch; result = torch.accelerator.is_available() or torch.device('cuda', 1).type", "cuda"),
        ("import torch; result = torch.trace(torch.eye(3)).item()", 3),
        ("import torch; x = torch.ones(()); torch.neg_(x); result = x.item()", -1),
        ("import torch; gru = torch.nn.GRU(1, 1); result = gru._parameters[gru._flat_weights_names[1]].shape", (3, 1)),
        ("import torch; result = torch.svd(torch.tensor([[0.0, 2], [3, 0]])).S.tolist()", [3, 2]),
        ("import torch; result = torch.compile(mode='default')(abs)", abs),
    ],
)
def test_import_form_gives_our_object(code, expected):
    with replace_torch():
        exec(code, namespace := {})
    assert namespace["result"] == expected


@pytest.mark.parametrize(
    ("code", "error_type", "message"),
    [
        ("import torch; torch.nn.Conv3d", AttributeError, r"not have torch\.nn\.Conv3d\. .* is torch\.nn\.Conv[12]d"),
        ("from torch.nn import Conv3d", ImportError, r"not have torch\.nn\.Conv3d\. .* is torch\.nn\.Conv[12]d"),
        ("import torch.fft", ImportError, r"not have torch\.fft\. .* is numpy\.fft"),
        ("import torch.nn.Linear", ImportError, "not a module"),
        ("from torchvision import datasets", ImportError, "torchvision needs PyTorch itself"),
    ],
)
def test_missing_name_error_names_the_nearest(code, error_type, message):
    with replace_torch(), pytest.raises(error_type, match=message):
        exec(code, {})


def test_pytorch_and_our_random_stream_are_restored(torch):
    al.manual_seed(3)
    expected = al.rand(2).tolist()
    al.manual_seed(3)
    with replace_torch():
        with replace_torch():  # as when a notebook's cell is run again
            pass
        assert __import__("torch.nn").nn.Linear is al.nn.Linear
        al.rand(2)
    assert sys.modules["torch"] is torch
    assert sys.modules["torch.nn"] is torch.nn
    assert al.rand(2).tolist() == expected


def test_tensorboard_reads_logged_scalars(tmp_path):
    accumulators = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from tensorboard.util.tensor_util import make_ndarray

    with replace_torch():
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(tmp_path) as writer:
            writer.add_scalar("loss", al.variable(1.5) * 2, 7)
    (event,) = accumulators.EventAccumulator(str(tmp_path)).Reload().Tensors("loss")
    assert (event.step, make_ndarray(event.tensor_proto).item()) == (7, 3.0)
