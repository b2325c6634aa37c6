"""What a sweep adds to the runs of its jobs: leaders, paired differences and its report."""

import json
import math
import shutil
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from runner.config.schema import JobConfig
from runner.messages import InputError
from runner.output.results.text import harmless
from runner.output.tracking import helper, keys, ranking, runs, view
from runner.output.tracking.client import connected
from runner.output.tracking.contact import explain
from runner.output.tracking.destination import Destination, destination_of
from runner.output.tracking.ticket import Ticket, read_ticket

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

REPORT = "sweep_report.html"


@dataclass(frozen=True)
class _Standing:
    """A job's place in its group."""

    run_id: str
    leader: bool
    metrics: dict[str, float]
    tags: dict[str, str]
    first: bool = False  # it leads, or has no job to be compared with
    register: str | None = None


def send_sweep(
    ranked: dict[str, Any], directory: Path | None, config: JobConfig
) -> tuple[list[str], bool]:
    """The links to the ranked runs, and whether MLflow could be told of the ranking.

    `ranked` is the content of sweep.json, and `config` that of any of the jobs.
    """
    if config.tracking.name == "none":
        return [], True
    common = Ticket(destination_of(config), "", register=config.tracking.register)
    sent = {}
    for index, job in enumerate(ranked["jobs"]):
        if job["mlflow"]:
            try:
                ticket = read_ticket(job["directory"] and Path(job["directory"])) or common
            except InputError:
                ticket = common
            named = replace(ticket.destination, named=common.destination.named)
            sent[index] = replace(ticket, destination=named), job["mlflow"]["run_id"]
    return send_ranking(ranked, directory, sent)


def send_ranking(
    ranked: dict[str, Any], directory: Path | None, sent: dict[int, tuple[Ticket, str]]
) -> tuple[list[str], bool]:
    """As `send_sweep`. `sent` has the ticket and the run's id of each job that is in MLflow."""
    standings = defaultdict(list)
    for group in ranked["groups"]:
        leaders_run = sent[group["leader"]][1] if group["leader"] in sent else None
        for index in filter(sent.__contains__, group["jobs"]):
            ticket, run_id = sent[index]
            standing = _standing(ranked["jobs"][index], group, run_id, leaders_run)
            standing = replace(standing, first=index == group["jobs"][0], register=ticket.register)
            standings[ticket.destination].append(standing)
    links, told = [], True
    for destination, theirs in standings.items():
        try:
            links += helper.call(_log, destination, theirs, directory)
        except Exception as error:
            print(harmless(explain(destination, error)), file=sys.stderr)
            told = False
    return links, told


def _standing(
    job: dict[str, Any], group: dict[str, Any], run_id: str, leaders_run: str | None
) -> _Standing:
    difference = job["difference"] or {}
    values = {
        "sweep/rank": job["rank"],
        "sweep/difference": 0 if job["leader"] else difference.get("value"),
        **{f"sweep/difference_{key}": difference.get(key) for key in ("low", "high", "p")},
    }
    if job["leader"] and group.get("corrected"):  # for the choice among all the group's jobs
        values[f"sweep/corrected_{keys.valid_key(group['metric'])}"] = group["corrected"]["value"]
    paired = {"leader": leaders_run, "low": difference.get("low"), "high": difference.get("high")}
    return _Standing(
        run_id,
        job["leader"],
        {key: float(value) for key, value in values.items() if value is not None},
        {keys.PAIRED: json.dumps(paired)} | ({"leader": "true"} if job["leader"] else {}),
    )


def _log(destination: Destination, standings: list[_Standing], directory: Path | None) -> list[str]:
    with connected(destination) as client:
        links, members = [], []
        for standing in standings:
            run = client.get_run(standing.run_id)
            if run.info.lifecycle_stage != "active" or keys.TABLE not in run.data.tags:
                continue  # deleted, or from the first release
            _log_standing(client, run, standing)
            if standing.first:
                _log_report(client, run, directory)
                if standing.register:
                    runs.register(client, run, standing.register)
            members.append(run)
        for run in ranking.one_of_each_set(members):
            experiment = client.get_experiment(run.info.experiment_id)
            key = ranking.refresh(client, experiment, run).view
            links.append(view.runs_link(destination, experiment.experiment_id, key))
        return links


def _log_standing(client: "MlflowClient", run: "Run", standing: _Standing) -> None:
    """Only what has changed: a sweep is ranked again whenever it is taken up or synced."""
    from mlflow.entities import Metric, RunTag

    now = time.time_ns() // 1_000_000
    # A metric cannot be deleted, so one that no longer applies is set to NaN.
    former = {key: math.nan for key, value in run.data.metrics.items() if _is_set(key, value)}
    metrics = (former | standing.metrics).items() - run.data.metrics.items()
    tags = standing.tags.items() - run.data.tags.items()
    if metrics or tags:
        client.log_batch(
            standing.run_id,
            metrics=[Metric(key, value, now, 0) for key, value in metrics],
            tags=[RunTag(key, value) for key, value in tags],
            synchronous=True,
        )
    if "leader" in run.data.tags and not standing.leader:
        client.delete_tag(standing.run_id, "leader")


def _is_set(key: str, value: float) -> bool:
    return key.startswith("sweep/") and not math.isnan(value)


def _log_report(client: "MlflowClient", run: "Run", directory: Path | None) -> None:
    if directory is not None and (directory / "report.html").exists():
        with TemporaryDirectory() as scratch:
            copy = shutil.copy(directory / "report.html", Path(scratch, REPORT))
            runs.log_files(client, run, [Path(copy)])
