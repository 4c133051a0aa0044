"""`ner study`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ner_core.cli.options import Device

VERIFY_EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}  # 2 is a usage error


def study(
    notebooks: Annotated[
        list[str] | None,
        Argument(
            metavar="[NOTEBOOK]... [-p NAME VALUE]...",
            help="Numbers or names (default: all), and their parameters.",
        ),
    ] = None,
    profile: Annotated[Literal["quick", "standard", "paper"] | None, Option(help="[default: quick]")] = None,
    out: Annotated[Path, Option(help="For the report, notebooks, figures and tables.")] = Path("out"),
    retrain: Annotated[bool, Option("--retrain", help="Retrain runs that have a record.")] = False,
    publish: Annotated[
        bool, Option("--publish", help="Rewrite the committed notebooks, figures and records.")
    ] = False,
    jobs: Annotated[int | None, Option(min=1, help="Concurrent runs. [default: one per core]")] = None,
    device: Device = "auto",
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")] = None,
    verify: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Only retrain N committed runs, and compare their scores."),
    ] = None,
    verify_seed: Annotated[
        int | None, Option(min=0, metavar="SEED", help="Selects the runs that --verify samples. [default: 0]")
    ] = None,
) -> None:
    """Run the notebooks, print their verdicts and write an HTML report."""
    from ner_core.study.parameters import Invocation

    invocation = Invocation.from_environment(max_jobs=jobs, cluster_address=scheduler)
    if verify:
        from ner_core.study.runs.scheduler import Scheduler
        from ner_core.study.runs.verify import verify_runs

        if notebooks or publish or retrain or profile not in (None, "standard"):
            raise typer.BadParameter("--verify takes no notebook, --profile, --publish or --retrain")
        run_scheduler = Scheduler(device=device, max_jobs=jobs, cluster_address=invocation.cluster_address)
        raise typer.Exit(VERIFY_EXIT_STATUS[verify_runs(verify, verify_seed or 0, run_scheduler)])
    if verify_seed is not None:
        raise typer.BadParameter("--verify-seed requires --verify")

    from ner_core.study.command import run_study

    notebook_names, explicit_parameters = _split_arguments(notebooks or [])
    parameters = {
        "profile": profile or ("standard" if publish else "quick"),
        "device": device,
        "retrain": retrain,
        "out": str(out),
    }
    if not run_study(notebook_names, parameters | explicit_parameters, invocation, publish=publish):
        raise typer.Exit(1)


def _split_arguments(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the notebook names and the `-p NAME VALUE` pairs. typer has no repeatable two-value option."""
    notebook_names, parameters = [], {}
    remaining = list(arguments)
    while remaining:
        argument = remaining.pop(0)
        if argument == "-p":
            if len(remaining) < 2:
                raise typer.BadParameter("-p takes a name and a value")
            name, value, *remaining = remaining
            parameters[name] = value
        elif argument.startswith("-"):
            raise typer.BadParameter(f"there is no option {argument}")
        else:
            notebook_names.append(argument)
    return notebook_names, parameters
