"""Trains the bundled `invoice` model on generated invoices: python -m ner_core.invoices.build DIRECTORY"""

import sys
from dataclasses import replace
from pathlib import Path

from ner_core.files import check_output_directory
from ner_core.invoices.examples import generate_examples, sample_examples
from ner_core.invoices.extractor import Extractor
from ner_core.invoices.fields import FIELDS
from ner_core.invoices.segment_tagger import SegmentTagger
from ner_core.models.base import build_model
from ner_core.models.presets import PRESETS
from ner_core.training.checkpoint import delete_checkpoint
from ner_core.training.config import TrainingConfig
from ner_core.training.options import TrainingOptions, train_with_checkpoints
from ner_core.training.progress import show_progress

TRAIN_INVOICE_COUNT = 14_000  # each from a different template
DEV_INVOICE_COUNT = 100
TRAINING_CONFIG = TrainingConfig(
    epochs=2, batch_size=48, learning_rate=0.004, linear_lr_decay=True, use_ema=True, keep_last=True
)
DROPOUT = 0.2  # above the optimum for generated invoices, to generalise to real ones
TEMPERATURE = 1.5  # lowers confidence, as real invoices need; chosen on the real sets' dev layouts


def build_bundled_model(output_directory: Path) -> None:
    """Train the extractor, and save it in the new or empty `output_directory`."""
    check_output_directory(output_directory)
    train, dev = (
        sample_examples(generate_examples(split, invoice_count), FIELDS, negative_fraction=0.3, seed=0)
        for split, invoice_count in (("train", TRAIN_INVOICE_COUNT), ("dev", DEV_INVOICE_COUNT))
    )
    model = build_model(replace(PRESETS["character"], dropout=DROPOUT), train)
    with show_progress():
        checkpoint_path = train_with_checkpoints(model, TRAINING_CONFIG, train, dev, TrainingOptions())
    Extractor(SegmentTagger(model, TEMPERATURE)).save(output_directory, half=True)
    delete_checkpoint(checkpoint_path)


if __name__ == "__main__":
    build_bundled_model(Path(sys.argv[1]))
