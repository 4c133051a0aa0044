"""Row-wise operations on ragged batches: gathering, dropout, max pooling and batch normalisation."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ner_core import devices
from ner_core.ops.ragged import Layout


def to_device(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy `values` to `device`, through pinned memory so that the host does not wait for a GPU."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def gather_rows(x: Tensor, indices: Tensor) -> Tensor:
    """Return `x[indices]` for a matrix `x`, with a fast and deterministic backward pass."""
    return F.embedding(indices, x)


def apply_dropout(x: Tensor, probability: float) -> Tensor:
    """Zero each element of `x` with `probability`, and scale the others to keep the mean."""
    if not x.is_cpu:
        return F.dropout(x, probability)
    # One random byte per element costs a fraction of torch's CPU dropout.
    threshold = round(probability * 256)
    noise = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    is_kept = noise.view(torch.uint8)[: x.numel()].view(x.shape).ge_(threshold)
    return x * is_kept.to(x.dtype).mul_(256 / (256 - threshold))


def pool_max(x: Tensor, layout: Layout) -> Tensor:
    """Return the maximum of `x` [rows, D] over each sequence of `layout`: [sequences, D] in fp32."""
    if devices.get_backend(x.device) == "triton":
        from ner_core.ops.pooling_triton import find_max_rows

        return x.float().gather(0, find_max_rows(x.detach(), layout))
    rows = torch.arange(int(layout.host_lengths.sum()), device=x.device)
    return F.embedding_bag(rows, x.float(), layout.starts, mode="max")


def apply_batch_norm(x: Tensor, layout: Layout, norm: nn.BatchNorm1d) -> Tensor:
    """Apply `norm` to `x` [rows, D]. The padding rows of `layout` do not enter the statistics."""
    x = x.float()
    if not norm.training:
        return norm(x)
    if devices.get_backend(x.device) != "triton":
        token_count = int(layout.host_lengths.sum())
        return F.pad(norm(x[:token_count]), (0, 0, 0, len(x) - token_count))

    # In a CUDA graph the token count is known only on the device, so the padding is masked.
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    count = layout.lengths.sum()
    weights = (layout.remaining > 0)[:, None] / count
    mean = (x * weights).sum(0)
    centered = x - mean
    variance = (centered * centered * weights).sum(0)
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1).clamp_min(1), norm.momentum)
    return torch.addcmul(norm.bias, centered, norm.weight * (variance + norm.eps).rsqrt())
