"""From a JobRecord to its run, and from the run back into result.json.

This is all that leaves the machine of a finished job. It is made from the typed result, in which
cell values stand only in a notice's `message` and in the subgroups that were asked for, and from
the files in `_ARTIFACTS`. Predictions and the model go only on request.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from runner.output.results.record import JobRecord
from runner.output.results.schema import MlflowRun
from runner.output.store.files import RESULT, write_csv, write_json
from runner.output.store.folder import write_readable
from runner.output.tracking import content, helper, runs, scores, view
from runner.output.tracking.model import save_model
from runner.output.tracking.ticket import Ticket

# Waits. Gives the result with its run noted, on disk too, and whether MLflow lacked any of it.
Delivery = Callable[[], tuple[JobRecord, bool]]

_ARTIFACTS = ("report.html", "config.yaml", "candidates.csv", "folds.parquet")


def deliver(ticket: Ticket, result: JobRecord) -> Delivery:
    """Start to send whatever MLflow lacks of the job's run."""
    earlier = result.info.mlflow.run_id if result.info.mlflow else None
    if earlier and (whole := helper.call(runs.find_whole, ticket, earlier)):
        return lambda: (_noted(result, whole), False)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        sent = helper.submit(runs.send, ticket, _content(ticket, result, scratch), earlier)
        files = stack.pop_all()

    def wait() -> tuple[JobRecord, bool]:
        with files:
            return _noted(result, sent()), True

    return wait


def _noted(result: JobRecord, run: MlflowRun) -> JobRecord:
    noted = result.info.replace(mlflow=run)
    if result.directory is not None and run != result.info.mlflow:
        write_json(result.directory / RESULT, noted.model_dump())
    return replace(result, info=noted)


def _content(ticket: Ticket, result: JobRecord, scratch: Path) -> runs.RunContent:
    summary, dataset = result.info, result.info.dataset
    folds = scores.logged_folds(result).get(summary.metric.name)
    winners_folds = [] if folds is None else folds[:, summary.best_index].tolist()
    return runs.RunContent(
        params=content.params(summary.study) | {"dataset": dataset.name},
        tags=content.tags(summary, winners_folds) | view.color_tags(result.directory),
        points=scores.points(result),
        dataset=(dataset.name, dataset.digest),
        artifacts=_artifacts(ticket, result, scratch),
    )


def _artifacts(ticket: Ticket, result: JobRecord, scratch: Path) -> list[Path]:
    folder = result.directory
    # The first release's notices may quote cells, and its report shows them.
    if folder is None or any(notice.public is None for notice in result.info.notices):
        write_readable(result, folder := scratch, result.info.study)
    if ticket.model_inputs:
        save_model(scratch / runs.MODEL, result, ticket.model_inputs)
    paths = [*(folder / name for name in _ARTIFACTS), scratch / runs.MODEL]
    if ticket.predictions:  # without the ids, groups and times, which are cells
        own = result.predictions.drop(columns=[column.name for column in result.info.carried])
        write_csv(scratch / runs.PREDICTIONS, own)
        paths.append(scratch / runs.PREDICTIONS)
    return [path for path in paths if path.exists()]
