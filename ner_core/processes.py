"""Settings of the processes that ner-core starts. The library never applies them to a host process."""

import ctypes
import os
import platform
import threading
import time
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # parameters of glibc's `mallopt`


def exit_with_parent(parent_pid: int) -> None:
    """Start a daemon thread that exits this process when `parent_pid` terminates. Polls every 0.5 s."""
    import psutil

    def poll_parent() -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()


def retain_freed_memory() -> None:
    """Stop glibc from returning a freed tensor's pages to the system, which the next batch would fault in."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
