from dataclasses import replace

from study_support import make_study

from ner_core.models.presets import PRESETS


def test_run_id_needs_no_data_and_depends_on_each_setting():
    study = make_study("standard", family="news")
    run = study.cell("early-cnn", PRESETS["early-cnn"], study.get_task("conll2003")).runs[0]
    changes = [
        {},
        {"seed": 1},
        {"fraction": 50},
        {"training_version": 99},
        {"tuning": True},
        {"self_training": True},
        {"score_full_dev": True},
        {"task": study.get_task("wnut17")},
        {"auxiliary_task": study.get_task("wnut17")},
        {"training": replace(run.training, use_ema=False)},
        {"model": replace(run.model, dense_size=None)},
    ]
    assert len({replace(run, **change).run_id for change in changes}) == len(changes)
