import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from ner_core.data.catalogue import CatalogueFile, fetch_file, load_catalogue
from ner_core.errors import InputError, MissingResource

CONTENT = b"Ada\tB-PER\n"


@pytest.fixture
def served_file(tmp_path, monkeypatch):
    (tmp_path / "train.tsv").write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("NER_OFFLINE")
    monkeypatch.setenv("NER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NER_DATA", str(tmp_path / "data"))
    url = f"http://127.0.0.1:{server.server_port}/train.tsv"
    yield CatalogueFile(
        path="toy/train.tsv", url=url, sha256=hashlib.sha256(CONTENT).hexdigest(), bytes=len(CONTENT)
    )
    server.shutdown()
    server.server_close()


def test_download_is_cached(served_file, monkeypatch):
    assert fetch_file(served_file).read_bytes() == CONTENT
    monkeypatch.setenv("NER_OFFLINE", "1")
    assert fetch_file(served_file).read_bytes() == CONTENT


def test_download_with_wrong_checksum_is_not_cached(served_file, tmp_path):
    with pytest.raises(MissingResource, match="checksum"):
        fetch_file(replace(served_file, sha256="0" * 64))
    assert not list((tmp_path / "cache").rglob("*.tsv"))


def test_failed_or_offline_download_names_the_variable(served_file, monkeypatch):
    with pytest.raises(MissingResource, match="NER_DATA"):
        fetch_file(replace(served_file, url=served_file.url + "x"))
    monkeypatch.setenv("NER_OFFLINE", "1")
    with pytest.raises(MissingResource, match="NER_OFFLINE"):
        fetch_file(served_file)


def test_file_in_ner_data_has_priority_and_is_verified(served_file, tmp_path):
    local_path = tmp_path / "data" / served_file.path
    local_path.parent.mkdir(parents=True)
    local_path.write_bytes(CONTENT)
    assert fetch_file(served_file) == local_path
    local_path.write_bytes(b"edited")
    with pytest.raises(InputError, match="not the pinned file"):
        fetch_file(served_file)


def test_every_entry_has_checksums_and_credit():
    for entry in load_catalogue().values():
        assert entry.credit and entry.licence
        assert all(
            len(file.sha256) == 64 and file.url.startswith("https://") for file in entry.files.values()
        )
