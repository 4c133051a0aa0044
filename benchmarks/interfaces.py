"""Wall-clock time and peak memory of whole commands, from process start to exit."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import nbformat
import numpy as np
from timing import NER, run_command

from ner_core.data.corpus import Corpus
from ner_core.data.types import Sentence
from ner_core.invoices import generator

# In sentences or PDFs. The first size measures the startup, and the third is ten times the second.
INPUT_SIZES = {"tag": (1, 2000, 20_000), "train": (20, 1000, 10_000), "extract": (1, 20, 200)}
PYTHON_TEMPLATES = {
    "tag": "for result in ner_core.load('gene', {device!r}).stream(open({file!r})):\n    result.to_json()",
    "train": "ner_core.train({file!r}, epochs=1, batch_size=32, device={device!r}).save({model_directory!r})",
    "extract": "for item in map(ner_core.load('invoice', {device!r}).extract, {pdfs!r}):\n    item.to_json()",
}


class TaskArguments(NamedTuple):
    file: str
    model_directory: str
    pdfs: list[str]
    device: str


def measure_tasks(options: Namespace) -> Iterator[dict]:
    """Yield a row for each task and interface, with its `INPUT_SIZES` timed on `options.device`."""
    sentences = Corpus("bc2gm").split("train")
    with tempfile.TemporaryDirectory() as root:
        generator.save(generator.invoices("test", 4 * INPUT_SIZES["extract"][-1]), Path(root))
        pdfs = sorted(map(str, Path(root).glob("docs/*.pdf")))
        for task, sizes in INPUT_SIZES.items():
            for interface in ("command line", "Python", "notebook"):
                results = []
                for size in sizes:
                    directory = Path(tempfile.mkdtemp(dir=root))
                    file = directory / ("data.conll" if task == "train" else "text.txt")
                    selected = islice(cycle(sentences), size)
                    file.write_text("".join(_format_sentence(sentence, task) for sentence in selected))
                    arguments = TaskArguments(
                        str(file), str(directory / "model"), pdfs[:size], str(options.device)
                    )
                    results.append(run_command(*_build_command(task, interface, arguments, directory)))
                startup, medium, large = (result.seconds for result in results)
                yield {
                    "task": task,
                    "interface": interface,
                    "sizes": sizes,
                    "seconds": [round(result.seconds, 1) for result in results],
                    "peak MB": [result.peak_megabytes for result in results],
                    "ten times the data": round(large / medium, 1),
                    "without the start": round((large - startup) / (medium - startup), 1),
                }


def _format_sentence(sentence: Sentence, task: str) -> str:
    """Return `sentence` in CoNLL columns if `task` is `train`, else as one line of text."""
    if task != "train":
        return sentence.text + "\n"
    return (
        "".join(f"{token} {tag}\n" for token, tag in zip(sentence.tokens, sentence.tags, strict=True)) + "\n"
    )


def _build_command(task: str, interface: str, arguments: TaskArguments, directory: Path) -> list:
    """Return the command that runs `task` through `interface`. A notebook is written to `directory`."""
    if interface == "command line":
        task_arguments = {
            "tag": ["gene", arguments.file],
            "train": [arguments.file, "--out", arguments.model_directory, "--epochs", 1, "--batch-size", 32],
            "extract": arguments.pdfs,
        }
        return [NER, task, *task_arguments[task], "--device", arguments.device]
    code = "import ner_core\n" + PYTHON_TEMPLATES[task].format(**arguments._asdict())
    if interface == "Python":
        return [sys.executable, "-c", code]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=metadata)
    nbformat.write(notebook, directory / "in.ipynb")
    return [NER.with_name("papermill"), directory / "in.ipynb", directory / "out.ipynb"]


def measure_latencies(options: Namespace) -> Iterator[dict]:
    """Yield the median time of each short command after one warm-up run, and that of redrawing the study."""
    with tempfile.TemporaryDirectory() as directory:
        text_path = Path(directory, "line.txt")
        text_path.write_text("BRCA1 binds RAD51.\n")
        for arguments in (["--help"], ["tag", "gene", text_path], ["extract", "sample"]):
            run_command(NER, *arguments)
            seconds = [run_command(NER, *arguments).seconds for _ in range(options.rounds)]
            yield {"command": f"ner {' '.join(arguments[:2])}", "seconds": round(np.median(seconds), 2)}
        result = run_command(NER, "study", "--profile", "standard", "--out", Path(directory, "out"))
        yield {"command": "ner study --profile standard", "seconds": round(result.seconds)}
