import hashlib
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from filelock import FileLock

from ner_core.errors import InputError, MissingResource
from ner_core.features import checksums, contextual, encoders

SUBWORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *"abcd-",
    *(f"##{character}" for character in "abcd"),
]
SENTENCES = [["ab", "c"], ["dabc", "a-b", "?", "b", "cc"], [], ["d"], ["ab", "c"]]


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NER_PRECISION", "fp32")
    encoders._load_encoder.cache_clear()
    yield
    encoders._load_encoder.cache_clear()


@pytest.fixture(scope="module")
def bert_directory(tmp_path_factory):
    """A six-layer BERT with a maximum input length of 32 subwords."""
    path = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 6, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(SUBWORDS), max_position_embeddings=32, initializer_range=0.3, **sizes
    )
    transformers.BertForMaskedLM(config).save_pretrained(path)
    transformers.BertTokenizer(vocab={subword: i for i, subword in enumerate(SUBWORDS)}).save_pretrained(path)
    return str(path)


def compute_reference(bert_directory, sentences, layers="last4"):
    """Encode one sentence at a time, using transformers' `word_ids` to align subwords with words."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert_directory)
    model = transformers.AutoModel.from_pretrained(bert_directory)
    rows = []
    for words in filter(None, sentences):
        batch = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        hidden = [
            state[0].detach().numpy() for state in model(**batch, output_hidden_states=True).hidden_states
        ]
        mix = [(hidden[1] + hidden[2]) / 2, (hidden[3] + hidden[4]) / 2, (hidden[5] + hidden[6]) / 2]
        states = np.stack(mix if layers == "mix" else [hidden[3] + hidden[4] + hidden[5] + hidden[6]], axis=1)
        rows += [states[np.array(batch.word_ids()) == word].mean(0) for word in range(len(words))]
    return np.array(rows)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=5e-3)


def run_python(code, **environment):
    command = [sys.executable, "-c", f"from ner_core.features import contextual, encoders\n{code}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("layers", "layer_count"), [("last4", 1), ("mix", 3)])
def test_encode_matches_transformers(bert_directory, layers, layer_count, capfd):
    encoder = encoders.load(bert_directory, layers)
    features = encoder.encode(SENTENCES)
    assert capfd.readouterr() == ("", "")
    assert (encoder.shape, features.dtype) == ((layer_count, 8), np.float16)
    assert encoder is encoders.load(bert_directory, layers)
    assert encoder.encode([[]]).shape == (0, layer_count, 8)
    assert_close(features, compute_reference(bert_directory, SENTENCES, layers))


def test_bf16_features_are_close_to_fp32(bert_directory, monkeypatch):
    monkeypatch.setenv("NER_PRECISION", "bf16")
    actual, expected = (
        encoders.load(bert_directory, "mix").encode(SENTENCES),
        compute_reference(bert_directory, SENTENCES, "mix"),
    )
    assert 0.001 < np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 0.05


def test_encode_splits_long_sentence_into_overlapping_windows(bert_directory):
    words = list(np.random.default_rng(0).choice(list("abcd"), 60))
    features = encoders.load(bert_directory, "last4").encode([["a"], words])[1:]
    assert_close(features[:23], compute_reference(bert_directory, [words[:30]])[:23])
    assert_close(features[23:39], compute_reference(bert_directory, [words[16:46]])[7:23])
    assert_close(features[39:], compute_reference(bert_directory, [words[30:]])[9:])


@pytest.mark.parametrize("length", [1, 3, 8, 30])
def test_windows_output_each_subword_once(length):
    for end in range(5, 100):
        windows = list(encoders._split_into_windows(5, end, length))
        assert [
            index for window in windows for index in range(window.output_start, window.output_end)
        ] == list(range(5, end))
        for window in windows:
            assert 5 <= window.start <= window.output_start < window.output_end <= window.end
            assert window.end <= min(end, window.start + length)


def test_encode_keeps_word_longer_than_window(bert_directory):
    features = encoders.load(bert_directory, "mix").encode([["a", "a-" * 100, "b"]])
    assert len(features) == 3 and np.isfinite(features).all() and features.any(axis=2).all()


@pytest.mark.parametrize("word", ["\u200b", "", " ", "\ufffd", "\ud83d"])
def test_word_without_subwords_maps_to_unknown_token(bert_directory, word):
    assert_close(
        encoders.load(bert_directory, "last4").encode([["a", word, "b"]]),
        compute_reference(bert_directory, [["a", "[UNK]", "b"]]),
    )


def test_tiny_encoder_neither_uses_nor_changes_global_rng():
    features = []
    for seed in (1, 2):
        encoders._load_encoder.cache_clear()
        state = torch.manual_seed(seed).get_state()
        features.append(encoders.load("tiny-random", "mix").encode([["BRCA1", "binds", "binds", "é"]]))
        assert torch.equal(torch.get_rng_state(), state)
    assert np.array_equal(*features)
    assert len(np.unique(features[0], axis=0)) == 4


def test_load_rejects_pickled_weights(bert_directory, tmp_path):
    copy = Path(shutil.copytree(bert_directory, tmp_path / "copy"))
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(MissingResource, match=r"no model\.safetensors"):
        encoders.load(str(copy), "mix")


@pytest.mark.parametrize(
    ("file", "corrupt"),
    [
        ("model.safetensors", lambda data: data[:-99]),
        ("config.json", lambda data: data.replace(b'"num_hidden_layers": 6', b'"num_hidden_layers": 7')),
    ],
)
def test_load_rejects_corrupt_model(bert_directory, tmp_path, file, corrupt):
    copy = Path(shutil.copytree(bert_directory, tmp_path / "copy"))
    (copy / file).write_bytes(corrupt((copy / file).read_bytes()))
    with pytest.raises(MissingResource, match="download it again"):
        encoders.load(str(copy), "mix")


def test_load_rejects_invalid_arguments():
    with pytest.raises(MissingResource, match="neither a directory"):
        encoders.load("./no/such/directory", "mix")
    with pytest.raises(InputError, match="last4"):
        encoders.load("tiny-random", "all")


def test_load_encoder_times_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        result = run_python(
            "encoders.TIMEOUT_SECONDS = 0.1; encoders.load('some/model', 'mix')",
            HF_ENDPOINT=f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}",
            HF_HOME=str(tmp_path),
            no_proxy="127.0.0.1",
        )
    assert "MissingResource" in result.stderr and "hf download some/model" in result.stderr


@pytest.fixture
def encoded_sentences(monkeypatch):
    """The list of sentences passed to `TransformerEncoder.encode`."""
    sentences, encode = [], encoders.TransformerEncoder.encode
    monkeypatch.setattr(
        encoders.TransformerEncoder,
        "encode",
        lambda self, batch: sentences.extend(batch) or encode(self, batch),
    )
    return sentences


def get_cached_features(name, sentences, layers="last4"):
    table, rows = contextual.cached(name, layers, sentences)
    return table[rows]


def open_cache(name):
    return contextual.FeatureCache(name, encoders.get_revision(name), "last4", "fp32")


def save_modified_model(source, target):
    model = transformers.AutoModel.from_pretrained(source)
    model.embeddings.word_embeddings.weight.data.neg_()
    model.save_pretrained(target)


@pytest.fixture
def hub_repository(bert_directory, tmp_path, monkeypatch):
    """`some/model` in a Hugging Face cache, with the commit `a...` as main."""
    repository = tmp_path / "hub" / "models--some--model"
    shutil.copytree(bert_directory, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return repository


def test_cache_encodes_only_missing_sentences(bert_directory, encoded_sentences, monkeypatch):
    monkeypatch.setattr(contextual, "TOKENS_PER_CHUNK", 2)
    assert get_cached_features(bert_directory, []).shape == (0, 1, 8)
    table, rows = contextual.cached(bert_directory, "last4", SENTENCES)
    assert isinstance(table, np.memmap) and not table.flags.writeable
    assert (table.shape, table.dtype, rows.dtype, len(encoded_sentences)) == (
        (8, 1, 8),
        np.float16,
        np.int64,
        3,
    )
    other_sentences = [["a", "bc"], ["d"], ["ab c"], ["ab", "c"]]
    assert_close(
        get_cached_features(bert_directory, other_sentences),
        compute_reference(bert_directory, other_sentences),
    )
    assert encoded_sentences[3:] == [["ab c"], ["a", "bc"]]
    assert_close(table[rows], compute_reference(bert_directory, SENTENCES))


def test_cache_key_includes_model_revision_and_layers(bert_directory, tmp_path):
    copy = str(shutil.copytree(bert_directory, tmp_path / "copy"))
    before = get_cached_features(copy, SENTENCES)
    assert get_cached_features(copy, SENTENCES, "mix").shape == (10, 3, 8)
    assert get_cached_features("tiny-random", SENTENCES).shape == (10, 1, 32)
    save_modified_model(bert_directory, copy)
    assert not np.allclose(get_cached_features(copy, SENTENCES), before, atol=0.1)
    assert_close(get_cached_features(copy, SENTENCES), compute_reference(copy, SENTENCES))


def test_cache_hit_uses_neither_hub_nor_transformers(hub_repository):
    get_cached_features("some/model", SENTENCES)
    assert encoders.load("some/model", "last4").revision == "a" * 40
    result = run_python(
        "import sys; _, rows = contextual.cached('some/model', 'last4', [['ab', 'c']])\n"
        "print(len(rows), 'transformers' in sys.modules)",
        HF_HUB_CACHE=str(hub_repository.parent),
        HF_HUB_OFFLINE="1",
    )
    assert result.stdout == "2 False\n", result.stderr


def test_killed_writer_loses_only_current_chunk(bert_directory, encoded_sentences):
    get_cached_features(bert_directory, [["d"]])
    result = run_python(
        "import os, types, numpy as np\n"
        "encode = lambda sentences: np.ones((50, 1, 8), np.float16)\n"
        "encoders.load = lambda *_, revision: types.SimpleNamespace(shape=(1, 8), encode=encode)\n"
        "os.fsync = lambda _: os._exit(9)\n"  # after the rows, before the index, with the lock held
        f"contextual.cached({bert_directory!r}, 'last4', [['ab', 'c']])"
    )
    assert result.returncode == 9, result.stderr
    with open_cache(bert_directory).index_path.open("ab") as index:
        index.write(b"partial entry")
    assert_close(get_cached_features(bert_directory, SENTENCES), compute_reference(bert_directory, SENTENCES))
    assert encoded_sentences.count(["d"]) == 1


@pytest.mark.parametrize("file", ["rows", "index", "about.json"])
def test_cache_recovers_from_deleted_file(bert_directory, file):
    get_cached_features(bert_directory, SENTENCES)
    (open_cache(bert_directory).directory / file).unlink()
    get_cached_features(bert_directory, [["c"] * 9])
    assert_close(get_cached_features(bert_directory, SENTENCES), compute_reference(bert_directory, SENTENCES))


def test_concurrent_writers_encode_once_and_lock_blocks_only_writers(bert_directory, encoded_sentences):
    with ThreadPoolExecutor(3) as pool:
        for result in list(pool.map(lambda _: get_cached_features(bert_directory, SENTENCES), range(3))):
            assert_close(result, compute_reference(bert_directory, SENTENCES))
        assert len(encoded_sentences) == 3
        with FileLock(open_cache(bert_directory).directory / "lock"):
            pool.submit(get_cached_features, bert_directory, SENTENCES).result(timeout=30)
            pool.submit(get_cached_features, bert_directory, SENTENCES, "mix").result(timeout=30)


@pytest.mark.parametrize("fraction", [0, 0.55])
@pytest.mark.parametrize("file", ["rows", "index", "about.json"])
def test_cache_recovers_from_truncated_file(bert_directory, file, fraction):
    get_cached_features(bert_directory, SENTENCES)
    path = open_cache(bert_directory).directory / file
    os.truncate(path, int(path.stat().st_size * fraction))
    get_cached_features(bert_directory, [["c"] * 9])
    assert_close(get_cached_features(bert_directory, SENTENCES), compute_reference(bert_directory, SENTENCES))


def test_cache_key_includes_precision(bert_directory, monkeypatch):
    fp32_features = get_cached_features(bert_directory, SENTENCES)
    monkeypatch.setenv("NER_PRECISION", "bf16")
    assert encoders.load(bert_directory, "last4").model.dtype == torch.bfloat16
    assert not np.array_equal(get_cached_features(bert_directory, SENTENCES), fp32_features)
    monkeypatch.setenv("NER_PRECISION", "fp32")
    assert np.array_equal(get_cached_features(bert_directory, SENTENCES), fp32_features)


def test_copied_directory_has_same_revision_and_cache(bert_directory, tmp_path, encoded_sentences):
    copy = Path(shutil.copytree(bert_directory, tmp_path / "copy", copy_function=shutil.copyfile))
    for name in (".DS_Store", "._config.json", "README.md"):
        (copy / name).write_text("unrelated")
    get_cached_features(bert_directory, SENTENCES)
    contextual.cached(str(copy), "last4", SENTENCES, revision=encoders.get_revision(bert_directory))
    assert len(encoded_sentences) == 3


def test_directory_revision_is_stable_across_releases(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("weights")
    assert encoders.get_revision(str(tmp_path)) == "ec47a0718a374fde"


def test_directory_revision_changes_with_same_size_and_mtime(tmp_path):
    weights = tmp_path / "model.safetensors"
    revisions = set()
    for byte in (b"a", b"b"):
        (tmp_path / "new").write_bytes(byte * checksums.MIN_BYTES_FOR_DISK_CACHE)
        os.utime((tmp_path / "new").replace(weights), (0, 0))
        revisions.add(encoders.get_revision(str(tmp_path)))
    assert len(revisions) == 2


def test_large_file_is_hashed_once_across_processes(tmp_path, monkeypatch):
    content = b"a" * checksums.MIN_BYTES_FOR_DISK_CACHE
    (path := tmp_path / "model.safetensors").write_bytes(content)
    hash_file = mock.Mock(wraps=checksums.hash_file)
    monkeypatch.setattr(checksums, "hash_file", hash_file)

    def count_reads_in_new_process():
        hash_file.reset_mock()
        checksums._get_checksum.cache_clear()
        assert checksums.get_cached_checksum(path) == hashlib.sha256(content).hexdigest()
        return hash_file.call_count

    assert [count_reads_in_new_process() for _ in range(2)] == [1, 0]
    os.truncate(next((tmp_path / "cache" / "checksums").iterdir()), 10)
    assert [count_reads_in_new_process() for _ in range(2)] == [1, 0]
    monkeypatch.setenv("NER_CACHE", str(path))  # a file, so the cache directory cannot be created
    assert count_reads_in_new_process() == 1


def test_pinned_revision_rejects_replaced_directory(bert_directory, tmp_path):
    copy = str(shutil.copytree(bert_directory, tmp_path / "copy"))
    revision = encoders.get_revision(copy)
    contextual.cached(copy, "last4", SENTENCES, revision=revision)
    save_modified_model(bert_directory, copy)
    with pytest.raises(InputError, match=f"revision {revision} is required"):
        encoders.load(copy, "last4", revision=revision)
    with pytest.raises(InputError, match=f"revision {revision} is required"):
        contextual.cached(copy, "last4", SENTENCES, revision=revision)


def test_pinned_revision_selects_hub_commit(bert_directory, hub_repository):
    new_snapshot = shutil.copytree(bert_directory, hub_repository / "snapshots" / ("b" * 40))
    save_modified_model(bert_directory, new_snapshot)
    (hub_repository / "refs" / "main").write_text("b" * 40)
    assert_close(get_cached_features("some/model", SENTENCES), compute_reference(new_snapshot, SENTENCES))
    table, rows = contextual.cached("some/model", "last4", SENTENCES, revision="a" * 40)
    assert_close(table[rows], compute_reference(bert_directory, SENTENCES))
    with pytest.raises(MissingResource, match=f"--revision {'c' * 40}"):
        encoders.load("some/model", "last4", revision="c" * 40)
