import hashlib

import numpy as np
import pytest

from ner_core.data.catalogue import CatalogueEntry, CatalogueFile, load_catalogue
from ner_core.data.tag_scheme import Span
from ner_core.data.types import Sentence
from ner_core.errors import InputError, MissingResource
from ner_core.features import dictionary
from ner_core.features.dictionary import TYPES, Dictionary, compute_fingerprint, fold_onto


@pytest.fixture
def lists(tmp_path):
    (tmp_path / "GPE.txt").write_text("Hong Kong\r\n\r\n  são paulo \r\n", encoding="utf-8-sig")
    (tmp_path / "FACILITY.txt").write_text("Hong Kong Airport\nSt. Mary's Hall, Leeds\n")
    (tmp_path / "PERSON").mkdir()
    (tmp_path / "PERSON" / "one").write_text("Chin Hong Goh\n")
    (tmp_path / "PERSON" / "two").write_text("O'BRIEN\n")
    (tmp_path / "PERSON" / ".DS_Store").write_bytes(b"\xff\0")
    return str(tmp_path)


def get_matching_columns(gazetteer, word):
    return {column for column, bit in zip(gazetteer.columns, gazetteer.lookup([word])[0], strict=True) if bit}


def test_lookup_returns_all_types_of_word(lists):
    gazetteer = Dictionary.build(lists, bi_tags=False)
    assert gazetteer.columns == ["FACILITY", "GPE", "PERSON"]
    matrix = gazetteer.lookup(["Hong", "Kong", "Goh", "walks"])
    assert matrix.dtype == np.uint8
    assert matrix.tolist() == [[1, 1, 1], [1, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert gazetteer.lookup([]).shape == (0, 3)


def test_bi_tags_separate_first_and_later_words(lists):
    gazetteer = Dictionary.build(lists, bi_tags=True)
    assert get_matching_columns(gazetteer, "Hong") == {"B-FACILITY", "B-GPE", "I-PERSON"}
    assert get_matching_columns(gazetteer, "St.") == {"B-FACILITY"}
    assert all(
        get_matching_columns(gazetteer, word) == {"I-FACILITY"}
        for word in ["Mary", "'s", "Hall", ",", "Leeds"]
    )


def test_build_adds_upper_and_title_case_only(lists):
    gazetteer = Dictionary.build(lists, bi_tags=False)
    assert all(get_matching_columns(gazetteer, word) for word in ["são", "São", "SÃO", "KONG", "O'Brien"])
    assert not get_matching_columns(gazetteer, "kong")


def test_label_mapping_merges_and_drops_types(lists):
    gazetteer = Dictionary.build(lists, bi_tags=False, fold={"GPE": "LOC", "FACILITY": "LOC", "LAW": "MISC"})
    assert gazetteer.columns == ["LOC"]
    assert gazetteer.lookup(["Airport", "Paulo", "Goh"]).tolist() == [[1], [1], [0]]
    with pytest.raises(InputError, match="FACILITY, GPE, PERSON"):
        Dictionary.build(lists, bi_tags=False, fold=fold_onto(["GENE"]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("PER ORG LOC MISC", "PER MISC LOC ORG LOC LOC MISC MISC MISC MISC MISC"),
        (
            "person location corporation group product creative-work",
            "person group location corporation location location product - creative-work - -",
        ),
        ("PERSON NORP FAC ORG GPE LOC PRODUCT EVENT WORK_OF_ART LAW LANGUAGE",) * 2,
    ],
)
def test_default_label_mappings(labels, expected):
    fold = fold_onto(labels.split())
    assert [fold.get(entity_type, "-") for entity_type in TYPES] == expected.split()
    assert all(fold[label] == label for label in labels.split())


@pytest.mark.parametrize("fold", [None, fold_onto(["PER", "LOC"])])
def test_coverage_counts_tokens_of_matching_type(lists, fold):
    sentences = [
        Sentence(("Hong", "Kong", "and", "Goh", "Island"), (Span(0, 2, "LOC"), Span(3, 5, "LOC"))),
        Sentence(("Goh",), (Span(0, 1, "PER"),)),
    ]
    without_bi_tags, with_bi_tags = (Dictionary.build(lists, bi_tags=bi, fold=fold) for bi in (False, True))
    assert without_bi_tags.coverage(sentences) == {"LOC": {"B": 50, "I": 50}, "PER": {"B": 100, "I": 0}}
    assert with_bi_tags.coverage(sentences) == {"LOC": {"B": 50, "I": 50}, "PER": {"B": 0, "I": 0}}


def test_json_round_trip(lists):
    gazetteer = Dictionary.build(lists, bi_tags=True)
    restored = Dictionary.from_json(gazetteer.to_json())
    words = ["Hong", "KONG", "São", "none"]
    assert (restored.columns, restored.bi_tags) == (gazetteer.columns, True)
    assert np.array_equal(restored.lookup(words), gazetteer.lookup(words))
    with pytest.raises(InputError, match="corrupt"):
        Dictionary.from_json(gazetteer.to_json()[:-5])


def test_fingerprint_depends_on_contents(lists, tmp_path):
    original_fingerprint = compute_fingerprint(lists)
    (tmp_path / "GPE.txt").touch()
    assert compute_fingerprint(lists) == original_fingerprint
    (tmp_path / "GPE.txt").write_text("Leeds\n")
    assert compute_fingerprint(lists) != original_fingerprint


@pytest.mark.parametrize("data", [b"\xef\xbb\xbfLeeds\nK\xf6ln\n", b"Leeds\nK\0o\0"])
def test_invalid_list_error_names_file_and_line(tmp_path, data):
    (tmp_path / "GPE.txt").write_bytes(data)
    with pytest.raises(InputError, match=r"GPE\.txt, line 2: .*UTF-8"):
        Dictionary.build(str(tmp_path), bi_tags=False)


def test_build_rejects_empty_or_missing_directory(tmp_path):
    with pytest.raises(InputError, match="no names"):
        Dictionary.build(str(tmp_path), bi_tags=False)
    with pytest.raises(MissingResource, match="no such directory"):
        Dictionary.build(str(tmp_path / "absent"), bi_tags=False)


def test_sample_and_catalogue_have_all_types():
    assert Dictionary.build("sample", bi_tags=False).columns == sorted(TYPES)
    assert {key.partition("/")[0] for key in load_catalogue()["names"].files} == set(TYPES)
    assert set(dictionary.SURNAME_LISTS) <= set(load_catalogue()["names"].files)


def test_catalogue_fingerprint_reads_no_list(tmp_path, monkeypatch):
    for variable, value in {"NER_DATA": tmp_path, "NER_CACHE": tmp_path, "NER_OFFLINE": 1}.items():
        monkeypatch.setenv(variable, str(value))
    assert compute_fingerprint("names") != compute_fingerprint("sample")
    with pytest.raises(MissingResource):
        Dictionary.build("names", bi_tags=False)


def test_build_reads_all_catalogue_list_formats(tmp_path, monkeypatch):
    texts = {
        "PERSON/last-names": ("last", "Okafor\n"),
        "PERSON/first-names": ("first", "ADA\n"),
        "GPE/countries": ("country.lst", "Peru:ISO2=PE\n"),
        "LAW/acts": ("us_federal_acts.csv", "Act Alias Name,Act Identity Name\nHatch,\n"),
        "LANGUAGE/languages": (
            "iso639-3.json",
            '{"639-3": [{"name": "Malay (macrolanguage)", "alpha_2": "ms"}, {"name": "Are"}]}',
        ),
    }
    files = {}
    for key, (path, text) in texts.items():
        (tmp_path / path).write_bytes(text.encode())
        files[key] = CatalogueFile(
            path=path, url="", sha256=hashlib.sha256(text.encode()).hexdigest(), bytes=0
        )
    entry = CatalogueEntry(title="", credit="", licence="", files=files)
    monkeypatch.setattr(dictionary, "load_catalogue", lambda: {"names": entry})
    monkeypatch.setenv("NER_DATA", str(tmp_path))
    gazetteer = Dictionary.build("names", bi_tags=True)
    assert get_matching_columns(gazetteer, "Okafor") == {"B-PERSON", "I-PERSON"}
    actual = [get_matching_columns(gazetteer, word) for word in ["Ada", "Peru", "Hatch", "Act", "Malay"]]
    assert actual == [{"B-PERSON"}, {"B-GPE"}, {"B-LAW"}, {"I-LAW"}, {"B-LANGUAGE"}]
    assert not gazetteer.lookup(["PE", "Are", "macrolanguage"]).any()
