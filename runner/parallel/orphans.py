"""Worker processes that end with the process that started them, even if it is killed."""

import ctypes
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

from joblib import register_parallel_backend
from joblib.parallel import LokyBackend

POLL_SECONDS = 0.25
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Tie:
    """Made in the parent, and called in a worker."""

    parent: int = field(default_factory=os.getpid)
    from_main_thread: bool = field(
        default_factory=lambda: threading.current_thread() is threading.main_thread()
    )

    def __call__(self) -> None:
        _end_with(self.parent, self.from_main_thread)


def tie_every_pool() -> None:
    """Also the pools of estimators and of Hydra's launcher. For a process that is ours alone."""
    register_parallel_backend("loky", partial(LokyBackend, initializer=Tie()))


@cache  # once in each worker
def _end_with(parent: int, from_main_thread: bool) -> None:
    # Linux can end even a fit that holds the GIL, but it watches the thread that started us.
    if sys.platform == "linux" and from_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Ctrl-C reaches the whole process group. The parent answers it, without our tracebacks.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch, args=[parent], daemon=True).start()


def _watch(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os._exit(1)
