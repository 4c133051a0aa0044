"""Each model family's first fp32 training steps, against the losses in `fixtures/first-steps.json`.

A failure means that a change alters what is learned. If that is intended, raise the family's training version
in `ner_core/study/profiles.py` and copy the actual losses into the fixture.
"""

import json
from pathlib import Path

import pytest
from support import adapt_labels, train_model

from ner_core.data.corpus import Corpus
from ner_core.models.base import build_model
from ner_core.serialization import from_stored, load_model_config
from ner_core.training.config import TrainingConfig
from ner_core.training.multitask import MultitaskTrainer, mark_auxiliary
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import TransferConfig, adapt_model

CASES = json.loads((Path(__file__).parent / "fixtures" / "first-steps.json").read_text())


def compute_losses(case):
    config, training_config = load_model_config(case["model"]), from_stored(TrainingConfig, case["schedule"])
    news, genes = (Corpus(name).split("train")[:48] for name in ("sample-news", "sample-gene"))
    train = dev = adapt_labels(config, news)
    if "transfer" in case:
        source, _ = train_model(config, genes, genes, training_config, seed=1)
        trainer = Trainer(
            adapt_model(source, from_stored(TransferConfig, case["transfer"]), train), training_config
        )
    elif "auxiliary" in case:
        train = [*train, *mark_auxiliary(genes)]
        trainer = MultitaskTrainer(build_model(config, train), training_config)
    else:
        trainer = Trainer(build_model(config, train), training_config)
    return [epoch.loss for epoch in trainer.fit(train, dev)]


@pytest.mark.parametrize("name", CASES)
def test_first_steps_reproduce_recorded_losses(name, fp32):
    assert compute_losses(CASES[name]) == pytest.approx(CASES[name]["losses"], rel=1e-4)
