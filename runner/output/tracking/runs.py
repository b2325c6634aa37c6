"""One run for each job, however often it is sent and wherever an earlier attempt stopped."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from runner.output.results.schema import MlflowRun
from runner.output.tracking import keys, ranking, view
from runner.output.tracking.client import (
    RETRIES,
    TIMEOUT,
    connected,
    environment,
    open_experiment,
    prepare_registry,
)
from runner.output.tracking.signals import signals_deferred
from runner.output.tracking.ticket import Ticket

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

MODEL = "model"
PREDICTIONS = "predictions.csv"

Texts = dict[str, str]


@dataclass(frozen=True)
class RunContent:
    """A finished job's run, in values that need no scikit-learn to be read."""

    params: Texts
    tags: Texts
    points: list[keys.Point]
    dataset: tuple[str, str]  # name and digest
    artifacts: list[Path]  # files and folders


def find_whole(ticket: Ticket, run_id: str) -> MlflowRun | None:
    """The job's run, if MLflow has all of it. `run_id` is that of an earlier delivery."""
    with connected(ticket.destination) as client:
        experiment_id = open_experiment(client, ticket.destination).experiment_id
        run = _find_run(client, experiment_id, ticket, run_id)
        if not _is_finished(run) or run is None or _missing_extras(client, run, ticket):
            return None
        return _conclude(client, run, ticket)


def send(ticket: Ticket, content: RunContent, run_id: str | None) -> MlflowRun:
    """Log what MLflow lacks of the job's run."""
    with connected(ticket.destination) as client:
        from mlflow.exceptions import MlflowException

        experiment = open_experiment(client, ticket.destination)
        run = _find_run(client, experiment.experiment_id, ticket, run_id)
        if run is not None and _is_finished(run):
            missing = _missing_extras(client, run, ticket)
            log_files(client, run, [path for path in content.artifacts if path.name in missing])
            return _conclude(client, run, ticket)
        with _running(client, experiment.experiment_id, ticket, run, "FINISHED") as run:
            _log(client, run, content.params, content.tags, content.points)
            _log_dataset(client, run, *content.dataset)
            log_files(client, run, content.artifacts)
            if "error" in run.data.tags:
                client.delete_tag(run.info.run_id, "error")
        if not ticket.sweep_id:  # a sweep ranks its runs once, at its end
            with suppress(MlflowException):  # the run is whole, and `ui` ranks again
                ranking.enter(client, experiment, run.info.run_id)
        return _conclude(client, run, ticket)


def send_failure(ticket: Ticket, params: Texts, reason: str) -> None:
    with connected(ticket.destination) as client:
        experiment_id = open_experiment(client, ticket.destination).experiment_id
        run = _find_run(client, experiment_id, ticket, None)
        if not _is_finished(run):
            with _running(client, experiment_id, ticket, run, "FAILED") as run:
                _log(client, run, params, {"error": reason[: keys.MAX_TAG_LENGTH]}, [])


def register(client: "MlflowClient", run: "Run", name: str) -> None:
    """Make the run's model a version of the registered model `name`, once."""
    from mlflow.exceptions import MlflowException

    prepare_registry()
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    versions = client.search_model_versions(f"run_id = '{run.info.run_id}'")
    if name not in (version.name for version in versions):
        client.create_model_version(name, f"{run.info.artifact_uri}/{MODEL}", run.info.run_id)


def _conclude(client: "MlflowClient", run: "Run", ticket: Ticket) -> MlflowRun:
    # Of a sweep only the leader is registered, so that the latest version is the best one.
    if ticket.register and not ticket.sweep_id and run.info.lifecycle_stage == "active":
        register(client, run, ticket.register)
    return view.whereabouts(ticket.destination, run.info.experiment_id, run.info.run_id)


def _find_run(
    client: "MlflowClient", experiment_id: str, ticket: Ticket, run_id: str | None
) -> "Run | None":
    """A finished run counts even if it was deleted: someone chose that it should be gone."""
    from mlflow.entities import ViewType

    searches = [f"tags.`{keys.JOB}` = '{ticket.job_id}'"]
    if run_id:  # for a folder that has lost its ticket
        searches.append(f"attributes.run_id = '{run_id}'")
    for search in searches:
        for run in client.search_runs([experiment_id], search, ViewType.ALL):
            if run.info.lifecycle_stage == "active" or _is_finished(run):
                return run
    return None


def _is_finished(run: "Run | None") -> bool:
    return run is not None and run.info.status == "FINISHED"


def _missing_extras(client: "MlflowClient", run: "Run", ticket: Ticket) -> set[str]:
    """The optional artifacts that are asked for now, and were not when the run was sent."""
    asked = {MODEL: ticket.model_inputs, PREDICTIONS: ticket.predictions}
    wanted = {name for name, is_asked in asked.items() if is_asked}
    if not wanted or run.info.lifecycle_stage != "active":
        return set()
    return wanted - {file.path for file in client.list_artifacts(run.info.run_id)}


@contextmanager
def _running(
    client: "MlflowClient", experiment_id: str, ticket: Ticket, run: "Run | None", status: str
) -> Iterator["Run"]:
    """Create the job's run, or take up the one that it has, and leave it ended whatever happens."""
    tags = {keys.JOB: ticket.job_id, "mlflow.source.name": "cv-runner"}
    if ticket.sweep_id:
        tags["sweep_id"] = ticket.sweep_id
    with suppress(KeyError, OSError):  # a container's user may have no name
        tags["mlflow.user"] = getpass.getuser()
    with signals_deferred():
        run = run or client.create_run(experiment_id, ticket.started, tags, ticket.name[:250])
        try:
            yield run
        except BaseException as error:
            with suppress(Exception), environment({RETRIES: "0", TIMEOUT: "1"}):
                ending = "FAILED" if isinstance(error, Exception) else "KILLED"
                client.set_terminated(run.info.run_id, ending)
            raise
        client.set_terminated(run.info.run_id, status)


def _log(
    client: "MlflowClient", run: "Run", params: Texts, tags: Texts, points: list[keys.Point]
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


def _log_dataset(client: "MlflowClient", run: "Run", name: str, digest: str) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    entity = Dataset(name[:500], digest[:36], "code", '{"tags": {}}')
    inputs = [DatasetInput(entity, [InputTag("mlflow.data.context", "train")])]
    ranking.shared(client.log_inputs, run.info.run_id, inputs)


def log_files(client: "MlflowClient", run: "Run", paths: list[Path]) -> None:
    place = urlsplit(run.info.artifact_uri)
    if place.scheme == "file":  # a kill can leave behind the hidden file that MLflow copies into
        for leftover in Path(url2pathname(place.path)).glob(".artifact.uploading.*"):
            leftover.unlink(missing_ok=True)
    for path in paths:
        client.log_artifact(run.info.run_id, str(path))  # a folder goes under its own name
