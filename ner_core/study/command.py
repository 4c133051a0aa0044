"""The steps of `ner study`: validation, execution of the notebooks, the report, and publishing."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ner_core.errors import InputError
from ner_core.paths import BUNDLED_ROOT, expand_user
from ner_core.study import notebooks
from ner_core.study.parameters import Invocation
from ner_core.study.reporting import html, summary, tables

_PUBLISH_PARAMETERS = {"profile", "device", "retrain", "out"}


def run_study(
    notebook_names: Sequence[str], parameters: dict[str, Any], invocation: Invocation, *, publish: bool
) -> bool:
    """Execute the notebooks `notebook_names` with `parameters` and `invocation`, and write the report.

    No names means all notebooks. `publish` rewrites the committed files. Return whether none failed.
    """
    if publish:
        _check_publishable(parameters)
    output_directory = expand_user(parameters["out"])
    report_path = output_directory / "report.html"
    notebooks.check_overwritable(report_path, *html.REPORT_MARKERS)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if publish:  # an empty directory, so that no output of an earlier study is published
            output_directory = Path(temporary_directory)
        tables_directory = Path(temporary_directory, "tables")
        errors = notebooks.execute_notebooks(
            notebooks.find_notebooks(notebook_names),
            parameters | {"out": str(output_directory.absolute())},
            replace(invocation, tables_directory=str(tables_directory)),
        )
        claims = tables.read_table(tables_directory / tables.CLAIMS_FILE)
        print(summary.format_summary(claims, parameters["profile"]))
        title = html.SELECTION_TITLE if notebook_names else html.STUDY_TITLE
        html.write_report(report_path, title, parameters["profile"], errors, claims)
        succeeded_paths = [path for path, error in errors.items() if not error]
        if publish and succeeded_paths:
            notebooks.publish_notebooks(succeeded_paths)
    print(f"\nReport: {report_path}")
    if failed_names := [path.stem for path, error in errors.items() if error]:
        print(f"Failed: {', '.join(failed_names)}", file=sys.stderr)
    return not failed_names


def _check_publishable(parameters: dict[str, Any]) -> None:
    if not (BUNDLED_ROOT / "pyproject.toml").exists():
        raise InputError("--publish requires a source checkout, and this is an installed copy")
    if parameters["profile"] != "standard" or parameters.keys() - _PUBLISH_PARAMETERS:
        raise InputError("--publish requires the standard profile and the notebooks' default parameters")
