"""Training on one's own data, from Python and from the command line."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import NER
from typer.testing import CliRunner

import ner_core
from ner_core import InputError
from ner_core.cli import app
from ner_core.data.types import Sentence
from ner_core.paths import BUNDLED_ROOT

FIXTURE = Path(__file__).parents[1] / "fixtures" / "model-1"
NEWS = BUNDLED_ROOT / "data" / "sample" / "news"


def map_labels(sentences, label_mapping):
    """Rename the spans whose label is in `label_mapping`, and remove the others."""
    return [
        replace(
            sentence,
            spans=tuple(
                span._replace(label=label_mapping[span.label])
                for span in sentence.spans
                if span.label in label_mapping
            ),
        )
        for sentence in sentences
    ]


def test_command_line_trains_evaluates_and_tags(tmp_path, news):
    model, data, invoke = str(tmp_path / "model"), str(NEWS / "dev.tsv"), CliRunner().invoke
    result = invoke(app, ["train", data, "--out", model, "--epochs", "25", "--model", "early-cnn"])
    assert result.exit_code == 0 and result.stdout == "" and "Read 150 sentences" in result.stderr
    scores = json.loads(invoke(app, ["evaluate", model, data, "--json"]).stdout)
    assert 0.5 < scores["f1"] <= 1 and sorted(scores["types"]) == ["LOC", "MISC", "ORG", "PER"]
    texts = [news["dev"][0].text, ""]
    lines = invoke(app, ["tag", model], input="\n".join(texts) + "\n").stdout.splitlines()
    assert lines == [prediction.to_json() for prediction in ner_core.load(model).tag(texts)]
    assert "already contains a model" in str(invoke(app, ["train", data, "--out", model]).exception)


def test_invalid_file_gives_one_line_error_without_torch(tmp_path):
    (tmp_path / "bad.tsv").write_text("Ada\tB-PER\nwrote\n")
    code = "import sys; sys.modules['torch'] = None; from ner_core.cli import main; main()"
    command = [sys.executable, "-c", code, "train", "bad.tsv", "--out", "model"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    assert process.stderr.startswith("Error: bad.tsv, line 2") and process.stderr.count("\n") == 1


def test_adaptation_replaces_or_extends_types(news):
    source = ner_core.load(FIXTURE)
    options = {"source": source, "epochs": 12, "quiet": True}
    extended = ner_core.train(map_labels(news["train"][:200], {"LOC": "LOC", "MISC": "OTHER"}), **options)
    assert extended.labels == ["LOC", "MISC", "ORG", "OTHER", "PER"]
    source_f1 = source.evaluate(news["test"]).types["PER"].f1
    assert extended.evaluate(news["test"]).types["PER"].f1 > source_f1 - 0.05
    options["epochs"] = 1
    renamed = map_labels(news["train"][:50], {"PER": "NAME"})
    assert ner_core.train(renamed, **options).labels == ["NAME"]
    assert ner_core.train(renamed, keep_types=True, **options).labels == ["LOC", "MISC", "NAME", "ORG", "PER"]


def test_unseen_word_gets_pretrained_vector(news):
    featurizer = ner_core.train(news["train"][:20], epochs=1, quiet=True).model.featurizer
    columns = featurizer.encode([Sentence(("phosphatase",))]).columns
    assert columns["word_ids"].table.tolist() == [0] and columns["word_vectors"].table.any()


def test_train_and_evaluate_take_python_splits_and_reader_options(news):
    def convert_split(sentences):
        return [{"words": sentence.tokens, "gold": sentence.tags} for sentence in sentences]

    sizes = {"train": ("train", 20), "validation": ("dev", 7), "test": ("test", 5)}
    datasets = {key: convert_split(news[split][:size]) for key, (split, size) in sizes.items()}
    tagger = ner_core.train(datasets, epochs=1, quiet=True, tag_column="gold")
    assert (tagger.origin.train_size, tagger.origin.dev_size) == (20, 7)
    assert tagger.evaluate(datasets, tag_column="gold") == tagger.evaluate(news["test"][:5])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "huge"}, "got 'huge'"),
        ({"epochs": 0}, "epochs"),
        ({"transfer": "tl-a"}, "need a `source`"),
        ({"source": FIXTURE, "transfer": "tl-z"}, "tl-z"),
        ({"source": FIXTURE, "vectors": "none"}, "omit `model` and `vectors`"),
        ({"source": "absent"}, "no such model"),
        ({"vectors": "absent.bin"}, "no such vectors"),
        ({"device": "tpu"}, "device"),
        ({"sentences": []}, "no sentences"),
        ({"sentences": ["text"]}, "record 1: a record must be"),
        ({"sentences": [Sentence(("a",))] * 9}, "0 entity types"),
    ],
)
def test_train_error_names_invalid_argument(options, cause, news):
    with pytest.raises(InputError, match=cause):
        ner_core.train(**{"sentences": news["train"][:20]} | options)


def test_train_reports_single_sentence_and_similar_types(tmp_path, capsys):
    path = tmp_path / "train.conll"
    path.write_text("Tor B-PER\nmet O\nIda B-Per\nin O\nVik B-LOC\nand O\nUlm B-LCO\n")
    with pytest.raises(InputError, match="an empty line ends each sentence"):
        ner_core.train(path)
    assert re.findall(r"(\w+) and (\w+) are trained as separate", capsys.readouterr().err) == [
        ("LCO", "LOC"),
        ("PER", "Per"),
    ]


def test_train_command_prints_output_directory_last(tmp_path):
    (tmp_path / "train.conll").write_text("Ann B-PER\nsings O\n\nBob B-PER\nruns O\n\n" * 10)
    command = [*NER, "train", "train.conll", "--out", "model", "--epochs", "1"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert process.stderr.splitlines()[-1] == b"Saved in model."


def test_commands_accept_names_that_start_with_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (NEWS / "dev.tsv").copy("~labels.tsv")
    ner_core.load(FIXTURE).save("~model")
    assert (tmp_path / "~model").is_dir()
    assert CliRunner().invoke(app, ["evaluate", str(FIXTURE), "~labels.tsv"]).exit_code == 0
    result = CliRunner().invoke(app, ["train", "~labels.tsv", "--out", "~/~model"])
    assert isinstance(result.exception, InputError) and "Read" not in result.stderr
