"""A connection to MLflow that leaves the calling process as it found it."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from runner.config.secrets import without_credentials
from runner.messages import InputError
from runner.output.tracking import database
from runner.output.tracking.destination import (
    CREDENTIAL_VARIABLES,
    Destination,
    find_destination,
    has_credentials_file,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
# What the user's environment sets wins over each of these.
_SETTINGS = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # that line would show a password
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    # MLflow's defaults wait four minutes for a server that is down. It repeats only requests that
    # are safe to repeat, and keeps to Retry-After. Its two minutes for an answer suit an upload.
    RETRIES: "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "PGCONNECT_TIMEOUT": "3",
}
_LOGGERS = ("mlflow", "alembic", "sqlalchemy.engine", "huey")  # importing MLflow takes these over
_DATABASE_LOGGER = "mlflow.store.db.utils"
_AUTOLOGGING_OFF = threading.Lock()


def settings() -> dict[str, str]:
    """The environment variables to add wherever MLflow runs."""
    telemetry = {} if "DO_NOT_TRACK" in os.environ else {"MLFLOW_DISABLE_TELEMETRY": "true"}
    return {name: text for name, text in (_SETTINGS | telemetry).items() if name not in os.environ}


@contextmanager
def connected(destination: Destination) -> Iterator["MlflowClient"]:
    """The only way in which this package opens a store or talks to a server as MLflow."""
    with own_settings(), withholding_credentials(destination):
        from mlflow import MlflowClient

        if destination.is_database:
            database.prepare(destination)
        client = MlflowClient(destination.connection_uri())
        if destination.file:
            database.follow_move(client, destination)
        yield client


def prepare_registry() -> None:
    """A model registry that is kept apart from the runs is someone's store too."""
    from mlflow import get_registry_uri, get_tracking_uri

    uri = get_registry_uri()
    if uri != get_tracking_uri() and "://" in uri:
        destination = find_destination(without_credentials(uri))
        if destination.is_database:
            database.prepare(destination)


def find_experiment(client: "MlflowClient", destination: Destination) -> "Experiment | None":
    by_id, name = destination.experiment_id, destination.experiment_name
    found = client.get_experiment(by_id) if by_id else client.get_experiment_by_name(name)
    refuse_deleted(destination, found.lifecycle_stage if found else "absent")
    return found


def open_experiment(client: "MlflowClient", destination: Destination) -> "Experiment":
    from mlflow.exceptions import MlflowException

    if found := find_experiment(client, destination):
        return found
    place = destination.artifacts.as_uri() if destination.is_database else None
    try:
        return client.get_experiment(client.create_experiment(destination.experiment_name, place))
    except MlflowException:
        if found := find_experiment(client, destination):  # another job got there first
            return found
        raise


def refuse_deleted(destination: Destination, stage: str) -> None:
    if stage == "deleted":
        name = destination.experiment_id or destination.experiment_name
        raise InputError(
            f"The MLflow experiment {name!r} was deleted, and MLflow keeps its name reserved. "
            "Restore it with `mlflow experiments restore`, or set another tracking.experiment."
        )


@contextmanager
def without_autologging() -> Iterator[None]:
    """Keep a caller's `mlflow.autolog()` from making a run of each fit."""
    # MLflow's switch cannot be nested, so only the outermost block works it.
    if "mlflow" not in sys.modules or not _AUTOLOGGING_OFF.acquire(blocking=False):
        yield
        return
    try:
        from mlflow.utils.autologging_utils import disable_autologging

        with disable_autologging():
            yield
    finally:
        _AUTOLOGGING_OFF.release()


@contextmanager
def withholding_credentials(destination: Destination) -> Iterator[None]:
    """Hide the environment's credentials from MLflow, unless they are meant for `destination`."""
    hidden: dict[str, str | None] = dict.fromkeys(CREDENTIAL_VARIABLES)
    if has_credentials_file():  # which MLflow reads unless the environment has a login
        hidden |= {"MLFLOW_TRACKING_USERNAME": "anonymous", "MLFLOW_TRACKING_PASSWORD": "none"}
    with environment({} if destination.gets_credentials else hidden):
        yield


@contextmanager
def environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables for a while. None unsets one."""

    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in changes}
    apply(changes)
    try:
        yield
    finally:
        apply(before)


@contextmanager
def own_settings() -> Iterator[None]:
    """Load MLflow and keep it quiet."""
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    states = [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers]
    logging.getLogger(_DATABASE_LOGGER).addFilter(_without_traceback)
    try:
        with environment(settings()), warnings.catch_warnings(action="ignore"):
            import_module("mlflow")
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
    finally:
        for logger, (level, handlers, propagate) in zip(loggers, states, strict=True):
            logger.setLevel(level)
            logger.handlers, logger.propagate = handlers, propagate
        logging.getLogger(_DATABASE_LOGGER).removeFilter(_without_traceback)


def _without_traceback(record: logging.LogRecord) -> bool:
    """The error is raised as well, and becomes one message."""
    return not record.exc_info
