"""The numba settings of all CPU kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compile_kernel(*fastmath_flags: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function with LLVM's `fastmath_flags`, and caches it on disk."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(nogil=True, error_model="numpy", fastmath=set(fastmath_flags))(function)
        with suppress(RuntimeError):  # no directory is writable, so each process compiles for itself
            kernel.enable_caching()
        return kernel

    return decorate
