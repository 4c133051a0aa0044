"""`ner study`, as a user runs it."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from bs4 import BeautifulSoup
from study_support import STUDY_SETUP, run_ner, write_notebook
from support import NER

from ner_core.errors import InputError
from ner_core.study import notebooks
from ner_core.study.command import run_study
from ner_core.study.parameters import Invocation
from ner_core.study.reporting import html, tables
from ner_core.study.runs.record import Record

# The runs of these notebooks take about half of the time.
SECOND_COMMAND_NOTEBOOKS = ("08", "09", "11")


def read_overview_table(report):
    table = BeautifulSoup(report, "html.parser").find("th", string="quick: ours").find_parent("table")
    header, *rows = ([cell.text for cell in row.find_all(["th", "td"])] for row in table.find_all("tr"))
    return pd.DataFrame(rows, columns=header).set_index(["claim", "corpus"])


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or bool(psutil.wait_procs([process], 10)[0])
    except psutil.NoSuchProcess:
        return True


def test_every_notebook_trains_for_one_epoch_on_sample():
    """Two commands share a cache and have one core each, so that no core idles while a kernel starts."""
    stems = [path.stem for path in notebooks.find_notebooks([])]
    assert len(stems) == len(list(notebooks.NOTEBOOK_DIRECTORY.glob("*.ipynb")))
    stems_by_directory = {
        "first": [stem for stem in stems if not stem.startswith(SECOND_COMMAND_NOTEBOOKS)],
        "second": [stem for stem in stems if stem.startswith(SECOND_COMMAND_NOTEBOOKS)],
    }

    def run_command(directory):
        arguments = [*stems_by_directory[directory], "--out", directory, "-p", "epochs", "1"]
        return run_ner(
            "study", *arguments, env=os.environ | {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"}
        )

    with ThreadPoolExecutor() as pool:
        for result in pool.map(run_command, stems_by_directory):
            assert result.returncode == 0, result.stderr

    for directory, directory_stems in stems_by_directory.items():
        results, claims = (pd.read_csv(Path(directory, name)) for name in ("results.csv", "claims.csv"))
        assert {"results.csv": list(results), "claims.csv": list(claims)} == tables.COLUMNS
        trained = results[(results["seeds"] > 0) & (results["table"] != "Real documents")]
        assert trained["stand_in"].str.contains("generated (?:sample|invoices)").all()
        assert set(claims["verdict"]) <= {"too few runs", "not run"}
        report = Path(directory, "report.html").read_text()
        assert report.count("<section") == len(directory_stems)
        assert report.count("<img") >= len(list(Path(directory).glob("*.png")))
        assert 'src="http' not in report

    claims = pd.read_csv("first/claims.csv").set_index(["claim", "corpus"])
    assert set(claims["verdict"]) == {"too few runs", "not run"}
    claim = "Delayed beats early, with the CNN"
    overview_row = read_overview_table(Path("first/report.html").read_text()).loc[claim, "conll2003"]
    expected_effect = claims.loc[(claim, "sample-news"), "effect"]
    assert float(overview_row["quick: ours"]) == pytest.approx(expected_effect, abs=0.006)
    assert overview_row["verdict"] not in set(claims["verdict"])


def test_failed_notebook_does_not_stop_others():
    failing = write_notebook("bad.ipynb", "raise ValueError('<no>')")
    result = run_ner("study", failing, write_notebook("good.ipynb", "print(6 * 7)"))
    assert result.returncode == 1
    assert "bad failed: ValueError: <no>" in result.stderr and "Traceback" not in result.stderr
    report = Path("out/report.html").read_text()
    assert "42" in report and "<no>" not in report


@pytest.mark.parametrize(
    ("names", "expected_title"), [([], html.STUDY_TITLE), (["01_example"], html.SELECTION_TITLE)]
)
def test_study_uses_own_interpreter_and_titles_report_by_request(names, expected_title, monkeypatch):
    kernel_path = Path("jupyter/kernels/python3/kernel.json")
    kernel_path.parent.mkdir(parents=True)
    kernel_path.write_text(json.dumps({"argv": ["false"], "display_name": "Broken", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(Path("jupyter").absolute()))
    monkeypatch.setattr(notebooks, "NOTEBOOK_DIRECTORY", Path.cwd())
    write_notebook("01_example.ipynb", "assert invocation['max_jobs'] == 3")
    original_environment = dict(os.environ)
    assert run_study(names, {"profile": "quick", "out": "out"}, Invocation(max_jobs=3), publish=False)
    assert f"<h1>{expected_title}</h1>" in Path("out/report.html").read_text()
    assert dict(os.environ) == original_environment


def test_study_replaces_only_its_own_rows_and_reports_only_its_own_claims():
    for name, columns in tables.COLUMNS.items():
        for stem in ("02_early_vs_delayed", "bad", "90_example"):
            row = dict.fromkeys(columns, "7") | {"notebook": stem, "corpus": "earlier"}
            tables.replace_rows(Path("out", name), stem, [tuple(row.values())])
    code = """
