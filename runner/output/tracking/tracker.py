"""A job's dealings with MLflow. A fault on MLflow's side never costs the job its results."""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from runner.config.schema import JobConfig
from runner.config.secrets import redact
from runner.config.study import as_study
from runner.job import Job
from runner.messages import InputError, Message, Notice, public_text
from runner.output.results.record import JobRecord
from runner.output.results.schema import plain
from runner.output.results.text import command_line, harmless, shortened
from runner.output.store.files import TICKET
from runner.output.tracking import helper
from runner.output.tracking.client import without_autologging
from runner.output.tracking.contact import check, explain
from runner.output.tracking.content import params, run_name
from runner.output.tracking.delivery import deliver
from runner.output.tracking.destination import (
    Destination,
    destination_of,
    has_credentials,
    logs_model,
)
from runner.output.tracking.model import model_inputs
from runner.output.tracking.runs import send_failure
from runner.output.tracking.ticket import Ticket, read_ticket, write_ticket

_RETRY_AFTER = 60  # seconds for which a destination that did not answer is left alone

# By sweep, so that its jobs do not each wait for the same silent server.
_outages: dict[tuple[str, Destination], tuple[float, Message]] = {}


class Tracker:
    """Records one job as one run. Under ``tracking=none`` it does nothing.

    `name` is the run's name. `failed` says that results did not reach MLflow.
    """

    def __init__(
        self, config: JobConfig, sweep_id: str | None = None, name: str | None = None
    ) -> None:
        self.failed = False
        self._config = config
        self._ticket: Ticket | None = None
        self._outages = _outages if sweep_id else {}
        self._name = name
        self._watched = False
        tracking = config.tracking
        if tracking.name == "mlflow":
            self._ticket = Ticket(
                destination_of(config),
                redact(name or "job"),
                sweep_id,
                tracking.predictions,
                register=tracking.register,
            )

    @contextmanager
    def watching(self, job: Job) -> Iterator[None]:
        """Check the destination before the work starts, and record a failure of the work."""
        if self._ticket is not None:
            inputs = model_inputs(job.dataset) if logs_model(job.config) else None
            models = [learner.name for learner in job.grid.learners]
            study = plain(as_study(job.config))
            name = redact(self._name or run_name(job.dataset.name, models, study))
            self._watched = True
            if fault := self._outage(self._ticket):
                _warn(f"{fault} The job runs all the same.")
            ticket = replace(self._ticket, name=name, model_inputs=inputs)
            self._ticket = _kept_in(job.config.output_dir, ticket)
        try:
            with without_autologging():
                yield
        except Exception as error:
            self._send_failure(error)
            raise

    def send(self, result: JobRecord) -> JobRecord:
        """The result with its run noted, or with a notice that says why it has none."""
        if (ticket := self._ticket) is None:
            return result
        try:
            if not (fault := self._outage(ticket, only_again=True)):
                return deliver(ticket, result)[0]
        except Exception as error:  # MLflow passes on whatever its stores and drivers raise
            fault = explain(ticket.destination, error)
        self.failed = True
        cure = ""
        if result.directory:
            cure = f"; `{_sync_command(ticket.destination, result.directory)}` sends them later"
        message = Message(f"The results did not reach MLflow{cure}. ", fault or "")
        return result.with_notices(Notice("not_tracked", message))

    def mark_failed(self, error: BaseException | str) -> None:
        """Record a job that failed before `watching` began. After that it does nothing."""
        if self._ticket is not None and not self._watched:
            folder = self._config.output_dir
            place = f"{self._ticket.sweep_id} {self._ticket.name} {folder and folder.name}"
            job_id = hashlib.sha256(place.encode()).hexdigest()[:32]  # the same when it fails again
            self._ticket = replace(self._ticket, job_id=job_id)
            self._send_failure(error)

    def _outage(self, ticket: Ticket, only_again: bool = False) -> Message | None:
        """Why the destination does not answer. `only_again` spares one that did before."""
        key = ticket.sweep_id or "", ticket.destination
        since, fault = self._outages.get(key, (0.0, None))
        if (fault and time.monotonic() - since < _RETRY_AFTER) or (only_again and not fault):
            return fault
        try:
            check(ticket.destination)
        except InputError:
            raise
        except Exception as error:
            self._outages[key] = time.monotonic(), explain(ticket.destination, error)
            return self._outages[key][1]
        self._outages.pop(key, None)
        return None

    def _send_failure(self, error: BaseException | str) -> None:
        if (ticket := self._ticket) is None:
            return
        try:
            if not self._outage(ticket, only_again=self._watched):
                settings = params(plain(as_study(self._config)))
                helper.call(send_failure, ticket, settings, redact(public_text(error)))
        except Exception as fault:
            _warn(f"The failure did not reach MLflow. {explain(ticket.destination, fault)}")


def _sync_command(destination: Destination, directory: Path) -> str:
    words = ["python", "-m", "runner", "sync"]
    if destination.named and not destination.file and has_credentials():
        words += [shortened(directory), f"tracking.uri={destination}"]
    return command_line(words)


def _kept_in(directory: Path | None, ticket: Ticket) -> Ticket:
    """A job that is taken up again keeps its identity, and so its run."""
    try:
        earlier = read_ticket(directory)
    except InputError:
        _warn(f"{directory}/{TICKET} was damaged, and is written anew.")
        earlier = None
    if earlier is not None:
        ticket = replace(ticket, job_id=earlier.job_id, started=earlier.started)
    write_ticket(directory, ticket)
    return ticket


def _warn(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)
