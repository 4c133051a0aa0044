import numpy as np
import pytest
import torch
from support import CPU, SYSTEMS, adapt_labels, make_small_config

from ner_core.data.types import Sentence
from ner_core.features.batch import TokenColumn
from ner_core.features.words import hash_word
from ner_core.models.base import build_model


def collate_all(model, sentences):
    dataset = model.encode(sentences).add_columns(tags=TokenColumn(model.featurizer.encode_tags(sentences)))
    return dataset.collate(np.arange(len(sentences))).to(CPU)


@pytest.mark.parametrize("system", SYSTEMS)
@torch.no_grad()
def test_emissions_do_not_depend_on_other_sentences_in_batch(system, news, fp32):
    sentences = news["train"][:12]
    model = build_model(SYSTEMS[system], sentences).eval()
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.normal_(0, 0.2)  # a row that is initialised to zero could hide a leak
    separately = torch.cat(
        [model(collate_all(model, [sentence]))[: len(sentence.tokens)] for sentence in sentences]
    )
    together = model(collate_all(model, sentences))[: len(separately)]
    torch.testing.assert_close(together, separately, atol=2e-6, rtol=1e-5)


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_parameter_is_in_one_group_and_gets_gradient(system, news):
    sentences = adapt_labels(SYSTEMS[system], news["train"][:12])
    model = build_model(SYSTEMS[system], sentences)
    model.compute_loss(collate_all(model, sentences)).backward()
    assert [name for name, parameter in model.named_parameters() if not parameter.grad.abs().sum() > 0] == []
    grouped = [parameter for group in model.get_parameter_groups() for parameter in group.parameters]
    assert sorted(map(id, grouped)) == sorted(map(id, model.parameters()))


@pytest.mark.parametrize(("preset", "expected"), [("early-cnn", True), ("delayed-cnn", False)])
def test_only_early_characters_reach_bilstm(preset, expected, news):
    model = build_model(make_small_config(preset), news["train"][:5])
    model.forward_until(collate_all(model, news["train"][:5]), 2).main.sum().backward()
    assert (model.representation.features["characters"].embedding.weight.grad is not None) == expected


def test_digits_become_zero_and_rare_words_unknown():
    sentences = [Sentence(("p53", "p21", "binds", "kinase", "binds"))]
    featurizer = build_model(make_small_config("word-char"), sentences).featurizer
    assert featurizer.features["words"].word_hashes == [hash_word("binds"), hash_word("p00")]
    assert featurizer.encode(sentences).columns["word_ids"].table.tolist() == [2, 2, 1, 0]
    assert "k" in featurizer.features["characters"].characters


@pytest.mark.parametrize("system", ["word-char-bert", "gazetteer"])
@torch.no_grad()
def test_unicode_variants_give_same_emissions(system):
    composed, decomposed = Sentence(("Zoë", "IL-2", "Zoë")), Sentence(("Zoe\u0308", "IL\u20102", "Zoë"))
    model = build_model(SYSTEMS[system], [decomposed], extra_labels=["PER"]).eval()
    assert torch.equal(model(collate_all(model, [composed]))[:3], model(collate_all(model, [decomposed]))[:3])
