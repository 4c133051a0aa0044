"""The library as part of another program: its imports, forks, read-only installs and memory."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@linux_only
def test_tagging_imports_little_leaves_malloc_and_survives_fork():
    output = run_python(
        """
        import ctypes, os, signal, sys
        import torch, ner_core

        def reject_mallopt(library, name, get=ctypes.CDLL.__getattr__):
            assert name != "mallopt"
            return get(library, name)

        ctypes.CDLL.__getattr__ = reject_mallopt
        torch.set_num_threads(2)
        tagger, texts = ner_core.load("gene"), ["BRCA1 binds RAD51."] * 300
        expected = tagger.tag(texts)
        if (pid := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if tagger.tag(texts) == expected else 1)
        assert os.waitpid(pid, 0)[1] == 0
        print(*sys.modules)
        """
    )
    forbidden = {
        "ner_core.training",
        "ner_core.invoices",
        "ner_core.study",
        "pandas",
        "transformers",
        "pypdfium2",
    }
    assert not forbidden & set(output.split())


def test_kernels_compile_without_writable_cache_directory():
    run_python(
        """
        from numba.core import caching

        def refuse(locator):
            raise PermissionError("read-only")

        caching._CacheLocator.ensure_cache_path = refuse
        from ner_core.ops import lstm_cells

        assert abs(lstm_cells.tanh(0.5) - 0.4621) < 1e-4
        """
    )


@linux_only
def test_longest_sentence_with_most_types_trains_and_tags_under_2_gb():
    output = run_python(
        """
        import random, re, string
        import ner_core
        from ner_core.data.types import Sentence, Span

        random.seed(0)
        tokens = tuple("".join(random.choices(string.ascii_lowercase, k=8)) for _ in range(10_000))
        spans = tuple(Span(start, start + 2, f"T{start // 10 % 100}") for start in range(0, 10_000, 10))
        long, short = Sentence(tokens, spans), Sentence(tokens[:5], spans[:1])
        ner_core.train([long], [short], epochs=1, quiet=True).predict([long])
        print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
        """
    )
    assert int(output) < 2_000_000
