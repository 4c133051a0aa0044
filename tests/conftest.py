import os
import tempfile
from importlib.util import find_spec

import pytest
import torch
from hypothesis import settings

from ner_core.data.corpus import Corpus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """No test reads or writes the user's cache, or downloads a model."""
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ.update(NER_CACHE=cache.name, HF_HOME=cache.name, HF_HUB_OFFLINE="1", NER_OFFLINE="1")
    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    config.addinivalue_line("markers", "triton: runs Triton kernels, on a GPU or under the interpreter")
    torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("triton") and find_spec("triton") is None:
        pytest.skip("Triton is not installed")


@pytest.fixture
def fp32(monkeypatch):
    monkeypatch.setenv("NER_PRECISION", "fp32")


@pytest.fixture(scope="session")
def news():
    return {split: Corpus("sample-news").split(split) for split in ("train", "dev", "test")}


@pytest.fixture
def ontonotes(tmp_path):
    """A small tree in the CoNLL-2012 layout."""
    rows = [("Ilse", "(PERSON*"), ("Varn", "*)"), ("left", "*"), ("Tolmark", "(GPE)"), (".", "*")]
    sentence = "".join(f"doc 0 {i} {word} NN * - - - - {entity} -\n" for i, (word, entity) in enumerate(rows))
    for split in ("train", "development", "test"):
        path = tmp_path / "v4" / split / "data/english/annotations/nw/demo/00/a.v4_gold_conll"
        path.parent.mkdir(parents=True)
        path.write_text("#begin document (doc); part 000\n" + (sentence + "\n") * 6 + "#end document\n")
    return tmp_path / "v4"
