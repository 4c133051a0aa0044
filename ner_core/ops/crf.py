"""The CRF's loss and decoding on each backend. `crf_cpu` defines the transition matrix."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ner_core import devices
from ner_core.ops import crf_cpu, crf_scan
from ner_core.ops.ragged import Layout

if TYPE_CHECKING:
    from ner_core.ops.crf_triton import TritonLattice

MAX_TRITON_TAGS = 63  # the Triton kernels keep the transition matrix in registers


def build_transition_matrix(start: Tensor, transitions: Tensor, end: Tensor) -> Tensor:
    """Join `start` [K], `transitions` [K, K] and `end` [K] into [K + 1, K + 1]. Index K is the boundary."""
    return torch.cat([torch.cat([transitions, end[:, None]], 1), F.pad(start, (0, 1))[None]])


def compute_nll(emissions: Tensor, transitions: Tensor, tags: Tensor, layout: Layout) -> Tensor:
    """Return the negative log-likelihood of `tags` [rows], summed over the sentences of `layout`.

    `emissions` is [rows, K], and `transitions` is [K + 1, K + 1].
    """
    if _uses_triton(emissions):
        from ner_core.ops import crf_triton

        return _NegativeLogLikelihood.apply(
            emissions, transitions, tags, layout, crf_triton.compute_nll_and_gradients
        )
    if devices.get_backend(emissions.device) == "numba":
        return _NegativeLogLikelihood.apply(emissions, transitions, tags, layout, _compute_on_cpu)
    return crf_scan.compute_nll(emissions, transitions, tags, layout)


def build_lattice(
    emissions: Tensor, transitions: Tensor, layout: Layout
) -> crf_cpu.HostLattice | TritonLattice:
    """Return a decoder of `emissions` and `transitions`: on the GPU if Triton serves it, else on the CPU."""
    if _uses_triton(emissions):
        from ner_core.ops.crf_triton import TritonLattice

        return TritonLattice(emissions, transitions, layout)
    return crf_cpu.HostLattice(emissions.numpy(force=True), transitions.numpy(force=True), layout.to_ragged())


def _uses_triton(emissions: Tensor) -> bool:
    return devices.get_backend(emissions.device) == "triton" and emissions.shape[1] <= MAX_TRITON_TAGS


def _compute_on_cpu(emissions: Tensor, transitions: Tensor, tags: Tensor, layout: Layout) -> list[Tensor]:
    scores = (x.detach().double().contiguous().numpy() for x in (emissions, transitions))
    indices = (x.numpy() for x in (layout.starts, layout.lengths, tags))
    results = crf_cpu.compute_nll_and_gradients(*scores, *indices)
    return [torch.as_tensor(result, dtype=emissions.dtype) for result in results]


class _NegativeLogLikelihood(torch.autograd.Function):
    """Wraps a `kernel` that returns the loss and both gradients in one pass."""

    @staticmethod
    def forward(
        ctx: Any, emissions: Tensor, transitions: Tensor, tags: Tensor, layout: Layout, kernel: Any
    ) -> Tensor:
        loss, *gradients = kernel(emissions, transitions, tags, layout)
        ctx.save_for_backward(*gradients)
        return loss

    @staticmethod
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return *(grad_loss * gradient for gradient in ctx.saved_tensors), None, None, None
