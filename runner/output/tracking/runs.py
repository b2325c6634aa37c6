"""One run for each job, however often it is sent and wherever an earlier attempt stopped."""

import getpass
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from runner.config.secrets import redact
from runner.output.files import write_json
from runner.output.folder import RESULT, write_readable
from runner.output.result import Result
from runner.output.tracking import content, view
from runner.output.tracking.client import connected, open_experiment
from runner.output.tracking.destination import Destination
from runner.output.tracking.model import log_model
from runner.output.tracking.ticket import Ticket

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

JOB_TAG = "cv_runner.job"
_ARTIFACTS = ("report.html", "config.yaml", "candidates.csv", "folds.parquet")


def deliver(ticket: Ticket, result: Result) -> tuple[Result, bool]:
    """The result with its run noted, on disk too, and whether MLflow lacked that run."""
    with connected(ticket.destination) as client:
        experiment = open_experiment(client, ticket.destination)
        run = _find_run(client, experiment.experiment_id, ticket)
        lacking = run is None or run.info.status != "FINISHED"
        if run is None or lacking:
            state = view.view_state(result.summary)
            if experiment.tags.get(view.VIEW_TAG) != state:
                _shared(client.set_experiment_tag, experiment.experiment_id, view.VIEW_TAG, state)
            with _running(client, experiment.experiment_id, ticket, run, "FINISHED") as run:
                _log_result(client, run, ticket, result)
    noted = result.summary | {"mlflow": view.whereabouts(ticket.destination, run.info)}
    if result.directory is not None and noted != result.summary:
        write_json(result.directory / RESULT, noted)
    return replace(result, summary=noted), lacking


def deliver_failure(ticket: Ticket, study: dict[str, Any], reason: str) -> None:
    with connected(ticket.destination) as client:
        experiment_id = open_experiment(client, ticket.destination).experiment_id
        run = _find_run(client, experiment_id, ticket)
        if run is None or run.info.status != "FINISHED":
            with _running(client, experiment_id, ticket, run, "FAILED") as run:
                _log(client, run, content.params(study), {"error": redact(reason)[:5000]}, [])


def mark_leader(destination: Destination, run_id: str, leader: bool) -> None:
    with connected(destination) as client:
        if leader:
            client.set_tag(run_id, "leader", "true")
        elif "leader" in client.get_run(run_id).data.tags:
            client.delete_tag(run_id, "leader")


def _find_run(client: "MlflowClient", experiment_id: str, ticket: Ticket) -> "Run | None":
    """A finished run counts even if it was deleted: someone chose that it should be gone."""
    from mlflow.entities import ViewType

    query = f"tags.`{JOB_TAG}` = '{ticket.job_id}'"
    for run in client.search_runs([experiment_id], query, ViewType.ALL):
        if run.info.lifecycle_stage == "active" or run.info.status == "FINISHED":
            return run
    return None


@contextmanager
def _running(
    client: "MlflowClient",
    experiment_id: str,
    ticket: Ticket,
    run: "Run | None",
    status: str,
) -> Iterator["Run"]:
    """Create the job's run, or take up the one that it has, and leave it ended whatever happens."""
    tags = {JOB_TAG: ticket.job_id, "mlflow.source.name": "cv-runner"}
    if ticket.sweep_id:
        tags["sweep_id"] = ticket.sweep_id
    with suppress(KeyError, OSError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    with _signals_deferred():
        run = run or client.create_run(experiment_id, ticket.started, tags, ticket.name[:250])
        try:
            yield run
        except BaseException as error:
            with suppress(Exception):
                ending = "FAILED" if isinstance(error, Exception) else "KILLED"
                client.set_terminated(run.info.run_id, ending)
            raise
        client.set_terminated(run.info.run_id, status)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Let a request to stop wait until the run has ended. A second one interrupts."""
    received: list[int] = []

    def defer(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    in_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in numbers if in_main and signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, defer) for number in caught}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _log_result(client: "MlflowClient", run: "Run", ticket: Ticket, result: Result) -> None:
    summary, run_id = result.summary, run.info.run_id
    tags = content.tags(summary) | view.color_tags(result.directory)
    tags |= {"leader": "true"} if ticket.leader else {}
    params = content.params(summary["study"]) | {"dataset": summary["dataset"]["name"]}
    _log(client, run, params, tags, content.points(result))
    _log_dataset(client, run_id, summary["dataset"])
    _log_files(client, run_id, result, ticket.predictions)
    if ticket.model_inputs:
        log_model(client, run_id, result, ticket.model_inputs)
    if "error" in run.data.tags:
        client.delete_tag(run_id, "error")


def _log(
    client: "MlflowClient",
    run: "Run",
    params: dict[str, str],
    tags: dict[str, str],
    points: list[content.Point],
) -> None:
    from mlflow.entities import Metric, Param, RunTag

    # MLflow drops a metric that it has already, timestamp included, but refuses a changed param.
    client.log_batch(
        run.info.run_id,
        [Metric(key, value, run.info.start_time, step) for key, value, step in points],
        [Param(key, text) for key, text in params.items() if key not in run.data.params],
        [RunTag(key, text) for key, text in tags.items()],
        synchronous=True,
    )


def _log_dataset(client: "MlflowClient", run_id: str, dataset: dict[str, Any]) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    entity = Dataset(dataset["name"][:500], dataset["digest"][:36], "code", '{"tags": {}}')
    inputs = [DatasetInput(entity, [InputTag("mlflow.data.context", "train")])]
    _shared(client.log_inputs, run_id, inputs)


def _shared(write: Callable[..., object], *arguments: object) -> None:
    """Write a row that jobs share. Of two that insert it at once, MLflow refuses one."""
    from mlflow.exceptions import MlflowException

    try:
        write(*arguments)
    except MlflowException as error:
        if error.error_code != "BAD_REQUEST":
            raise
        write(*arguments)


def _log_files(client: "MlflowClient", run_id: str, result: Result, predictions: bool) -> None:
    names = [*_ARTIFACTS, "predictions.csv"] if predictions else _ARTIFACTS
    with TemporaryDirectory() as scratch:
        directory = result.directory or Path(scratch)
        if result.directory is None:
            write_readable(result, directory, result.summary["study"])
        for name in names:
            if (directory / name).exists():
                client.log_artifact(run_id, str(directory / name))
