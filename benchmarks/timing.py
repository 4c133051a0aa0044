"""Timers for a function and for a whole command."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import torch

NER = Path(sys.executable).with_name("ner")

# A process inherits its parent's peak memory, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
status = subprocess.call(sys.argv[1:])
seconds = time.perf_counter() - start_time
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


def time_function(function: Callable[[], object], device: torch.device, min_seconds: float = 0.5) -> float:
    """Return the seconds per call of `function` on `device`, over `min_seconds` after one warm-up call."""

    def read_clock() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    function()
    call_count, start_time = 0, read_clock()
    while not call_count or time.perf_counter() - start_time < min_seconds:
        function()
        call_count += 1
    return (read_clock() - start_time) / call_count


class CommandResult(NamedTuple):
    seconds: float
    peak_megabytes: int  # of its largest process
    output: str


def run_command(*arguments: object) -> CommandResult:
    """Run the command `arguments`, and exit with its error if it fails."""
    command = list(map(str, arguments))
    with TemporaryFile("w+", encoding="utf-8") as output:
        result = subprocess.run(
            [sys.executable, "-c", _LAUNCHER, *command], stdout=output, stderr=subprocess.PIPE, text=True
        )
        if result.returncode:
            raise SystemExit(f"{' '.join(command[:4])} failed:\n{result.stderr[-2000:]}")
        seconds, peak_kilobytes = map(float, result.stderr.split()[-2:])
        output.seek(0)
        return CommandResult(seconds, round(peak_kilobytes / 1000), output.read())
