"""A notebook's interface to the harness: it defines conditions, runs them, and reports on them."""

import importlib.util
import json
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ner_core import serialization
from ner_core.devices import find_device
from ner_core.errors import InputError, MissingResource
from ner_core.features import vectors
from ner_core.files import hash_json, write_text
from ner_core.models.base import Model
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.study import profiles
from ner_core.study.conditions import Condition
from ner_core.study.parameters import Parameters
from ner_core.study.reporting.reporter import Reporter
from ner_core.study.runs.execution import is_complete
from ner_core.study.runs.fitting import TASK_VECTORS, get_model_directory
from ner_core.study.runs.record import STATISTIC_PREFIX, Record, find_copies, find_record, get_cached_path
from ner_core.study.runs.run import Run
from ner_core.study.runs.scheduler import PendingRuns, Scheduler
from ner_core.study.tasks.protocol import Task
from ner_core.study.tasks.text_task import TextTask
from ner_core.training.config import TrainingConfig
from ner_core.training.transfer import TransferConfig

warnings.filterwarnings("ignore", "IProgress not found")  # tqdm, when transformers loads it in a notebook


class _Request(NamedTuple):
    """A condition as the notebook defined it, before the profile and `epochs` replaced any setting."""

    system: str
    model: BiLSTMConfig
    training: TrainingConfig


