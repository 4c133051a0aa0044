"""Executing the notebooks with papermill, and publishing their results."""

import logging
import shutil
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import nbformat
import papermill
import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from ner_core.errors import InputError
from ner_core.files import atomic_write
from ner_core.paths import BUNDLED_ROOT
from ner_core.study.parameters import Invocation, Parameters, check_parameter_names
from ner_core.study.reporting import tables
from ner_core.study.runs.record import COMMITTED_DIRECTORY

NOTEBOOK_DIRECTORY = BUNDLED_ROOT / "notebooks"
FIGURE_DIRECTORY = BUNDLED_ROOT / "figures"
KERNEL_METADATA = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
_OVERVIEW_PREFIX = "00"


def find_notebooks(names: Sequence[str]) -> list[Path]:
    """Return the notebooks with the numbers, names or paths `names`, or all bundled ones if it is empty."""
    bundled_paths = sorted(NOTEBOOK_DIRECTORY.glob("[0-9]*.ipynb"))
    return list(dict.fromkeys(_find_notebook(name, bundled_paths) for name in names)) or bundled_paths


def _find_notebook(name: str, bundled_paths: Sequence[Path]) -> Path:
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    for path in bundled_paths:
        if name.zfill(2) in (path.name[:2], path.stem, path.name):
            return path
    stems = ", ".join(path.stem for path in bundled_paths)
    raise InputError(f"there is no notebook {name!r}; choose from {stems}")


def execute_notebooks(
    paths: Sequence[Path], parameters: Mapping[str, Any], invocation: Invocation
) -> dict[Path, str | None]:
    """Execute the notebooks `paths`, and return the path of each executed copy with its error or None.

    Each receives those of `parameters` and `invocation` that it declares. The copies go to the directory
    `parameters["out"]`, whose tables keep the rows of other notebooks.
    """
    declared_names = {path: _read_parameter_names(path) for path in paths}
    shared_names = {field.name for field in fields(Parameters)} - {"corpus"}
    check_parameter_names(parameters, shared_names.union(*declared_names.values()) - {"invocation"})
    output_directory = Path(Parameters.parse(parameters).out)
    _prepare_output_directory(output_directory, paths)
    parameters = {**parameters, "invocation": asdict(invocation)}
    logging.getLogger("papermill").setLevel(logging.ERROR)

    # The overview reads the claims of the others, so it executes last. The report shows it first.
    overview_paths = [path for path in paths if path.name.startswith(_OVERVIEW_PREFIX)]
    other_paths = [path for path in paths if path not in overview_paths]
    errors = {}
    for path in other_paths + overview_paths:
        print(f"{path.stem} ...", file=sys.stderr)
        for table_name in tables.COLUMNS:  # so that a failed notebook leaves no outdated rows
            tables.replace_rows(output_directory / table_name, path.stem, [])
        declared = {name: value for name, value in parameters.items() if name in declared_names[path]}
        errors[path] = _execute_notebook(path, output_directory / path.name, declared)
        if errors[path]:
            print(f"{path.stem} failed: {errors[path]}", file=sys.stderr)
    return {output_directory / path.name: errors[path] for path in overview_paths + other_paths}


def _read_parameter_names(path: Path) -> set[str]:
    try:
        return set(papermill.inspect_notebook(path))
    except ValueError, AttributeError, nbformat.ValidationError:
        raise InputError("the file is not a valid Python notebook", path) from None


def _prepare_output_directory(directory: Path, notebook_paths: Sequence[Path]) -> None:
    """Create `directory`. Raise `InputError` if a study would overwrite a file there that none wrote."""
    if any(path.parent.resolve() == directory.resolve() for path in notebook_paths):
        raise InputError(
            "the executed notebooks would overwrite their originals; pass another output directory", directory
        )
    directory.mkdir(parents=True, exist_ok=True)
    for table_name in tables.COLUMNS:
        tables.read_table(directory / table_name)
    for path in notebook_paths:
        check_overwritable(directory / path.name, b'"papermill"')


def check_overwritable(path: Path, *markers: bytes) -> None:
    """Raise `InputError` if `path` has content without any of `markers`, which identify a study's output."""
    content = path.read_bytes() if path.exists() else b""
    if content and not any(marker in content for marker in markers):
        raise InputError(tables.FOREIGN_FILE_ERROR, path)


class _CurrentInterpreterKernelManager(AsyncKernelManager):
    """Starts a kernel in this interpreter, whichever kernels the user has installed."""

    @property
    def kernel_spec(self) -> KernelSpec:
        # At its default log level, a kernel may report the signal that shuts it down as an error.
        arguments = ["-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
        return KernelSpec(argv=[sys.executable, *arguments], language="python")


def _execute_notebook(path: Path, output_path: Path, parameters: dict[str, Any]) -> str | None:
    """Return the error or None. In the main thread, papermill would report Ctrl-C as a dead kernel."""
    error_message: Future[str | None] = Future()

    def call_papermill() -> None:
        try:
            papermill.execute_notebook(
                path,
                output_path,
                parameters,
                kernel_name="python3",
                kernel_manager_class=_CurrentInterpreterKernelManager,
                progress_bar=False,
                stderr_file=sys.stderr,
            )
            error_message.set_result(None)
        except papermill.PapermillExecutionError as error:
            is_user_error = error.ename in ("InputError", "MissingResource")
            error_message.set_result(error.evalue if is_user_error else f"{error.ename}: {error.evalue}")
        except Exception as error:  # the kernel died or did not start
            error_message.set_result(f"{type(error).__name__}: {error}")

    threading.Thread(target=call_papermill, daemon=True).start()
    try:
        return error_message.result()
    except KeyboardInterrupt:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        raise


def publish_notebooks(executed_paths: Sequence[Path]) -> None:
    """Replace the committed notebooks, figures, table rows and records with those of `executed_paths`."""
    output_directory = executed_paths[0].parent
    for path in executed_paths:
        notebook = nbformat.read(path, 4)
        _remove_execution_details(notebook)
        with atomic_write(NOTEBOOK_DIRECTORY / path.name) as temporary_path:
            nbformat.write(notebook, temporary_path)
        for table_name in tables.COLUMNS:
            table = tables.read_table(output_directory / table_name)
            rows = table[table["notebook"] == path.stem].itertuples(index=False)
            tables.replace_rows(FIGURE_DIRECTORY / table_name, path.stem, rows)
    for pattern, directory in {"*.png": FIGURE_DIRECTORY, "records/*.json": COMMITTED_DIRECTORY}.items():
        for path in output_directory.glob(pattern):
            with atomic_write(directory / path.name) as temporary_path:
                shutil.copyfile(path, temporary_path)


def _remove_execution_details(notebook: nbformat.NotebookNode) -> None:
    """Remove papermill's cell and metadata, which have times and paths, and the progress bars on stderr."""
    notebook.metadata = KERNEL_METADATA
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])
    ]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for execution_count, cell in enumerate(code_cells, 1):
        cell.execution_count = execution_count
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = execution_count
