"""The hardware and software that produced a record or a benchmark result."""

import platform
import shutil
import subprocess
from importlib.metadata import version
from typing import Any

import torch

from ner_core.devices import get_backend, get_precision
from ner_core.paths import BUNDLED_ROOT


def describe_environment(device: torch.device) -> dict[str, Any]:
    """Return the value that is stored under the key `machine`, for work done on `device`."""
    environment = {
        "processor": torch.cpu.get_capabilities()["cpu_name"],
        "device": "cpu",
        "threads": torch.get_num_threads(),
        "precision": get_precision(device),
        "versions": {name: version(name) for name in ("ner-core", "torch", "numba", "numpy")},
        "python": platform.python_version(),
        "commit": _get_commit(),
    }
    if device.type == "cuda":
        environment |= {"device": torch.cuda.get_device_name(device), "backend": get_backend(device)}
    return environment


def _get_commit() -> str | None:
    if not (BUNDLED_ROOT / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, cwd=BUNDLED_ROOT, capture_output=True, text=True).stdout.strip()
