"""Declarative cross-validation. See `run` and `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from runner.messages import InputError, JobError

if TYPE_CHECKING:
    from runner.experiment import run
    from runner.result import Result, load

__all__ = ["InputError", "JobError", "Result", "load", "run"]

# Imported on first use, so that `--help` and a mistyped key do not wait for scikit-learn.
_HOMES = {"run": "experiment", "load": "result", "Result": "result"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    return getattr(import_module(f"runner.{_HOMES[name]}"), name)
