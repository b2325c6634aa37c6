"""What a sweep adds to the runs of its jobs: leaders, paired differences and its report."""

import json
import math
import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from runner.config.schema import JobConfig
from runner.messages import InputError
from runner.output.results.ranking import Group, RankedJob, Ranking
from runner.output.results.schema import Difference
from runner.output.terminal.console import warn
from runner.output.tracking import helper, keys, ranking, runs, view
from runner.output.tracking.client import connected
from runner.output.tracking.contact import explain
from runner.output.tracking.destination import Destination, destination_of
from runner.output.tracking.ticket import Ticket, read_ticket

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

REPORT = "sweep_report.html"

Sent = dict[int, tuple[Ticket, str]]  # the ticket and the run's id of each job that is in MLflow


def send_sweep(
    ranked: Ranking, directory: Path | None, config: JobConfig
) -> tuple[list[str], bool]:
    """`send_ranking` for a sweep that has just run. `config` is that of any of its jobs."""
    if config.tracking.name == "none":
        return [], True
    common = Ticket(destination_of(config), "", register=config.tracking.register)
    sent = {}
    for index, job in enumerate(ranked.jobs):
        if job.mlflow:
            try:
                ticket = read_ticket(Path(job.directory) if job.directory else None) or common
            except InputError:
                ticket = common
            named = replace(ticket.destination, named=common.destination.named)
            sent[index] = replace(ticket, destination=named), job.mlflow.run_id
    return send_ranking(ranked, directory, sent)


def send_ranking(ranked: Ranking, directory: Path | None, sent: Sent) -> tuple[list[str], bool]:
    """The links to the ranked runs, and whether MLflow could be told of the ranking."""
    links, told = [], True
    for destination in dict.fromkeys(ticket.destination for ticket, _ in sent.values()):
        try:
            links += helper.call(_log, destination, ranked, directory, sent)
        except Exception as error:
            warn(explain(destination, error))
            told = False
    return links, told


def _log(
    destination: Destination, ranked: Ranking, directory: Path | None, sent: Sent
) -> list[str]:
    places = [(group, index) for group in ranked.groups for index in group.jobs if index in sent]
    with connected(destination) as client:
        links, members = [], []
        for group, index in places:
            ticket, run_id = sent[index]
            if ticket.destination != destination:
                continue
            run = client.get_run(run_id)
            if run.info.lifecycle_stage != "active" or keys.TABLE not in run.data.tags:
                continue  # deleted, or from the first release
            leaders_run = sent[group.leader][1] if group.leader in sent else None
            _log_standing(client, run, *_standing(ranked.jobs[index], group, leaders_run))
            if index == group.jobs[0]:  # it leads, or has no job to be compared with
                _log_report(client, run, directory)
                if ticket.register:
                    runs.register(client, run, ticket.register)
            members.append(run)
        for run in ranking.one_of_each_set(members):
            experiment = client.get_experiment(run.info.experiment_id)
            key = ranking.refresh(client, experiment, run).view
            links.append(view.runs_link(destination, experiment.experiment_id, key))
        return links


def _standing(
    job: RankedJob, group: Group, leaders_run: str | None
) -> tuple[dict[str, float], dict[str, str]]:
    """The metrics and the tags that give a job's place in its group."""
    difference = job.difference or Difference(value=0 if job.leader else None)
    values = {"sweep/rank": job.rank, "sweep/difference": difference.value}
    values |= {f"sweep/difference_{key}": getattr(difference, key) for key in ("low", "high", "p")}
    if job.leader and group.corrected:  # for the choice among all the group's jobs
        values[f"sweep/corrected_{keys.valid_key(group.metric)}"] = group.corrected.value
    paired = {"leader": leaders_run, "low": difference.low, "high": difference.high}
    tags = {keys.PAIRED: json.dumps(paired)} | ({"leader": "true"} if job.leader else {})
    return {key: float(value) for key, value in values.items() if value is not None}, tags


def _log_standing(
    client: "MlflowClient", run: "Run", metrics: dict[str, float], tags: dict[str, str]
) -> None:
    """Only what has changed: a sweep is ranked again whenever it is taken up or synced."""
    from mlflow.entities import Metric, RunTag

    now = time.time_ns() // 1_000_000
    # A metric cannot be deleted, so one that no longer applies is set to NaN.
    former = {key: math.nan for key, value in run.data.metrics.items() if _is_set(key, value)}
    changed = (former | metrics).items() - run.data.metrics.items()
    new_metrics = [Metric(key, value, now, 0) for key, value in changed]
    new_tags = [RunTag(key, value) for key, value in tags.items() - run.data.tags.items()]
    if new_metrics or new_tags:
        client.log_batch(run.info.run_id, new_metrics, tags=new_tags, synchronous=True)
    if "leader" in run.data.tags and "leader" not in tags:
        client.delete_tag(run.info.run_id, "leader")


def _is_set(key: str, value: float) -> bool:
    return key.startswith("sweep/") and not math.isnan(value)


def _log_report(client: "MlflowClient", run: "Run", directory: Path | None) -> None:
    if directory is not None and (directory / "report.html").exists():
        with TemporaryDirectory() as scratch:
            copy = shutil.copy(directory / "report.html", Path(scratch, REPORT))
            runs.log_files(client, run, [Path(copy)])
