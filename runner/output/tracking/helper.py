"""A second process that loads MLflow while the first loads scikit-learn and runs the job.

On two cores it takes a third off the default command. In a sweep it sends each job while the next
one runs.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

from runner.messages import InputError
from runner.output.tracking.client import own_settings
from runner.output.tracking.signals import STOPS, signals_deferred

T = TypeVar("T")
_pipes: list[Any] = []  # to the helper, while there is one
_unanswered: deque[list[Any]] = deque()  # a slot for the answer to each request, oldest first


@contextmanager
def helping(wanted: bool) -> Iterator[None]:
    """Only before NumPy is loaded: a process without threads is safe to fork."""
    safe = sys.platform == "linux" and "numpy" not in sys.modules
    if not wanted or not safe or len(os.sched_getaffinity(0)) < 2:
        yield
        return
    ours, theirs = multiprocessing.Pipe()
    helper = multiprocessing.get_context("fork").Process(target=_serve, args=[theirs], daemon=True)
    helper.start()
    theirs.close()
    _pipes.append(ours)
    try:
        yield
    finally:
        _pipes.clear()
        helper.kill()
        helper.join()


def submit(function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
    """Start a function that talks to MLflow in the helper, or run it here if there is none.

    Calling what this returns waits for the function's value.
    """
    if not _pipes:
        value = function(*arguments)
        return lambda: value
    pipe, slot = _pipes[0], list[Any]()
    pipe.send((function, arguments))
    _unanswered.append(slot)

    def wait() -> T:
        with signals_deferred():
            while not slot:
                answer = pipe.recv()
                _unanswered.popleft().append(answer)
        if isinstance(slot[0], Exception):
            raise slot[0]
        return slot[0]

    return wait


def call(function: Callable[..., T], *arguments: Any) -> T:
    return submit(function, *arguments)()


def head_start(function: Callable[..., object], *arguments: Any) -> None:
    """Let the helper, if there is one, do now what a later call would have to do first."""
    if _pipes:
        with suppress(OSError):  # the later call reports a helper that has died
            submit(function, *arguments)


def _serve(pipe: Any) -> None:
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(Exception), own_settings():  # a fault shows again when a run is sent
        import_module("mlflow.store.tracking.sqlalchemy_store")
    while True:
        function, arguments = pipe.recv()
        try:
            answer = function(*arguments)
        except InputError as error:
            answer = error
        except Exception as error:  # a library's own may not survive pickling
            answer = ConnectionError(str(error) or type(error).__name__)
        pipe.send(answer)


def _end_with_parent() -> None:
    """Otherwise it could still be sending when a killed job is taken up again."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
