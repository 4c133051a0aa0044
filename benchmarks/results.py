"""Printing a benchmark's rows, and saving them in `data/benchmarks/`."""

import json
from typing import Any

import loky
import pandas as pd
import torch

from ner_core.files import write_text
from ner_core.paths import BUNDLED_ROOT
from ner_core.study.runs.environment import describe_environment


def print_rows(title: str, rows: list[dict]) -> None:
    """Print `rows` as a table under `title`, without the single rounds."""
    table = pd.DataFrame(rows).drop(columns="rounds", errors="ignore")
    print(f"\n{title}\n{table.to_string(index=False, na_rep='')}", flush=True)


def save_rows(name: str, device: torch.device, rows: list[dict], **sections: Any) -> None:
    """Write `rows` and any further `sections`, measured on `device`, to the file for the benchmark `name`."""
    result = {"machine": describe_environment(device) | {"cores": loky.cpu_count()}, "rows": rows, **sections}
    write_text(BUNDLED_ROOT / "data" / "benchmarks" / f"{name}.json", json.dumps(result) + "\n")
