"""Which sentences and documents each entry point trains on, chooses by and scores."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import ner_core
from ner_core.cli import app
from ner_core.data import splits
from ner_core.data.corpus import Corpus
from ner_core.data.directory import match_splits
from ner_core.data.tag_scheme import Span
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.files import hash_json
from ner_core.invoices.ground_truth import LabelledDocument, exclude_test_rows, read_ground_truth

MODEL = Path(__file__).parents[1] / "fixtures" / "model-1"
DATA = Path(__file__).parents[3] / "shared" / "data"


def make_words(count, prefix="w"):
    return [f"{prefix}{index}" for index in range(count)]


def write_sentences(path, words):
    """Write one sentence for each of `words`, which is its first token and its entity."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{word}\tB-PER\n.\tO\n\n" for word in words))
    return path


def write_brat(path, word):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".txt").write_text(f"{word} ran.")
    path.write_text(f"T1\tPER 0 {len(word)}\t{word}\n")


def get_words(sentences):
    return [sentence.tokens[0] for sentence in sentences]


def get_corpus_words(path):
    return [get_words(Corpus(str(path)).split(name)) for name in ("train", "dev", "test")]


def get_trained_words(tagger):
    return set(tagger.model.featurizer.features["characters"].characters) - {"."}


@pytest.fixture
def directory(tmp_path):
    """Each sentence is one letter, so that a model's characters show what it was trained on."""
    for name, words in {
        "train.tsv": "abcdx",
        "batch2.tsv": "efy",
        "dev.tsv": "uy",
        "test.tsv": "vwx",
    }.items():
        write_sentences(tmp_path / "data" / name, words)
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, {"train"}) for name in ("eng.train", "wnut17train.conll", "TrainingData.json", "TRAIN")),
        *((name, {"dev"}) for name in ("devel.tsv", "eng.testa", "val_2.csv", "validation-0.jsonl")),
        *((name, {"test"}) for name in ("eng.testb", "testset.txt", "nerTest.txt", "holdout.conll")),
        *((name, set()) for name in ("constraints.txt", "medical_devices.txt", "latest.tsv", "invalid.tsv")),
    ],
)
def test_match_splits_uses_whole_words(name, expected):
    assert match_splits(name) == expected


def test_train_uses_no_dev_or_test_sentence_of_directory(directory, caplog):
    assert get_trained_words(ner_core.train(directory, epochs=1, quiet=True)) == set("abcdef")
    assert "train: batch2.tsv, train.tsv; dev: dev.tsv; test: test.tsv" in caplog.text
    assert "also in test: 1" in caplog.text


@pytest.mark.parametrize(
    ("dev", "expected"), [(None, "abcdef"), (".", "abcdef"), ("dev.tsv", "abcdef"), ("batch2.tsv", "abcd")]
)
def test_train_command_uses_no_dev_or_test_sentence(dev, expected, directory, tmp_path):
    arguments = ["train", str(directory), "--out", str(tmp_path / "model"), "--epochs", "1"]
    if dev:
        arguments += ["--dev", str(directory / dev)]
    result = CliRunner().invoke(app, arguments)
    assert f"Dev: {3 if dev == 'batch2.tsv' else 2} sentences" in result.stderr
    assert get_trained_words(ner_core.load(tmp_path / "model")) == set(expected)


def test_train_rejects_dev_equal_to_training_data(directory):
    with pytest.raises(InputError, match="also in the dev set"):
        ner_core.train(directory / "train.tsv", directory / "train.tsv")


def test_evaluate_scores_test_split_of_directory_else_dev(directory):
    result = CliRunner().invoke(app, ["evaluate", str(MODEL), str(directory), "--json"])
    assert json.loads(result.stdout)["support"] == 3
    (directory / "test.tsv").unlink()
    assert ner_core.load(MODEL).evaluate(directory).support == 2
    (directory / "dev.tsv").unlink()
    with pytest.raises(InputError, match="no test or dev file"):
        ner_core.load(MODEL).evaluate(directory)
    (directory / "train.tsv").rename(directory / "batch1.tsv")
    assert ner_core.load(MODEL).evaluate(directory).support == 8


def test_read_warns_when_it_merges_splits(directory, caplog):
    assert len(ner_core.read(directory)) == 13
    assert "merges its splits (dev, test, train)" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ("train.tsv", "valid.tsv", "test.tsv"),
        ("eng.train", "eng.testa", "eng.testb"),
        ("constraints.txt", "dev.txt", "test.txt"),
        ("train/test_results.tsv", "development/a.tsv", "test/a.tsv"),
    ],
)
def test_corpus_assigns_files_by_name(names, tmp_path):
    for name, word in zip(names, "abc", strict=True):
        write_sentences(tmp_path / name, word)
    assert get_corpus_words(tmp_path) == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize(
    "names", [("constraints.txt", "b.txt"), ("train.txt", "batch2.txt"), ("medical_devices.txt",)]
)
def test_corpus_uses_every_file_and_holds_out_missing_splits(names, tmp_path):
    for name in names:
        write_sentences(tmp_path / name, make_words(20, name))
    train, dev, test = get_corpus_words(tmp_path)
    assert sorted(train + dev + test) == sorted(word for name in names for word in make_words(20, name))
    assert (len(dev), len(test)) == (2 * len(names), 4 * len(names))


