"""Declarative cross-validation. See `run`, `load` and `GridSearchCV`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from runner.messages import InputError, JobError

if TYPE_CHECKING:
    from runner.experiment import run
    from runner.result import Result, load
    from runner.search.classes import GridSearchCV, RandomizedSearchCV

__all__ = ["GridSearchCV", "InputError", "JobError", "RandomizedSearchCV", "Result", "load", "run"]

# Imported on first use, so that `--help` and a mistyped key do not wait for scikit-learn.
_HOMES = {"run": "experiment", "load": "result", "Result": "result"}
_HOMES |= dict.fromkeys(["GridSearchCV", "RandomizedSearchCV"], "search.classes")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib import metadata

        try:
            return metadata.version("cv-runner")
        except metadata.PackageNotFoundError:
            return "source checkout"
    if name not in _HOMES:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    return getattr(import_module(f"runner.{_HOMES[name]}"), name)
