import pytest

from ner_core.data.formats import read
from ner_core.data.sample import SAMPLE_DIRECTORY, SPLIT_SIZES, generate_files

LABELS = {"news": {"PER", "ORG", "LOC", "MISC"}, "gene": {"GENE"}, "protein": {"Protein"}}


def read_entities(corpus, split):
    return [
        entity
        for sentence in read(SAMPLE_DIRECTORY / corpus / f"{split}.tsv")
        for entity in sentence.entities
    ]


def test_committed_files_match_generator_output():
    committed = {
        path.relative_to(SAMPLE_DIRECTORY).as_posix(): path.read_text(encoding="utf-8")
        for path in SAMPLE_DIRECTORY.glob("*/*")
    }
    assert committed == generate_files()
    assert sum(map(len, committed.values())) < 400_000


def test_generate_files_depends_on_seed():
    assert generate_files(2)["news/train.tsv"] != generate_files()["news/train.tsv"]


@pytest.mark.parametrize("corpus", LABELS)
@pytest.mark.parametrize("split", SPLIT_SIZES)
def test_each_split_has_expected_size_and_labels(corpus, split):
    assert len(read(SAMPLE_DIRECTORY / corpus / f"{split}.tsv")) == SPLIT_SIZES[split]
    assert {entity.label for entity in read_entities(corpus, split)} == LABELS[corpus]


@pytest.mark.parametrize("corpus", LABELS)
@pytest.mark.parametrize("split", ["dev", "test"])
def test_held_out_splits_have_unseen_names(corpus, split):
    train_names = {entity.text for entity in read_entities(corpus, "train")}
    is_unseen = [entity.text not in train_names for entity in read_entities(corpus, split)]
    assert 0.25 < sum(is_unseen) / len(is_unseen) < 0.75


def test_news_has_very_short_sentences():
    assert {1, 2} <= {len(sentence.tokens) for sentence in read(SAMPLE_DIRECTORY / "news" / "test.tsv")}


@pytest.mark.parametrize("corpus", ["gene", "protein"])
def test_biology_corpora_split_at_hyphens(corpus):
    tokens = {
        token for sentence in read(SAMPLE_DIRECTORY / corpus / "train.tsv") for token in sentence.tokens
    }
    assert {token for token in tokens if "-" in token} == {"-"}


def test_gazetteers_partly_cover_news_entities():
    gazetteers = [
        path.read_text(encoding="utf-8").splitlines() for path in SAMPLE_DIRECTORY.glob("names/*.txt")
    ]
    assert len(gazetteers) == 11
    assert all(gazetteers)
    is_covered = [
        any(entity.text in names for names in gazetteers) for entity in read_entities("news", "test")
    ]
    assert 0.4 < sum(is_covered) / len(is_covered) < 0.8
