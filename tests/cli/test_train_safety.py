"""A trained model is never lost, and stores neither the user's words nor their paths."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import ner_core
from ner_core.cli import app

ROOT = Path(__file__).parents[2]
NEWS = str(ROOT / "data" / "sample" / "news" / "dev.tsv")
NER = [sys.executable, "-c", "from ner_core.cli import main; main()"]
QUICK = ["--model", "word", "--epochs", "1"]


def run_train(output_directory, *options):
    return CliRunner().invoke(app, ["train", NEWS, "--out", str(output_directory), *(options or QUICK)])


def after_training(monkeypatch, action):
    """Call `action` between the end of training and saving."""
    train = ner_core.train

    def train_then_act(*arguments, **options):
        trained = train(*arguments, **options)
        action()
        return trained

    monkeypatch.setattr(ner_core, "train", train_then_act, raising=False)


def test_killed_command_resumes_to_same_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("NER_CACHE", str(tmp_path / "cache"))
    options = ["--model", "word", "--epochs", "12"]
    command = [*NER, "train", NEWS, "--out", tmp_path / "resumed", *options]
    with subprocess.Popen(
        command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not any((tmp_path / "cache").glob("checkpoints/[!.]*")):
            time.sleep(0.005)
        process.kill()
    assert "Resuming" not in run_train(tmp_path / "other-seed", *options, "--seed", "1").stderr
    assert "Resuming from a checkpoint" in run_train(tmp_path / "resumed", *options).stderr
    assert "Resuming" not in run_train(tmp_path / "uninterrupted", *options).stderr
    resumed, expected = (
        (tmp_path / name / "weights.safetensors").read_bytes() for name in ("resumed", "uninterrupted")
    )
    assert resumed == expected
    assert not any((tmp_path / "cache").glob("checkpoints/[!.]*"))


def test_existing_directory_is_filled_and_not_replaced(tmp_path, monkeypatch):
    """A mount point cannot be replaced, and may hold `lost+found`."""
    (tmp_path / "volume" / "lost+found").mkdir(parents=True)
    inode = (tmp_path / "volume").stat().st_ino
    after_training(monkeypatch, (tmp_path / "volume" / ".DS_Store").touch)
    assert run_train(tmp_path / "volume").exit_code == 0
    assert (tmp_path / "volume").stat().st_ino == inode
    assert "PER" in ner_core.load(tmp_path / "volume").labels


@pytest.mark.parametrize("fault", ["not writable", "disk is full"])
def test_unusable_directory_is_refused_before_training(fault, tmp_path, monkeypatch):
    def refuse(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    if fault == "not writable":
        monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    else:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    result = run_train(tmp_path / "model")
    assert fault in str(result.exception) and "Read 150" not in result.stderr


def test_model_is_kept_elsewhere_if_saving_fails(tmp_path, monkeypatch):
    after_training(monkeypatch, lambda: (tmp_path / "notes.txt").write_text("mine"))
    error = str(run_train(tmp_path).exception)
    assert "PER" in ner_core.load(re.search(r"It is saved in (.*): move it", error)[1]).labels
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_saved_model_has_origin_and_no_training_word_or_path(tmp_path):
    sentence = "Write\tO\nto\tO\nquillomar@example.org\tB-MAIL\nor\tO\nZanthrope\tB-PER\n{}\tO\n\n"
    (tmp_path / "train.tsv").write_text("".join(map(sentence.format, range(20))))
    (tmp_path / "private.vec").write_text("write 0.1 0.2\nto 0.3 0.1\n")
    ner_core.train(tmp_path / "train.tsv", vectors=tmp_path / "private.vec", epochs=1, quiet=True).save(
        tmp_path / "model"
    )
    stored = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())
    for secret in ("quillomar", "Zanthrope", "private", str(tmp_path)):
        assert secret.encode() not in stored
    assert json.loads((tmp_path / "model" / "model.json").read_text())["format"] == 2

    printed = CliRunner().invoke(app, ["info", str(tmp_path / "model")]).stdout
    assert f"ner-core {version('ner-core')}" in printed and "MAIL, PER" in printed
    assert "trained on  17 sentences" in printed and re.search(r"dev F1 +\d+\.\d, on 3 sentences", printed)


def test_info_reads_format_1_and_version_is_printed():
    assert (
        "format      1\n"
        in CliRunner().invoke(app, ["info", str(ROOT / "tests" / "fixtures" / "model-1")]).stdout
    )
    assert CliRunner().invoke(app, ["--version"]).stdout == f"ner-core {version('ner-core')}\n"
