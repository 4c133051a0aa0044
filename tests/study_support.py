"""Helpers that the study's test modules share."""

import subprocess
from pathlib import Path

import nbformat
from support import NER

from ner_core.study.notebooks import KERNEL_METADATA, NOTEBOOK_DIRECTORY
from ner_core.study.parameters import Parameters
from ner_core.study.study import Study

PARAMETERS_CELL = """\
profile = "standard"
seeds = None
epochs = None
device = "auto"
retrain = False
out = "out"
invocation = None
"""
STUDY_SETUP = """
from ner_core.models.presets import PRESETS
from ner_core.study.parameters import Parameters
from ner_core.study.study import Study
parameters = Parameters.from_notebook(profile, seeds, epochs, device, retrain, out, invocation)
study = Study("90_example", parameters, family="news")
news = study.get_task("sample-news")
"""


def make_study(profile="quick", family="biomedical", **parameters):
    """Return a study that trains for one epoch on the CPU, unless `parameters` say otherwise."""
    defaults = {"profile": profile, "epochs": 1, "device": "cpu"}
    return Study("90_example", Parameters(**defaults | parameters), family=family)


def define_condition(study, system, model, **options):
    return study.cell(system, model, study.get_task("sample-gene"), **options)


def write_notebook(name, code):
    """Write the notebook `name` with the shared parameters and one cell of `code`, and return `name`."""
    cells = [
        nbformat.v4.new_code_cell(PARAMETERS_CELL, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(code),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=KERNEL_METADATA), Path(name))
    return name


def read_code_cells(stem):
    cells = nbformat.read(NOTEBOOK_DIRECTORY / f"{stem}.ipynb", 4).cells
    return [cell for cell in cells if cell.cell_type == "code"]


def run_ner(*arguments, **options):
    return subprocess.run([*NER, *arguments], capture_output=True, text=True, **options)
