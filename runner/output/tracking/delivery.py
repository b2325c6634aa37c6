"""From a JobRecord to its run, and from the run back into result.json."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.output.results.record import JobRecord
from runner.output.results.schema import MlflowRun
from runner.output.store.files import write_json
from runner.output.store.folder import RESULT, write_readable
from runner.output.tracking import content, helper, view
from runner.output.tracking.model import save_model
from runner.output.tracking.runs import Record, send
from runner.output.tracking.ticket import Ticket

_ARTIFACTS = ("report.html", "config.yaml", "candidates.csv", "folds.parquet")


def deliver(ticket: Ticket, result: JobRecord) -> tuple[JobRecord, bool]:
    """The result with its run noted, on disk too, and whether MLflow lacked that run."""
    with TemporaryDirectory() as scratch:
        record = _record(ticket, result, Path(scratch))
        run_id, experiment_id, lacking = helper.call(send, ticket, record)
    run = MlflowRun.model_validate(view.whereabouts(ticket.destination, experiment_id, run_id))
    noted = result.info.replace(mlflow=run)
    if result.directory is not None and run != result.info.mlflow:
        write_json(result.directory / RESULT, noted.model_dump())
    return replace(result, info=noted), lacking


def _record(ticket: Ticket, result: JobRecord, scratch: Path) -> Record:
    summary, dataset = result.info, result.info.dataset
    leader = {"leader": "true"} if ticket.leader else {}
    return Record(
        params=content.params(summary.study) | {"dataset": dataset.name},
        tags=content.tags(summary) | view.color_tags(result.directory) | leader,
        points=content.points(result),
        dataset=(dataset.name, dataset.digest),
        experiment_tags={view.VIEW_TAG: view.view_state(summary)},
        artifacts=_artifacts(ticket, result, scratch),
    )


def _artifacts(ticket: Ticket, result: JobRecord, scratch: Path) -> list[Path]:
    if result.directory is None:
        write_readable(result, scratch, result.info.study)
    if ticket.model_inputs:
        save_model(scratch / "model", result, ticket.model_inputs)
    names = [*_ARTIFACTS, "predictions.csv"] if ticket.predictions else _ARTIFACTS
    paths = [*((result.directory or scratch) / name for name in names), scratch / "model"]
    return [path for path in paths if path.exists()]
