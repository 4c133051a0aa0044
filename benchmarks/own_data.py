"""Score the bundled tagger and the training defaults, and write data/benchmarks/own-data.json.

python benchmarks/own_data.py [--seeds N] [CORPUS ...]

With arguments, the scores are only printed.
"""

import argparse
import re
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
import torch
from results import print_rows, save_rows

import ner_core
from ner_core.data.corpus import Corpus
from ner_core.data.types import Sentence
from ner_core.metrics import measure_calibration

CORPORA = ["bionlp09", "ncbi-disease", "bc5cdr", "sec-filings"]
TRAIN_SENTENCE_COUNT = 200
SCORE_NAMES = ("F1", "F1 on raw text", "calibration error")
_NO_SPACE_BEFORE = re.compile(r"[-/.,;:%)\]']|'s|n't")
_NO_SPACE_AFTER = re.compile(r"[-/(\[]")


def detokenize_sentence(sentence: Sentence) -> Sentence:
    """Return `sentence` with raw text in conventional spacing: none around a hyphen, or before a comma."""
    text, offsets = "", []
    for index, token in enumerate(sentence.tokens):
        if index and not (
            _NO_SPACE_BEFORE.fullmatch(token) or _NO_SPACE_AFTER.fullmatch(sentence.tokens[index - 1])
        ):
            text += " "
        offsets.append((len(text), len(text) + len(token)))
        text += token
    return Sentence(sentence.tokens, sentence.spans, text, tuple(offsets))


def score_tagger(tagger: ner_core.Tagger, test: list[Sentence]) -> list[float]:
    """Return the scores `SCORE_NAMES` of `tagger` on the sentences `test`."""
    confidences, is_correct = [], []
    for sentence, predicted in zip(test, tagger.predict(test), strict=True):
        confidences += [entity.confidence for entity in predicted]
        is_correct += [entity in sentence.entities for entity in predicted]
    _, calibration_error = measure_calibration(np.array(confidences), np.array(is_correct))
    raw_text_f1 = tagger.evaluate(map(detokenize_sentence, test)).f1
    return [100 * tagger.evaluate(test).f1, 100 * raw_text_f1, calibration_error]


def make_row(corpus: str, model: str, scores_by_seed: Sequence[Sequence[float]]) -> dict:
    """Return the result of `model` on `corpus`: the mean of each score over the seeds."""
    means = np.mean(scores_by_seed, axis=0).round(4).tolist()
    return {"corpus": corpus, "model": model, **dict(zip(SCORE_NAMES, means, strict=True))}


def measure_defaults(corpora: Sequence[str], seed_count: int) -> Iterator[dict]:
    """Yield a row for `gene`, and for each of `corpora` one from scratch and one adapted from `gene`."""
    yield make_row(
        "bc2gm", "gene", [score_tagger(ner_core.load("gene", "cpu"), Corpus("bc2gm").split("test"))]
    )
    for corpus in corpora:
        train, test = Corpus(corpus).split("train")[:TRAIN_SENTENCE_COUNT], Corpus(corpus).split("test")
        for source, model in ((None, "from scratch"), ("gene", "from gene")):
            taggers = (
                ner_core.train(train, source=source, seed=seed, device="cpu", quiet=True)
                for seed in range(seed_count)
            )
            yield make_row(corpus, model, [score_tagger(tagger, test) for tagger in taggers])


def measure_layouts() -> Iterator[dict]:
    """Yield the F1 of `gene` on BC2GM's dev set in each layout of text_layout.py."""
    from text_layout import LAYOUTS, SENTENCES_PER_DOCUMENT, compute_f1  # which imports this module

    tagger = ner_core.load("gene", "cpu")
    sentences = map(detokenize_sentence, Corpus("bc2gm").split("dev"))
    documents = list(batched(sentences, SENTENCES_PER_DOCUMENT, strict=False))
    for name, layout in LAYOUTS.items():
        yield {"layout": name, "F1": round(compute_f1(tagger, documents, layout), 4)}
    f1 = compute_f1(tagger, documents, LAYOUTS["wrapped at 72 columns"], by_line=True)
    yield {"layout": "wrapped at 72 columns, each line tagged alone", "F1": round(f1, 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", default=CORPORA)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    rows = list(measure_defaults(options.corpora, options.seeds))
    print_rows("defaults", rows)
    if options == parser.parse_args([]):
        layout_rows = list(measure_layouts())
        print_rows("layouts", layout_rows)
        save_rows("own-data", torch.device("cpu"), rows, layouts=layout_rows)


if __name__ == "__main__":
    main()
