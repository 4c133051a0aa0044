import pytest
from hypothesis import given
from hypothesis import strategies as st

from ner_core.invoices.document import Document, FieldAnnotation
from ner_core.invoices.generator import generate_invoice
from ner_core.invoices.phrases import NO_OFFSET
from ner_core.invoices.readers.plain_text import parse_text_pages
from ner_core.invoices.scoring import compute_segment_recall
from ner_core.invoices.segments import segment

PAGE = """\
Verlu Ltd                         Date:      1 May 2024
4 Mill Lane                       Due:       9 May 2024
Ixum

Order       Invoice no      Contact
77          A-1042          Jo

Total               EUR                 12.50

Bank        IBAN DE89 3704 0044
Branch      0532 0130 00
"""
DOCUMENT = Document(tuple(parse_text_pages(PAGE)))


def make_annotation(field, text):
    start = DOCUMENT.text.index(text)
    return FieldAnnotation(field, tuple(start + index for index, char in enumerate(text) if char != " "))


@pytest.mark.parametrize(
    "expected_text",
    [
        "Verlu Ltd\n4 Mill Lane\nIxum",
        "Due:\t9 May 2024",
        "Invoice no\nA-1042",
        "Total\tEUR\t12.50",
        "0044\n0532",
    ],
)
def test_segment_joins_value_and_label(expected_text):
    assert any(expected_text in text_segment.text for text_segment in segment(DOCUMENT))


def test_short_segment_is_extended_upwards():
    assert "Due:\t9 May 2024" in [text_segment.text for text_segment in segment(DOCUMENT, min_length=0)]
    assert any(
        "Date:\t1 May 2024\nDue:\t9 May" in text_segment.text
        for text_segment in segment(DOCUMENT, min_length=30)
    )


def test_annotations_become_character_spans_with_boxes():
    annotation = make_annotation("due_date", "9 May 2024")
    text_segment = next(
        text_segment for text_segment in segment(DOCUMENT) if text_segment.find_spans([annotation])
    )
    (entity,) = text_segment.to_sentence([annotation, annotation._replace(field="invoice_date")]).entities
    assert (entity.text, entity.label) == ("9 May 2024", "due_date")
    assert DOCUMENT.locate(text_segment.get_offsets(entity.start, entity.end)) == (1, (270, 12, 330, 22))


def test_segment_recall_counts_only_complete_values():
    annotations = [make_annotation("due_date", "9 May 2024")]
    segmentations = [segment(DOCUMENT), segment(DOCUMENT, min_length=0, max_length=8)]
    assert compute_segment_recall((segments, annotations) for segments in segmentations) == {"due_date": 0.5}


def test_segment_rejects_min_length_above_max_length():
    with pytest.raises(ValueError, match="min_length"):
        segment(DOCUMENT, min_length=9, max_length=8)


@given(st.integers(0, 999), st.integers(1, 200))
def test_segments_cover_every_character_with_its_offset(template_id, max_length):
    document = generate_invoice(template_id).document
    covered_offsets = set()
    for text_segment in segment(document, min_length=max_length // 4, max_length=max_length):
        assert 0 < len(text_segment.text) <= max_length
        for char, offset in zip(text_segment.text, text_segment.offsets, strict=True):
            assert char.isspace() if offset == NO_OFFSET else document.text[offset] == char
        covered_offsets.update(text_segment.offsets)
    assert covered_offsets - {NO_OFFSET} == {
        offset for offset, char in enumerate(document.text) if char != " "
    }


def test_segment_under_heading_omits_other_columns():
    page = "          Net       Tax       Gross\nRate A    10.00     2.10      12.10\n"
    assert "Gross\nRate A\t\t\t12.10" in [
        text_segment.text for text_segment in segment(Document(tuple(parse_text_pages(page))))
    ]
