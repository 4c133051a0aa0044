from support import CPU, make_small_config

from ner_core.data.corpus import Corpus
from ner_core.data.splits import sample_sentences
from ner_core.inference.predictor import Predictor
from ner_core.study.runs.fitting import train_run
from ner_core.study.runs.run import Run
from ner_core.study.tasks.text_task import TextTask
from ner_core.training.config import TrainingConfig
from ner_core.training.trainer import Trainer


def test_student_trains_on_pseudo_labels_and_not_on_hidden_labels(monkeypatch):
    stages, original_fit = [], Trainer.fit

    def record_fit(trainer, train, dev):
        stages.append((train, trainer.model))
        return original_fit(trainer, train, dev)

    monkeypatch.setattr(Trainer, "fit", record_fit)
    corpus = Corpus("sample-news", 200)
    run = Run(
        model=make_small_config("word"),
        task=TextTask(corpus),
        training=TrainingConfig(epochs=4, batch_size=16, learning_rate=0.01, linear_lr_decay=True),
        training_version=0,
        seed=0,
        fraction=25,
        self_training=True,
    )
    train_run(run, CPU)
    (gold, teacher), (student_sentences, _) = stages
    pseudo_labelled = student_sentences[len(gold) :]
    assert gold == student_sentences[: len(gold)] == sample_sentences(corpus.split("train"), 25, 0)
    assert len(pseudo_labelled) == 150
    expected_spans = Predictor(teacher).predict_spans(pseudo_labelled)
    assert [sentence.spans for sentence in pseudo_labelled] == expected_spans
    assert not set(pseudo_labelled) <= set(corpus.split("train"))
