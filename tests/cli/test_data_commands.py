"""`ner info FILE`, `ner convert`, `ner tag --to`, and the reader options of each command."""

import json
from dataclasses import fields
from pathlib import Path

import pytest
from reader_support import get_entities
from typer.testing import CliRunner

import ner_core
from ner_core.cli import app
from ner_core.data.reader_options import OUTPUT_FORMATS, ReaderKeywords, ReaderOptions

MODEL = str(Path(__file__).parents[1] / "fixtures" / "model-1")
TEXT = "Vreno Early scored twice for Real Ulvolm ."


def invoke_command(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin)


@pytest.fixture
def ambiguous_path(tmp_path):
    path = tmp_path / "labels.tsv"
    path.write_text("".join(f"Tor{index}\tB-PER\tB-ORG\nran\tO\tO\n\n" for index in range(8)))
    return path


def test_keyword_arguments_match_reader_options():
    assert list(ReaderKeywords.__annotations__) == [field.name for field in fields(ReaderOptions)]


def test_info_describes_labelled_file(ambiguous_path):
    lines = invoke_command("info", ambiguous_path, "--tag-column", 3).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "format conll", "delimiter tabs", "token column 1", "tag column 3", "sentences 8", "tokens 16",
        "entities 8", "ORG 8 'Tor0', 'Tor1', 'Tor2'",
    ]  # fmt: skip


def test_each_command_takes_reader_options(ambiguous_path, tmp_path):
    commands = [
        ["info"],
        ["convert", "--to", "conll"],
        ["evaluate", MODEL],
        ["train", "--out", tmp_path / "model", "--epochs", 1, "--vectors", "none"],
    ]
    for command in commands:
        assert "--tag-column 3" in str(invoke_command(*command, ambiguous_path).exception)
        result = invoke_command(*command, ambiguous_path, "--tag-column", 3)
        output = result.stdout + result.stderr
        assert result.exit_code == 0 and "ORG" in output and "PER" not in output


@pytest.mark.parametrize("to", OUTPUT_FORMATS)
def test_convert_writes_new_file_only(to, ambiguous_path, tmp_path):
    command = ["convert", ambiguous_path, "--tag-column", 2, "--to", to]
    assert invoke_command(*command, "--out", tmp_path / "output").exit_code == 0
    assert get_entities(ner_core.read(tmp_path / "output")) == [(f"Tor{index}", "PER") for index in range(8)]
    assert invoke_command(*command).stdout_bytes == (tmp_path / "output").read_bytes()
    assert "already exists" in str(invoke_command(*command, "--out", ambiguous_path).exception)


@pytest.mark.parametrize("to", OUTPUT_FORMATS)
def test_tag_output_is_read_back(to, tmp_path):
    line = json.dumps({"id": 1, "text": TEXT})
    result = invoke_command("tag", MODEL, "--to", to, stdin=f"{line}\n\n{line}\n")
    (tmp_path / "output").write_bytes(result.stdout_bytes)
    expected = get_entities(ner_core.load(MODEL).tag([TEXT, TEXT]))
    assert expected and get_entities(ner_core.read(tmp_path / "output")) == expected
