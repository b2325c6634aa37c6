"""Bringing MLflow up to date with job folders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from runner.config.secrets import redact
from runner.messages import InputError, JobError
from runner.output.results.ranking import SWEEP, Ranking
from runner.output.results.record import JobRecord
from runner.output.results.text import counted, harmless, shortened
from runner.output.store.claims import held_for
from runner.output.store.files import RESULT, TICKET
from runner.output.store.folder import load
from runner.output.terminal.console import say, warn
from runner.output.tracking.contact import Checks
from runner.output.tracking.content import run_name
from runner.output.tracking.delivery import deliver
from runner.output.tracking.destination import DEFAULT_STORE, find_destination
from runner.output.tracking.sweeps import Sent, send_ranking
from runner.output.tracking.ticket import Ticket, read_ticket, write_ticket


def sync(
    directories: Sequence[str | Path] = (), uri: str | None = None, experiment: str | None = None
) -> bool:
    """Send the finished jobs that MLflow lacks, saying what is done. True if all are there now.

    Each job goes where it was meant to go, unless `uri` or `experiment` says otherwise. A job
    that ran under ``tracking=none`` is sent only from a folder that is named.
    """
    folders = list(dict.fromkeys(_job_folders(directories)))
    sweep_in = cache(_read_sweep)
    checks, in_sweeps = Checks(), defaultdict[Path, Sent](dict)
    sent = missing = 0
    for folder in folders:
        sweep = sweep_in(folder.parent)
        number = _number_in(sweep, folder)
        try:
            result = load(folder)
            with held_for(folder, RESULT, "job"):
                ticket = read_ticket(folder) or _new_ticket(result, sweep, number)
                ticket = _redirected(ticket, uri, experiment)
                with checks.using(ticket.destination):
                    checks.require(ticket.destination)
                    write_ticket(folder, ticket)  # first, so that a half-sent run is found again
                    result, lacking = deliver(ticket, result)()
        except (InputError, JobError) as error:
            missing += 1
            warn(f"Not sent: {shortened(folder)}. {error}")
            continue
        run = result.info.mlflow
        assert run is not None
        if lacking:
            sent += 1
            say(harmless(f"Sent {shortened(folder)}: {run.url}"))
        if number is not None:
            in_sweeps[folder.parent][number] = ticket, run.run_id
    ranked = [_rank(sweep_in(folder), folder, jobs) for folder, jobs in in_sweeps.items()]
    there = len(folders) - sent - missing
    say(f"Sent {counted(sent, 'job')}; {there:,} already in MLflow; {missing:,} not sent.")
    return not missing and all(ranked)


def _job_folders(directories: Sequence[str | Path]) -> Iterator[Path]:
    if not directories:
        found = sorted(DEFAULT_STORE.parent.absolute().rglob(RESULT))
        yield from (file.parent for file in found if file.with_name(TICKET).exists())
    for directory in directories:
        if "://" in str(directory):
            raise InputError(
                f"{redact(str(directory))} is no folder. To send jobs there, put tracking.uri= "
                "in front of it."
            )
        path = Path(directory).expanduser().absolute()
        if not (found := sorted(path.rglob(RESULT))):
            raise InputError(
                f"There is no finished job in {path}. Name a job's or a sweep's folder."
            )
        yield from (file.parent for file in found)


def _read_sweep(folder: Path) -> Ranking:
    """The ranking of the sweep in this folder. It is empty unless there is one that has ended."""
    if (file := folder / SWEEP).exists():
        try:
            return Ranking.model_validate_json(file.read_bytes())
        except (OSError, ValueError):
            warn(f"{file} is damaged. Its jobs are sent unranked. Run the sweep again.")
    return Ranking(jobs=[], groups=[])


def _number_in(sweep: Ranking, folder: Path) -> int | None:
    """By the folder's name, since the path in sweep.json may be from before a move."""
    names = [Path(job.directory or "").name for job in sweep.jobs]
    return names.index(folder.name) if folder.name in names else None


def _new_ticket(result: JobRecord, sweep: Ranking, number: int | None) -> Ticket:
    study, tracking = result.info.study, result.info.study.get("tracking", {})
    destination = find_destination(tracking.get("uri"), tracking.get("experiment"))
    if number is None:
        models = [model.name for model in result.info.models]
        return Ticket(destination, run_name(result.info.dataset.name, models, study))
    return Ticket(destination, sweep.jobs[number].name, sweep.sweep_id)


def _redirected(ticket: Ticket, uri: str | None, experiment: str | None) -> Ticket:
    destination = ticket.destination
    if uri:
        store = find_destination(uri, named=True)
        by_id = destination.experiment_id if store.uri == destination.uri else store.experiment_id
        destination = replace(store, experiment=destination.experiment, experiment_id=by_id)
    if experiment:
        destination = replace(destination, experiment=experiment, experiment_id=None)
    return replace(ticket, destination=destination)


def _rank(sweep: Ranking, folder: Path, jobs: Sent) -> bool:
    links, told = send_ranking(sweep, folder, jobs)
    for link in links:
        say(harmless(f"Ranked {shortened(folder)}: {link}"))
    return told
