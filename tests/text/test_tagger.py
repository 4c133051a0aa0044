"""Tagging, evaluating, saving and loading with a `Tagger`."""

import json
import shutil
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

import ner_core
from ner_core import InputError
from ner_core.data.lines import TextRecord
from ner_core.data.prediction import Prediction
from ner_core.data.tag_scheme import Span, spans_to_tags
from ner_core.data.types import Entity, Sentence
from ner_core.inference.predictor import Predictor
from ner_core.text import parallel
from ner_core.text.error_analysis import count_confusions

FIXTURE = Path(__file__).parents[1] / "fixtures" / "model-1"


@pytest.fixture(scope="module")
def tagger():
    return ner_core.load(FIXTURE)


@given(st.lists(st.text() | st.sampled_from(["Mr. Orvane 👩‍🔬 met Zoë Kelmouth.", "", " \t"]), max_size=5))
def test_tag_gives_exact_offsets_for_any_text(tagger, texts):
    predictions = tagger.tag(texts)
    assert [prediction.text for prediction in predictions] == texts
    for prediction in predictions:
        for entity in prediction.entities:
            assert prediction.text[entity.start : entity.end] == entity.text and 0 <= entity.confidence <= 1
        assert json.loads(prediction.to_json().encode("ascii"))["text"] == prediction.text


def test_stream_is_lazy_and_independent_of_chunk_size(tagger, news, monkeypatch, fp32):
    texts = [" ".join(sentence.text for sentence in news["test"][:60]), "", news["test"][0].text]
    expected = tagger.tag(texts)
    monkeypatch.setattr("ner_core.text.tagger.TOKENS_PER_CHUNK", 50)
    assert expected[0].entities
    assert list(islice(tagger.stream(texts[index % 3] for index in count()), 3)) == expected


def test_worker_processes_keep_results_and_order(tagger, news, monkeypatch, fp32):
    groups = [[*(sentence.text for sentence in news[split]), ""] for split in ("dev", "test")]
    groups += [[], ["Ilse"]]
    expected = [[tagger.tag(text) for text in group] for group in groups]
    monkeypatch.setattr(parallel, "MIN_CHARACTERS_PER_WORKER", 100)
    monkeypatch.setattr(parallel.loky, "cpu_count", lambda: 3)
    monkeypatch.setattr(parallel.torch, "get_num_threads", lambda: 3)
    batches = [list(map(TextRecord, group)) for group in groups]
    actual = [
        [
            Prediction(record["text"], [Entity(**entity) for entity in record["entities"]])
            for record in map(json.loads, lines)
        ]
        for lines in parallel.tag_batches(tagger, batches, Prediction.to_json)
    ]
    assert actual == expected


def test_evaluate_matches_seqeval(tagger, news):
    sentences = news["test"]
    predicted = [
        spans_to_tags(spans, len(sentence.tokens))
        for sentence, spans in zip(sentences, Predictor(tagger.model).predict_spans(sentences), strict=True)
    ]
    expected = f1_score([sentence.tags for sentence in sentences], predicted)
    assert 0 < tagger.evaluate(sentences).f1 == pytest.approx(expected)


def test_predict_tokenizes_raw_text_without_gold_spans(tagger, news):
    predictions = tagger.tag([sentence.text for sentence in news["test"]])
    entities = (entity for prediction in predictions for entity in prediction.entities)
    name = next(entity.text for entity in entities if " " not in entity.text)
    text = f"They met {name}esque people ."
    sentences = ner_core.read([(text, [(9, 9 + len(name), "PER")])])
    assert tagger.predict(sentences) == [tagger.tag(text).entities]


def test_saved_model_is_relocatable_and_never_overwritten(tagger, news, tmp_path):
    tagger.save(tmp_path / "saved")
    directory = (tmp_path / "saved").rename(tmp_path / "moved")
    assert ner_core.load(directory).evaluate(news["dev"]) == tagger.evaluate(news["dev"])
    assert {path.suffix for path in directory.iterdir()} == {".json", ".safetensors"}
    for existing_path in (directory, tmp_path, directory / "model.json", directory / "model.json" / "x"):
        with pytest.raises(InputError):
            tagger.save(existing_path)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURE.iterdir()))
@pytest.mark.parametrize("corruption", ["truncate", "flip", "delete"])
def test_load_refuses_corrupt_model(name, corruption, tmp_path):
    path = shutil.copytree(FIXTURE, tmp_path / "model") / name
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content if corruption == "flip" else content[:100])
    if corruption == "delete":
        path.unlink()
    with pytest.raises(InputError, match=r"damaged|not a model"):
        ner_core.load(path.parent)


def test_load_refuses_newer_format(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        ner_core.load(tmp_path)


def test_bundled_gene_tagger_finds_genes():
    prediction = ner_core.load("gene").tag("BRCA1 binds RAD51, and so blocks interleukin-2.")
    assert [entity.text for entity in prediction.entities] == ["BRCA1", "RAD51", "interleukin-2"]


def test_prediction_html_escapes_text():
    html = Prediction("<i>x</i> <b", [Entity(0, 8, "<i>x</i>", "<u>", 0.5)])._repr_html_()
    assert "&lt;i&gt;x&lt;/i&gt;" in html and "&lt;u&gt;" in html and html.endswith(" &lt;b</div>")


def test_count_confusions_classifies_each_error():
    sentence = Sentence(tuple("abcdef"), (Span(0, 1, "X"), Span(1, 3, "X"), Span(3, 4, "Y")))
    predicted = replace(sentence, spans=(Span(0, 1, "Y"), Span(1, 2, "X"), Span(5, 6, "Y"))).entities
    expected = [("X", "Y"), ("X", "(other edges)"), ("Y", "(nothing)"), ("(nothing)", "Y")]
    assert count_confusions([sentence], [predicted]) == dict.fromkeys(expected, 1)
