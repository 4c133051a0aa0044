"""Helpers for the tests of the readers and writers."""

import json
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


def get_entities(sentences):
    return [(entity.text, entity.label) for sentence in sentences for entity in sentence.entities]


def format_json_lines(*records):
    """A string among `records` is written as it is."""
    return "\n".join(record if isinstance(record, str) else json.dumps(record) for record in records)
