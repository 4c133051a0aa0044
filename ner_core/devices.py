"""The device, the backend of `ner_core.ops` and the precision that a model computes in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Literal

import torch

from ner_core.errors import InputError

Backend = Literal["numba", "triton", "torch"]

# OpenMP's threads do not survive a fork, and a parallel region in the child would wait for them forever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def find_device(name: str = "auto") -> torch.device:
    """Return the device called `name`: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA if it is available."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdigit()):
        raise InputError(f"`device` must be auto, cpu, cuda or cuda:N, got {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch finds no GPU {name!r} on this machine; use the device cpu")
    return torch.device(name)


def get_backend(device: torch.device) -> Backend:
    """Return the implementation of `ner_core.ops` for `device`. `NER_GPU_BACKEND` selects a GPU's."""
    if device.type == "cpu":
        return "numba"
    requested = os.environ.get("NER_GPU_BACKEND") or "torch"
    if requested == "torch":
        return "torch"
    if requested != "triton":
        raise InputError(f"NER_GPU_BACKEND must be triton or torch, got {requested!r}")
    if not _supports_triton(device):
        raise InputError(
            "NER_GPU_BACKEND=triton needs the package triton and compute capability 8.0 or higher"
        )
    return "triton"


@cache
def _supports_triton(device: torch.device) -> bool:
    return find_spec("triton") is not None and torch.cuda.get_device_capability(device) >= (8, 0)


def get_precision(device: torch.device) -> str:
    """Return `NER_PRECISION` if it is set, else `bf16` if `device` multiplies in it natively, else `fp32`."""
    if requested := os.environ.get("NER_PRECISION"):
        if requested not in ("fp32", "bf16"):
            raise InputError(f"NER_PRECISION must be fp32 or bf16, got {requested!r}")
        return requested
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if torch.cpu.get_capabilities().get("avx512_bf16") else "fp32"


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context in which matrix products on `device` run in `get_precision(device)`."""
    # A CUDA graph must capture the casts of the weights, so they are not cached.
    return torch.autocast(device.type, torch.bfloat16, get_precision(device) == "bf16", cache_enabled=False)


def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return the type of matrix products on `device` in the current context."""
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else torch.float32


def seed_generators(seed: int, device: torch.device) -> None:
    """Seed the random generators of the CPU and of `device`, and not those of other GPUs."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Treat denormal numbers as zero. Adam's moments for rare words decay into them, and they are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
