"""The CRF on each backend, against pytorch-crf and against enumeration."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
import torchcrf
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TRITON_DEVICE, make_layout, use_backend
from torch.nn.utils.rnn import pad_sequence

from ner_core.data.tag_scheme import build_tag_set, spans_to_tags, tags_to_spans
from ner_core.inference import decoding
from ner_core.models.heads import CRFHead, SequenceHead, SoftmaxHead
from ner_core.ops import crf, crf_cpu, crf_scan

seeds, scales = st.integers(0, 10**6), st.sampled_from([1.0, 30.0, 300.0, 1e4])
length_lists = st.lists(st.integers(1, 9), min_size=1, max_size=6)
tag_sets = st.sampled_from([("AB", "BIO"), ("A", "BIOES")])
PADDING_ROWS = 3


def compare_with_pytorch_crf(backend, lengths, tag_count, scale, seed):
    """The Triton backend computes in fp32, and also gets a sentence of length 0 as padding."""
    torch.manual_seed(seed)
    token_count, reference = sum(lengths), torchcrf.CRF(tag_count, batch_first=True).double()
    for parameter in reference.parameters():
        parameter.data.normal_(0, scale)
    emissions = (
        scale * torch.randn(token_count + PADDING_ROWS, tag_count, dtype=torch.double)
    ).requires_grad_()
    tags = torch.randint(tag_count, (len(emissions),))
    padded = [
        pad_sequence(x[:token_count].split(lengths), batch_first=True) for x in (emissions, tags, tags >= 0)
    ]
    inputs, expected_loss = [emissions, *reference.parameters()], -reference(*padded)
    expected = expected_loss, *torch.autograd.grad(expected_loss, inputs, materialize_grads=True)

    device, dtype, tolerance = "cpu", torch.double, {"rtol": 1e-6, "atol": 1e-5}
    if backend == "triton":
        device, dtype, tolerance = TRITON_DEVICE, torch.float, {"rtol": 1e-4, "atol": 2e-4}
    transitions = crf.build_transition_matrix(
        reference.start_transitions, reference.transitions, reference.end_transitions
    )
    scores, layout = (
        [x.to(device, dtype) for x in (emissions, transitions)],
        make_layout(lengths, len(tags), device),
    )
    static_layout = make_layout([*lengths, 0], len(tags), device)
    with use_backend(backend):
        loss = crf.compute_nll(*scores, tags.to(device), static_layout if backend == "triton" else layout)
        path = crf.build_lattice(*(x.detach() for x in scores), layout).get_host_path()
    torch.testing.assert_close(
        (loss.cpu().double(), *torch.autograd.grad(loss, inputs)), expected, **tolerance
    )
    assert path.tolist() == [tag for tags in reference.decode(padded[0], padded[2]) for tag in tags]


@given(length_lists, st.integers(1, 7), scales, seeds)
def test_numba_equals_pytorch_crf(lengths, tag_count, scale, seed):
    compare_with_pytorch_crf("numba", lengths, tag_count, scale, seed)


@pytest.mark.parametrize("scale", [1.0, 1000.0])
def test_numba_equals_pytorch_crf_on_long_sentence(scale):
    compare_with_pytorch_crf("numba", [5000, 2], 5, scale, 0)


@given(length_lists, st.integers(1, 7), st.sampled_from([1.0, 30.0]), seeds)
def test_portable_backend_equals_pytorch_crf(lengths, tag_count, scale, seed):
    compare_with_pytorch_crf("torch", lengths, tag_count, scale, seed)


@pytest.mark.parametrize("max_elements", [25, 25 * 700])
def test_portable_backend_equals_pytorch_crf_in_chunks(max_elements, monkeypatch):
    monkeypatch.setattr(crf_scan, "MAX_ELEMENTS", max_elements)
    compare_with_pytorch_crf("torch", [max_elements // 25 + 3, 1, 2], 5, 3.0, 0)


@pytest.mark.triton
@pytest.mark.parametrize(
    ("tag_count", "lengths"), [(3, [4, 1, 150]), (9, [3, 1, 7, 2]), (37, [5, 2]), (70, [3, 1])]
)
def test_triton_equals_pytorch_crf(tag_count, lengths):
    compare_with_pytorch_crf("triton", lengths, tag_count, 3.0, 0)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.sampled_from(["BIO", "BIOES"]), seeds)
def test_portable_backend_forbids_same_transitions_as_numba(lengths, scheme, seed):
    torch.manual_seed(seed)
    tags, layout = build_tag_set("AB", scheme), make_layout(lengths, sum(lengths))
    head = CRFHead(1, tags)
    emissions = (20 * torch.randn(sum(lengths), len(tags))).requires_grad_()
    gold = torch.from_numpy(
        crf.build_lattice(torch.randn_like(emissions), head.get_transitions(), layout).path
    )
    results = []
    for backend in ("numba", "torch"):
        with use_backend(backend):
            loss = head.compute_loss(emissions, gold, layout)
        results.append([loss, *torch.autograd.grad(loss, [emissions, *head.crf.parameters()])])
    torch.testing.assert_close(*results)


def compare_with_enumeration(backend, length, tag_set, scale, seed):
    torch.manual_seed(seed)
    labels, scheme = tag_set
    tags = build_tag_set(labels, scheme)
    head = CRFHead(1, tags).double().requires_grad_(False)
    emissions = scale * torch.randn(length, len(tags), dtype=torch.double)
    for parameter in head.crf.parameters():
        parameter.normal_(0, scale)

    spans = {path: tags_to_spans(tags[i] for i in path) for path in product(range(len(tags)), repeat=length)}
    paths = [path for path in spans if spans_to_tags(spans[path], length, scheme) == [tags[i] for i in path]]
    y = torch.tensor(paths)
    scores = emissions[range(length), y].sum(1) + head.crf.transitions[y[:, :-1], y[:, 1:]].sum(1)
    scores += head.crf.start_transitions[y[:, 0]] + head.crf.end_transitions[y[:, -1]]
    probabilities, best = scores.softmax(0), int(scores.argmax())
    one_hot = torch.eye(len(tags), dtype=torch.double)[y]

    device, dtype, tolerance = (
        (TRITON_DEVICE, torch.float, 1e-4) if backend == "triton" else ("cpu", torch.double, 1e-8)
    )
    head, layout = head.to(device, dtype), make_layout([length], length, device)
    emissions = emissions.to(device, dtype).requires_grad_()
    with use_backend(backend):
        loss = head.compute_loss(emissions, y[0].to(device), layout)
        lattice = crf.build_lattice(emissions.detach(), head.get_transitions(), layout)
    assert loss.item() == pytest.approx((scores.logsumexp(0) - scores[0]).item(), abs=tolerance)
    marginals = torch.autograd.grad(loss, emissions)[0].cpu() + one_hot[0]
    np.testing.assert_allclose(marginals, torch.einsum("p,ptk->tk", probabilities, one_hot), atol=tolerance)
    assert tuple(lattice.get_host_path()) == paths[best]

    span_array = decoding.extract_spans(lattice.get_host_path(), tags)
    assert decoding.group_by_sentence(span_array, layout.to_ragged(), labels) == [spans[paths[best]]]
    expected = [
        sum(probabilities[i] for i, path in enumerate(paths) if span in spans[path])
        for span in spans[paths[best]]
    ]
    actual = lattice.compute_span_probabilities(decoding.mark_continuations(tags), 1.0)[span_array[:, 0]]
    np.testing.assert_allclose(actual, expected, atol=tolerance)


@given(st.integers(1, 4), tag_sets, scales, seeds)
def test_numba_equals_enumeration(length, tag_set, scale, seed):
    compare_with_enumeration("numba", length, tag_set, scale, seed)


@pytest.mark.triton
@settings(max_examples=15)
@given(st.integers(1, 4), tag_sets, st.sampled_from([1.0, 5.0]), seeds)
def test_triton_equals_enumeration(length, tag_set, scale, seed):
    compare_with_enumeration("triton", length, tag_set, scale, seed)


@given(st.integers(1, 4), st.sampled_from([1e-4, 0.02, 0.3]), seeds)
def test_spans_above_threshold_equal_enumeration(length, threshold, seed):
    torch.manual_seed(seed)
    tags = build_tag_set("AB", "BIO")
    transitions, boundary = CRFHead(1, tags).double().get_transitions().detach(), len(tags)
    emissions = 2 * torch.randn(2 + length, len(tags), dtype=torch.double)
    paths = list(product(range(len(tags)), repeat=length))
    scores = [
        emissions[range(2, 2 + length), path].sum() + transitions[(boundary, *path), (*path, boundary)].sum()
        for path in paths
    ]
    expected = Counter()
    for path, probability in zip(paths, torch.stack(scores).softmax(0).tolist(), strict=True):
        expected.update(dict.fromkeys(tags_to_spans(tags[i] for i in path), probability))
    lattice = crf_cpu.HostLattice(emissions, transitions, make_layout([2, length], 2 + length).to_ragged())
    spans = lattice.find_spans_above_threshold(threshold, 1.0)
    actual = {
        (start, end, "AB"[label]): probability for index, start, end, label, probability in spans if index
    }
    assert actual == pytest.approx({span: p for span, p in expected.items() if p >= threshold})


@pytest.mark.parametrize(("head_type", "expected"), [(SoftmaxHead, [1, 2, 0]), (SequenceHead, [1, 0, 0])])
def test_heads_without_crf_decode_legal_paths(head_type, expected):
    transitions = head_type(1, ["O", "B-A", "I-A"]).get_transitions()
    emissions = torch.tensor([[0.0, 1, 9], [0, 1, 9], [1, 0, 9]])
    assert crf.build_lattice(emissions, transitions, make_layout([2, 1], 3)).path.tolist() == expected
