"""`ner info`."""

import sys
from collections import defaultdict
from itertools import islice
from typing import Annotated

from typer import Argument

from ner_core.cli.options import add_reader_options
from ner_core.data.reader_options import ReaderOptions
from ner_core.paths import BUNDLED_ROOT, expand_user

_MODEL_FILES = ("model.json", "config.json")
_MAX_TYPES = 100
_EXAMPLES_PER_TYPE = 3


@add_reader_options
def info(
    source: Annotated[str, Argument(metavar="MODEL|FILE", help="A model, or a labelled file or directory.")],
    *,
    reader: ReaderOptions,
) -> None:
    """Print a model's types, features, origin and dev score, or how a labelled file is read."""
    rows = _describe_data(source, reader) if _is_data(source) else _describe_model(source)
    encoding = sys.stdout.encoding
    width = max(12, *(len(name) + 2 for name in rows))
    for name, value in rows.items():
        # The locale's encoding may lack the characters of an entity.
        print(f"{name:<{width}}{value}".encode(encoding, "backslashreplace").decode(encoding))


def _is_data(source: str) -> bool:
    path = expand_user(source)
    if path.is_dir():
        is_bundled_model = (BUNDLED_ROOT / "data" / "models" / path.name).is_dir() and source == path.name
        return not (is_bundled_model or any((path / name).exists() for name in _MODEL_FILES))
    return path.exists() or bool(path.suffix and "/" not in source)


def _describe_data(source: str, reader: ReaderOptions) -> dict[str, object]:
    from ner_core.data.formats import read_parts

    parts = read_parts(source, reader)
    details = defaultdict[str, dict[str, None]](dict)
    mentions = defaultdict(list)
    sentences = [sentence for _, part in parts for sentence in part]
    for context, _ in parts:
        for name, value in context.details.items():
            details[name][value] = None
    for sentence in sentences:
        for span in sentence.spans:
            mentions[span.label].append((sentence, span))
    rows: dict[str, object] = {"files": len(parts)} if len(parts) > 1 else {}
    rows |= {name: "; ".join(values) for name, values in details.items()}
    rows["sentences"] = f"{len(sentences):,}"
    rows["tokens"] = f"{sum(len(sentence.tokens) for sentence in sentences):,}"
    rows["entities"] = f"{sum(map(len, mentions.values())):,}"
    for label in sorted(mentions, key=lambda label: -len(mentions[label]))[:_MAX_TYPES]:
        texts = {sentence.make_entity(span).text: None for sentence, span in mentions[label][:100]}
        examples = ", ".join(repr(text[:40]) for text in islice(texts, _EXAMPLES_PER_TYPE))
        rows[f"  {label if label.isprintable() else repr(label)}"] = f"{len(mentions[label]):<8,}{examples}"
    if len(mentions) > _MAX_TYPES:
        rows["other types"] = f"{len(mentions) - _MAX_TYPES:,}"
    return rows


def _describe_model(model: str) -> dict[str, object]:
    from ner_core import serialization
    from ner_core.api import detect_task
    from ner_core.origin import Origin

    manifest = serialization.read_manifest(serialization.find_model(model))
    config = serialization.load_model_config(manifest["config"])
    rows = {
        "task": detect_task(model=model),
        "format": manifest["format"],
        "types": ", ".join(manifest["labels"]),
        "features": ", ".join(feature.name for feature in config.features),
    }
    if (words := config.get_feature("words")) and words.vectors:
        rows["vectors"] = words.vectors
    if contextual := config.get_feature("contextual"):
        rows["encoder"] = (
            f"{contextual.encoder}, revision {manifest['features']['contextual']['revision'] or 'not stored'}"
        )
    if origin := Origin.from_metadata(manifest["about"]):
        rows["release"] = f"ner-core {origin.release}"
        rows["adapted on" if origin.is_adapted else "trained on"] = f"{origin.train_size:,} {origin.unit}"
        if origin.dev_f1 is not None:
            rows["dev F1"] = f"{100 * origin.dev_f1:.1f}, on {origin.dev_size:,} {origin.unit}"
    else:
        rows["origin"] = "not stored"
    return rows
