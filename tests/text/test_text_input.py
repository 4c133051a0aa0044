"""The forms in which texts reach the tagger: lines, JSON Lines, dicts, data frames and streams."""

import json
import textwrap
from io import BytesIO
from itertools import count, islice, repeat
from pathlib import Path

import pandas as pd
import pytest
from support import PARAGRAPH
from typer.testing import CliRunner

import ner_core
from ner_core import InputError
from ner_core.cli import app
from ner_core.data import lines, texts

MODEL = Path(__file__).parents[1] / "fixtures" / "model-1"
TEXTS = ["Vreno Early scored twice for Real Ulvolm .", "Fog closed\nOltie Eskira Airport \ud83d ."]


@pytest.fixture(scope="module")
def tagger():
    return ner_core.load(MODEL)


def read_texts(content, text_field=None):
    batches = lines.read_text_batches(BytesIO(content), "in.txt", text_field)
    return (record.text for batch in batches for record in batch)


def test_read_text_batches_accepts_bom_and_any_line_end():
    assert list(read_texts("\ufeffa\r\n\r\nb\u2028c\nlast".encode())) == ["a", "", "b\u2028c", "last"]


@pytest.mark.parametrize("bad_line", [b"caf\xe9\n", b"x" * 11, "a\n".encode("utf-16-le")])
def test_read_text_batches_yields_lines_before_bad_one(bad_line, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 10)
    actual = read_texts(b"fine\n" + bad_line)
    assert next(actual) == "fine"
    with pytest.raises(InputError, match=r"in\.txt, line 2"):
        next(actual)


@pytest.mark.parametrize("line", ["[1] Ek et al.", "{braces} stay", '"Quoted," she said.', "12"])
def test_read_text_batches_keeps_text_that_resembles_json(line):
    assert list(read_texts(line.encode())) == [line]


@pytest.mark.parametrize("first_line", ["", "// exported today", "# notes", "```jsonl"])
def test_read_text_batches_detects_json_lines_after_comment(first_line):
    assert list(read_texts(f'{first_line}\n{{"text": "a"}}'.encode())) == [first_line, "a"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('{"id": 1, "body": "a"}', r"line 1: there is no field 'text' in \['id', 'body'\].*--text-field"),
        ('{"text": "a"}\n{"text": 7}', "line 2: the field 'text' must be a string"),
        ('{"text": "a"}\n{"text": "b', "line 2: .* not valid JSON"),
        ('{"text": "a"}\n["b"]', "line 2: .* not a JSON object"),
        ('[{"text": "a"}]', "line 1: .* one JSON object on each line"),
        ('{\n  "text": "a"\n}', "line 1: .* one JSON object on each line"),
    ],
)
def test_read_text_batches_rejects_json_without_text(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        list(read_texts(content.encode()))


def test_read_text_batches_warns_only_of_wrapped_lines(caplog):
    list(read_texts(PARAGRAPH.replace(". ", ".\n").encode()))
    assert not caplog.text
    list(read_texts(textwrap.fill(PARAGRAPH, 60).encode()))
    assert "look wrapped" in caplog.text


@pytest.mark.parametrize(("field", "options"), [("text", []), ("body", ["--text-field", "body"])])
def test_tag_command_reads_json_lines(field, options, tagger):
    content = "\n" + "".join(json.dumps({"id": "Esko Market", field: text}) + "\n" for text in TEXTS)
    result = CliRunner().invoke(app, ["tag", str(MODEL), *options], input=content)
    expected = [json.loads(prediction.to_json()) for prediction in tagger.tag(["", *TEXTS])]
    for record in expected[1:]:
        record |= {"id": "Esko Market", field: record["text"]}
    assert list(map(json.loads, result.stdout.splitlines())) == expected


def test_tag_command_renames_conflicting_fields():
    record = {"body": None, "text": "title", "entities": [1], "input_entities": 2}
    result = CliRunner().invoke(app, ["tag", str(MODEL), "--text-field", "body"], input=json.dumps(record))
    renamed = {"body": None, "input_text": "title", "input_input_entities": [1], "input_entities": 2}
    assert json.loads(result.stdout) == renamed | {"text": "", "entities": []}


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_tag_accepts_missing_values_and_keeps_pandas_index(dtype, tagger):
    frame = pd.DataFrame({"text": [None, TEXTS[0], float("nan")]}, index=[7, 3, 5], dtype=dtype)
    predictions = tagger.tag(frame)
    assert predictions == tagger.tag(frame["text"]) == tagger.tag(["", TEXTS[0], ""])
    expected = [{"row": 3, **vars(entity)} for entity in predictions[1].entities]
    predictions.sort(key=lambda prediction: prediction.text)
    assert expected and predictions.to_dataframe().to_dict("records") == expected


def test_to_dataframe_numbers_rows_of_list(tagger):
    assert set(tagger.tag(["", TEXTS[0]]).to_dataframe()["row"]) == {1}
    assert list(tagger.tag([]).to_dataframe()) == ["row", "start", "end", "text", "label", "confidence"]


@pytest.mark.parametrize("field", ["text", "body"])
def test_tag_reads_text_field_of_data_frames_and_dicts(field, tagger):
    options = {} if field == "text" else {"text_field": field}
    columns = {"id": [1, 2], field: TEXTS}
    records = [{"id": 1, field: text} for text in TEXTS]
    expected = tagger.tag(TEXTS)
    assert expected[0].entities
    for source in (pd.DataFrame(columns, dtype=object), columns, records):
        assert tagger.tag(source, **options) == list(tagger.stream(source, **options)) == expected
    assert tagger.tag(records[0], **options) == expected[0]


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (pd.DataFrame({"body": ["a"]}), r"no field 'text' in \['body'\].*text_field"),
        (pd.DataFrame({"text": ["a", 7]}), "text 2 must be a string"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "several columns"),
        ({"doc1": "a"}, "no field 'text'"),
        ([{"text": "a"}, {"body": "b"}], "record 2: there is no field 'text'"),
        (b"a", "text 1 must be a string, got bytes"),
    ],
)
def test_tag_rejects_source_without_text(source, expected_message, tagger):
    with pytest.raises(InputError, match=expected_message):
        tagger.tag(source)


def test_stream_treats_string_as_one_text(tagger):
    assert list(tagger.stream(TEXTS[0])) == [tagger.tag(TEXTS[0])]


def test_stream_yields_first_result_after_first_text(tagger):
    counter = count()
    next(tagger.stream(f"Text {number}" for number in counter))
    assert next(counter) == 1


def test_batch_stream_grows_batches_for_fast_source(monkeypatch):
    monkeypatch.setattr(texts, "monotonic", lambda: 0)
    batches = islice(texts.batch_stream(repeat("x" * 99)), 8)
    assert list(map(len, batches)) == [1, 4, 16, 64, 256, 1024, 4000, 4000]


def test_batch_stream_does_not_wait_for_slow_source(monkeypatch):
    monkeypatch.setattr(texts, "monotonic", count().__next__)
    assert list(map(len, islice(texts.batch_stream(repeat("x")), 5))) == [1] * 5
