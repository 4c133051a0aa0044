from random import Random

import pytest

from ner_core.files import hash_json
from ner_core.invoices import generator, locales
from ner_core.invoices.alignment import align_values
from ner_core.invoices.candidates import Candidate
from ner_core.invoices.document import Box
from ner_core.invoices.extraction import get_values
from ner_core.invoices.extractor import Extractor
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.generator import generate_invoice
from ner_core.invoices.generator.template import Template
from ner_core.invoices.generator.text_renderer import TextRenderer
from ner_core.invoices.ground_truth import read_ground_truth
from ner_core.invoices.scoring import compute_segment_recall, score_fields
from ner_core.invoices.segments import segment


@pytest.fixture(scope="module")
def clean_invoices():
    return list(generator.invoices("train", 200, scanned=0))


class OracleModel:
    """A candidate model that returns the annotated values of `invoices`."""

    fields = FIELDS

    def __init__(self, invoices):
        self.annotations = {invoice.document: invoice.annotations for invoice in invoices}

    def find_candidates(self, documents):
        return [
            [
                Candidate(entity.label, entity.text, 1.0, 1, Box(0, 0, 1, 1))
                for text_segment in segment(document)
                for entity in text_segment.to_sentence(self.annotations[document]).entities
            ]
            for document in documents
        ]


def test_output_is_pinned_to_version():
    """If this fails after a change to the generator, Faker or Babel, increment `VERSION`."""
    invoices = [generate_invoice(template_id) for template_id in range(40)]
    text_hash = hash_json(
        [(invoice.document.text, invoice.annotations, invoice.ground_truth) for invoice in invoices]
    )
    boxes = [word.box for invoice in invoices for _, word in invoice.document.words]
    box_hash = hash_json([[f"{coordinate:.1f}" for coordinate in box] for box in boxes])
    assert (generator.VERSION, text_hash, box_hash) == (2, "70beeefce012226f", "f85d63352261fd70")


def test_seed_determines_invoice():
    assert generate_invoice(5, 1) == generate_invoice(5, 1) != generate_invoice(5, 2)


def test_splits_share_no_template():
    template_ids = {
        split: [invoice.template_id for invoice in generator.invoices(split, 40, layouts=20)]
        for split in ("train", "dev", "test")
    }
    assert [len(ids) for ids in template_ids.values()] == [24, 6, 10]
    for split, ids in template_ids.items():
        assert set(map(generator.get_split, ids)) == {split}
    with pytest.raises(ValueError, match="multiple of 20"):
        generator.invoices("dev", layouts=30)


@pytest.mark.parametrize("language", locales.LANGUAGES)
def test_every_phrase_can_be_rendered(language):
    template = next(template for template in map(Template, range(999)) if template.language == language)
    renderer = TextRenderer(template, Random(0))
    values = dict.fromkeys(["rate", "base", "page", "pages", "start", "end", "iban"], "1")
    for section in ("labels", "sentences", "products"):
        phrases_by_key = locales.load_phrases(language, section)
        assert phrases_by_key.keys() == locales.load_phrases("en", section).keys()
        for phrases in phrases_by_key.values():
            assert all(
                renderer.fill_placeholders(phrase, **values) and phrase.encode("cp1252") for phrase in phrases
            )


def test_invoices_vary_in_language_kind_pages_and_fields(clean_invoices):
    assert {invoice.language for invoice in clean_invoices} == set(locales.LANGUAGES)
    assert len({invoice.kind for invoice in clean_invoices}) == 5
    assert any(len(invoice.document.pages) > 1 for invoice in clean_invoices)
    for field in ("iban", "due_date", "total_vat", "total_exclusive", "communication"):
        assert {bool(invoice.ground_truth[field]) for invoice in clean_invoices} == {True, False}


def test_word_boxes_are_inside_page(clean_invoices):
    for invoice in clean_invoices:
        for page in invoice.document.pages:
            for _, box in page.words:
                assert 0 <= box.left < box.right <= page.width and 0 <= box.top < box.bottom <= page.height


def test_extractor_with_oracle_model_recovers_ground_truth(clean_invoices):
    documents = [invoice.document for invoice in clean_invoices]
    predictions = map(get_values, Extractor(OracleModel(clean_invoices)).extract_fields(documents))
    scores = score_fields((invoice.ground_truth for invoice in clean_invoices), predictions)
    assert all(scores.types[field].f1 > 0.97 for field in FIELDS), str(scores)
    recall = compute_segment_recall(
        (segment(invoice.document), invoice.annotations) for invoice in clean_invoices
    )
    assert min(recall.values()) > 0.97


def test_ocr_noise_changes_words_and_keeps_annotations(clean_invoices):
    def get_annotation_lengths(invoice):
        return [(field, len(offsets)) for field, offsets in invoice.annotations]

    pairs = list(zip(generator.invoices("train", 20, scanned=1), clean_invoices, strict=False))
    assert any(noisy.document.text != clean.document.text for noisy, clean in pairs)
    for noisy, clean in pairs:
        assert get_annotation_lengths(noisy) == get_annotation_lengths(clean)


def test_saved_ground_truth_aligns_with_saved_pdfs(tmp_path, clean_invoices):
    invoices = clean_invoices[:8]
    rows = read_ground_truth(generator.save(invoices=invoices, folder=tmp_path))
    for row, invoice in zip(rows, invoices, strict=True):
        first_values = {field: values[0] for field, values in invoice.ground_truth.items() if values}
        assert score_fields([row.ground_truth], [first_values]).f1 == 1
        assert align_values(row.read_document(), row.ground_truth).missing_fields == ()
