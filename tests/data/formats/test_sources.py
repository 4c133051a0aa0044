"""Where labelled data comes from: files, compressed files, directories and Python objects."""

import bz2
import gzip
import io
import json
import lzma
import re
import subprocess
import sys
import tarfile
import zipfile
import zlib
from compression import zstd
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reader_support import SHARED, get_entities

import ner_core
from ner_core.data.formats import read, source
from ner_core.errors import InputError

TOKENS, TAGS = ["Tor", "ran"], ["B-PER", "O"]


def compress_zip(data, names=("admin.jsonl",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress, compress_zip]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_file_is_read_unless_truncated(read_content, compress):
    data = compress(b"Tor B-PER\n")
    assert get_entities(read_content(data)) == [("Tor", "PER")]
    with pytest.raises(InputError, match="corrupt"):
        read_content(data[:-6])


@pytest.mark.parametrize("compress", [*COMPRESSORS, zlib.compress])
def test_decompressed_size_is_limited(read_content, compress, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    data = compress(b"a O\n\n" * 100_000)
    assert len(data) < source.MAX_BYTES
    with pytest.raises(InputError, match="uncompressed"):
        read_content(data)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (compress_zip(b"", ["xl/workbook.xml"]), None, "an Excel workbook"),
        (compress_zip(b"", ["ann.jsonl", "bo.jsonl"]), None, "ZIP archive of 2 files"),
        (gzip.compress(tarfile.TarInfo("a").tobuf()), None, "a tar archive"),
        (b"%PDF-1.7\n\xe2", None, "a PDF"),
        (b"version https://git-lfs.github.com/spec/v1\n", None, "Git LFS pointer"),
        (b" \n\n", None, "empty"),
        (b"a O\n\xe5 O\n", 2, "0xE5 is not valid UTF-8"),
        ("a O\n".encode("utf-16-le"), 1, "binary or UTF-16"),
    ],
    ids=range(8),
)
def test_unreadable_file_is_identified(read_content, content, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_content(content)
    assert (caught.value.file.name, caught.value.line) == ("data.txt", line)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_option_decodes_file(read_content, encoding):
    assert get_entities(read_content("Åsa B-PER\n".encode(encoding), encoding=encoding)) == [("Åsa", "PER")]
    with pytest.raises(InputError, match="name its encoding"):
        read_content("Åsa B-PER\n".encode(encoding))


@pytest.mark.parametrize("option", ["format", "offsets", "overlaps", "on_error", "empty_records", "encoding"])
def test_invalid_option_value_is_refused(read_content, option):
    with pytest.raises(InputError, match=f"{option}.*other"):
        read_content("a O\n", **{option: "other"})


def test_format_option_overrides_detection(read_content):
    text = '{"a": O\nTor B-PER\n'
    with pytest.raises(InputError, match="not valid JSON"):
        read_content(text)
    assert read_content(text, format="conll")[0].tokens == ('{"a":', "Tor")
    with pytest.raises(InputError, match="neither JSON nor a table of records"):
        read_content("Tor B-PER\n", format="doccano")


def test_unreadable_path_is_refused(tmp_path):
    for name, cause in [("absent", "no such file"), ("", "no labelled"), ("x" * 999, "cannot be read")]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)
    with (tmp_path / "large").open("wb") as file:
        file.truncate(source.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over 100 MB"):
        read(tmp_path / "large")


def test_directory_is_read_in_sorted_order(tmp_path, read_content, caplog):
    read_content("Ek B-PER\n", "b.conll")
    read_content('{"text": "Tor ran", "label": [[0, 3, "PER"]]}', "a.jsonl")
    (tmp_path / "README.md").write_text("Our labels")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    assert get_entities(read(tmp_path)) == [("Tor", "PER"), ("Ek", "PER")]
    assert "README.md" in caplog.text


def test_path_may_start_with_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "home.conll").write_text("Ghent B-LOC\n")
    assert [sentence.tokens for sentence in read("~/home.conll")] == [("Ghent",)]


class MockDataset(list):
    """The attributes of a Hugging Face `Dataset` that the reader uses."""

    features = {"ner_tags": SimpleNamespace(feature=SimpleNamespace(names=["O", "B-PER"]))}  # noqa: RUF012

    def to_list(self):
        return list(self)


@pytest.mark.parametrize(
    "data",
    [
        [{"tokens": TOKENS, "ner_tags": TAGS}],
        [("Tor ran", {"entities": [(0, np.int64(3), "PER")]})],
        [("Tor ran", [(0, 3, "PER")])],
        [(tuple(TOKENS), tuple(TAGS))],
        {"tokens": [TOKENS], "ner_tags": [TAGS]},
        pd.DataFrame({"tokens": [np.array(TOKENS)], "ner_tags": [np.array(TAGS)]}),
        pd.DataFrame({"text": ["Tor ran", "Unannotated"], "entities": [[(0, 3, "PER")], np.nan]}),
        pd.DataFrame({"Sentence #": [1, None], "Word": TOKENS, "Tag": TAGS}),
        pd.DataFrame({"text": ["Tor ran"], "labels": ["B-PER O"]}),
        pd.DataFrame({"tokens": [str(TOKENS)], "ner_tags": [str(TAGS)]}),
        pa.table({"tokens": [TOKENS], "ner_tags": [TAGS]}),
        MockDataset([{"tokens": TOKENS, "ner_tags": [1, 0]}]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_python_object_is_read(data):
    [sentence] = read(data)
    assert (list(sentence.tokens), sentence.tags) == (TOKENS, TAGS)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([("a", []), ("a", [(0, 9, "X")])], "^record 2: the span 0-9"),
        (["text"], "^record 1: a record must be"),
        ({"text": "a", "entities": []}, "single record in a list"),
        ({"train": [("a", [])], "test": [("b", [])]}, "pass one split"),
        (7, "expected a path"),
        ([], "no sentences"),
    ],
)
def test_invalid_python_object_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_reading_and_writing_do_not_import_torch(tmp_path):
    pq.write_table(pa.table({"tokens": [TOKENS], "ner_tags": [TAGS]}), tmp_path / "a.parquet")
    code = (
        "import sys, ner_core; from ner_core.cli import app;"
        "ner_core.write(ner_core.read(sys.argv[1] + '/a.parquet'), sys.argv[1] + '/a.spacy', to='spacy');"
        "app(['info', sys.argv[1]], standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, cwd=Path(ner_core.__file__).parents[1])


@pytest.mark.parametrize("directory", ["labelled", "formats"])
def test_shared_inputs_give_expected_results(directory):
    expected_path = SHARED / "inputs" / directory / "expected.json"
    if not expected_path.exists():
        pytest.skip("the shared inputs are absent")
    for case in json.loads(expected_path.read_text(encoding="utf-8")):
        path = expected_path.with_name(case["file"])
        if "error" in case:
            with pytest.raises(InputError, match=case["error"].get("mentions")) as caught:
                read(path)
            assert (caught.value.file, caught.value.line) == (path, case["error"]["line"])
            continue
        try:
            sentences = read(path)
        except InputError as error:
            assert case.get("ambiguous"), error
            option, value = re.search(r"Python: `(\w+)='(.*?)'`", error.cause).groups()
            sentences = read(path, **{option: value})
        assert get_entities(sentences) == [tuple(entity) for entity in case["entities"]], path
        assert case["sentences"] in (None, len(sentences)), path
        assert case["tokens"] in (None, sum(len(sentence.tokens) for sentence in sentences)), path
