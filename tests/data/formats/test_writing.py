"""Reading what was written gives the same entities, in every output format."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_support import get_entities

import ner_core
from ner_core.data.prediction import Prediction
from ner_core.data.reader_options import OUTPUT_FORMATS
from ner_core.data.tag_scheme import tags_to_spans
from ner_core.data.types import Entity, Sentence
from ner_core.errors import InputError

WORDS = st.sampled_from(
    [
        "Tor",
        "Zoë",
        "林安",
        "🎉",
        "#",
        "#tag",
        '"',
        '""',
        "O",
        "B-X",
        "word",
        "1",
        "a,b",
        "{",
        "[",
        "<b>",
        "|",
        "root",
    ]
) | st.text(st.characters(categories=["Lu", "Ll", "Lo", "Nd", "P", "Sm", "So"]), min_size=1, max_size=4)
GAPS = st.sampled_from(["", " ", " ", " ", "  ", "\n", "\r\n", "\t", "\xa0", ". " + "and so on. " * 60])
LABELS = st.sampled_from(["PER", "ORG", "First Name", "net-amount", "人名", "NP", "B"])


@st.composite
def draw_prediction(draw):
    text, entities = draw(GAPS), []
    for word, label, gap in draw(
        st.lists(st.tuples(WORDS, st.none() | LABELS, GAPS), min_size=1, max_size=6)
    ):
        if label:
            word += draw(st.sampled_from(["", " Ek", "\nEk"]))
            entities.append(Entity(len(text), len(text) + len(word), word, label, 0.5))
        text += word + gap
    return Prediction(text, entities, {"id": draw(st.integers(0, 1))})


@st.composite
def draw_sentence(draw):
    tags = st.just("O") | st.builds("{}-{}".format, st.sampled_from("BI"), LABELS)
    rows = draw(st.lists(st.tuples(WORDS, tags), min_size=1, max_size=6))
    return Sentence(tuple(token for token, _ in rows), tags_to_spans(tag for _, tag in rows))


def remove_spaces(entities):
    return [("".join(entity.text.split()), entity.label) for entity in entities]


@pytest.mark.parametrize("to", OUTPUT_FORMATS)
def test_written_entities_are_read_back(to, tmp_path):
    @settings(max_examples=100)
    @given(
        st.lists(draw_prediction(), min_size=1, max_size=3)
        | st.lists(draw_sentence(), min_size=1, max_size=3)
    )
    def check_round_trip(items):
        expected = [entity for item in items for entity in item.entities]
        for _ in range(2):  # the second pass writes the sentences that the first one read
            ner_core.write(items, tmp_path / "output", to=to)
            previous, items = items, ner_core.read(tmp_path / "output")
            actual = [entity for sentence in items for entity in sentence.entities]
            if to == "conll":  # it stores tokens, not the text between them
                assert remove_spaces(actual) == remove_spaces(expected)
            else:
                assert actual == expected
            if to in ("conll", "jsonl") and isinstance(previous[0], Sentence):
                assert items == previous

    check_round_trip()


def test_subset_of_sentences_is_written_without_rest_of_text(tmp_path):
    sentences = ner_core.read(
        [("Tor ran home. " * 100, [(start, start + 3, "PER") for start in range(0, 1400, 14)])]
    )
    ner_core.write([*sentences[3:5], sentences[9]], tmp_path / "a.jsonl")
    actual = ner_core.read(tmp_path / "a.jsonl")
    assert [sentence.text for sentence in actual] == ["Tor ran home. Tor ran home.", "Tor ran home."]
    assert get_entities(actual) == [("Tor", "PER")] * 3


def test_label_studio_task_has_fields_and_prediction(tmp_path):
    prediction = Prediction("🎉 Tor", [Entity(2, 5, "Tor", "PER", 0.75)], {"id": 7})
    ner_core.write([prediction, Prediction("", [])], tmp_path / "tasks.json", to="label-studio")
    value = {"start": 2, "end": 5, "text": "Tor", "labels": ["PER"]}
    result = {"id": "e1", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
    expected = {"model_version": "ner-core", "score": 0.75, "result": [result | {"score": 0.75}]}
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    assert tasks == [{"data": {"id": 7, "text": "🎉 Tor"}, "predictions": [expected]}]


def test_write_compresses_by_suffix(tmp_path):
    sentences = ner_core.read([(["Tor"], ["B-PER"])])
    ner_core.write(sentences, tmp_path / "a.conll.gz", to="conll")
    assert (tmp_path / "a.conll.gz").read_bytes()[:2] == b"\x1f\x8b"
    assert ner_core.read(tmp_path / "a.conll.gz") == sentences


@pytest.mark.parametrize(
    ("item", "to", "cause"),
    [
        (Prediction("a", [Entity(0, 1, "a", "x\ty")]), "conll", "cannot be written as a CoNLL tag"),
        (Prediction("a \ud83d", []), "spacy", "surrogate"),
        ("a", "jsonl", "expected results of `read` or `tag`"),
        (Prediction("a", []), "xml", "`to` must be one of"),
    ],
)
def test_failed_write_keeps_existing_file(item, to, cause, tmp_path):
    (tmp_path / "output").write_text("previous")
    with pytest.raises(InputError, match=cause):
        ner_core.write([item], tmp_path / "output", to=to)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]
