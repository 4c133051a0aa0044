"""Training on the GPU backends. Without a GPU, Triton's interpreter and mock graphs cover the logic."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import (
    CPU,
    SYSTEMS,
    TRITON_DEVICE,
    adapt_labels,
    get_relative_error,
    have_equal_weights,
    requires_cuda,
    train_model,
    use_backend,
)
from torch.utils._python_dispatch import TorchDispatchMode

from ner_core import serialization
from ner_core.features import batch as collation
from ner_core.inference.predictor import Predictor
from ner_core.models.base import build_model
from ner_core.training import streams
from ner_core.training.checkpoint import Checkpoint
from ner_core.training.config import TrainingConfig
from ner_core.training.graphs import GraphRunner
from ner_core.training.state import Callback
from ner_core.training.trainer import Trainer
from ner_core.training.transfer import TransferConfig, adapt_model

CUDA = torch.device("cuda")
FAMILIES = ["filter", "word-char-attention", "gazetteer", "gazetteer-contextual", "softmax"]
TRAINING = TrainingConfig(
    epochs=3,
    batch_size=8,
    learning_rate=0.01,
    linear_lr_decay=True,
    use_ema=True,
    keep_last=True,
    max_grad_norm=1e9,
)


def prepare_model(system, sentences):
    """Return a model without dropout, and its labelled dataset."""
    sentences = adapt_labels(SYSTEMS[system], sentences)
    model = build_model(replace(SYSTEMS[system], dropout=0), sentences)
    return model, model.encode(sentences).add_columns(
        tags=collation.TokenColumn(model.featurizer.encode_tags(sentences))
    )


def compute_loss_and_gradients(model, dataset, device, *, static_shapes=False):
    model = copy.deepcopy(model).to(device)
    batch = dataset.to(device).collate(np.arange(len(dataset.sentences)), static_shapes=static_shapes)
    loss = model.compute_loss(batch.to(device))
    return [x.cpu() for x in (loss, *torch.autograd.grad(loss, list(model.parameters())))]


@pytest.fixture
def small_static_shapes(monkeypatch):
    """The interpreter's time grows with the padding."""
    if TRITON_DEVICE == "cpu":
        monkeypatch.setattr(collation, "MIN_STATIC_ROWS", 16)
        monkeypatch.setattr(collation, "MIN_STATIC_SENTENCES", 4)


class RejectHostReads(TorchDispatchMode):
    """Fails on each operator that would make the host wait for a GPU."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        assert not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags), (
            operator
        )
        return operator(*arguments, **options or {})


@pytest.mark.parametrize("system", SYSTEMS)
def test_portable_backend_reads_nothing_from_device(system, news, monkeypatch):
    """Tensors on the meta device have shapes and no values, so any read fails."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it does not support this device
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    monkeypatch.setattr(collation, "get_gpu_memory_budget", lambda _: 2**30)
    meta, (model, dataset) = torch.device("meta"), prepare_model(system, news["train"][:12])
    batch = dataset.to(meta).collate(np.arange(12))
    assert all(array.ndim == 1 for array in batch.arrays.values())  # only indices are copied
    with use_backend("torch"):
        model.to(meta).compute_loss(batch.to(meta)).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.triton
@pytest.mark.parametrize("system", FAMILIES)
def test_triton_on_static_shapes_equals_cpu(system, news, fp32, small_static_shapes):
    model, dataset = prepare_model(system, news["train"][:3])
    expected = compute_loss_and_gradients(model, dataset, CPU)
    with use_backend("triton"), RejectHostReads() if TRITON_DEVICE == "cpu" else nullcontext():
        actual = compute_loss_and_gradients(model, dataset, torch.device(TRITON_DEVICE), static_shapes=True)
    assert max(map(get_relative_error, actual, expected, strict=True)) < (
        1e-4 if TRITON_DEVICE == "cpu" else 0.02
    )


