"""The examples in the README and docs run in order, as written, on the bundled sample."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ner_core
from ner_core.cli import app
from ner_core.data.sample import SAMPLE_DIRECTORY

ROOT = Path(__file__).parents[2]
SENTENCE_COUNT = 20


@pytest.fixture(autouse=True)
def example_files(tmp_path, monkeypatch):
    """The files that the examples name, in the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("my-corpus").mkdir()
    for name in ("train", "test"):
        sentences = (SAMPLE_DIRECTORY / "gene" / f"{name}.tsv").read_text().split("\n\n")
        Path(f"{name}.conll").write_text("\n\n".join(sentences[:SENTENCE_COUNT]))
        Path(f"{name}.conll").copy_into("my-corpus")
    Path("text.txt").write_text("BRCA1 binds RAD51.\n")
    Path("records.jsonl").write_text(json.dumps({"body": "BRCA1 binds RAD51."}))
    Path("export.jsonl").write_text('{"tokens": ["Zoë", "ran"], "ner_tags": [1, 0]}', encoding="cp1252")


@pytest.fixture(autouse=True)
def one_epoch(monkeypatch):
    """Every training in this process gets one epoch, which keeps the examples quick."""
    train = ner_core.train
    monkeypatch.setitem(
        vars(ner_core), "train", lambda *args, **kwargs: train(*args, **kwargs | {"epochs": 1})
    )


def run_command(line):
    """Run `[echo TEXT |] ner ARGUMENT... [> FILE]` in this process."""
    words, stdin = shlex.split(line, comments=True), None
    if words[0] in ("pip", "make"):  # these install the project, and run these tests
        return
    if words[0] == "echo":
        stdin, words = words[1], words[3:]
    if ">" in words:
        words = words[: words.index(">")]
    if words[1] == "study":  # the notebook runs in another process
        words += ["-p", "epochs", "1"]
    assert words[0] == "ner"
    result = CliRunner().invoke(app, words[1:], input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("page", "expected_files"),
    [
        ("README.md", ["my-model/model.json"]),
        ("docs/own-data.md", ["my-python-model/model.json", "out/model-1/model.json"]),
        ("docs/formats.md", []),
    ],
)
def test_examples_run_in_order(page, expected_files):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S)
    assert blocks
    namespace = {}
    for language, code in blocks:
        if language == "python":
            exec(code, namespace)
        else:
            for line in code.splitlines():
                run_command(line)
    assert all(Path(name).is_file() for name in expected_files)
