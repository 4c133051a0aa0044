"""A training step as one host-to-device copy and one CUDA graph launch."""

import gc
from collections.abc import Callable, Hashable
from itertools import accumulate

import numpy as np
import torch

from ner_core.features.batch import Batch, HostBatch

ALIGNMENT = 16  # bytes; Triton compiles a slower kernel for a pointer that is not so aligned


class StaticInputs:
    """One buffer on `device`, viewed as tensors with the shapes and types of `arrays`."""

    def __init__(self, arrays: list[np.ndarray], device: torch.device) -> None:
        *self.offsets, size = accumulate(
            (-(-array.nbytes // ALIGNMENT) * ALIGNMENT for array in arrays), initial=0
        )
        self.buffer = torch.empty(size, dtype=torch.uint8, device=device)
        self.tensors = [
            self.buffer[offset : offset + array.nbytes].view(torch.from_numpy(array).dtype).view(array.shape)
            for offset, array in zip(self.offsets, arrays, strict=True)
        ]

    def upload(self, arrays: list[np.ndarray]) -> None:
        """Copy `arrays` into `tensors`, without waiting for the device."""
        staging = torch.empty(len(self.buffer), dtype=torch.uint8, pin_memory=self.buffer.is_cuda)
        memory = staging.numpy().data
        for offset, array in zip(self.offsets, arrays, strict=True):
            memory[offset : offset + array.nbytes] = array.data.cast("B")
        self.buffer.copy_(staging, non_blocking=True)


class GraphRunner:
    """Runs `step` on batches with static shapes: eagerly the first time for a shape, then as a graph.

    `step` must read nothing from the device, and keep no tensor that it allocates after its first call.
    """

    def __init__(self, step: Callable[[Batch], None], device: torch.device) -> None:
        self.step, self.device = step, device
        self.inputs: dict[Hashable, StaticInputs] = {}
        self.graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}

    def run(self, batch: HostBatch, variant: Hashable) -> None:
        """Queue `step` for `batch`. `variant` identifies other state that changes what `step` launches."""
        arrays = batch.flatten()
        key = (variant, *(array.shape for array in arrays))
        is_warm_up = key not in self.inputs  # it compiles the kernels and creates the optimizer's state
        if is_warm_up:
            self.inputs[key] = StaticInputs(arrays, self.device)
        inputs = self.inputs[key]
        inputs.upload(arrays)
        if is_warm_up:
            self.step(batch.unflatten(inputs.tensors))
            return
        if key not in self.graphs:
            self.graphs[key] = self._capture(lambda: self.step(batch.unflatten(inputs.tensors)))
        self.graphs[key].replay()

    def _capture(self, function: Callable[[], None]) -> torch.cuda.CUDAGraph:
        """The graphs run one after another and have no outputs, so they share one memory pool."""
        pool = next((graph.pool() for graph in self.graphs.values()), None)
        graph, gc_was_enabled = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()  # destroying another graph would invalidate the capture
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            function()
        finally:
            if gc_was_enabled:
                gc.enable()
            graph.capture_end()
        return graph

    def clear(self) -> None:
        """Release the graphs and their memory."""
        self.graphs.clear()
        self.inputs.clear()
