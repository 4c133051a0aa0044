"""Stored formats: a model as a directory of JSON and safetensors, so that loading one executes no code.

Stored keys never change. The tables here map Python names to them, for models and for run records alike.
"""

import json
import unicodedata
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ner_core.data.tokens import normalize_token
from ner_core.errors import InputError
from ner_core.features.base import FEATURE_TYPES
from ner_core.features.featurizer import Featurizer
from ner_core.features.words import hash_word
from ner_core.files import hash_file, hash_json, write_directory
from ner_core.models import presets  # noqa: F401  (a feature is registered when a preset imports it)
from ner_core.models.bilstm.config import BiLSTMConfig
from ner_core.models.config import ModelConfig
from ner_core.paths import BUNDLED_ROOT, expand_user

if TYPE_CHECKING:
    import torch

    from ner_core.models.base import Model

FORMAT = 2
BUNDLED_MODELS = BUNDLED_ROOT / "data" / "models"

# By class name: the fields whose stored key differs from their Python name.
STORED_FIELD_NAMES = {
    "BiLSTMConfig": {
        "gated_fusion": "gate",
        "num_layers": "layers",
        "hidden_size": "size",
        "sequence_classification": "pooled",
        "dense_size": "dense",
        "head": "output",
    },
    "WordEmbeddingConfig": {
        "fusion": "join",
        "embedding_dim": "size",
        "init_std": "spread",
        "static_encoder": "distilled",
        "trainable": "tune",
    },
    "CharacterEncoderConfig": {
        "fusion": "join",
        "embedding_dim": "embedding",
        "hidden_size": "size",
        "projection_size": "projection",
    },
    "GazetteerConfig": {"fusion": "join", "source": "lists", "map_labels": "fold", "filter_count": "filters"},
    "ContextualEncoderConfig": {"fusion": "join", "num_lstm_layers": "lstm_layers"},
    "TrainingConfig": {
        "learning_rate": "rate",
        "min_steps": "min_updates",
        "linear_lr_decay": "decay",
        "use_ema": "average",
        "embedding_lr_scale": "word_rate",
        "max_grad_norm": "clip",
        "layerwise_lr_decay": "discriminative",
        "gradual_unfreezing": "unfreezing",
    },
    "TransferConfig": {
        "strategy": "setting",
        "label_mapping": "mapping",
        "warm_start": "warm",
        "freeze_first_lstm": "with_lstm",
    },
}
# The components of a tensor's attribute path that are stored under another name.
STORED_TENSOR_NAMES = {"head": "output", "embedding": "table", "filter_bias": "offset"}


def to_stored(config: Any) -> dict[str, Any]:
    """Return the dataclass `config` as JSON values under stored keys. A feature is nested under its name."""
    keys = STORED_FIELD_NAMES.get(type(config).__name__, {})
    stored = {keys.get(field.name, field.name): getattr(config, field.name) for field in fields(config)}
    features = stored.pop("features", ())
    return stored | {feature.name: to_stored(feature) for feature in features}


def from_stored[T](config_type: type[T], stored: dict[str, Any]) -> T:
    """Invert `to_stored`. A missing flag is false, since records omit those.."""
    keys, remaining, values = STORED_FIELD_NAMES.get(config_type.__name__, {}), dict(stored), dict[str, Any]()
    for field in fields(config_type):  # type: ignore[arg-type]
        key = keys.get(field.name, field.name)
        if field.name == "features":
            features = (
                (feature_type, remaining.pop(feature_type.name, None)) for feature_type in FEATURE_TYPES
            )
            values[field.name] = tuple(
                from_stored(feature_type, value) for feature_type, value in features if value
            )
        elif key in remaining:
            values[field.name] = _convert_lists(remaining.pop(key))
        elif field.default is True:
            values[field.name] = False
    if remaining:
        raise ValueError(f"{config_type.__name__} has no setting {next(iter(remaining))!r}")
    return config_type(**values)


def load_model_config(stored: dict[str, Any]) -> ModelConfig:
    """Return the configuration, of any model family, for which `to_stored` gave `stored`."""
    return from_stored(BiLSTMConfig, stored)


def _convert_lists(value: Any) -> Any:
    return tuple(map(_convert_lists, value)) if isinstance(value, list) else value


def _get_stored_tensor_name(name: str) -> str:
    return ".".join(STORED_TENSOR_NAMES.get(component, component) for component in name.split("."))


