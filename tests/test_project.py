"""The packaging files agree with each other and with the source, and the committed notebooks are clean."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import nbformat
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
# gensim has no wheel for this Python, and each build of torch selects its own Triton.
UNDECLARED_MODULES = {"ner_core", "gensim", "triton"}


def parse_requirements(lines):
    return {canonicalize_name(requirement.name): requirement for requirement in map(Requirement, lines)}


def get_declared_requirements(extras):
    return parse_requirements([*PROJECT["dependencies"], *(line for name in extras for line in EXTRAS[name])])


def find_imported_modules(directory):
    """Return the top-level names of all modules that the Python files under `directory` import."""
    names = set()
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def test_lock_file_pins_every_requirement_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = parse_requirements(line for line in lines if not line.startswith("#"))
    for name, requirement in get_declared_requirements(EXTRAS).items():
        assert name in pins, f"{name} is not in constraints.txt: run `make lock`"
        (pin,) = pins[name].specifier
        assert pin.operator == "==" and pin.version in requirement.specifier, name


def test_runtime_dependencies_have_only_lower_bounds():
    for name, requirement in get_declared_requirements([]).items():
        assert [specifier.operator for specifier in requirement.specifier] == [">="], name


def test_package_imports_only_declared_dependencies():
    declared = get_declared_requirements(EXTRAS.keys() - {"dev", "lab"}).keys()
    installed = packages_distributions()
    modules = find_imported_modules(ROOT / "ner_core") - sys.stdlib_module_names - UNDECLARED_MODULES
    assert "torch" in modules
    undeclared = {
        module
        for module in modules
        if not declared & set(map(canonicalize_name, installed.get(module, [module])))
    }
    assert undeclared == set()


def test_conda_environment_installs_every_extra_at_locked_versions():
    *conda_packages, pip_section = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    constraint_line, project_line = pip_section["pip"]
    assert constraint_line == "--constraint constraints.txt"
    assert set(re.fullmatch(r"--editable \.\[(.*)\]", project_line)[1].split(",")) == EXTRAS.keys()
    gensim_version = re.search(r"gensim==([\d.]+)", (ROOT / "Makefile").read_text())[1]
    python_version = (ROOT / ".python-version").read_text().strip()
    assert {f"gensim={gensim_version}", f"python={python_version}"} <= set(conda_packages)


def test_citation_has_package_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == PROJECT["version"]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_committed_notebook_is_executed_and_has_no_local_path(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    # nbval skips a cell that has no execution count.
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert str(ROOT) not in path.read_text() and "/tmp/" not in path.read_text()


def find_study_commands(pattern):
    """Return (notebook number, options) of each `ner study` command in the notebooks that match `pattern`."""
    sources = (cell.source for path in ROOT.glob(pattern) for cell in nbformat.read(path, 4).cells)
    matches = re.findall(r"ner study ([\d ]+)(--[^`\"]+)", "\n".join(sources))
    return {(number, options) for numbers, options in matches for number in numbers.split()}


def test_overview_lists_every_command_for_results_that_are_not_run():
    assert (
        find_study_commands("notebooks/00*.ipynb") == find_study_commands("notebooks/0[1-9]*.ipynb") != set()
    )
