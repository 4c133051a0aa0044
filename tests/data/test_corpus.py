import os

import pytest
from test_splits import make_words, write_sentences

from ner_core.data.corpus import Corpus
from ner_core.errors import MissingResource
from ner_core.models.presets import PRESETS
from ner_core.study import profiles
from ner_core.study.tasks.text_task import TextTask


def test_corpus_hash_changes_after_edit_and_ignores_location(tmp_path):
    path = write_sentences(tmp_path / "a" / "data" / "labels.tsv", make_words(40))
    corpus = Corpus(str(path.parent))
    before = corpus.describe()
    assert Corpus(str((tmp_path / "a").copy(tmp_path / "b") / "data")).describe() == before
    stat = path.stat()
    path.write_text(path.read_text().replace("w10", "x10"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert corpus.describe() != before


def test_corpus_hash_changes_after_edit_behind_symlink(tmp_path):
    write_sentences(tmp_path / "storage" / "a.tsv", make_words(40))
    write_sentences(tmp_path / "corpus" / "test.tsv", ["x"])
    (tmp_path / "corpus" / "train").symlink_to(tmp_path / "storage")
    (tmp_path / "storage" / "cycle").symlink_to(tmp_path / "corpus")
    corpus = Corpus(str(tmp_path / "corpus"))
    before, train_count = corpus.describe(), len(corpus.split("train"))
    write_sentences(tmp_path / "storage" / "a.tsv", make_words(80))
    assert corpus.describe() != before
    assert len(corpus.split("train")) == 2 * train_count


def test_corpus_hash_changes_after_moving_file_between_splits(tmp_path):
    for name in ("dev/a.tsv", "test/b.tsv", "train/c.tsv", "train/d.tsv"):
        write_sentences(tmp_path / name, [name])
    before = Corpus(str(tmp_path)).describe()
    (tmp_path / "train" / "c.tsv").move_into(tmp_path / "test")
    assert Corpus(str(tmp_path)).describe() != before


@pytest.mark.parametrize(("source", "edited"), [("a.txt", "a.ann"), ("a.ann", "a.txt")])
def test_corpus_hash_changes_after_edit_of_brat_counterpart(source, edited, tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"Ilse met guest {index}.\n" for index in range(60)))
    (tmp_path / "a.ann").write_text("T1\tPER 0 4\tIlse\n")
    corpus = Corpus(str(tmp_path / source))
    before = corpus.describe()
    (tmp_path / edited).write_text(
        (tmp_path / edited).read_text().replace("PER", "ORG").replace("met", "saw")
    )
    assert corpus.describe() != before


def test_ontonotes_hash_changes_after_moving_file_between_genres(ontonotes):
    annotations = ontonotes / "train" / "data" / "english" / "annotations"
    before = Corpus(str(ontonotes)).describe()
    (annotations / "nw").rename(annotations / "tc")
    assert Corpus(str(ontonotes)).describe() != before


def test_ontonotes_corpus_uses_paper_settings(ontonotes):
    corpus = Corpus(str(ontonotes))
    assert corpus.name == "ontonotes"
    assert {entity.label for sentence in corpus.split("test") for entity in sentence.entities} == {
        "PERSON",
        "GPE",
    }
    model, _ = profiles.resolve_model("paper", "news", PRESETS["delayed-lstm"], TextTask(corpus))
    schedule = profiles.get_training_config("paper", "news", model, TextTask(corpus))
    characters = model.get_feature("characters")
    assert (characters.embedding_dim, characters.max_length, schedule.epochs, schedule.learning_rate) == (
        30,
        97,
        120,
        0.001,
    )


def test_ontonotes_split_includes_telephone_genre_on_request(ontonotes):
    annotations = ontonotes / "train" / "data" / "english" / "annotations"
    (annotations / "nw").copy(annotations / "tc")
    corpus = Corpus(str(ontonotes))
    assert len(corpus.split("train")) == 6
    assert len(corpus.split("train", include_telephone=True)) == 12


def test_only_quick_profile_falls_back_to_sample(monkeypatch):
    monkeypatch.delenv("NER_DATA", raising=False)
    profiles._is_available.cache_clear()
    sample = profiles.resolve_text_task("quick", "conll2003", "news")
    notes = profiles.resolve_model("quick", "news", PRESETS["early-cnn"], sample)[1]
    assert notes == ("quick profile", "generated sample", "no vectors for FastText")
    with pytest.raises(MissingResource, match="NER_DATA"):
        profiles.resolve_text_task("standard", "conll2003", "news").load_examples("train")