def test_corpus_holds_out_no_copy_of_training_sentence(tmp_path):
    words = [*make_words(40, "é"), *make_words(40, "e\u0301"), *make_words(40, "é")]
    corpus = Corpus(str(write_sentences(tmp_path / "a.tsv", words)))
    train, dev, test = (
        {word.lstrip("ée\u0301") for word in get_words(corpus.split(name))} for name in splits.SPLIT_NAMES
    )
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (28, 4, 8, 40)


def test_read_splits_reports_unlabelled_files_and_rejects_faulty_ones(directory, caplog):
    (directory / "labels.txt").write_text("O\nB-PER\n")
    (directory / "dataset_info.json").write_text('{"version": 1}')
    write_sentences(directory / "old" / "a.tsv", "z")
    assert get_words(splits.read_splits(directory)["train"]) == list("efyabcd")
    assert all(name in caplog.text for name in ("labels.txt", "dataset_info.json", "old/a.tsv"))
    (directory / "batch3.tsv").write_text("Ada\tB-PER\nwrote\n")
    with pytest.raises(InputError, match=r"batch3\.tsv, line 2"):
        splits.read_splits(directory)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["blood_test.ann", "visit.ann"], {"train": ["a", "b"]}),
        (["test1.ann", "visit.ann"], {"train": ["b"], "test": ["a"]}),
        (["news_test.ann", "news_train.ann"], {"train": ["b"], "test": ["a"]}),
        (["v1/test/a.ann", "v1/train/blood_test.ann"], {"train": ["b"], "test": ["a"]}),
    ],
)
def test_read_splits_distinguishes_brat_document_names_from_splits(names, expected, tmp_path):
    for name, word in zip(names, "ab", strict=True):
        write_brat(tmp_path / name, word)
    assert {name: get_words(split) for name, split in splits.read_splits(tmp_path).items()} == expected


@pytest.mark.parametrize(
    ("name", "message"), [("train_dev.tsv", "two splits"), ("test.tsv", "only dev or test")]
)
def test_read_splits_rejects_directory_without_clear_training_file(name, message, tmp_path):
    write_sentences(tmp_path / name, "abc")
    with pytest.raises(InputError, match=message):
        splits.read_splits(tmp_path)


def test_split_train_dev_leaves_no_copy_in_training(news):
    train, dev = splits.split_train_dev(news["train"][:40] * 2, None, seed=0)
    train_tokens, dev_tokens = ({sentence.tokens for sentence in split} for split in (train, dev))
    assert dev and not train_tokens & dev_tokens
    assert train_tokens | dev_tokens == {sentence.tokens for sentence in news["train"][:40]}


@given(st.integers(1, 300), st.integers(0, 299), st.integers(0, 99))
def test_sentence_subsets_are_nested_and_have_an_entity(count, labelled_index, seed):
    sentences = [Sentence((word,)) for word in make_words(count)]
    labelled = replace(sentences[labelled_index % count], spans=(Span(0, 1, "PER"),))
    sentences[labelled_index % count] = labelled
    subsets = [set(splits.sample_sentences(sentences, percent, seed)) for percent in (1, 25, 50, 75, 100)]
    assert all(map(set.issubset, subsets, subsets[1:], strict=False))
    assert labelled in subsets[0] and labelled in splits.limit_sentences(sentences, 5)
    assert len(subsets[-1]) == count and abs(len(subsets[2]) - count / 2) <= 0.5


def test_draws_of_committed_runs_are_unchanged(news):
    assert splits.sample_subset(range(20), 25, seed=1) == [5, 9, 11, 17, 19]
    subset = splits.sample_sentences(news["train"], 10, seed=1)
    assert subset == splits.sample_subset(news["train"], 10, seed=1)


def test_held_out_dev_split_of_catalogue_corpus_is_unchanged(monkeypatch):
    if not (DATA / "sec-filings").exists():
        pytest.skip("the corpus is absent")
    monkeypatch.setenv("NER_DATA", str(DATA))
    assert (
        hash_json([sentence.tokens for sentence in Corpus("sec-filings").split("dev")]) == "4de786a47628187a"
    )


def test_invoice_splits_leave_no_copy_in_training(tmp_path):
    rows = ["document,invoice_number,split"]
    for index in range(42):  # each document is there twice, under two names
        (tmp_path / f"{index}.txt").write_text(f"Invoice {index // 2}")
        rows.append(f"{index}.txt,{index // 2},{'Test' if index == 0 else ''}")
    (tmp_path / "gold.csv").write_text("\n".join(rows))
    entries = exclude_test_rows(read_ground_truth(tmp_path / "gold.csv"))
    assert len(entries) == 40 and len(read_ground_truth(tmp_path / "gold.csv", split="test")) == 1
    for given_dev in (None, entries[:5]):
        train, dev = splits.split_documents(entries, given_dev, 0, LabelledDocument.hash_document)
        train_numbers, dev_numbers = (
            {entry.ground_truth["invoice_number"] for entry in split} for split in (train, dev)
        )
        assert (len(train_numbers), len(dev_numbers), len(train_numbers | dev_numbers)) == (17, 3, 20)
