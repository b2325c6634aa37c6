"""Pickles that load where this package is not installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

import cloudpickle

_REGISTRY_IN_USE = RLock()


@contextmanager
def pickling_by_value() -> Iterator[None]:
    """Have cloudpickle store our functions and classes themselves, in place of their names."""
    package = sys.modules["runner"]
    with _REGISTRY_IN_USE:
        cloudpickle.register_pickle_by_value(package)
        try:
            yield
        finally:
            cloudpickle.unregister_pickle_by_value(package)


def is_pickling_by_value() -> bool:
    return "runner" in cloudpickle.list_registry_pickle_by_value()


def dump_model(model: Any, path: Path) -> None:
    """Write a file that `joblib.load` reads."""
    with pickling_by_value(), path.open("wb") as file:
        cloudpickle.dump(model, file)
