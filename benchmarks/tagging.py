"""`ner tag` beside spaCy, and invoices per second."""

import json
import sys
import tempfile
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import loky
import numpy as np
from timing import NER, run_command
from training import count_tokens, get_timed_training, load_workload, train_ours

import ner_core
from ner_core.data.catalogue import find_local_file
from ner_core.data.corpus import Corpus
from ner_core.data.tokens import Splitter
from ner_core.data.types import Entity, Sentence
from ner_core.invoices import generator
from ner_core.metrics import score_spans
from ner_core.text.tagger import Tagger


def _write_lines(path: Path, sentences: list[Sentence]) -> Path:
    path.write_text("".join(sentence.text + "\n" for sentence in sentences), encoding="utf-8")
    return path


def _score_output(output: str, test: list[Sentence]) -> float:
    records = map(json.loads, output.split("\n")[: len(test)])
    predicted = [[Entity(**entity) for entity in record["entities"]] for record in records]
    return round(100 * score_spans([sentence.entities for sentence in test], predicted).f1, 1)


def compare_with_spacy(options: Namespace) -> Iterator[dict]:
    """Whole commands, from the text of all CoNLL-2003 to JSON. A rate excludes the time for one line."""
    workload, test = load_workload("delayed-cnn", sys.maxsize), Corpus("conll2003").split("test")
    sentences = [*test, *workload.dev, *workload.train]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        model, _ = train_ours(workload, get_timed_training("delayed-cnn"), options.device)
        Tagger(model, Splitter.learn(workload.train)).save(directory / "model")
        one_line, all_lines = (
            _write_lines(directory / "one", test[:1]),
            _write_lines(directory / "all", sentences),
        )
        commands = {
            "ner tag, delayed-cnn": [NER, "tag", directory / "model", "--device", options.device],
            "ner tag, gene": [NER, "tag", "gene", "--device", options.device],
        }
        if options.spacy:
            spacy, core_count = (
                [sys.executable, Path(__file__).with_name("with_spacy.py"), options.spacy],
                loky.cpu_count(),
            )
            sample = _write_lines(directory / "sample", sentences[::4])
            settings = [(1, 256), (core_count, 64), (core_count, 256), (core_count, 1000)]
            best = min(settings, key=lambda setting: run_command(*spacy, *setting, sample).seconds)
            commands["spaCy, {} processes, batch {}".format(*best)] = [*spacy, *best]
        start_seconds, results = defaultdict(list), defaultdict(list)
        for _ in range(options.rounds):
            for program, command in commands.items():
                start_seconds[program].append(run_command(*command, one_line).seconds)
                results[program].append(run_command(*command, all_lines))
    for program, rounds in results.items():
        seconds = [result.seconds for result in rounds]
        yield {
            "program": program,
            "tokens a second": round(
                count_tokens(sentences) / np.median(np.subtract(seconds, start_seconds[program]))
            ),
            "seconds in all": round(np.median(seconds), 1),
            "peak MB": max(result.peak_megabytes for result in rounds),
            "test F1": None if program.endswith("gene") else _score_output(rounds[0].output, test),
        }


def measure_invoices(options: Namespace) -> Iterator[dict]:
    """From a PDF's text layer to checked fields, once the model is loaded."""
    extractor = ner_core.load("invoice", str(options.device))
    extractor.extract("sample")
    with tempfile.TemporaryDirectory() as scratch:
        sets = {"generated": generator.save(generator.invoices("test", 400), Path(scratch))}
        if real := find_local_file("invoices/hybrid/gold.csv"):
            sets["hybrid"] = real
        for name, books in sets.items():
            files, began = sorted(books.parent.glob("docs/*.pdf")), time.perf_counter()
            pages = sum(len(extractor.extract(file).content.pages) for file in files)
            rate = round(len(files) / (time.perf_counter() - began))
            yield {"set": name, "invoices": len(files), "pages": pages, "invoices a second": rate}
