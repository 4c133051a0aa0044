"""Training runs as threads that share a GPU, each with its own CUDA stream and random generator.

The threads take turns on the host: one holds the lock, and releases it only while it waits for its stream. So
no other thread calls CUDA during a graph capture, or draws from the default generator while it is swapped.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_HOST_LOCK = threading.Lock()


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.streams: dict[int, torch.cuda.Stream] = {}  # by device, reused because torch has a fixed pool
        self.turn: _Turn | None = None


_thread = _ThreadState()


class _Turn:
    """While entered, this thread holds the host lock and its generator is the default of GPU `index`."""

    def __init__(self, index: int) -> None:
        self.default_generator = torch.cuda.default_generators[index]
        self.generator = torch.Generator(torch.device("cuda", index))

    def acquire(self) -> None:
        _HOST_LOCK.acquire()
        self.previous_generator = self.default_generator.graphsafe_get_state()
        self.default_generator.graphsafe_set_state(self.generator)

    def release(self) -> None:
        self.default_generator.graphsafe_set_state(self.previous_generator)
        _HOST_LOCK.release()


@contextmanager
def use_run_stream(device: torch.device) -> Iterator[None]:
    """Do the enclosed work for `device` on this thread's stream. It does nothing on a CPU, or when nested."""
    if device.type != "cuda" or _thread.turn is not None:
        yield
        return
    torch.cuda.init()
    index = torch.cuda.current_device() if device.index is None else device.index
    turn = _Turn(index)
    turn.acquire()
    _thread.turn = turn
    try:
        if index not in _thread.streams:
            _thread.streams[index] = torch.cuda.Stream(index)
        stream = _thread.streams[index]
        stream.wait_stream(torch.cuda.current_stream(index))
        with torch.cuda.device(index), torch.cuda.stream(stream):
            try:
                yield
            finally:
                stream.synchronize()
    finally:
        _thread.turn = None
        turn.release()


def record_event() -> torch.cuda.Event | None:
    """Return an event after the work that this run has queued, or None outside `use_run_stream`."""
    return None if _thread.turn is None else torch.cuda.current_stream().record_event()


def wait_for_event(event: torch.cuda.Event | None) -> None:
    """Let other runs use the host until `event` has happened."""
    if event is None or _thread.turn is None:
        return
    _thread.turn.release()
    try:
        event.synchronize()
    finally:
        _thread.turn.acquire()
