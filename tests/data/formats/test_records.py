"""JSON records: containers, offsets, and the exports of doccano, Label Studio and Prodigy."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_support import get_entities

from ner_core.data.formats import read
from ner_core.data.tokens import Splitter
from ner_core.errors import InputError

TEXT = "Tor Ek left Vik."
TOKENS = ["Tor", "Ek", "left", "Vik", "."]
TAGS = ["B-PER", "I-PER", "O", "O", "O"]
SPAN = {"start": 0, "end": 6, "label": "PER"}


def make_value(start, end, text, label="PER"):
    return {"start": start, "end": end, "text": text, "labels": [label]}


def make_annotation(start, end, text, **attributes):
    results = [{"type": "labels", "value": make_value(start, end, text)}, {"type": "choices", "value": {}}]
    return {"result": results, **attributes}


def make_task(*annotations, text=TEXT):
    return {"data": {"body": text}, "annotations": list(annotations)}


RECORDS = [
    {"tokens": TOKENS, "ner_tags": TAGS},
    {"text": TEXT, "words": TOKENS, "labels": ["PER", "PER", "O", "O", "O"]},
    {"text": TEXT, "label": [[0, 7, "PER"]]},
    {"tokens": TOKENS, "tags": ["NNP", "NNP", "VBD", "NNP", "."], "labels": TAGS},
    {"tokenized_text": TOKENS, "ner": [[0, 1, "PER"]]},
    {"data": TEXT, "label": [[0, 6, "PER"], [0, 6, "PER"]]},
    {"text": TEXT, "entities": [{"start_offset": 0, "end_offset": 6, "label": "PER"}], "relations": []},
    {"text": TEXT, "tokens": [{"text": "Tor"}], "spans": [SPAN], "answer": "accept"},
    {"text": TEXT, "tokens": TOKENS, "spans": [SPAN]},
    {"text": TEXT, "spans": [SPAN, SPAN | {"label": "ORG", "answer": "reject"}]},
    {"text": TEXT, "label": "positive", "entities": [{"start": 0, "end": 6, "entity": "PER"}]},
    {"text": TEXT, "entities": [{"start": 0, "end": 5, "type": "PER", "entity": "Tor Ek"}]},
    {"text": TEXT, "entities": [[0.0, "6", "PER"]]},
    {"text": TEXT, "entities": [SPAN | {"entity": "Q42"}]},
    {"text": TEXT, "label": [make_value(0, 6, "Tor Ek")]},
    [TEXT, {"entities": [[0, 6, "PER"]]}],
    {"classes": ["PER"], "annotations": [None, [TEXT, {"entities": [[0, 6, "PER"]]}]]},
    make_task(make_annotation(0, 6, "Tor Ek"), make_annotation(0, 7, "Tor Ek ")),
    make_task(make_annotation(0, 3, "Tor", was_cancelled=True), make_annotation(0, 6, "Tor Ek")),
    make_task(make_annotation(0, 3, "Tor"), make_annotation(0, 6, "Tor Ek", ground_truth=True)),
]


@pytest.mark.parametrize("record", RECORDS)
def test_each_record_is_read_from_each_container(read_records, record):
    line = json.dumps(record)
    for text in (
        f"\ufeff# notes\r\n{line}\r\n\r\n{line}",
        f"[{line},{line}]",
        json.dumps([record] * 2, indent=2),
    ):
        sentences = read_records(text)
        assert [sentence.tokens for sentence in sentences] == [tuple(TOKENS)] * 2
        assert get_entities(sentences) == [("Tor Ek", "PER")] * 2


def test_mixed_formats_keep_file_order(read_records):
    records = [{"text": "a", "spans": []}, {"tokens": ["b"], "ner_tags": ["O"]}, {"text": "c", "spans": []}]
    assert [sentence.text for sentence in read_records(*records)] == ["a", "b", "c"]


def test_labels_option_names_integer_tags_of_records(read_records):
    record = {"tokens": ["Tor", "ran"], "pos_tags": [0, 1], "ner_tags": [1, 0]}
    assert get_entities(read_records(record, labels=["O", "B-PER"])) == [("Tor", "PER")]


@pytest.mark.parametrize(
    ("record", "option", "value"),
    [
        ({"tokens": TOKENS, "tags": ["B-X", "I-X", "O", "O", "O"], "labels": TAGS}, "tag_column", "labels"),
        ({"tokens": ["Tor", "Ek"], "tags": ["PER", "PER"]}, "tag_column", "tags"),
        ({"text": TEXT, "spans": [SPAN], "entities": [[0, 3, "X"]]}, "tag_column", "spans"),
        ({"tokens": TOKENS, "entities": [{"start": 0, "end": 2, "type": "PER"}]}, "offsets", "tokens"),
        ({"tokens": TOKENS, "ner": [[0, 1, "PER"]]}, "offsets", "tokens-inclusive"),
        (
            {"data": {"a": "Tor Ek", "b": TEXT}, "annotations": [make_annotation(0, 6, "Tor Ek")]},
            "token_column",
            "b",
        ),
    ],
)
def test_ambiguous_record_is_refused_until_option_selects_reading(read_records, record, option, value):
    with pytest.raises(InputError) as caught:
        read_records(record, on_error="skip")
    assert f"`--{option.replace('_', '-')} {value}` (Python: `{option}={value!r}`)" in str(caught.value)
    assert get_entities(read_records(record, **{option: value})) == [("Tor Ek", "PER")]


def test_column_options_name_record_fields(read_records):
    record = {"body": TEXT, "gold": [SPAN]}
    assert get_entities(read_records(record, token_column="body", tag_column="gold")) == [("Tor Ek", "PER")]
    with pytest.raises(InputError, match='`tag_column` must be one of the fields "body, gold"'):
        read_records(record, token_column="body", tag_column="glod")


@pytest.mark.parametrize(("end", "is_cut"), [(3, True), (4, True), (5, True), (6, False)])
def test_span_that_ends_beside_digit_is_reported(end, is_cut, read_records, caplog):
    read_records({"text": "BRCA12 binds", "label": [[0, end, "GENE"]]})
    assert ("cut a word" in caplog.text) == is_cut


def test_span_inside_word_splits_token(read_records, caplog):
    [sentence] = read_records({"text": " antiCD4s  bind", "label": [[5, 8, "GENE"]]})
    assert sentence.tokens == ("anti", "CD4", "s", "bind")
    assert 'cut a word, such as "CD4"' in caplog.text
    assert sentence.raw == " antiCD4s  bind"
    assert sentence.places == ((1, 5), (5, 8), (8, 9), (11, 15))


def test_long_text_is_split_as_for_tagging_except_inside_span(read_records):
    text = "Tor ran home. " * 100
    sentences = read_records({"text": text, "label": [[8, 17, "ODD"], [1386, 1389, "PER"]]})
    assert get_entities(sentences) == [("home. Tor", "ODD"), ("Tor", "PER")]
    expected = list(Splitter.learn(sentences).sentences(text))
    assert [sentence.places for sentence in sentences[1:]] == [sentence.places for sentence in expected[2:]]


def test_quote_determines_offset_unit_of_each_task(read_records):
    tasks = [make_task(make_annotation(start, start + 3, "Tor"), text="🙂🙂 Tor ran") for start in (3, 5, 9)]
    assert get_entities(read_records(*tasks)) == [("Tor", "PER")] * 3


OFFSET_COUNTERS = {
    "code-points": len,
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "code-points-lf": lambda text: len(text.replace("\r\n", "\n")),
    "utf-16-lf": lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
}


def test_inferred_offset_unit_is_correct_or_refused(read_records):
    words = st.lists(st.sampled_from(["🎉", "🎉🎉", "\r\n", "at", "Vik", "Zoë", "Tolmark"]), max_size=6)

    @settings(max_examples=200)
    @given(st.sampled_from(list(OFFSET_COUNTERS)), st.lists(st.tuples(words, words), min_size=1, max_size=4))
    def check_unit(unit, contexts):
        records = []
        for before, after in contexts:
            prefix = " ".join([*before, ""])
            start = OFFSET_COUNTERS[unit](prefix)
            records.append({"text": " ".join([prefix + "Ek", *after]), "label": [[start, start + 2, "PER"]]})
        expected = [("Ek", "PER")] * len(records)
        assert get_entities(read_records(*records, offsets=unit)) == expected
        try:
            assert get_entities(read_records(*records)) == expected
        except InputError as error:
            assert "--offsets" in error.cause and '"Ek"' in error.cause

    check_unit()


def test_format_determines_offset_unit_without_word_boundaries(read_records):
    record = {"text": "🎉林安在青河市", "label": [[2, 4, "PER"]]}
    with pytest.raises(InputError, match=r'(?s)--offsets code-points.*"安在".*--offsets utf-16.*"林安"'):
        read_records(record)
    assert get_entities(read_records(record | {"Comments": []})) == [("林安", "PER")]
    assert get_entities(read_records(record, format="doccano")) == [("林安", "PER")]
    assert get_entities(read_records([record["text"], {"entities": [[1, 3, "PER"]]}])) == [("林安", "PER")]


def test_inclusive_ends_are_inferred_from_several_spans(read_records):
    record = {"text": TEXT, "entities": [[0, 5, "PER"], [12, 14, "LOC"]]}
    assert get_entities(read_records(record, record)) == [("Tor Ek", "PER"), ("Vik", "LOC")] * 2


def test_single_token_span_shows_inclusive_token_indices(read_records):
    record = {"tokens": TOKENS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]}
    assert get_entities(read_records(record)) == [("Tor Ek", "PER"), ("Vik", "LOC")]


def test_doccano_unannotated_tail_needs_option(read_records, caplog):
    labelled, empty = ({"text": TEXT, "label": spans, "Comments": []} for spans in ([[0, 6, "PER"]], []))
    checked = [labelled, empty, *[labelled] * 4]
    assert len(read_records(*checked, empty)) == 7
    assert "--empty-records skip" in caplog.text
    with pytest.raises(InputError, match=r"(?s)last 9 records.*--empty-records skip-trailing"):
        read_records(*checked, *[empty] * 9)
    for mode, expected_count in {"keep": 15, "skip-trailing": 6, "skip": 5}.items():
        assert len(read_records(*checked, *[empty] * 9, empty_records=mode)) == expected_count


def format_flat_export(rows, container):
    if container == "json":
        return json.dumps(rows, indent=2)
    output = io.StringIO()
    headings = sorted({key for row in rows for key in row})
    writer = csv.DictWriter(output, headings, quoting=csv.QUOTE_NONNUMERIC, delimiter=container)
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {key: json.dumps(value) if isinstance(value, list) else value for key, value in row.items()}
        )
    return output.getvalue()


@pytest.mark.parametrize("container", ["json", ",", "\t"])
def test_label_studio_flat_export_groups_annotations_by_task(read_content, container):
    def make_row(task_id, text, annotation_id, **controls):
        return {
            "id": task_id,
            "body": text,
            "source": "mail",
            "annotator": 1,
            "annotation_id": annotation_id,
        } | controls

    controls = {"who": [make_value(2, 8, "Tor Ek")], "where": [make_value(14, 17, "Vik", "LOC")]}
    rows = [
        make_row(1, f"\n {TEXT}", 1, **controls),
        make_row(2, "Checked, with no entity.", 2, mood="calm"),
        make_row(3, "Never opened.", None),
        make_row(1, f"\n {TEXT}", 3, **controls),
    ]
    sentences = read_content(format_flat_export(rows, container))
    assert [sentence.text for sentence in sentences] == [f"\n {TEXT}", "Checked, with no entity."]
    assert get_entities(sentences) == [("Tor Ek", "PER"), ("Vik", "LOC")]
    assert get_entities(read_content(format_flat_export(rows, container), tag_column="where")) == [
        ("Vik", "LOC")
    ]
    with pytest.raises(InputError, match="must name a control"):
        read_content(format_flat_export(rows, container), tag_column="wehre")
    rows.append(make_row(1, f"\n {TEXT}", 4))
    with pytest.raises(InputError, match="annotations disagree"):
        read_content(format_flat_export(rows, container))
    assert len(read_content(format_flat_export(rows, container), on_error="skip")) == 1


def test_label_studio_predictions_are_read_only_from_named_import_file(read_records, tmp_path):
    task = {"data": {"text": TEXT}, "predictions": [make_annotation(0, 6, "Tor Ek")]}
    with pytest.raises(InputError, match=r"no labelled sentences.*nobody annotated"):
        read_records(task | {"annotations": []})
    assert get_entities(read_records(task)) == [("Tor Ek", "PER")]
    with pytest.raises(InputError, match="no labelled sentences"):
        read(tmp_path)


@pytest.mark.parametrize("marker", [{"_is_binary": True}, {"_view_id": "ner"}])
def test_prodigy_binary_records_are_skipped(read_records, marker, caplog):
    binary = {"text": TEXT, "spans": [SPAN], "answer": "accept"} | marker
    assert len(read_records(binary, {"text": "a", "answer": "accept", "_view_id": "ner_manual"})) == 1
    assert "binary records, which do not mark every entity: 1" in caplog.text
    with pytest.raises(InputError, match="left out binary records"):
        read_records(binary)


def test_prodigy_merges_one_annotator_and_compares_several(read_records):
    first = {"text": TEXT, "_input_hash": 7, "spans": [SPAN], "answer": "accept", "_annotator_id": "set-ann"}
    second = first | {"spans": [{"start": 12, "end": 15, "label": "LOC"}]}
    assert get_entities(read_records(first, second)) == [("Tor Ek", "PER"), ("Vik", "LOC")]
    assert len(read_records(first, first | {"_annotator_id": "set-bo"})) == 1
    with pytest.raises(InputError, match="annotations disagree"):
        read_records(first, second | {"_annotator_id": "set-bo"})


def test_skipped_records_are_counted(read_records, caplog):
    records = [{"text": TEXT, "answer": answer} for answer in ("accept", "reject", "ignore")]
    assert len(read_records(*records, make_task(), {"text": " ", "label": []})) == 1
    for message in ("rejected or ignored records: 2", "nobody annotated: 1", "empty records: 1"):
        assert message in caplog.text


def test_overlaps_longest_matches_greedy_reference(read_records):
    @given(st.sets(st.tuples(st.integers(0, 12), st.integers(1, 6)), min_size=1, max_size=8))
    def check_spans(ranges):
        expected = []
        for start, length in sorted(ranges, key=lambda item: (-item[1], item[0])):
            if all(start >= end or start + length <= first for first, end in expected):
                expected.append((start, start + length))
        record = {"text": "林" * 20, "entities": [[start, start + length, "X"] for start, length in ranges]}
        [sentence] = read_records(record, overlaps="longest")
        assert [(entity.start, entity.end) for entity in sentence.entities] == sorted(expected)

    check_spans()


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"text": "a", "label": []', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("3", "must be a JSON object"),
        ({"body": TEXT}, 'needs "tokens" or "text".*--token-column'),
        ({"tokens": ["a"]}, "no ner_tags"),
        ({"tokens": ["a", "b"], "ner_tags": ["O"]}, "2 tokens but 1 tags"),
        ({"tokens": ["a", None], "ner_tags": ["O", "O"]}, "cannot be one of the tokens"),
        ({"tokens": ["a", ""], "ner_tags": ["O", "O"]}, "token 2 is empty"),
        ({"tokenized_text": ["a"], "ner": [[0, 1, "X"]]}, "not a range of the text"),
        ({"text": TEXT, "label": ["happy"]}, "cannot be one of the spans"),
        ({"text": TEXT, "label": [[0, 1.5, "PER"]]}, "integer start and end"),
        ({"text": TEXT, "label": [[0, 99, "PER"]]}, "has 16 characters"),
        ({"text": TEXT, "label": [[3, 4, "PER"]]}, "covers no text"),
        ({"text": TEXT, "label": [[-3, 4, "PER"]]}, "covers no text"),
        ({"text": TEXT, "label": [[0, 6, "PER"], [4, 6, "LOC"]]}, "overlap.*--overlaps longest"),
        ({"text": "\ud83d", "label": []}, "surrogate"),
        (make_task(make_annotation(1, 4, "Tor")), 'covers "or ", not "Tor"'),
        (make_task(make_annotation(0, 3, "Tor"), make_annotation(0, 6, "Tor Ek")), "disagree"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_record_is_refused_or_skipped(read_records, record, cause, caplog):
    with pytest.raises(InputError, match=cause) as caught:
        read_records(RECORDS[2], record, RECORDS[2])
    assert caught.value.line == 2
    assert len(read_records(RECORDS[2], record, RECORDS[2], on_error="skip")) == 2
    assert "invalid records: 1" in caplog.text


def test_error_in_json_array_names_line_of_record(read_records):
    with pytest.raises(InputError, match="line 6: the record needs"):
        read_records(json.dumps([{"text": "a", "label": []}, {}], indent=1))
    with pytest.raises(InputError, match="ends before its array does"):
        read_records('[{"text": "a", "label": []},', on_error="skip")


def test_any_record_is_read_or_refused(read_records):
    keys = [
        "text", "tokens", "ner_tags", "label", "spans", "data", "annotations", "result", "start", "end",
        "ner", "answer", "annotation_id", "passages", "id",
    ]  # fmt: skip
    values = st.recursive(
        st.sampled_from([None, True, 0, 2, 1.5, "", "O", "a b", SPAN, [0, 1, "X"]]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=3),
        max_leaves=5,
    )

    @settings(max_examples=300)
    @given(
        st.sampled_from([item for item in RECORDS if isinstance(item, dict)]), st.sampled_from(keys), values
    )
    def check_record(record, key, value):
        try:
            assert all(sentence.tokens for sentence in read_records(record | {key: value}))
        except InputError as error:
            assert error.file

    check_record()
