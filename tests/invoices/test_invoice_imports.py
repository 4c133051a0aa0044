"""The modules that each entry point loads, in a new process."""

import subprocess
import sys

import pytest

DETECT_TASK = "from ner_core.api import detect_task; assert detect_task(data='gold.csv') == 'invoice'"
EXTRACT = "import ner_core; ner_core.load('invoice').extract('sample')"
IMPORT_STAGES = "from ner_core.invoices import alignment, generator, readers, scoring"


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        (DETECT_TASK, {"pypdfium2", "ner_core.invoices.generator", "ner_core.invoices.parsers", "torch"}),
        (EXTRACT, {"faker", "ner_core.invoices.generator", "ner_core.training"}),
        (IMPORT_STAGES, {"torch"}),
    ],
    ids=["detect_task", "extract", "stages"],
)
def test_entry_point_avoids_imports(tmp_path, code, forbidden_modules):
    (tmp_path / "gold.csv").write_text("document,iban\na.pdf,-\n")
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not forbidden_modules & set(result.stdout.split())
