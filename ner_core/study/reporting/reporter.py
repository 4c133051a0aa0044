"""Displaying a notebook's tables, figures and verdicts, and writing them to the output directory."""

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ner_core.files import atomic_write
from ner_core.paths import expand_user
from ner_core.study.conditions import Condition, PublishedScores, format_substitutions
from ner_core.study.parameters import Parameters
from ner_core.study.reporting import statistics, tables
from ner_core.study.reporting.claims import Claim
from ner_core.study.reporting.statistics import (
    MIN_SEED_COUNT,
    ContrastTerm,
    Interval,
    Verdict,
    compute_contrast_interval,
)
from ner_core.study.reporting.tables import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_INTERVAL = Interval(np.nan, np.nan, np.nan)


class Reporter:
    def __init__(self, notebook: str, parameters: Parameters) -> None:
        """`notebook` labels the rows and figures. `parameters` gives the profile and the directories."""
        self.notebook = notebook
        self.profile = parameters.profile
        self.output_directory = expand_user(parameters.out)
        self._table_directories = [self.output_directory]
        if parameters.invocation.tables_directory:
            self._table_directories.append(Path(parameters.invocation.tables_directory))
        # Rows have keys, so that executing a notebook cell again replaces them.
        self._results: dict[tuple[object, ...], Result] = {}
        self._claims: dict[tuple[object, ...], Claim] = {}

    def add_result(
        self,
        title: str,
        system: str,
        corpus: str,
        scores: Iterable[float],
        *,
        fraction: float = 100,
        metric: str = "f1",
        paper: float | None = None,
        substitutions: str,
    ) -> Result:
        """Write and return the row of `results.csv` for the table `title`, from one of `scores` per seed.

        `substitutions` is the column `stand_in`, and the other parameters are the columns of their names.
        """
        seed_scores = pd.Series(scores, dtype=float)
        result = Result(
            notebook=self.notebook,
            table=title,
            system=system,
            corpus=corpus,
            fraction=fraction,
            metric=metric,
            paper=np.nan if paper is None else float(paper),
            mean=seed_scores.mean(),
            sd=seed_scores.std(),
            seeds=len(seed_scores),
            stand_in=substitutions,
        )
        self._results[title, system, corpus, fraction, metric] = result
        self._write_rows(tables.RESULTS_FILE, list(self._results.values()))
        return result

    def add_results(self, title: str, published: PublishedScores, metric: str = "f1") -> pd.DataFrame:
        """Write and return a row of the table `title` for `metric` of each condition in `published`."""
        results = [
            self.add_result(
                title,
                condition.system,
                condition.corpus,
                condition.get_scores(metric),
                fraction=condition.fraction,
                metric=f"dev_{metric}" if condition.split == "dev" else metric,
                paper=paper,
                substitutions=format_substitutions([condition]),
            )
            for condition, paper in published.items()
        ]
        return pd.DataFrame(results, columns=Result._fields)

    def table(self, title: str, published: PublishedScores, metric: str = "f1") -> None:
        """Call `add_results` with `title`, `published` and `metric`, and display the rows."""
        results = self.add_results(title, published, metric).drop(columns=["notebook", "table"])
        results["mean"] = results["mean"].astype(object).where(results["seeds"] > 0, "not run")
        if (results["fraction"] == 100).all():
            results = results.drop(columns="fraction")
        commands = dict.fromkeys(condition.command for condition in published if condition.command)
        note = f"To fill what is not run: {'; '.join(commands)}" if commands else ""
        tables.display_table(results.dropna(axis=1, how="all").rename(columns={"mean": "ours"}), title, note)

    def show_table(
        self, table: pd.DataFrame, title: str, conditions: Iterable[Condition] = (), note: str = ""
    ) -> None:
        """Display any `table` under `title`, followed by `note` and the substitutions of `conditions`."""
        tables.display_table(table, title, _format_footnote(conditions, note))

    def figure(self, figure: Figure, name: str, conditions: Iterable[Condition] = (), note: str = "") -> None:
        """Display `figure` with `note` and the substitutions of `conditions`, and save `NN_name.png`."""
        from IPython.display import Image, display

        if footnote := _format_footnote(conditions, note):
            line_length = int(15 * figure.get_figwidth())
            figure.supxlabel(textwrap.fill(footnote, line_length), fontsize=8, color="#555555")
        path = self.output_directory / f"{self.notebook[:2]}_{name}.png"
        with atomic_write(path) as temporary_path:
            figure.savefig(temporary_path, dpi=110, metadata={"Software": None})
        display(Image(path.read_bytes(), alt=name.replace("_", " ")))

    def beats(
        self,
        claim: str,
        treatment: Condition,
        baseline: Condition,
        *,
        paper: float | None,
        rounding: float = 0,
    ) -> None:
        """Judge the `claim` that `treatment` has a higher F1 than `baseline`.

        `paper` is the published gain, if any, and `rounding` is its rounding error in F1 points.
        """
        self.judge_contrast(claim, {treatment: 1, baseline: -1}, paper=paper, rounding=rounding)

    def judge_contrast(
        self,
        claim: str,
        weights: Mapping[Condition, float],
        *,
        paper: float | None,
        rounding: float = 0,
        margin: tuple[float, float] | None = None,
    ) -> None:
        """Judge a `claim` about the sum of F1 scores with `weights`. See `judge_interval` for the rest."""
        interval = None
        if all(condition.records for condition in weights):
            terms = [ContrastTerm(weight, condition.count_matches()) for condition, weight in weights.items()]
            interval = compute_contrast_interval(terms)
        self.judge_interval(claim, interval, list(weights), paper=paper, rounding=rounding, margin=margin)

    def judge_interval(
        self,
        claim: str,
        interval: Interval | None,
        conditions: list[Condition],
        *,
        paper: float | None,
        rounding: float = 0,
        margin: tuple[float, float] | None = None,
        seed_count: int | None = None,
    ) -> None:
        """Judge `claim` by its `interval`, which is None if any of `conditions` was not run.

        The claim is that the effect lies within `margin`, or else that it is a gain of `paper` minus
        `rounding`. `seed_count` defaults to the smallest number of records among `conditions`.
        """
        if seed_count is None:
            seed_count = min(len(condition.records) for condition in conditions)
        interval = interval or _NO_INTERVAL
        expected_gain = None if paper is None else paper - rounding
        verdict = statistics.verdict(
            interval, self._limit_seed_count(seed_count), gain=expected_gain, margin=margin
        )
        substitutions = format_substitutions(conditions)
        self._add_claim(claim, conditions[0].corpus, seed_count, substitutions, paper, interval, verdict)

    def judge_measurement(
        self,
        claim: str,
        corpus: str,
        value: float | None,
        *,
        paper: float,
        margin: tuple[float, float],
        substitutions: str,
    ) -> None:
        """Judge the `claim` that `value`, a statistic of `corpus` that needs no seeds, lies within `margin`.

        A `value` of None was not measured. `paper` and `substitutions` are shown beside it.
        """
        if value is None:
            interval, effective_seed_count = _NO_INTERVAL, 0
        else:
            interval, effective_seed_count = Interval(value, value, value), MIN_SEED_COUNT
        verdict = statistics.verdict(interval, self._limit_seed_count(effective_seed_count), margin=margin)
        self._add_claim(claim, corpus, 0, substitutions, paper, interval, verdict)

    def show_verdicts(self) -> None:
        """Display the claims that this notebook has judged."""
        claims = pd.DataFrame(self._claims.values(), columns=Claim._fields)
        claims = claims.rename(columns={"paper_effect": "paper", "effect": "ours"})
        claims = claims[["claim", "corpus", "paper", "ours", "low", "high", "seeds", "verdict", "stand_in"]]
        tables.display_table(claims.dropna(axis=1, how="all"), "Verdicts", tables.EFFECTS_NOTE)

    def _limit_seed_count(self, seed_count: int) -> int:
        """The `quick` profile supports no verdict, whatever its `seed_count`."""
        return min(seed_count, 1) if self.profile == "quick" else seed_count

    def _add_claim(
        self,
        claim: str,
        corpus: str,
        seed_count: int,
        substitutions: str,
        paper: float | None,
        interval: Interval,
        verdict: Verdict,
    ) -> None:
        self._claims[claim, corpus] = Claim(
            notebook=self.notebook,
            claim=claim,
            corpus=corpus,
            profile=self.profile,
            seeds=seed_count,
            stand_in=substitutions,
            paper_effect=np.nan if paper is None else float(paper),
            effect=interval.effect,
            low=interval.low,
            high=interval.high,
            verdict=verdict,
        )
        self._write_rows(tables.CLAIMS_FILE, list(self._claims.values()))

    def _write_rows(self, table_name: str, rows: list[Any]) -> None:
        for directory in self._table_directories:
            tables.replace_rows(directory / table_name, self.notebook, rows)


def _format_footnote(conditions: Iterable[Condition], note: str) -> str:
    return f"{note} {tables.format_substitutions_note(format_substitutions(conditions))}".strip()
