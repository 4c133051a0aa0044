"""Parquet and DocBin, checked against pyarrow and spaCy."""

import io
import json
import pickle
import zlib

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reader_support import get_entities

import ner_core
from ner_core.data.formats import docbin, source
from ner_core.data.prediction import Prediction
from ner_core.data.types import Entity
from ner_core.errors import InputError


def serialize_parquet(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "columns",
    [
        {"tokens": [["Tor", "ran"]], "ner_tags": [["B-PER", "O"]]},
        {"text": ["Tor ran"], "entities": [[{"start": 0, "end": 3, "label": "PER"}]]},
        {"sentence_id": [1, 1], "word": ["Tor", "ran"], "tag": ["B-PER", "O"]},
    ],
)
def test_parquet_holds_records_or_tokens(read_content, columns):
    [sentence] = read_content(serialize_parquet(pa.table(columns)))
    assert (sentence.tokens, sentence.tags) == (("Tor", "ran"), ["B-PER", "O"])


def test_parquet_schema_names_integer_tags(read_content):
    features = {"ner_tags": {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}, "_type": "List"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"tokens": [["Tor", "ran"], ["x"]], "ner_tags": [[1, 0], [0, 0]]}, metadata=metadata)
    with pytest.raises(InputError, match=r"data\.txt: record 2: .*1 tokens but 2 tags"):
        read_content(serialize_parquet(table))
    assert get_entities(read_content(serialize_parquet(table), on_error="skip")) == [("Tor", "PER")]


@pytest.mark.parametrize("tokens", [["x" * 1000] * 200, ["x"] * 200_000, ["x" * 200_000]])
def test_parquet_decoded_size_is_limited(read_content, tokens, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 100_000)
    data = serialize_parquet(pa.table({"tokens": [tokens]}))
    assert len(data) < source.MAX_BYTES / 2
    with pytest.raises(InputError, match="uncompressed"):
        read_content(data)


class DirectoryCreator:
    """Creates `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


def test_embedded_pickle_is_not_loaded(read_content, tmp_path):
    payload = pickle.dumps(DirectoryCreator(tmp_path / "unpickled"))
    metadata = {"ARROW:extension:name": "arrow.py_extension_type", "ARROW:extension:metadata": payload}
    table = pa.table({"tokens": [["Tor"]], "ner_tags": [["B-PER"]]})
    table = table.append_column(pa.field("extra", pa.int8(), metadata=metadata), [pa.array([1], pa.int8())])
    assert get_entities(read_content(serialize_parquet(table))) == [("Tor", "PER")]

    ner_core.write(read_content("Tor B-PER\n"), tmp_path / "a.spacy", to="spacy")
    message = msgpack.unpackb(zlib.decompress((tmp_path / "a.spacy").read_bytes()))
    message["user_data"] = [{b"nd": True, b"kind": b"O", b"type": "|O", b"shape": [1], b"data": payload}]
    assert get_entities(read_content(zlib.compress(msgpack.packb(message)))) == [("Tor", "PER")]

    with pytest.raises(InputError, match="pickle"):
        read_content(payload)
    assert not (tmp_path / "unpickled").exists()


def test_truncated_binary_file_is_refused(read_content, tmp_path):
    ner_core.write(read_content("Tor B-PER\n"), tmp_path / "a.spacy", to="spacy")
    for data in ((tmp_path / "a.spacy").read_bytes(), serialize_parquet(pa.table({"text": ["a"]}))):
        with pytest.raises(InputError, match="truncated or corrupt"):
            read_content(data[:-9])


@pytest.fixture(scope="module")
def nlp():
    return pytest.importorskip("spacy").blank("en")


def test_string_ids_match_spacy(nlp):
    from spacy.strings import get_string_id
    from spacy.symbols import IDS

    assert docbin.RESERVED_IDS == IDS

    @given(st.text())
    def check_string(string):
        assert docbin.get_string_id(string) == get_string_id(string)

    check_string()


def test_docbin_written_by_spacy_is_read(nlp, read_content, caplog):
    from spacy.tokens import DocBin

    annotated, unannotated = nlp("  Tor  Ek met Vik's root\nnumber."), nlp("Never labelled")
    annotated.ents = [annotated.char_span(2, 9, "PERSON"), annotated.char_span(14, 17, "town")]
    [sentence] = read_content(DocBin(docs=[annotated, unannotated], store_user_data=True).to_bytes())
    assert sentence.text == annotated.text
    assert get_entities([sentence]) == [("Tor  Ek", "PERSON"), ("Vik", "town")]
    assert "missing entity annotation: 1" in caplog.text


def test_written_docbin_is_read_by_spacy(nlp, tmp_path):
    from spacy.tokens import DocBin

    text = " Tor \n Ek's root, antiCD4s 🎉 "
    entities = [Entity(1, 9, "Tor \n Ek", "PERSON"), Entity(22, 25, "CD4", "gene")]
    ner_core.write([Prediction(text, entities)], tmp_path / "a.spacy", to="spacy")
    [doc] = DocBin().from_disk(tmp_path / "a.spacy").get_docs(nlp.vocab)
    assert doc.text == text and doc.has_annotation("ENT_IOB", require_complete=True)
    assert [Entity(span.start_char, span.end_char, span.text, span.label_) for span in doc.ents] == entities
    assert ner_core.read([doc])[0].entities == entities