@requires_cuda
@pytest.mark.parametrize("system", FAMILIES)
def test_portable_backend_equals_cpu(system, news, fp32):
    model, dataset = prepare_model(system, news["train"][:12])
    expected = compute_loss_and_gradients(model, dataset, CPU)
    with use_backend("torch"):
        assert (
            max(
                map(
                    get_relative_error,
                    compute_loss_and_gradients(model, dataset, CUDA),
                    expected,
                    strict=True,
                )
            )
            < 0.02
        )


@pytest.mark.triton
@pytest.mark.parametrize(
    ("system", "strategy", "changes"),
    [
        ("character", None, {"gradual_unfreezing": True, "layerwise_lr_decay": True}),
        ("gazetteer", "tl-b", {"optimizer": "nadam"}),
        *(pytest.param(system, None, {}, marks=requires_cuda) for system in FAMILIES),
    ],
)
def test_replayed_steps_learn_same_as_cpu(
    system, strategy, changes, news, fp32, small_static_shapes, monkeypatch
):
    """The mock graph reruns the captured call, so like a real one it sees no later host value."""
    replay_count = 0

    def capture(self, function, capture=GraphRunner._capture):
        graph = (
            SimpleNamespace(replay=function, pool=None) if TRITON_DEVICE == "cpu" else capture(self, function)
        )

        def replay():
            nonlocal replay_count
            replay_count += 1
            graph.replay()

        return SimpleNamespace(replay=replay, pool=graph.pool)

    def compute_losses(device):
        model = source if strategy is None else adapt_model(source, TransferConfig(strategy=strategy), train)
        return [
            epoch.loss for epoch in Trainer(copy.deepcopy(model).to(device), config).fit(train, train[:2])
        ]

    monkeypatch.setattr(GraphRunner, "_capture", capture)
    train = adapt_labels(
        SYSTEMS[system], [sentence for sentence in news["train"] if len(sentence.tokens) < 11][:7]
    )
    config, source = replace(TRAINING, batch_size=3, epochs=2, **changes), prepare_model(system, train)[0]
    expected = compute_losses(CPU)
    with use_backend("triton"):
        assert compute_losses(TRITON_DEVICE) == pytest.approx(
            expected, rel=1e-3 if TRITON_DEVICE == "cpu" else 0.02
        )
    assert replay_count >= 2


class InterruptAfterFirstEpoch(Callback):
    def on_epoch_end(self, state):
        raise KeyboardInterrupt


@requires_cuda
def test_runs_on_shared_gpu_equal_runs_alone_and_resumed_runs(news, tmp_path):
    def train(seed, *callbacks):
        with streams.use_run_stream(CUDA):
            return train_model(
                SYSTEMS["delayed-lstm"],
                news["train"],
                news["dev"],
                TRAINING,
                *callbacks,
                seed=seed,
                device=CUDA,
            )[0]

    with use_backend("triton"), ThreadPoolExecutor(3) as pool:
        alone = [train(seed) for seed in range(3)]
        assert all(map(have_equal_weights, pool.map(train, range(3)), alone, strict=True))
        assert not have_equal_weights(alone[0], alone[1])
        with pytest.raises(KeyboardInterrupt):
            train(0, Checkpoint(tmp_path / "run"), InterruptAfterFirstEpoch())
        assert have_equal_weights(train(0, Checkpoint(tmp_path / "run")), alone[0])


@requires_cuda
@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_model_trained_on_gpu_predicts_same_on_cpu(backend, news, tmp_path, monkeypatch):
    monkeypatch.setenv("NER_GPU_BACKEND", backend)
    model, history = train_model(SYSTEMS["default"], news["train"], news["dev"], TRAINING, device=CUDA)
    assert history[-1].dev > 0.7
    serialization.save_model(tmp_path / "model", model, {})
    monkeypatch.setenv("NER_PRECISION", "fp32")
    on_gpu, on_cpu = (
        {
            (index, span): p
            for index, spans in enumerate(Predictor(each).predict_with_probabilities(news["test"]))
            for span, p in spans
        }
        for each in (model, serialization.load_model(tmp_path / "model", CPU).model)
    )
    assert len(on_gpu.keys() ^ on_cpu.keys()) <= 2
    assert max(abs(on_gpu[key] - on_cpu[key]) for key in on_gpu.keys() & on_cpu.keys()) < 0.02
