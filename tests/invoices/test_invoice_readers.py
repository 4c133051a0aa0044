import io
import json
import sys

import pypdfium2 as pdfium
import pytest
from PIL import Image

from ner_core.errors import InputError
from ner_core.invoices.generator import generate_invoice
from ner_core.invoices.generator.canvas import Canvas, Column
from ner_core.invoices.generator.pdf_writer import render_pdf
from ner_core.invoices.readers import limits, ocr, read_document
from ner_core.invoices.segments import segment


def write_and_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_document(tmp_path / name)


def get_segment_texts(document):
    return [text_segment.text for text_segment in segment(document, min_length=0)]


def make_pdf(content, page="", trailer=""):
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return f"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 300]/Contents 4 0 R{font}{page}>>endobj
4 0 obj<</Length {len(content)}>>stream
{content}
endstream endobj
trailer<</Root 1 0 R{trailer}>>"""


def encode_image(image, image_format, **options):
    image.save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


@pytest.mark.parametrize("template_id", range(6))
def test_generated_pdf_round_trips(tmp_path, template_id):
    invoice = generate_invoice(template_id, scan_probability=0)
    document = write_and_read(tmp_path, "a.PDF", invoice.to_pdf())
    assert sorted(document.text.split()) == sorted(invoice.document.text.split())
    for (_, word), (_, expected_word) in zip(document.words[:5], invoice.document.words, strict=False):
        assert word.box == pytest.approx(expected_word.box, abs=3)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("matrix", "text_rotation"),
    [("1 0 0 1 0 0", 0), ("0 1 -1 0 400 0", 90), ("-1 0 0 -1 400 300", 180), ("0 -1 1 0 0 300", 270)],
)
def test_rotated_pdf_page_is_read_upright(tmp_path, matrix, text_rotation, rotate):
    content = f"{matrix} cm BT /F 10 Tf 20 200 Td (Amount due) Tj 150 0 Td (12.50) Tj ET"
    document = write_and_read(tmp_path, "a.pdf", make_pdf(content, f"/Rotate {rotate}"))
    assert "Amount due\t12.50" in get_segment_texts(document)
    assert document.pages[0].rotation == (text_rotation - rotate) % 360
    assert min(word.box.left for _, word in document.words) == pytest.approx(20, abs=1)


def test_segments_follow_word_positions_not_file_order(tmp_path):
    content = "BT /F 10 Tf 200 200 Td (9.99) Tj 0 -14 Td (1.50) Tj -180 14 Td (Total) Tj 0 -14 Td (Tax) Tj ET"
    assert {"Total\t9.99", "Tax\t1.50"} <= set(
        get_segment_texts(write_and_read(tmp_path, "a.pdf", make_pdf(content)))
    )


@pytest.mark.parametrize(
    "text_operators", ["5 Tc (INVOICE COPY)", "(I N V O I C E  C O P Y)", "1 Tc (INVOICE COPY)"]
)
def test_letter_spaced_words_are_joined(tmp_path, text_operators):
    document = write_and_read(tmp_path, "a.pdf", make_pdf(f"BT /F 12 Tf 20 200 Td {text_operators} Tj ET"))
    assert " ".join(get_segment_texts(document)).split() == ["INVOICE", "COPY"]


def test_text_file_keeps_columns_and_pages(tmp_path):
    document = write_and_read(tmp_path, "a.txt", "\ufeffNumber    Date\r\n17        1 May 2024\fTotal\t€ 5\n")
    assert {"Number\n17", "Date\n1 May 2024", "Total\t€ 5"} <= set(get_segment_texts(document))
    assert document.locate([len(document.text) - 1])[0] == 2


def test_json_phrase_box_is_split_among_words(tmp_path):
    page = {"width": 99, "height": 99, "words": [{"text": "NET 5", "box": [0, 0, 50, 9]}]}
    document = write_and_read(tmp_path, "a.json", json.dumps({"pages": [page]}))
    assert document.locate([4]) == (1, (40, 0, 50, 9))


ENCRYPTION_TRAILER = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"
INVALID_FILES = [
    ("a.pdf", make_pdf("", trailer=ENCRYPTION_TRAILER), "encrypted"),
    ("a.pdf", "%PDF-1.7 and no more", "damaged"),
    ("a.pdf", make_pdf(""), "no text"),
    ("a.pdf", "", "empty"),
    ("a.png", "not a picture", "damaged"),
    ("a.png", encode_image(Image.effect_noise((60, 60), 9), "PNG")[:500], "damaged"),
    ("a.docx", "PK", "must end in"),
    ("a.txt", b"caf\xe9", "UTF-8"),
    ("a.txt", "a\f" * 101, "100 pages"),
    ("a.json", "{\n]", "line 2"),
    ("a.json", "[" * 99999, "nested"),
    ("a.json", "[]", '"pages"'),
    ("a.json", '{"pages": [{"words": [{"text": "a", "box": [0, 0, NaN, 1]}]}]}', "word 1 of page 1"),
    ("a.json", '{"pages": [{"words": []}]}', "width"),
]


@pytest.mark.parametrize(
    ("name", "content", "cause"), INVALID_FILES, ids=[cause for _, _, cause in INVALID_FILES]
)
def test_invalid_file_error_names_file_and_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError) as error:
        write_and_read(tmp_path, name, content)
    assert error.value.file == tmp_path / name
    assert cause in str(error.value).removeprefix(str(tmp_path))


def test_missing_file_and_directory_are_rejected(tmp_path):
    for path, cause in ((tmp_path / "a.pdf", "no such file"), (tmp_path, "not a file")):
        with pytest.raises(InputError, match=cause):
            read_document(path)


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("BYTES", "a.pdf"),
        ("PAGES", "a.pdf"),
        ("CHARACTERS", "a.pdf"),
        ("PIXELS", "a.png"),
        ("PIXELS", "scan.pdf"),
    ],
)
def test_file_over_limit_is_rejected(tmp_path, monkeypatch, limit, name):
    monkeypatch.setattr(limits, f"MAX_{limit}", 0)
    content = (
        make_pdf("BT /F 9 Tf (a) Tj ET")
        if name == "a.pdf"
        else encode_image(Image.new("L", (9, 9)), name[-3:])
    )
    with pytest.raises(InputError, match=f"over 0 {limit.lower()}"):
        write_and_read(tmp_path, name, content)


def test_missing_ocr_extra_is_reported(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    monkeypatch.setattr(ocr, "LONG_SIDE_PIXELS", 50)
    ocr._load_engine.cache_clear()
    scan = encode_image(Image.new("L", (9, 9)), "PDF")
    with pytest.raises(InputError, match=r"a\.pdf.*\.\[ocr\]"):
        write_and_read(tmp_path, "a.pdf", scan)
    mixed = pdfium.PdfDocument(make_pdf("BT /F 9 Tf (Total) Tj ET").encode())
    mixed.import_pages(pdfium.PdfDocument(scan))
    mixed.save(tmp_path / "b.pdf")
    assert read_document(tmp_path / "b.pdf").text == "Total"
    assert "skipped page 2" in caplog.text


@pytest.mark.parametrize(("image_format", "angle"), [("PNG", 92), ("PDF", 180)])
def test_ocr_reads_rotated_scan(tmp_path, monkeypatch, image_format, angle):
    pytest.importorskip("rapidocr")
    monkeypatch.setattr(ocr, "LONG_SIDE_PIXELS", 800)
    canvas = Canvas(400, 300, 20, "Helvetica", 12, 1.4)
    canvas.draw_text(
        Column(20, 200), 40, "Thank you for your order\nPayment is due on receipt\n\nTotal amount"
    )
    canvas.draw_line(320, 40 + 3 * canvas.line_height, "184.50")
    image = pdfium.PdfDocument(render_pdf(canvas))[0].render(scale=2).to_pil()
    document = write_and_read(
        tmp_path,
        f"a.{image_format}",
        encode_image(image.rotate(angle, expand=True, fillcolor="white"), image_format),
    )
    assert "Total amount\t184.50" in get_segment_texts(document)
    assert document.pages[0].rotation == pytest.approx(angle, abs=1)
