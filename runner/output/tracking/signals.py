"""Letting a request to stop wait a moment, so that a run is not left half sent."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

GRACE = 2.0  # seconds
STOPS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_UNCAUGHT = (None, signal.SIG_IGN)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Pass a signal on when the block ends. A second one interrupts, and so does `GRACE`."""
    received: list[int] = []
    reminder = threading.Timer(GRACE, lambda: _signal_main_thread(received[0]))

    def defer(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt
        reminder.start()

    in_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in STOPS if in_main and signal.getsignal(number) not in _UNCAUGHT]
    handlers = {number: signal.signal(number, defer) for number in caught}
    try:
        yield
    finally:
        reminder.cancel()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _signal_main_thread(number: int) -> None:
    """Only a signal to that very thread wakes it from waiting on a socket."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        signal.raise_signal(number)
