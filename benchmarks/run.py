"""Every CPU timing in docs/performance.md. It needs an idle Linux machine, the corpora and `make vectors`.

python benchmarks/run.py [PART ...] [--device D] [--flair PYTHON] [--spacy MODEL] [--save]
"""

import argparse

import arithmetic
import interfaces
import tagging
import training
from results import print_rows, save_rows

from ner_core.devices import find_device
from ner_core.errors import InputError

PARTS = {
    "limit": arithmetic.measure_peak_rate,
    "crf": arithmetic.compare_crf,
    "training": training.compare_throughput,
    "equal-f1": training.compare_f1,
    "families": training.measure_families,
    "tagging": tagging.compare_with_spacy,
    "invoices": tagging.measure_invoices,
    "interfaces": interfaces.measure_tasks,
    "waits": interfaces.measure_latencies,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} [default: all]")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    parser.add_argument("--flair", metavar="PYTHON", help="the python of an environment with Flair")
    parser.add_argument("--spacy", metavar="MODEL", help="en_core_web_lg, by name or directory")
    parser.add_argument("--save", action="store_true", help="rewrite the files in data/benchmarks")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    if options.save and options.device != "cpu":
        parser.error("--save is for the CPU; benchmarks/gpu.py writes the figures of a GPU")
    options.device = find_device(options.device)
    for part in options.parts or PARTS:
        rows = list(PARTS[part](options))
        print_rows(part, rows)
        if options.save:
            save_rows(part, options.device, rows)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"Error: {error}") from None
