import subprocess
import sys
from dataclasses import asdict

import pytest
from study_support import STUDY_SETUP, write_notebook

from ner_core.errors import InputError
from ner_core.study.notebooks import execute_notebooks, find_notebooks
from ner_core.study.parameters import Invocation, Parameters


def test_parse_converts_strings():
    invocation = Invocation(max_jobs=2)
    actual = Parameters.parse({"retrain": "false", "seeds": "2", "invocation": asdict(invocation)})
    assert actual == Parameters(seeds=2, invocation=invocation)


@pytest.mark.parametrize(
    ("name", "value"), [("retrain", "maybe"), ("seeds", 0), ("epochs", "1.5"), ("profile", "fast")]
)
def test_parse_rejects_invalid_value(name, value):
    with pytest.raises(InputError, match=f"`{name}` must be .* got {value!r}"):
        Parameters.parse({name: value})


def test_invocation_reads_environment_unless_overridden(monkeypatch):
    monkeypatch.setenv("NER_SCHEDULER", "from-environment")
    monkeypatch.setenv("NER_RECORDS_ONLY", "1")
    invocation = Parameters().invocation
    assert (invocation.cluster_address, invocation.records_only) == ("from-environment", True)
    assert Invocation.from_environment(cluster_address="from-option").cluster_address == "from-option"


@pytest.mark.parametrize("name", ["seed", "invocation"])
def test_ner_study_rejects_unknown_parameter(name):
    with pytest.raises(InputError, match=f"no parameter '{name}'"):
        execute_notebooks(find_notebooks(["02"]), {name: "1"}, Invocation())


def test_notebook_rejects_unknown_parameter_from_papermill():
    arguments = [write_notebook("example.ipynb", STUDY_SETUP), "executed.ipynb", "-p", "proflie", "quick"]
    result = subprocess.run([sys.executable, "-m", "papermill", *arguments], capture_output=True, text=True)
    assert "no parameter 'proflie'" in result.stderr
