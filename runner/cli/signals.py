"""Ending the process within three seconds of a signal, whatever it is doing.

Python runs a handler only in the main thread, between two bytecodes, and a fit in C can keep it
from that for hours. But the signal's number is written to a socket at once, where others see it.
"""

import _thread
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NoReturn

from runner.output.terminal.console import complain
from runner.output.tracking.signals import STOPS

INTERRUPTED = "\nInterrupted."
ORDERLY_SECONDS = 2.0  # for the main thread to end by itself; then another thread ends the process
LAST_SECONDS = 2.5  # then, if a fit holds the GIL, another process kills it
_POLL_SECONDS = 0.05
_QUIET_TRACKER = "ignore:resource_tracker"


def take_over_signals() -> None:
    """Make each request to stop an interrupt."""
    for number in STOPS:
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` stays in force
            signal.signal(number, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    if hasattr(os, "register_at_fork"):  # a signal to a forked child is not one to the job
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    # After `end_now`, joblib's tracker deletes its temporary files, and would call them leaks.
    filters = [os.environ.get("PYTHONWARNINGS"), _QUIET_TRACKER]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))


def owns_the_process() -> bool:
    """False where another program has called `execute`."""
    return sys.unraisablehook is _interrupt_again


def end_now(status: int) -> NoReturn:
    """Exit without waiting for the fits in other threads. Worker processes follow by themselves."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


@contextmanager
def ending_promptly(farewell: str) -> Iterator[None]:
    """If the main thread does not answer a signal in time, say `farewell` and end the process."""
    if not owns_the_process():
        yield
        return
    heard, wakeup = socket.socketpair()
    heard.setblocking(False)
    wakeup.setblocking(False)
    over = threading.Event()

    def from_thread() -> None:
        if _overdue(heard, ORDERLY_SECONDS, over.is_set):
            complain(farewell)
            end_now(1)

    with heard, wakeup, ExitStack() as stack:
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wakeup.fileno()))
        if sys.platform == "linux":  # elsewhere, to fork is not safe
            arguments = heard, farewell, os.getpid()
            guard = multiprocessing.get_context("fork").Process(target=_guard, args=arguments)
            guard.start()
            stack.callback(guard.kill)
        threading.Thread(target=from_thread, daemon=True).start()
        stack.callback(over.set)
        yield


def _guard(heard: socket.socket, farewell: str, job: int) -> None:
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
    if _overdue(heard, LAST_SECONDS, lambda: os.getppid() != job):
        complain(farewell)
        os.kill(job, signal.SIGKILL)


def _overdue(heard: socket.socket, seconds: float, is_over: Callable[[], bool]) -> bool:
    """Wait until the work is over, or until so many seconds after a request to stop."""
    deadline = None
    while not is_over():
        if deadline is None:
            with suppress(OSError):  # nothing was heard
                if set(heard.recv(4096, socket.MSG_PEEK)) & set(STOPS):
                    deadline = time.monotonic() + seconds
        elif time.monotonic() > deadline:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _interrupt_again(lost: Any) -> None:
    """Python drops an interrupt that lands in a finaliser or in a callback from C."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
