"""A connection to MLflow that leaves the calling process as it found it."""

import gc
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from runner.output.store.files import PARTIAL, explaining_faults
from runner.output.tracking.destination import Destination, refuse_deleted

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

# What the user's environment sets wins over each of these.
_SETTINGS = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # that line would show a password
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    # MLflow's defaults wait four minutes for a server that is down, and twenty for a silent one.
    # It also repeats a request whose answer was lost, which can create a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
_LOGGERS = ("mlflow", "alembic", "sqlalchemy.engine", "huey")  # importing MLflow takes these over
_DATABASE_LOGGER = "mlflow.store.db.utils"


def settings() -> dict[str, str]:
    """The environment variables to add wherever MLflow runs."""
    telemetry = {} if "DO_NOT_TRACK" in os.environ else {"MLFLOW_DISABLE_TELEMETRY": "true"}
    return {name: text for name, text in (_SETTINGS | telemetry).items() if name not in os.environ}


@contextmanager
def connected(destination: Destination) -> Iterator["MlflowClient"]:
    with own_settings():
        if destination.file and not destination.file.exists():
            _create_store(destination.file)
        from mlflow import MlflowClient

        yield MlflowClient(store_uri(destination))


def store_uri(destination: Destination) -> str:
    return _sqlite_uri(destination.file) if destination.file else destination.uri_with_credentials()


def find_experiment(client: "MlflowClient", destination: Destination) -> "Experiment | None":
    by_id, name = destination.experiment_id, destination.experiment
    found = client.get_experiment(by_id) if by_id else client.get_experiment_by_name(name)
    refuse_deleted(destination, found.lifecycle_stage if found else "absent")
    return found


def open_experiment(client: "MlflowClient", destination: Destination) -> "Experiment":
    from mlflow.exceptions import MlflowException

    if found := find_experiment(client, destination):
        return found
    location = _artifacts_beside(destination.file) if destination.file else None
    try:
        return client.get_experiment(client.create_experiment(destination.experiment, location))
    except MlflowException:
        if found := find_experiment(client, destination):  # another job got there first
            return found
        raise


@contextmanager
def own_settings() -> Iterator[None]:
    added, collecting = settings(), gc.isenabled()
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    states = [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers]
    os.environ.update(added)
    logging.getLogger(_DATABASE_LOGGER).addFilter(_without_traceback)
    gc.disable()  # collections double the time that MLflow takes to load
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("mlflow")
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
    finally:
        for logger, (level, handlers, propagate) in zip(loggers, states, strict=True):
            logger.setLevel(level)
            logger.handlers, logger.propagate = handlers, propagate
        logging.getLogger(_DATABASE_LOGGER).removeFilter(_without_traceback)
        for name in added:
            del os.environ[name]
        if collecting:
            gc.enable()


def _without_traceback(record: logging.LogRecord) -> bool:
    """The error is raised as well, and becomes one message."""
    return not record.exc_info


def _create_store(file: Path) -> None:
    """Migrate under a lock and another name: MLflow's own way survives no race and no kill."""
    from filelock import FileLock
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with explaining_faults(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            if file.exists():
                return
            for leftover in file.parent.glob(f"{PARTIAL}store-*"):
                with suppress(OSError):
                    leftover.unlink()
            partial = file.with_name(f"{PARTIAL}store-{os.urandom(8).hex()}")
            SqlAlchemyStore(_sqlite_uri(partial), _artifacts_beside(file)).engine.dispose()
            partial.replace(file)
    # MLflow keeps connections by path, and they may lead to a store that was deleted since.
    SqlAlchemyStore(_sqlite_uri(file), _artifacts_beside(file)).engine.dispose()


def _sqlite_uri(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def _artifacts_beside(file: Path) -> str:
    return file.with_name("mlartifacts").as_uri()
