"""Formats that keep spans apart from the text: brat, PubTator and BioC."""

import json

import pytest
from reader_support import get_entities

from ner_core.data.formats import read
from ner_core.errors import InputError

TEXT = "Tor Ek left Vik."
PUBTATOR = (
    '7|t|Velmar fever.\n7|a|We gave "dora"zine to goats.\n'
    "7\t0\t12\tVelmar fever\tDisease\tD1|D2\tVelmar|fever\n"
    "7\t22\t32\t dora zine\tChemical\n7\tCID\tD3\tD1\n\n"
    "8|t|No mention.\n8|a|\n"
)


@pytest.fixture
def read_brat(tmp_path):
    def read_brat(text, annotations, name="doc"):
        (tmp_path / f"{name}.txt").write_bytes(text.encode())
        (tmp_path / f"{name}.ann").write_bytes(annotations.encode())
        return read(tmp_path / f"{name}.ann")

    return read_brat


@pytest.mark.parametrize(
    ("text", "offsets"),
    [
        ("Hi\nTor\nEk", "3 6;7 9"),
        ("Hi\nTor\nEk", "3\t9"),
        ("Hi\r\nTor\r\nEk", "4 7;9 11"),
        ("Hi\r\nTor\r\nEk", "3 6;7 9"),
        ("\ufeffHi\nTor\nEk", "3 6;7 9"),
        ("\ufeffHi\nTor\nEk", "4 7;8 10"),
    ],
)
def test_brat_offsets_match_with_any_line_ends(read_brat, text, offsets):
    [sentence] = read_brat(text, f"T1\tPER {offsets}\tTor Ek\r\nA1\tSure T1\r\n")
    assert (sentence.tokens, sentence.tags) == (("Hi", "Tor", "Ek"), ["O", "B-PER", "I-PER"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("T2\tPER 4 6;12 15\tEk Vik", "discontinuous"),
        ("T2\tPER 11 14\tVik", "the text was changed"),
        ("T2\tPER 2 6\tr Ek", "overlap"),
        ("T2\tPER", "not a brat line"),
    ],
)
def test_invalid_brat_document_is_refused_or_skipped(read_brat, line, cause, tmp_path):
    with pytest.raises(InputError, match=f"doc.ann, line 2: .*{cause}"):
        read_brat(TEXT, f"T1\tPER 0 3\tTor\n{line}\n")
    read_brat(TEXT, "T1\tLOC 12 15\tVik\n", "valid")
    assert get_entities(read(tmp_path, on_error="skip")) == [("Vik", "LOC")]


def test_brat_directory_pairs_annotations_with_texts(read_brat, tmp_path):
    read_brat("Nobody came.", "", "b")
    read_brat(TEXT, "T1\tLOC 12 15\tVik\n", "a")
    (tmp_path / "annotation.conf").write_text("[entities]\nLOC\n")
    assert [sentence.text for sentence in read(tmp_path)] == [TEXT, "Nobody came."]
    assert get_entities(read(tmp_path / "a.txt")) == [("Vik", "LOC")]
    (tmp_path / "a.txt").unlink()
    with pytest.raises(InputError, match=r"the text in a\.txt"):
        read(tmp_path)


@pytest.mark.parametrize("text", [PUBTATOR, "\n" + PUBTATOR.replace("\n\n", "\n").replace("\n", "\r\n")])
def test_pubtator_offsets_span_title_and_abstract(read_content, text, caplog):
    sentences = read_content(text)
    assert get_entities(sentences) == [("Velmar fever", "Disease"), ('"dora"zine', "Chemical")]
    assert len(sentences) == 2 and "relations: 1" in caplog.text


@pytest.mark.parametrize(("old", "new"), [("0\t12", "1\t13"), ("7\t0", "9\t0"), ("0\t12\t", "0 12\t")])
def test_invalid_pubtator_document_is_refused_or_skipped(read_content, old, new):
    with pytest.raises(InputError, match="line 3: "):
        read_content(PUBTATOR.replace(old, new))
    assert len(read_content(PUBTATOR.replace(old, new), on_error="skip")) == 1


def format_annotation(offset, text, infons=""):
    location = f'<location offset="{offset}" length="{len(text)}"/>'
    return f'<annotation><infon key="type">Gene</infon>{infons}{location}<text>{text}</text></annotation>\n'


def format_collection(body, prologue='<!DOCTYPE collection SYSTEM "BioC.dtd">'):
    return (
        f'<?xml version="1.0"?>{prologue}\n<collection><document><id>1</id>\n{body}</document></collection>'
    )


def test_bioc_reads_annotations_at_each_level(read_content):
    body = (
        "<passage><offset>0</offset><text>a &lt; BRX1 and 2</text>"
        + format_annotation(4, "BRX1 and 2")
        + format_annotation(4, "BRX1", '<infon key="CompositeRole">IndividualMention</infon>')
        + "</passage><passage><offset>20</offset><sentence><offset>20</offset><text>αβ TQ5</text>"
        + format_annotation(25, "TQ5")  # counted in bytes, as the DTD recommends
        + "</sentence></passage><passage><offset>40</offset><text>No VX</text></passage>"
        + format_annotation(43, "VX")
    )
    sentences = read_content(format_collection(body))
    assert [text for text, _ in get_entities(sentences)] == ["BRX1 and 2", "TQ5", "VX"]
    with pytest.raises(InputError, match=r'line 6: .*not "VX"'):
        read_content(format_collection(body.replace('"43"', '"41"')))


def test_bioc_json_is_read(read_content):
    annotation = {"infons": {"type": "PER"}, "text": "Tor Ek", "locations": [{"offset": 9, "length": 6}]}
    document = {"passages": [{"offset": 9, "text": TEXT, "annotations": [annotation]}]}
    for value in (document, {"source": "x", "documents": [document]}):
        assert get_entities(read_content(json.dumps(value, indent=1))) == [("Tor Ek", "PER")]


@pytest.mark.parametrize("definition", ['"aaaa"', 'SYSTEM "other.txt"'])
def test_bioc_refuses_entity_declarations(read_content, definition):
    body = "<passage><offset>0</offset><text>&x;</text></passage>"
    with pytest.raises(InputError, match="declares an entity"):
        read_content(format_collection(body, f"<!DOCTYPE collection [<!ENTITY x {definition}>]>"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<?xml version="1.0"?><xmi/>', "root <xmi>"),
        (format_collection("<passage>"), "line 3: .*not valid XML"),
    ],
)
def test_other_xml_is_refused(read_content, text, cause):
    with pytest.raises(InputError, match=cause):
        read_content(text)
