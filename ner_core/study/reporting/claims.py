"""A judged claim, as the study stores it."""

from typing import NamedTuple

from ner_core.study.reporting.statistics import Verdict


class Claim(NamedTuple):
    """A row of `claims.csv`. The field names are its columns."""

    notebook: str
    claim: str
    corpus: str
    profile: str
    seeds: int
    stand_in: str  # the substitutions
    paper_effect: float
    effect: float
    low: float
    high: float
    verdict: Verdict
