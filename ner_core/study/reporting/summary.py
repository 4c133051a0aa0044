"""The verdicts of one `ner study` command, formatted for the terminal and for the report."""

import pandas as pd

from ner_core.study.reporting import tables

PROFILE_DESCRIPTIONS = {
    "quick": "Small models on a subset of the data: it tests the code, and its scores are not findings.",
    "standard": "Full corpora and full-sized models, on a short schedule that was selected on dev.",
    "paper": "Full corpora, with the papers' own resources and schedules.",
}


def format_claims(claims: pd.DataFrame) -> pd.DataFrame:
    """Return `claims`, as `read_table` gives them, with the columns paper, ours and interval as text."""
    intervals = [
        f"{_format_effect(low)} to {_format_effect(high)}" if low else ""
        for low, high in zip(claims["low"], claims["high"], strict=True)
    ]
    formatted = claims.assign(
        paper=claims["paper_effect"].map(_format_effect),
        ours=claims["effect"].map(_format_effect),
        interval=intervals,
    )
    return formatted[["notebook", "claim", "corpus", "paper", "ours", "interval", "verdict", "stand_in"]]


def _format_effect(value: str) -> str:
    return f"{float(value):+z.2f}" if value else ""


def format_summary(claims: pd.DataFrame, profile: str) -> str:
    """Return a description of `profile`, and a line for each of `claims`, grouped by notebook."""
    lines = [f"Profile {profile}. {PROFILE_DESCRIPTIONS[profile]}"]
    for notebook, notebook_claims in format_claims(claims).groupby("notebook"):
        lines += ["", str(notebook)]
        for row in notebook_claims.to_dict("records"):
            values = ", ".join(f"{name} {row[name]}" for name in ("paper", "ours", "interval") if row[name])
            lines.append(f"  {row['verdict']:<15}{row['claim']} [{row['corpus']}] {values}".rstrip())
        if note := tables.format_substitutions_note(tables.merge_substitutions(notebook_claims)):
            lines.append(f"  {note}")
    return "\n".join(lines)
