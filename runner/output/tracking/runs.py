"""One run for each job, however often it is sent and wherever an earlier attempt stopped."""

import getpass
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from runner.config.secrets import redact
from runner.output.tracking.client import connected, open_experiment
from runner.output.tracking.destination import Destination
from runner.output.tracking.ticket import Ticket

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

JOB_TAG = "cv_runner.job"
_UNCAUGHT = (None, signal.SIG_IGN)
Point = tuple[str, float, int]  # key, value, step


@dataclass(frozen=True)
class Record:
    """A finished job's run, in values that need no scikit-learn to be read."""

    params: dict[str, str]
    tags: dict[str, str]
    points: list[Point]
    dataset: tuple[str, str]  # name and digest
    experiment_tags: dict[str, str]
    artifacts: list[Path]  # files and folders


def send(ticket: Ticket, record: Record) -> tuple[str, str, bool]:
    """The run's id, its experiment's, and whether MLflow lacked it."""
    with connected(ticket.destination) as client:
        experiment = open_experiment(client, ticket.destination)
        run = _find_run(client, experiment.experiment_id, ticket)
        lacking = run is None or run.info.status != "FINISHED"
        if run is None or lacking:
            for key, text in record.experiment_tags.items() - experiment.tags.items():
                _shared(client.set_experiment_tag, experiment.experiment_id, key, text)
            with _running(client, experiment.experiment_id, ticket, run, "FINISHED") as run:
                _log_record(client, run, record)
    return run.info.run_id, experiment.experiment_id, lacking


def make_store(destination: Destination) -> None:
    with connected(destination):
        pass


def send_failure(ticket: Ticket, params: dict[str, str], reason: str) -> None:
    with connected(ticket.destination) as client:
        experiment_id = open_experiment(client, ticket.destination).experiment_id
        run = _find_run(client, experiment_id, ticket)
        if run is None or run.info.status != "FINISHED":
            with _running(client, experiment_id, ticket, run, "FAILED") as run:
                _log(client, run, params, {"error": redact(reason)[:5000]}, [])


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
    with signals_deferred():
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
def signals_deferred() -> Iterator[None]:
    """Let a request to stop wait until the run has ended. A second one interrupts."""
    received: list[int] = []

    def defer(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    in_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in numbers if in_main and signal.getsignal(number) not in _UNCAUGHT]
    handlers = {number: signal.signal(number, defer) for number in caught}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _log_record(client: "MlflowClient", run: "Run", record: Record) -> None:
    run_id = run.info.run_id
    _log(client, run, record.params, record.tags, record.points)
    _log_dataset(client, run_id, *record.dataset)
    for path in record.artifacts:
        if path.is_dir():
            client.log_artifacts(run_id, str(path), path.name)
        else:
            client.log_artifact(run_id, str(path))
    if "error" in run.data.tags:
        client.delete_tag(run_id, "error")


def _log(
    client: "MlflowClient",
    run: "Run",
    params: dict[str, str],
    tags: dict[str, str],
    points: list[Point],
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


def _log_dataset(client: "MlflowClient", run_id: str, name: str, digest: str) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    entity = Dataset(name[:500], digest[:36], "code", '{"tags": {}}')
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