def save_model(
    directory: Path, model: Model, metadata: dict[str, Any], *, portable: bool = True, half: bool = False
) -> None:
    """Save `model` and the JSON values `metadata` in `directory`, which must be new or empty.

    `portable` copies in the resources that the model would otherwise name by path. `half` stores fp16
    weights.
    """
    from safetensors.torch import save

    with write_directory(directory, last_file="model.json") as staging:
        tensors = {
            _get_stored_tensor_name(name): tensor.half() if half else tensor.clone()
            for name, tensor in model.state_dict().items()
        }
        (staging / "weights.safetensors").write_bytes(save(tensors))
        saved = {
            name: feature.save(staging, portable=portable)
            for name, feature in model.featurizer.features.items()
        }
        manifest = {
            "config": to_stored(
                replace(model.config, features=tuple(config for config, _ in saved.values()))
            ),
            "labels": model.featurizer.labels,
            "normalize_unicode": model.featurizer.normalize_unicode,
            "features": {name: state for name, (_, state) in saved.items()},
            "files": {path.name: hash_file(path) for path in sorted(staging.iterdir()) if path.is_file()},
            "about": metadata,
        }
        text = json.dumps(
            {"format": FORMAT, "digest": hash_json(manifest), **manifest}, separators=(",", ":")
        )
        (staging / "model.json").write_text(text, encoding="utf-8")


def find_model(name: str | PathLike[str]) -> Path:
    """Return the directory `name`, or else that of the bundled model of that name."""
    directory = expand_user(name)
    bundled_names = sorted(path.name for path in BUNDLED_MODELS.glob("[!.]*"))
    if str(name) in bundled_names and not (directory / "model.json").exists():
        return BUNDLED_MODELS / name
    if not directory.exists():
        raise InputError(
            f"no such model; pass a model's directory, or one of {', '.join(bundled_names)}", name
        )
    return directory


class LoadedModel(NamedTuple):
    model: Model
    metadata: dict[str, Any]


def load_model(directory: Path, device: torch.device) -> LoadedModel:
    """Load the model in `directory`, of any released format, onto `device`."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    from ner_core.models.base import initialize_model

    try:
        manifest = read_manifest(directory)
        config, featurizer = _load_featurizer(manifest, directory)
        model = initialize_model(config, featurizer)
        names = {_get_stored_tensor_name(name): name for name in model.state_dict()}
        tensors = load_file(directory / "weights.safetensors")
        model.load_state_dict({names[name]: tensor for name, tensor in tensors.items()})
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise _describe_damage(error, directory) from None
    return LoadedModel(model.to(device).eval(), manifest["about"])


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return `model.json` of `directory`, verified and migrated. Its `format` is the one that was stored."""
    if not (directory / "model.json").is_file():
        raise InputError("this is not a model: a model is a directory that contains model.json", directory)
    try:
        manifest = json.loads((directory / "model.json").read_bytes())
        version = manifest.pop("format")
        if version > FORMAT:
            raise InputError(
                f"the model has format {version}, and this release reads up to {FORMAT}. Upgrade ner-core.",
                directory,
            )
        if manifest.pop("digest") != hash_json(manifest):
            raise ValueError("model.json has changed since it was saved")
        for name, checksum in manifest["files"].items():
            if hash_file(directory / Path(name).name) != checksum:
                raise ValueError(f"{name} has changed since it was saved")
        return (_migrate_format_1(manifest) if version == 1 else manifest) | {"format": version}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _describe_damage(error, directory) from None


def _describe_damage(error: Exception, directory: Path) -> InputError:
    return InputError(
        f"the model is damaged ({error}). Restore it from a copy, or train it again.", directory
    )


def _load_featurizer(manifest: dict[str, Any], directory: Path) -> tuple[ModelConfig, Featurizer]:
    config = load_model_config(manifest["config"])
    features = {
        feature.name: FEATURE_TYPES[type(feature)].load(
            feature, manifest["features"][feature.name], directory
        )
        for feature in config.features
    }
    featurizer = Featurizer(
        labels=manifest["labels"],
        scheme=config.scheme,
        features=features,
        zero_digits=config.zero_digits,
        normalize_unicode=manifest["normalize_unicode"],
    )
    return replace(config, features=tuple(feature.config for feature in features.values())), featurizer


def _migrate_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 stored words in clear text, and did not normalise Unicode.

    If normalising could change its training text, the model keeps reading tokens as they are.
    """
    features = {
        "words": {"vectors": manifest["vectors"], "word_hashes": list(map(hash_word, manifest["words"]))},
        "characters": {"characters": manifest["characters"]},
        "dictionary": {},
        "contextual": {"shape": manifest["contextual_shape"], "revision": None},
    }
    return manifest | {
        "features": features,
        "normalize_unicode": all(map(_is_normalized, manifest["characters"])),
    }


def _is_normalized(character: str) -> bool:
    can_compose = (
        unicodedata.category(character).startswith("M") or "\u1100" <= character <= "\u11ff"
    )  # or jamo
    return not can_compose and normalize_token(f"a{character}a") == f"a{character}a"
