"""Frozen encoders that compute a contextual vector for each word: Hugging Face models and ELMo.

torch, transformers and TensorFlow take seconds to import, so they are imported when an encoder is loaded.
"""

import json
import os
import shutil
import socket
import string
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from ner_core.errors import InputError, MissingResource
from ner_core.features.checksums import get_cached_checksum
from ner_core.files import hash_json
from ner_core.paths import expand_user, get_cache_directory

if TYPE_CHECKING:
    import torch

Layers = Literal["last4", "mix"]

TINY_RANDOM = "tiny-random"
ELMO_URL = "https://tfhub.dev/google/elmo/3"
MAX_WINDOW_LENGTH = 512  # subwords in one transformer input, special tokens included
SUBWORDS_PER_CPU_BATCH = 512  # padding included
SUBWORDS_PER_GPU_BATCH = 16_384
WORDS_PER_ELMO_BATCH = 1024
TIMEOUT_SECONDS = 10  # for a response from Hugging Face or TF Hub
# The files that determine a directory's revision. Saved models store the revision, so this must not change.
REVISION_FILE_PATTERNS = (
    *("*.json", "*.txt", "*.model", "*.codes", "*.spm", "*.safetensors"),  # Hugging Face
    *("*.pb", "variables/*"),  # TensorFlow SavedModel
)


