"""A second process that loads MLflow while the first loads scikit-learn and runs the job.

On two cores it takes the default command from 2.7 seconds to 1.8.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

from runner.config.schema import TrackingConfig
from runner.messages import InputError
from runner.output.tracking.signals import signals_deferred

T = TypeVar("T")
_pipes: list[Any] = []  # to the helper, while there is one


@contextmanager
def helping(tracking: TrackingConfig) -> Iterator[None]:
    """Only before NumPy is loaded: a process without threads is safe to fork."""
    safe = sys.platform == "linux" and "numpy" not in sys.modules
    if tracking.name == "none" or not safe or len(os.sched_getaffinity(0)) < 2:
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


def call(function: Callable[..., T], *arguments: Any) -> T:
    """Run a function that talks to MLflow in the helper, or here if there is none."""
    if not _pipes:
        return function(*arguments)
    with signals_deferred():
        _pipes[0].send((function, arguments, True))
        value, fault = _pipes[0].recv()
    if fault is not None:
        raise fault
    return value


def head_start(function: Callable[..., object], *arguments: Any) -> None:
    """Let the helper, if there is one, do now what a later call would have to do first."""
    for pipe in _pipes:
        with suppress(OSError):  # the later call reports a helper that has died
            pipe.send((function, arguments, False))


def _serve(pipe: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from runner.output.tracking.client import own_settings  # not before the fork: it loads NumPy

    with suppress(Exception), own_settings():  # a fault shows again when a run is sent
        import_module("mlflow.store.tracking.sqlalchemy_store")
    while True:
        function, arguments, awaited = pipe.recv()
        try:
            answer: tuple[Any, Exception | None] = function(*arguments), None
        except InputError as error:
            answer = None, error
        except Exception as error:  # a library's own may not survive pickling
            answer = None, ConnectionError(str(error) or type(error).__name__)
        if awaited:
            pipe.send(answer)


def _end_with_parent() -> None:
    """Otherwise it could still be sending when a killed job is taken up again."""
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
