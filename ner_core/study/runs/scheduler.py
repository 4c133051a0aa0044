"""Training many runs concurrently, each after its source."""

import sys
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial

from tqdm import tqdm

from ner_core.study.runs.execution import execute_run, is_complete, read_progress
from ner_core.study.runs.executors import Executor, open_cluster_executor, open_local_executor
from ner_core.study.runs.run import Run

type PendingRuns = dict[Run, bool]  # each run to train, and whether its weights are needed

TOKENS_PER_SECOND = 18_000  # approximate, on one core; used only for the time estimate
_POLL_SECONDS = 2
_BAR_FORMAT = "{percentage:3.0f}% |{bar:30}| {remaining} left"


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    device: str = "auto"
    max_jobs: int | None = None  # of a local executor; None is its default
    cluster_address: str | None = None  # of a Dask scheduler
    retrain_before: float | None = None  # a timestamp; committed records and older cached ones are ignored

    def find_pending_runs(self, runs: Iterable[Run]) -> PendingRuns:
        """Return those of `runs` that have no record, and their sources that have no cached model."""
        pending = {
            run: False for run in runs if not is_complete(run, self.retrain_before, needs_weights=False)
        }
        for source in [run.source for run in pending if run.source]:
            if not is_complete(source, self.retrain_before, needs_weights=True):
                pending[source] = True
        return pending

    def train_runs(self, pending: PendingRuns) -> None:
        """Execute the `pending` runs, with a progress bar on stderr. The first error cancels the others."""
        seconds = {run: _estimate_seconds(run) for run in pending}
        if self.cluster_address:
            executor_context = open_cluster_executor(len(pending), self.device, self.cluster_address)
        else:
            executor_context = open_local_executor(len(pending), self.device, self.max_jobs)
        with executor_context as executor:
            self._print_estimate(len(pending), sum(seconds.values()), executor.job_count)
            with tqdm(total=sum(seconds.values()), bar_format=_BAR_FORMAT, smoothing=0.05) as bar:
                self._dispatch_runs(pending, seconds, executor, bar)

    def _print_estimate(self, run_count: int, total_seconds: float, job_count: int) -> None:
        if self.cluster_address:
            estimate = f"on the cluster: about {max(round(total_seconds / 60), 1)} core-min"
        else:
            estimate = f"{job_count} at a time: about {max(round(total_seconds / job_count / 60), 1)} min"
        print(f"Training {run_count} run(s), {estimate}.", file=sys.stderr)

    def _dispatch_runs(
        self, pending: PendingRuns, seconds: dict[Run, float], executor: Executor, bar: tqdm
    ) -> None:
        """Start runs in the order of their seed; within a seed, sources first and then the longest."""
        queued = sorted(pending, key=lambda run: (run.seed, not pending[run], -seconds[run]))
        running: dict[Future[None], Run] = {}
        assigned_devices: dict[Run, str] = {}
        while queued or running:
            unfinished = [*queued, *running.values()]
            ready = [run for run in queued if run.source not in unfinished]
            for run in ready[: executor.job_count - len(running)]:
                queued.remove(run)
                busy_devices = [assigned_devices[other] for other in running.values()]
                assigned_devices[run] = min(executor.devices, key=busy_devices.count)
                job = partial(
                    execute_run,
                    run,
                    device=assigned_devices[run],
                    thread_count=executor.thread_count,
                    retrain_before=self.retrain_before,
                    needs_weights=pending[run],
                    callbacks=executor.callbacks,
                )
                running[executor.submit(job)] = run
            for future in wait(running, timeout=_POLL_SECONDS, return_when=FIRST_COMPLETED).done:
                del running[future]
                future.result()
            remaining = sum(seconds[run] * (1 - read_progress(run)) for run in (*queued, *running.values()))
            bar.update(max(bar.total - remaining - bar.n - 1e-6, 0))  # tqdm warns if rounding exceeds `total`


def _estimate_seconds(run: Run) -> float:
    """This loads the training data, so a missing corpus is reported before any worker starts."""
    examples = run.task.load_examples("train")
    token_count = sum(len(example.tokens) for example in examples) * run.fraction / 100
    example_count = max(round(len(examples) * run.fraction / 100), 1)
    return token_count * run.training.get_epoch_count(example_count) / TOKENS_PER_SECOND
