"""Each Triton kernel compiles for Ampere and Hopper without a GPU. Run as a script, this compiles them."""

import os
import subprocess
import sys

import pytest

MAX_SHARED_BYTES = 99 * 1024  # the limit of compute capability 8.6 and 8.9, the lowest that is supported
INDEX_ARGUMENTS = {"starts", "lengths", "tags", "path", "is_continuation", "rows"}


def compile_kernels(capability):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from ner_core.ops import crf_triton, lstm_triton, pooling_triton

    crf_kernels = crf_triton.nll_kernel, crf_triton.viterbi_kernel, crf_triton.span_probability_kernel
    cases = [(kernel, "fp32", crf_triton.get_launch_options(9)) for kernel in crf_kernels]
    cases += [
        (kernel, "bf16", lstm_triton.get_launch_options(200))
        for kernel in (lstm_triton.forward_kernel, lstm_triton.backward_kernel)
    ]
    cases += [(pooling_triton.max_rows_kernel, "fp32", {"D": 30, **pooling_triton.LAUNCH_OPTIONS})]
    for kernel, dtype, arguments in cases:
        types = dict.fromkeys(INDEX_ARGUMENTS, "*i64") | dict.fromkeys(arguments, "constexpr")
        types |= {"sequence_count": "i32", "cells": "*fp32", "grad_cells": "*fp32"}
        signature = {name: types.get(name, f"*{dtype}") for name in kernel.arg_names}
        constants = {name: value for name, value in arguments.items() if name in signature}
        aligned = {
            (index,): [["tt.divisibility", 16]]
            for index, kind in enumerate(signature.values())
            if "*" in kind
        }
        compiled = triton.compile(
            ASTSource(kernel, signature, constants, aligned),
            GPUTarget("cuda", capability, 32),
            {name: value for name, value in arguments.items() if name not in signature},
        )
        assert compiled.asm["cubin"] and compiled.metadata.shared <= MAX_SHARED_BYTES, kernel


@pytest.mark.parametrize("capability", [80, 90])
def test_kernels_compile(capability):
    pytest.importorskip("triton")
    subprocess.run(
        [sys.executable, __file__, str(capability)], env=os.environ | {"TRITON_INTERPRET": "0"}, check=True
    )


if __name__ == "__main__":
    compile_kernels(int(sys.argv[1]))
