"""Where runs execute: in local processes, in threads that share GPUs, or on a Dask cluster."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import loky
import psutil
import torch

from ner_core.devices import find_device, get_backend
from ner_core.errors import InputError, MissingResource
from ner_core.paths import get_cache_directory
from ner_core.processes import exit_with_parent, retain_freed_memory
from ner_core.training.state import Callback, TrainingState

MEMORY_PER_RUN = 2 * 2**30
STREAMS_PER_GPU = 8  # CUDA's default number of hardware queues

# Between two runs, loky replaces a worker whose memory has grown. Loading a corpus is enough for that.
warnings.filterwarnings("ignore", "A worker was restarted")


class Executor(NamedTuple):
    submit: Callable[[Callable[[], None]], Future[None]]
    job_count: int  # of concurrent runs
    thread_count: int  # per run
    devices: list[str]  # over which the runs are distributed
    callbacks: tuple[Callback, ...] = ()  # for every run


@contextmanager
def open_local_executor(run_count: int, device: str, max_jobs: int | None) -> Iterator[Executor]:
    """Yield an executor for `run_count` runs on `device`, with at most `max_jobs` at a time.

    The default is one single-threaded run per core, which has more throughput than one multi-threaded run.
    `auto` and `cuda` use every GPU.
    """
    devices = [device]
    if device in ("auto", "cuda") and torch.cuda.device_count():
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if get_backend(find_device(device)) == "triton":
        job_count = min(run_count, max_jobs or STREAMS_PER_GPU * len(devices))
        executor_context = _open_thread_executor(job_count, devices)
    else:
        job_count = min(run_count, max_jobs or _get_default_process_count())
        executor_context = _open_process_executor(job_count, devices)
    with executor_context as executor:
        yield executor


def _get_default_process_count() -> int:
    """One per core, if memory allows. Idle workers are reused, so their memory counts as available."""
    processes = (process.info for process in psutil.process_iter(["ppid", "memory_info"]))
    worker_bytes = sum(
        info["memory_info"].rss for info in processes if info["ppid"] == os.getpid() and info["memory_info"]
    )
    available_bytes = psutil.virtual_memory().available + worker_bytes
    return max(min(loky.cpu_count(), available_bytes // MEMORY_PER_RUN), 1)


@contextmanager
def _open_process_executor(job_count: int, devices: list[str]) -> Iterator[Executor]:
    # Idle workers stay a few seconds for a notebook's next runs. loky replaces them if `env` differs.
    pool = loky.get_reusable_executor(
        job_count,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
        env=os.environ | {"PWD": str(Path.cwd())},
    )
    try:
        yield Executor(pool.submit, job_count, max(loky.cpu_count() // job_count, 1), devices)
    except BaseException:
        pool.shutdown(kill_workers=True)  # each unfinished run keeps the checkpoint of its last epoch
        raise


def _initialize_worker(parent_pid: int) -> None:
    retain_freed_memory()
    exit_with_parent(parent_pid)


class _Cancellation(Callback):
    """Ends a run after its current epoch, once `event` is set. A thread cannot be killed."""

    def __init__(self) -> None:
        self.event = threading.Event()

    def on_epoch_end(self, state: TrainingState) -> None:
        if self.event.is_set():
            raise CancelledError


@contextmanager
def _open_thread_executor(job_count: int, devices: list[str]) -> Iterator[Executor]:
    """Runs are threads of this process, each with a CUDA stream. Processes would time-slice the GPU."""
    cancellation = _Cancellation()
    with ThreadPoolExecutor(job_count) as pool:
        try:
            yield Executor(pool.submit, job_count, 1, devices, (cancellation,))
        finally:
            cancellation.event.set()


@contextmanager
def open_cluster_executor(run_count: int, device: str, address: str) -> Iterator[Executor]:
    """Yield an executor that sends `run_count` runs on `device` to the Dask scheduler at `address`.

    Dask queues the runs, and reassigns the run of a worker that fails.
    """
    try:
        from distributed import Client
    except ImportError:
        raise MissingResource("a cluster requires Dask; install ner-core with the extra `cluster`") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"cannot connect to a Dask scheduler at {address}") from None
    with client, NamedTemporaryFile(dir=get_cache_directory("running"), suffix=".study") as sentinel_file:
        pool = client.get_executor(pure=False)

        def submit(job: Callable[[], None]) -> Future[None]:
            return pool.submit(partial(_execute_on_worker, job, Path(sentinel_file.name).name))

        try:
            yield Executor(submit, run_count, 1, [device])
        finally:
            pool.shutdown(wait=False)


def _execute_on_worker(job: Callable[[], None], sentinel_name: str) -> None:
    from distributed import get_worker

    if (thread_count := get_worker().state.nthreads) > 1:  # they would share one random generator
        raise InputError(f"a Dask worker has {thread_count} threads; start each with --nthreads 1")
    if not (get_cache_directory("running") / sentinel_name).exists():
        raise InputError("a Dask worker does not share this study's cache; give all the same NER_CACHE")
    job()
