import copy

import pytest
import torch
from support import TRITON_DEVICE, make_layout, use_backend
from torch import nn
from torch.nn import functional as F

from ner_core.layers import Convolution, Dropout
from ner_core.ops.rows import apply_batch_norm, pool_max

BACKENDS = [("numba", "cpu"), pytest.param("triton", TRITON_DEVICE, marks=pytest.mark.triton)]


@pytest.mark.parametrize(("backend", "device"), BACKENDS)
@pytest.mark.parametrize("lengths", [[1, 5, 2, 40], [1, 5, 2]], ids=["full", "padded"])
def test_convolution_and_pooling_equal_conv1d_per_sequence(backend, device, lengths):
    torch.manual_seed(0)
    convolution, x = Convolution(4, 35), torch.randn(48, 4, requires_grad=True)
    kernel, bias = convolution.weight.view(3, 35, 4).permute(1, 2, 0), convolution.filter_bias
    sequences = x[: sum(lengths)].split(lengths)
    expected = torch.stack([F.conv1d(sequence.T, kernel, bias, padding=1).amax(1) for sequence in sequences])
    convolved = convolution(x, make_layout(lengths, 48)).to(device)
    with use_backend(backend):
        actual = pool_max(convolved, make_layout([*lengths, 0], 48, device))[:-1].cpu()
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(pooled.sum(), x) for pooled in (actual, expected)))


@pytest.mark.parametrize(("backend", "device"), BACKENDS)
def test_batch_norm_ignores_padding_rows(backend, device):
    torch.manual_seed(0)
    reference, x, grad_output = nn.BatchNorm1d(3), torch.randn(8, 3), torch.randn(5, 3)
    norm, x[5:] = copy.deepcopy(reference).to(device), 1000
    x.requires_grad_()
    with use_backend(backend):
        actual = apply_batch_norm(x.to(device), make_layout([2, 3], 8, device), norm)[:5].cpu()
    expected = reference(x[:5])
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(output, x, grad_output) for output in (actual, expected))
    )
    torch.testing.assert_close(norm.running_mean.cpu(), reference.running_mean)
    torch.testing.assert_close(norm.running_var.cpu(), reference.running_var)


@pytest.mark.parametrize("probability", [0.25, 0.5])
def test_dropout_zeroes_its_fraction_and_keeps_mean(probability):
    torch.manual_seed(0)
    output = Dropout(probability)(torch.ones(999, 101))
    assert (output == 0).float().mean() == pytest.approx(probability, abs=0.01)
    assert output.mean() == pytest.approx(1, abs=0.02)