class Encoder(Protocol):
    revision: str
    shape: tuple[int, int]  # layers, width

    def encode(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Return float16 [tokens, layers, width] for the tokens of `sentences`, in input order."""


def load(name: str, layers: Layers, device: str = "cpu", *, revision: str | None = None) -> Encoder:
    """Load an encoder onto `device`, once per process.

    `name` is a Hugging Face name or directory, `elmo`, `elmo:<directory or URL>` or `tiny-random`. `layers`
    selects how its hidden states are combined. `revision` pins its version; see `get_revision`.
    """
    if layers not in ("last4", "mix"):
        raise InputError(f"`layers` must be 'last4' or 'mix', got {layers!r}")
    return _load_encoder(name, get_revision(name, revision), layers, device, get_precision(name, device))


def get_revision(name: str, pinned_revision: str | None = None) -> str:
    """Return the version identifier of the encoder `name`, without loading it.

    It is the commit of a Hugging Face model, and a hash of the files' contents for a directory. With
    `pinned_revision`, that commit is downloaded if necessary; any other encoder must have that revision.
    """
    source = _get_elmo_source(name) or name
    if name == TINY_RANDOM:
        revision = "1"
    elif (directory := expand_user(source)).is_dir():
        revision = _hash_directory(directory)
    elif _get_elmo_source(name):
        revision = hash_json(source)
    else:
        return _get_snapshot(name, pinned_revision).name
    if pinned_revision not in (None, revision):
        raise InputError(
            f"encoder {name!r} has revision {revision}, but revision {pinned_revision} is required. "
            "Restore the encoder files that the model was trained with, or train the model again."
        )
    return revision


def is_local(name: str) -> bool:
    """Return whether the encoder `name` is a directory, whose files can be replaced under the same name."""
    return name != TINY_RANDOM and expand_user(_get_elmo_source(name) or name).is_dir()


def get_precision(name: str, device: str) -> str:
    """Return the precision, "fp32" or "bf16", in which the encoder `name` runs on `device`."""
    if _get_elmo_source(name):
        return "fp32"
    import torch

    from ner_core import devices

    return devices.get_precision(torch.device(device))


def list_revision_files(directory: Path) -> list[Path]:
    """Return the files of the encoder in `directory`."""
    paths = {path for pattern in REVISION_FILE_PATTERNS for path in directory.glob(pattern)}
    return [path for path in paths if path.is_file() and not path.name.startswith(".")]


def _hash_directory(directory: Path) -> str:
    files = list_revision_files(directory)
    return hash_json({file.relative_to(directory).as_posix(): get_cached_checksum(file) for file in files})


@cache
def _load_encoder(name: str, revision: str, layers: Layers, device: str, precision: str) -> Encoder:
    if source := _get_elmo_source(name):
        return ElmoEncoder(source, revision=revision, layers=layers)
    import torch

    # Model construction consumes random numbers. Fork the generator, so that a seeded run does not depend on
    # whether the encoder was already loaded.
    with _suppress_transformers_output(), torch.random.fork_rng(devices=[]):
        tokenizer, model = _build_tiny_random() if name == TINY_RANDOM else _load_pretrained(name, revision)
        model = model.to(device, torch.bfloat16 if precision == "bf16" else torch.float32).eval()
        return TransformerEncoder(tokenizer, model, revision=revision, layers=layers)


def _make_batches(lengths: Sequence[int], max_padded_size: int) -> Iterator[list[int]]:
    """Yield the indices of non-zero `lengths`, longest first, in batches of at most `max_padded_size`."""
    order = sorted((index for index, length in enumerate(lengths) if length), key=lambda i: -lengths[i])
    start = 0
    while start < len(order):
        batch_size = max(1, max_padded_size // lengths[order[start]])
        yield order[start : start + batch_size]
        start += batch_size


class Window(NamedTuple):
    """The model's input is the subwords `start:end`; the outputs at `output_start:output_end` are used."""

    start: int
    output_start: int
    output_end: int
    end: int


def _split_into_windows(start: int, end: int, length: int) -> Iterator[Window]:
    """Cover the subwords `start:end` with windows of at most `length` that overlap by half.

    Each subword has at least `length // 4` subwords of context on each side, up to the sentence boundary.
    """
    output_start = start
    while output_start < end:
        window_start = max(start, min(output_start - length // 4, end - length))
        window_end = min(window_start + length, end)
        output_end = end if window_end == end else window_end - length // 4
        yield Window(window_start, output_start, output_end, window_end)
        output_start = output_end


class TransformerEncoder:
    """A Hugging Face model. A word's vector is the mean of its subwords' vectors."""

    def __init__(self, tokenizer: Any, model: Any, *, revision: str, layers: Layers) -> None:
        self.tokenizer, self.model, self.device = tokenizer, model, model.device
        self.revision, self.layers = revision, layers
        self.shape = (3 if layers == "mix" else 1, model.config.hidden_size)
        on_cpu = self.device.type == "cpu"
        self.subwords_per_batch = SUBWORDS_PER_CPU_BATCH if on_cpu else SUBWORDS_PER_GPU_BATCH
        self.unknown_id = tokenizer.unk_token_id or 0
        example = tokenizer("a", return_special_tokens_mask=True)
        ids, special_mask = example["input_ids"], example["special_tokens_mask"]
        self.prefix_ids = ids[: special_mask.index(0)]
        self.suffix_ids = ids[len(ids) - special_mask[::-1].index(0) :]
        max_length = min(MAX_WINDOW_LENGTH, tokenizer.model_max_length)
        if (position_count := getattr(model.config, "max_position_embeddings", 0)) > 0:
            max_length = min(max_length, position_count)
        self.window_length = max_length - len(self.prefix_ids) - len(self.suffix_ids)

    def encode(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Return float16 [tokens, layers, width] for the tokens of `sentences`, in input order."""
        import torch

        words = list(chain.from_iterable(sentences))
        if not words:
            return np.empty((0, *self.shape), np.float16)
        ids_by_word = self._tokenize_words(words)
        subword_ids = list(chain.from_iterable(ids_by_word))
        subword_counts = torch.tensor([len(ids) for ids in ids_by_word])
        word_indices = torch.repeat_interleave(subword_counts)  # [subwords]
        word_offsets = list(accumulate(map(len, ids_by_word), initial=0))
        sentence_offsets = [word_offsets[index] for index in accumulate(map(len, sentences), initial=0)]
        windows = [
            window
            for start, end in pairwise(sentence_offsets)
            for window in _split_into_windows(start, end, self.window_length)
        ]
        special_count = len(self.prefix_ids) + len(self.suffix_ids)
        input_lengths = [window.end - window.start + special_count for window in windows]

        sums = torch.zeros(len(words), *self.shape)
        for indices in _make_batches(input_lengths, self.subwords_per_batch):
            batch = [windows[index] for index in indices]
            inputs = [subword_ids[window.start : window.end] for window in batch]
            states = self._forward([self.prefix_ids + ids + self.suffix_ids for ids in inputs])
            for (start, output_start, output_end, _), state in zip(batch, states, strict=True):
                offset = len(self.prefix_ids) - start
                outputs = state[output_start + offset : output_end + offset]
                sums.index_add_(0, word_indices[output_start:output_end], outputs)
        max_value = torch.finfo(torch.float16).max
        return sums.div_(subword_counts[:, None, None]).clamp_(-max_value, max_value).half().numpy()

    def _tokenize_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return each word's subword ids. A word with none, such as U+200B, gets the unknown token's id."""
        unique_words = list(dict.fromkeys(words))
        inputs = [[word.encode(errors="replace").decode()] for word in unique_words]  # no lone surrogates
        encoding = self.tokenizer(inputs, is_split_into_words=True, add_special_tokens=False, verbose=False)
        ids_by_word = dict(zip(unique_words, encoding["input_ids"], strict=True))
        return [ids_by_word[word] or [self.unknown_id] for word in words]

    def _forward(self, rows: list[list[int]]) -> torch.Tensor:
        import torch

        max_length, pad_id = max(map(len, rows)), self.tokenizer.pad_token_id or 0
        ids = torch.tensor([row + [pad_id] * (max_length - len(row)) for row in rows])  # [B, T]
        mask = torch.arange(max_length) < torch.tensor([len(row) for row in rows])[:, None]  # [B, T]
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            states = self.model(
                input_ids=ids.to(self.device), attention_mask=mask.to(self.device), output_hidden_states=True
            ).hidden_states  # the embeddings, then each layer: [B, T, D]
        if self.layers == "last4":
            return torch.stack(states[-4:]).float().sum(0)[:, :, None].cpu()  # [B, T, 1, D]
        stacked = torch.stack(states[1:] if len(states) > 3 else states).float()
        boundaries = [index * len(stacked) // 3 for index in range(4)]
        thirds = [stacked[start : max(end, start + 1)].mean(0) for start, end in pairwise(boundaries)]
        return torch.stack(thirds, dim=2).cpu()  # [B, T, 3, D]


@contextmanager
def _suppress_transformers_output() -> Iterator[None]:
    from transformers.utils import logging

    previous_verbosity, had_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"):
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(previous_verbosity)
            if had_progress_bar:
                logging.enable_progress_bar()


def _find_missing_file(directory: Path) -> str | None:
    """Return the name of a file that the model in `directory` requires and lacks, or None."""
    if not any(any(directory.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model")):
        return "tokenizer"
    weight_files = ["model.safetensors"]
    if (index_path := directory / "model.safetensors.index.json").exists():
        weight_files = list(json.loads(index_path.read_bytes())["weight_map"].values())
    return next((name for name in ["config.json", *weight_files] if not (directory / name).exists()), None)


def _get_snapshot(name: str, revision: str | None) -> Path:
    """Return the Hugging Face cache directory of `revision` (default: main), downloading it if incomplete."""
    import huggingface_hub as hub

    try:
        config_path = hub.try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:
        raise MissingResource(f"encoder {name!r} is neither a directory nor a Hugging Face name") from None
    if isinstance(config_path, str) and not _find_missing_file(Path(config_path).parent):
        return Path(config_path).parent
    try:
        # Checks connectivity first, because the download has a much longer timeout.
        hub.model_info(name, revision=revision or "main", timeout=TIMEOUT_SECONDS)
        with _suppress_transformers_output():
            allow_patterns = ["*.json", "*.txt", "*.model", "model*.safetensors"]
            return Path(
                hub.snapshot_download(
                    name, revision=revision, allow_patterns=allow_patterns, ignore_patterns="*/*"
                )
            )
    except Exception as error:  # hub, HTTP and file system errors have no narrower common base class
        revision_option = f" --revision {revision}" if revision else ""
        raise MissingResource(
            f"encoder {name!r} is not a directory, and its download from Hugging Face failed "
            f"({type(error).__name__}). Check the name and the network, or run "
            f"`hf download {name}{revision_option} --local-dir DIR` on another machine and pass DIR."
        ) from None


def _load_pretrained(name: str, revision: str) -> tuple[Any, Any]:
    """Return the tokenizer and the model."""
    directory = expand_user(name) if is_local(name) else _get_snapshot(name, revision)
    if missing_file := _find_missing_file(directory):
        raise MissingResource(
            f"encoder {name!r} has no {missing_file}. Pickled weights are never read: if you trust the "
            "model, load it and its tokenizer with transformers, call save_pretrained(DIR) on both, and "
            "pass DIR."
        )
    from safetensors import SafetensorError
    from transformers import AutoModel, AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(directory, trust_remote_code=False, add_prefix_space=True)
        model, loading_info = AutoModel.from_pretrained(
            directory, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise MissingResource(
            f"encoder {name!r} cannot be loaded from {directory}; download it again. {error}"
        ) from None
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key):
        raise MissingResource(f"encoder {name!r} has no weights for {missing_keys[0]}; download it again.")
    return tokenizer, model.get_encoder() if model.config.is_encoder_decoder else model


def _build_tiny_random() -> tuple[Any, Any]:
    """Return a character tokenizer and an untrained BERT, initialised from numpy's version-stable stream."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    characters = string.ascii_letters + string.digits + string.punctuation
    subwords = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    subwords += [f"##{character}" for character in characters]
    vocabulary = {subword: index for index, subword in enumerate(subwords)}
    tokenizer = BertTokenizer(vocab=vocabulary, do_lower_case=False)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
    model = BertModel(BertConfig.from_dict({"vocab_size": len(subwords), **sizes}), add_pooling_layer=False)
    generator = np.random.RandomState(0)
    for name, weight in sorted(model.named_parameters()):
        if weight.dim() == 2:
            init_std = 1.0 if "word_embeddings" in name else 0.1
            weight.data.copy_(torch.from_numpy(generator.normal(0, init_std, tuple(weight.shape))))
    return tokenizer, model


def _get_elmo_source(name: str) -> str | None:
    """Return the directory or URL that `name` specifies, or None if `name` is not an ELMo encoder."""
    prefix, _, source = name.partition(":")
    return (source or ELMO_URL) if prefix == "elmo" else None


class ElmoEncoder:
    """ELMo's three layers: the character encoder's output, tiled to twice its width, and two BiLSTMs."""

    def __init__(self, source: str, *, revision: str, layers: Layers) -> None:
        self.revision, self.layers = revision, layers
        self.module = _load_tfhub_module(source)  # this reference keeps the signature's variables alive
        _, layer_count, width = self._forward([["a"]]).shape[1:]
        self.shape = (layer_count, width)

    def encode(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Return float16 [tokens, layers, width] for the tokens of `sentences`, in input order."""
        lengths = [len(sentence) for sentence in sentences]
        offsets = list(accumulate(lengths, initial=0))
        features = np.empty((offsets[-1], *self.shape), np.float16)
        for indices in _make_batches(lengths, WORDS_PER_ELMO_BATCH):
            states = self._forward([sentences[index] for index in indices])
            for index, state in zip(indices, states, strict=True):
                features[offsets[index] : offsets[index + 1]] = state[: lengths[index]]
        return features

    def _forward(self, batch: Sequence[Sequence[str]]) -> np.ndarray:
        import tensorflow as tf

        lengths = [len(words) for words in batch]
        rows = [[word.encode(errors="replace") for word in words] for words in batch]
        tokens = tf.constant([row + [b""] * (max(lengths) - len(row)) for row in rows])  # [B, T]
        outputs = self.module.signatures["tokens"](tokens=tokens, sequence_len=tf.constant(lengths, tf.int32))
        layers = [np.tile(outputs["word_emb"], 2), outputs["lstm_outputs1"], outputs["lstm_outputs2"]]
        states = np.stack(layers, axis=2)  # [B, T, 3, D]
        return states if self.layers == "mix" else states.sum(axis=2, keepdims=True)


def _load_tfhub_module(source: str) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TFHUB_CACHE_DIR", str(get_cache_directory("tfhub")))
    try:
        with warnings.catch_warnings(action="ignore"):
            import tensorflow_hub as hub
    except ImportError as error:
        raise MissingResource(f"ELMo requires tensorflow-hub ({error}): pip install '.[elmo]'") from None
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # tensorflow-hub sets no timeout
    try:
        module = _load_tfhub_url(hub, source) if "://" in source else hub.load(str(expand_user(source)))
    except Exception as error:
        raise MissingResource(
            f"ELMo could not be loaded from {source} ({type(error).__name__}). "
            f"Download the archive at {ELMO_URL}, extract it into a directory, and pass elmo:DIRECTORY."
        ) from None
    finally:
        socket.setdefaulttimeout(previous_timeout)
    if "tokens" not in module.signatures:
        raise MissingResource(f"{source} is not ELMo: it has no 'tokens' signature. Use {ELMO_URL}.")
    return module


def _load_tfhub_url(hub: Any, url: str) -> Any:
    """Load `url` through tensorflow-hub's cache. A corrupt copy under `NER_CACHE` is downloaded again."""
    directory = Path(hub.resolve(url))
    try:
        return hub.load(str(directory))
    except Exception:  # TensorFlow and protobuf errors have no narrower common base class
        if directory.parent != get_cache_directory("tfhub"):
            raise
    shutil.rmtree(directory)
    return hub.load(hub.resolve(url))
