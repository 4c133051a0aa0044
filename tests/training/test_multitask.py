import numpy as np
from support import make_small_config, train_model

from ner_core.data.types import Sentence, Span
from ner_core.inference.predictor import Predictor
from ner_core.metrics import score_spans
from ner_core.models.base import build_model
from ner_core.training.config import TrainingConfig
from ner_core.training.multitask import MultitaskTrainer, mark_auxiliary, remove_auxiliary_labels

BRIEF = TrainingConfig(epochs=4, batch_size=16, learning_rate=0.01, linear_lr_decay=True)


def test_sentence_is_limited_to_tags_of_its_task():
    target = [Sentence(("a",), (Span(0, 1, "A"),))]
    sentences = [*target, *mark_auxiliary(target)]
    dataset = MultitaskTrainer(build_model(make_small_config("word"), sentences), BRIEF).encode(sentences)
    expected = [[False, False, False, True, True], [False, True, True, False, False]]
    assert dataset.collate(np.arange(2)).arrays["tag_mask"][:2].tolist() == expected


def test_auxiliary_task_on_same_words_improves_target(news):
    """With one head for both tasks, the auxiliary copies would outvote the target's labels."""
    config, train, dev = make_small_config("word-char"), news["train"][:200], news["dev"]
    sentences = [*train, *mark_auxiliary(train * 3)]
    model = build_model(config, sentences)
    history = MultitaskTrainer(model, BRIEF).fit(sentences, dev)
    model, (single_task, single_task_history) = (
        remove_auxiliary_labels(model),
        train_model(config, train, dev, BRIEF),
    )
    assert model.featurizer.labels == single_task.featurizer.labels
    f1 = score_spans([sentence.spans for sentence in dev], Predictor(model).predict_spans(dev)).f1
    assert f1 == max(epoch.dev for epoch in history) > max(epoch.dev for epoch in single_task_history) > 0