study.add_result("table", "system", "current", [1], substitutions="")
study.judge_measurement("<claim>", "current", 1, paper=1, margin=(0, 2), substitutions="")
"""
    paths = write_notebook("90_example.ipynb", STUDY_SETUP + code), write_notebook("bad.ipynb", "1 / 0")
    result = run_ner("study", *paths, "00", "--profile", "standard")
    assert "Failed: bad\n" in result.stderr
    for name in tables.COLUMNS:
        actual = pd.read_csv(Path("out", name))[["notebook", "corpus"]].to_numpy().tolist()
        assert actual == [["02_early_vs_delayed", "earlier"], ["90_example", "current"]]
    report = Path("out/report.html").read_text()
    for text in (result.stdout, report):
        assert "current" in text and "earlier" not in text
    assert "<claim>" not in report
    notebooks.check_overwritable(Path("out/report.html"), *html.REPORT_MARKERS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report.html", b"<title>Quarterly figures</title>"),
        ("results.csv", b"name,score\nAda,1\n"),
        ("claims.csv", b"K\xf6ln\n"),
        ("05_biomedical_models.ipynb", b'{"cells": []}'),
    ],
)
def test_study_refuses_to_overwrite_foreign_file(name, content):
    Path("out").mkdir()
    Path("out", name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: a study would overwrite"):
        run_study(["05"], {"profile": "quick", "out": "out"}, Invocation(), publish=False)
    assert [(path.name, path.read_bytes()) for path in Path("out").iterdir()] == [(name, content)]


@pytest.mark.parametrize("content", [b"", b"text", b"[]", b"{}", b'{"nbformat": 4}', b"K\xf6ln"])
def test_study_rejects_invalid_notebook(content):
    Path("invalid.ipynb").write_bytes(content)
    with pytest.raises(InputError, match=r"invalid\.ipynb: the file is not a valid Python notebook"):
        run_study(["invalid.ipynb"], {"profile": "quick", "out": "out"}, Invocation(), publish=False)


def test_interrupt_terminates_workers_and_keeps_finished_run():
    code = """
short = study.cell("short", PRESETS["early-cnn"], news, fraction=10, training_overrides={"min_steps": 0})
study.run([short, study.cell("long", PRESETS["early-cnn"], news, training_overrides={"epochs": 9999})])
"""
    process = subprocess.Popen(
        [*NER, "study", write_notebook("example.ipynb", STUDY_SETUP + code), "--jobs", "2"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    deadline = time.monotonic() + 240
    while not all(
        list(Path("cache").glob(pattern)) for pattern in ("records/[!.]*", "running/[!.]*.progress")
    ):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.1)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=60)
    assert b"Traceback" not in stderr and process.returncode == 130
    assert len(children) >= 3 and all(map(has_exited, children))
    assert [Record.load(path).description["fraction"] for path in Path("cache/records").iterdir()] == [10]
