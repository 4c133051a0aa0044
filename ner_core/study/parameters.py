"""A notebook's parameters, and the study's environment variables."""

import ast
import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ner_core.errors import InputError

PROFILES = ("quick", "standard", "paper")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """What the notebooks of one `ner study` command share. It reaches them as the parameter `invocation`."""

    max_jobs: int | None = None
    cluster_address: str | None = None
    records_only: bool = False  # a missing record is an error
    start_time: float = field(default_factory=time.time)  # so that `retrain` trains a shared run only once
    tables_directory: str | None = None  # receives only the rows that this command writes

    @classmethod
    def from_environment(cls, max_jobs: int | None = None, cluster_address: str | None = None) -> Invocation:
        """Read `NER_RECORDS_ONLY`, and `NER_SCHEDULER` unless `cluster_address` is given. Keep `max_jobs`."""
        return cls(
            max_jobs=max_jobs,
            cluster_address=cluster_address or os.environ.get("NER_SCHEDULER"),
            records_only=os.environ.get("NER_RECORDS_ONLY", "0") not in ("", "0"),
        )


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The parameters that the notebooks share, under the same names. None selects the profile's value."""

    profile: str = "standard"
    seeds: int | None = None
    epochs: int | None = None
    device: str = "auto"
    retrain: bool = False
    out: str = "out"
    invocation: Invocation = field(default_factory=Invocation.from_environment)
    corpus: str | None = None

    @classmethod
    def from_notebook(
        cls,
        profile: str,
        seeds: int | str | None,
        epochs: int | str | None,
        device: str,
        retrain: bool | str,
        out: str,
        invocation: Mapping[str, Any] | None,
        corpus: str | None = None,
    ) -> Parameters:
        """Validate the values of a notebook's parameters cell, and reject unknown injected parameters."""
        _check_injected_parameters()
        values = {
            "profile": profile,
            "seeds": seeds,
            "epochs": epochs,
            "device": device,
            "retrain": retrain,
            "out": out,
            "invocation": invocation,
            "corpus": corpus,
        }
        return cls.parse(values)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Parameters:
        """Validate `values`, in which counts and booleans may be strings. Other keys and None are ignored."""
        parsers: dict[str, Callable[[Any], Any]] = {
            "profile": _parse_profile,
            "seeds": lambda value: _parse_count("seeds", value),
            "epochs": lambda value: _parse_count("epochs", value),
            "device": str,
            "retrain": lambda value: _parse_boolean("retrain", value),
            "out": str,
            "invocation": lambda value: Invocation(**value),
            "corpus": str,
        }
        return cls(
            **{name: parse(values[name]) for name, parse in parsers.items() if values.get(name) is not None}
        )


def _parse_profile(value: object) -> str:
    if value not in PROFILES:
        raise InputError(f"`profile` must be one of {', '.join(PROFILES)}, got {value!r}")
    return str(value)


def _parse_count(name: str, value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) == 0:
        raise InputError(f"`{name}` must be a positive integer, got {value!r}")
    return int(str(value))


def _parse_boolean(name: str, value: object) -> bool:
    """papermill passes `-p NAME false` as a string, which is truthy."""
    if str(value).lower() not in _BOOLEANS:
        raise InputError(f"`{name}` must be true or false, got {value!r}")
    return _BOOLEANS[str(value).lower()]


def check_parameter_names(names: Collection[str], known_names: Collection[str]) -> None:
    """Raise `InputError` if any of `names` is not in `known_names`."""
    if unknown_names := sorted(set(names) - set(known_names)):
        raise InputError(
            f"there is no parameter {unknown_names[0]!r}; the parameters are {', '.join(sorted(known_names))}"
        )


def _check_injected_parameters() -> None:
    """papermill only warns of an unknown parameter. It injects its cell directly after the declarations."""
    from IPython import get_ipython

    if (shell := get_ipython()) is None:
        return
    for previous_source, source in pairwise(shell.history_manager.input_hist_parsed):
        if source.startswith("# Parameters\n"):
            check_parameter_names(_find_assigned_names(source), _find_assigned_names(previous_source))


def _find_assigned_names(source: str) -> set[str]:
    nodes = ast.walk(ast.parse(source))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
