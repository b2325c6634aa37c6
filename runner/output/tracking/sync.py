"""Bringing MLflow up to date with job folders."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.config.schema import TrackingConfig
from runner.messages import InputError, JobError
from runner.output.results.text import counted, harmless, shortened
from runner.output.store.files import TICKET
from runner.output.store.folder import RESULT, held_for, load
from runner.output.tracking import helper
from runner.output.tracking.content import run_name
from runner.output.tracking.delivery import deliver
from runner.output.tracking.destination import DEFAULT_STORE, Destination, find_destination
from runner.output.tracking.runs import mark_leader
from runner.output.tracking.ticket import Ticket, read_ticket, write_ticket
from runner.output.tracking.tracker import check, explain


def sync(
    directories: Sequence[str | Path] = (), uri: str | None = None, experiment: str | None = None
) -> bool:
    """Send the finished jobs that MLflow lacks, saying what is done. True if all are there now.

    Each job goes where it was meant to go, unless `uri` or `experiment` says otherwise. A job
    that ran under ``tracking=none`` is sent only from a folder that is named.
    """
    folders = list(_job_folders(directories))
    faults: dict[Destination, str | None] = {}
    sent = missing = 0
    for folder in folders:
        try:
            sent += _sync_job(folder, uri, experiment, faults)
        except (InputError, JobError, ConnectionError) as error:
            missing += 1
            print(harmless(f"Not sent: {shortened(folder)}. {error}"), file=sys.stderr)
    there = len(folders) - sent - missing
    print(f"Sent {counted(sent, 'job')}; {there:,} already in MLflow; {missing:,} not sent.")
    return not missing


def tag_leaders(ranking: dict[str, Any], tracking: TrackingConfig) -> bool:
    """Tag each leader of a sweep, and untag a former one. False if MLflow could not be told."""
    told = True
    for job in ranking["jobs"]:
        folder = job["directory"] and Path(job["directory"])
        ticket = read_ticket(folder)
        if not (job["leader"] or (ticket and ticket.leader)):
            continue
        if job["mlflow"]:
            place = ticket.destination if ticket else find_destination(tracking.uri)
            try:
                helper.call(mark_leader, place, job["mlflow"]["run_id"], job["leader"])
            except Exception as error:
                print(explain(place, error), file=sys.stderr)
                told = False
        if ticket:  # for `sync`
            write_ticket(folder, replace(ticket, leader=job["leader"]))
    return told


def _job_folders(directories: Sequence[str | Path]) -> Iterator[Path]:
    if not directories:
        found = sorted(DEFAULT_STORE.parent.absolute().rglob(RESULT))
        yield from (file.parent for file in found if file.with_name(TICKET).exists())
    for directory in directories:
        path = Path(directory).expanduser().absolute()
        if not (found := sorted(path.rglob(RESULT))):
            raise InputError(
                f"There is no finished job in {path}. Name a job's or a sweep's folder."
            )
        yield from (file.parent for file in found)


def _sync_job(
    folder: Path, uri: str | None, experiment: str | None, faults: dict[Destination, str | None]
) -> bool:
    result = load(folder)
    with held_for(folder, RESULT, "job"):
        name = run_name(result.info.dataset.name, result.info.study)
        if (ticket := read_ticket(folder)) is None:
            write_ticket(folder, ticket := Ticket(find_destination(), name))
        ticket = _redirected(ticket, uri, experiment)
        destination = ticket.destination
        if fault := faults.get(destination):
            raise ConnectionError(fault)
        try:
            if destination not in faults:
                check(destination)
                faults[destination] = None
            result, lacking = deliver(ticket, result)
        except InputError:
            raise
        except Exception as error:
            faults[destination] = explain(destination, error)
            raise ConnectionError(faults[destination]) from None
        write_ticket(folder, ticket)
    if lacking and result.info.mlflow:
        print(harmless(f"Sent {shortened(folder)}: {result.info.mlflow.url}"))
    return lacking


def _redirected(ticket: Ticket, uri: str | None, experiment: str | None) -> Ticket:
    destination = ticket.destination
    if uri:
        destination = replace(destination, uri=find_destination(uri).uri)
    if experiment:
        destination = Destination(destination.uri, experiment)
    return replace(ticket, destination=destination)
