"""Records the warnings of fits that may run in several threads at once.

`warnings.catch_warnings` swaps state that all threads share. So the first thread to come enters
it, the last to go leaves it, and each warning goes to the thread that raised it.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_lock = threading.Lock()
_catching = ExitStack()
_listeners: dict[object, tuple[int, list[str]]] = {}


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """A list that gets each warning, as its category's name, a colon and its text."""
    key, caught = object(), list[str]()
    with _lock:
        if not _listeners:
            _catching.enter_context(warnings.catch_warnings(action="always"))
            warnings.showwarning = _record
        _listeners[key] = threading.get_ident(), caught
    try:
        yield caught
    finally:
        with _lock:
            del _listeners[key]
            if not _listeners:
                _catching.close()


def _record(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    listeners = list(_listeners.values())
    own = [each for each in listeners if each[0] == threading.get_ident()]
    for _thread, caught in (own or listeners)[-1:]:  # an estimator may start threads of its own
        caught.append(f"{category.__name__}: {str(message).strip()}")