class Study(Reporter):
    def __init__(
        self, notebook: str, parameters: Parameters, *, family: profiles.Family, standard_seed_count: int = 3
    ) -> None:
        """`notebook` is the file's stem. `family` and `standard_seed_count` are the defaults of `cell`."""
        super().__init__(notebook, parameters)
        self.parameters = parameters
        self.family = family
        self.standard_seed_count = standard_seed_count
        self._device = find_device(parameters.device)
        self._scheduler = Scheduler(
            device=parameters.device,
            max_jobs=parameters.invocation.max_jobs,
            cluster_address=parameters.invocation.cluster_address,
            retrain_before=parameters.invocation.start_time if parameters.retrain else None,
        )
        self._requests: dict[Run, _Request] = {}  # by the condition's first run

    @property
    def has_published_settings(self) -> bool:
        """Whether the parameters are those for which the `standard` hyperparameters were selected."""
        return self.profile == "standard" and not self.parameters.corpus and not self.parameters.epochs

    def get_task(self, corpus: str, sample: str | None = None) -> TextTask:
        """Return the task for `corpus`. If it is missing, `quick` substitutes the bundled `sample`."""
        return profiles.resolve_text_task(self.profile, corpus, sample)

    def get_tasks(self, samples_by_corpus: Mapping[str, str]) -> list[TextTask]:
        """Return `get_task` for each item of `samples_by_corpus`, without duplicates.

        The parameter `corpus` replaces them all, unless it is OntoNotes, which is appended.
        """
        user_tasks = []
        if corpus := self.parameters.corpus:
            user_tasks = [self.get_task(corpus, samples_by_corpus.get(corpus))]
            if not user_tasks[0].corpus.is_ontonotes:
                return user_tasks
        default_tasks = (self.get_task(name, sample) for name, sample in samples_by_corpus.items())
        return [*dict.fromkeys(default_tasks), *user_tasks]

    def cell(
        self,
        system: str,
        model: BiLSTMConfig,
        task: Task,
        *,
        fraction: float = 100,
        source: Condition | None = None,
        tuning: bool = False,
        training_overrides: Mapping[str, Any] | None = None,
        standard_seed_count: int | None = None,
        family: profiles.Family | None = None,
        transfer: TransferConfig | None = None,
        auxiliary_task: Task | None = None,
        self_training: bool = False,
        score_full_dev: bool = False,
    ) -> Condition:
        """Define the condition for one cell of a results table: `model` on `task`, under the name `system`.

        `training_overrides` replaces fields of the profile's `TrainingConfig` for `family`. The `standard`
        profile runs `standard_seed_count` seeds, and a `tuning` condition always has one. Each seed transfers
        from the same seed of `source`. The other parameters are fields of `Run`.

        The condition has no runs if it cannot be trained, or if the profile makes it equal to another one.
        """
        empty_condition = Condition(system, task.name, fraction, split="dev" if tuning else "test")
        if source and not source.runs:
            return replace(empty_condition, command=source.command, reason=source.reason)

        family = family or self.family
        training = profiles.get_training_config(self.profile, family, model, task)
        training = replace(training, **training_overrides or {})
        request = _Request(system, model, training)
        if self.parameters.epochs:
            training = replace(training, epochs=self.parameters.epochs, min_steps=0)
        resolved = profiles.resolve_model(self.profile, family, model, task)
        runs = []
        for seed in range(1 if tuning else self._get_seed_count(standard_seed_count)):
            source_run = source.runs[seed] if source else None
            run = Run(
                model=resolved.config,
                task=task,
                training=training,
                training_version=profiles.FAMILY_TRAINING[family].version,
                seed=seed,
                fraction=fraction,
                source=source_run,
                transfer=transfer,
                auxiliary_task=auxiliary_task,
                self_training=self_training,
                tuning=tuning,
                score_full_dev=score_full_dev,
                substitutions=resolved.substitutions + (source_run.substitutions if source_run else ()),
            )
            runs.append(run)

        first_request = self._requests.setdefault(runs[0], request)
        if first_request.system != system and first_request._replace(system=system) != request:
            return self._describe_collision(empty_condition, request, first_request)
        if self._requires_missing_gensim(runs):
            command = f"{vectors.INSTALL_GENSIM}, then `{self._format_command(self.profile)}`"
            return replace(empty_condition, command=command, reason="gensim is not installed")
        return replace(empty_condition, runs=tuple(runs))

    def _get_seed_count(self, standard_seed_count: int | None) -> int:
        if self.parameters.seeds:
            return self.parameters.seeds
        if self.profile == "standard":
            return standard_seed_count or self.standard_seed_count
        return 1 if self.profile == "quick" else profiles.PAPER_SEED_COUNT

    def _describe_collision(self, condition: Condition, request: _Request, other: _Request) -> Condition:
        """Add to `condition` the setting that gives both requests one run, and a command without it."""
        if request.model == other.model:
            cause, profile = "the parameter epochs", self.profile
        else:
            cause, profile = f"the {self.profile} profile", "standard" if self.profile == "quick" else "paper"
        reason = f"{request.system} is not run, as {cause} makes it the same run as {other.system}"
        return replace(condition, command=self._format_command(profile), reason=reason)

    def _format_command(self, profile: str) -> str:
        return f"ner study {self.notebook} --profile {profile}"

    def _requires_missing_gensim(self, runs: list[Run]) -> bool:
        """Whether any of `runs` has no record and would train its own word vectors, without gensim."""
        words = runs[0].model.get_feature("words")
        if not words or words.vectors not in TASK_VECTORS or importlib.util.find_spec("gensim"):
            return False
        return bool(self._scheduler.find_pending_runs(runs))

    def run(self, *groups: Iterable[Condition]) -> None:
        """Fill the records of each condition in `groups`, and train the runs that have none."""
        conditions = [condition for group in groups for condition in group]
        runs = [run for condition in conditions for run in condition.runs]
        if pending := self._scheduler.find_pending_runs(runs):
            self._train_runs(pending)
        for condition in conditions:
            condition.records[:] = map(self._load_record, condition.runs)

    def load_model(self, condition: Condition) -> Model:
        """Return the model of the first seed of `condition`, and retrain it if the cache has none.

        `condition` must use all labels, no source and no `tuning`: other runs save no weights.
        """
        run = condition.runs[0]
        if not is_complete(run, self._scheduler.retrain_before, needs_weights=True):
            self._train_runs({run: True})
        return serialization.load_model(get_model_directory(run), self._device).model

    def get_cached_statistic(
        self, cache_key: object, compute: Callable[[], Any], inputs: Mapping[str, str] | None = None
    ) -> Any:
        """Return the JSON value of `compute()`, which is stored like a record under the hash of `cache_key`.

        `inputs` has hashes of further dependencies, which need not be known on every machine: a record is
        used only if it has the same value for each given key. `NER_RECORDS_ONLY` forbids computing, so it
        skips that comparison.
        """
        record_id, inputs = STATISTIC_PREFIX + hash_json(cache_key), dict(inputs or {})
        for path in find_copies(record_id, self._scheduler.retrain_before):
            stored_inputs = json.loads(path.read_bytes()).get("inputs", {})
            if self.parameters.invocation.records_only or inputs.items() <= stored_inputs.items():
                break
        else:
            self._check_computing_allowed(f"the statistic {cache_key}")
            path, stored = get_cached_path(record_id), {"about": cache_key, "value": compute()}
            if inputs:
                stored["inputs"] = inputs
            write_text(path, json.dumps(stored) + "\n")
        self._export_record(path)
        return json.loads(path.read_bytes())["value"]

    def _train_runs(self, pending: PendingRuns) -> None:
        self._check_computing_allowed(f"{len(pending)} run(s)")
        self._scheduler.train_runs(pending)

    def _check_computing_allowed(self, subject: str) -> None:
        if self.parameters.invocation.records_only:
            raise MissingResource(
                f"there is no record of {subject}, and NER_RECORDS_ONLY is set; "
                "run `ner study --publish` without it"
            )

    def _load_record(self, run: Run) -> Record:
        path = find_record(run.run_id, self._scheduler.retrain_before)
        if path is None:
            raise InputError("the record was deleted while the study ran", get_cached_path(run.run_id))
        self._export_record(path)
        return Record.load(path)

    def _export_record(self, path: Path) -> None:
        """Copy the record `path` to the output directory, beside the figures that are drawn from it."""
        write_text(self.output_directory / "records" / path.name, path.read_text(encoding="utf-8"))
