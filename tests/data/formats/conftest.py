import pytest
from reader_support import format_json_lines

from ner_core.data.formats import read


@pytest.fixture
def read_content(tmp_path):
    """A function that writes text or bytes to a file, and reads that with the given options."""

    def read_content(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(tmp_path / name, **options)

    return read_content


@pytest.fixture
def read_records(read_content):
    return lambda *records, **options: read_content(format_json_lines(*records), "export", **options)
