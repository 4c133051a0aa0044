"""An experimental condition: one system on one task, with a run for each seed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ner_core.study.runs.record import Record
from ner_core.study.runs.run import Run

type PublishedScores = Mapping[Condition, float | None]  # the paper's score, if it reports one


@dataclass(frozen=True, eq=False)
class Condition:
    """A condition without `runs` is reported as "not run". `Study.run` fills `records`."""

    system: str
    corpus: str
    fraction: float = 100
    runs: tuple[Run, ...] = ()
    records: list[Record] = field(default_factory=list)
    split: str = "test"  # on which it is scored
    command: str = ""  # that would run a condition without runs
    reason: str = ""  # why this machine or profile does not run it; shown with the substitutions

    def with_split(self, split: str) -> Condition:
        """Return a condition with the same runs and records, scored on `split`: dev or a test split."""
        return replace(self, split=split, corpus=self.corpus if split in ("dev", "test") else split)

    def get_scores(self, metric: str = "f1") -> np.ndarray:
        """Return the value of `metric` for each seed."""
        return np.array([record.scores[self.split][metric] for record in self.records])

    def count_matches(self, min_length: int = 1, max_length: float = np.inf) -> np.ndarray:
        """Return `Predictions.count_matches` for each seed, [seeds, units, 2].

        The counts are zero for a sentence with fewer than `min_length` or more than `max_length` tokens.
        """
        predictions_by_seed = [record.get_predictions(self.split) for record in self.records]
        counts = np.array([predictions.count_matches() for predictions in predictions_by_seed])
        lengths = np.array(predictions_by_seed[0].lengths)
        counts[:, (lengths < min_length) | (lengths > max_length)] = 0
        return counts


def format_substitutions(conditions: Iterable[Condition]) -> str:
    """Return the distinct substitutions and reasons of `conditions`, separated by semicolons."""
    notes = []
    for condition in conditions:
        notes += [note for run in condition.runs for note in run.substitutions]
        if condition.reason:
            notes.append(condition.reason)
    return "; ".join(dict.fromkeys(notes))


def get_published_difference(
    published: PublishedScores, treatment: Condition, baseline: Condition
) -> float | None:
    """Return the score of `treatment` minus that of `baseline` in `published`, or None if either has none."""
    treatment_score, baseline_score = published[treatment], published[baseline]
    if treatment_score is None or baseline_score is None:
        return None
    return treatment_score - baseline_score
