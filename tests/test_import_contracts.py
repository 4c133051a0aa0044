"""The import-linter contracts in pyproject.toml reject each kind of forbidden import."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A new module, its import statement, and the module that the report must name as imported.
VIOLATIONS = [
    ("ops.violation", "from ner_core import study", "ner_core.study"),
    ("models.violation", "from ner_core import Tagger", "ner_core"),
    ("features.violation", "def load():\n    import ner_core.training", "ner_core.training"),
    ("text.violation", "from ..invoices import extractor", "ner_core.invoices.extractor"),
    ("invoices.violation", "from ner_core.text.tagger import Tagger", "ner_core.text.tagger"),
    ("data.violation", "from ner_core import devices", "ner_core.devices"),  # imports torch
    ("inference.violation", "from torch import nn", "torch"),
]


def test_lint_imports_reports_every_violation(tmp_path):
    shutil.copytree(ROOT / "ner_core", tmp_path / "ner_core", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for module, statement, _ in VIOLATIONS:
        tmp_path.joinpath("ner_core", *module.split(".")).with_suffix(".py").write_text(statement)
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    report = " ".join(process.stdout.split())
    for module, _, imported in VIOLATIONS:
        assert f"ner_core.{module} -> {imported} (" in report
