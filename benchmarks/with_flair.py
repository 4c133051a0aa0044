"""Print Flair's training throughput, in tokens per second, at the sizes of the preset `word-char`.

python with_flair.py SENTENCES.json DEVICE SECONDS

It runs in an environment that has Flair, and does not import ner_core.
"""

import json
import random
import sys
import time
from pathlib import Path

import flair
import torch
from flair.data import Corpus, Dictionary, Sentence
from flair.embeddings import CharacterEmbeddings, OneHotEmbeddings, StackedEmbeddings
from flair.models import SequenceTagger

sentences_path, device_name, min_seconds = sys.argv[1:]
flair.device = torch.device(device_name)
torch.set_flush_denormal(True)
sentences, characters = [], Dictionary()
for tokens, spans in json.loads(Path(sentences_path).read_text()):
    sentences.append(sentence := Sentence(tokens))
    for start, end, label in spans:
        sentence[start:end].add_label("ner", label)
    for character in "".join(tokens):
        characters.add_item(character)

corpus = Corpus(sentences, sample_missing_splits=False)
word_embeddings = OneHotEmbeddings.from_corpus(corpus, min_freq=2, embedding_length=200)
character_embeddings = CharacterEmbeddings(characters, char_embedding_dim=50, hidden_size_char=200)
labels = corpus.make_label_dictionary("ner")
model = SequenceTagger(
    StackedEmbeddings([word_embeddings, character_embeddings]),
    labels,
    "ner",
    hidden_size=200,
    tag_format="BIO",
)
optimizer = torch.optim.Adam(model.parameters(), 0.002)


def train_batch() -> int:
    """Update the model on 64 random sentences, and return their number of tokens."""
    batch = random.sample(sentences, 64)
    loss, batch_token_count = model.forward_loss(batch)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
    optimizer.step()
    optimizer.zero_grad()
    for sentence in batch:
        sentence.clear_embeddings()
    return batch_token_count


random.seed(0)
for _ in range(2):  # warm-up
    train_batch()
token_count, start_time = 0, time.perf_counter()
while time.perf_counter() - start_time < float(min_seconds):
    token_count += train_batch()
print(token_count / (time.perf_counter() - start_time))
