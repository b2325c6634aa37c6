"""A job's dealings with MLflow. A fault on MLflow's side never costs the job its results."""

import hashlib
from collections import defaultdict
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
from runner.output.results.text import command_line, shortened
from runner.output.store.files import TICKET
from runner.output.terminal.console import warn
from runner.output.tracking import helper
from runner.output.tracking.contact import Checks, Unavailable
from runner.output.tracking.content import params, run_name
from runner.output.tracking.delivery import Delivery, deliver
from runner.output.tracking.destination import (
    Destination,
    destination_of,
    has_credentials,
    logs_model,
)
from runner.output.tracking.model import model_inputs
from runner.output.tracking.runs import send_failure
from runner.output.tracking.ticket import Ticket, read_ticket, write_ticket

_checks_by_sweep: dict[str, Checks] = defaultdict(Checks)


class Tracker:
    """Records one job as one run. Under ``tracking=none`` it does nothing.

    `name` is the run's name. `failed` says that results did not reach MLflow.
    """

    _result: JobRecord

    def __init__(
        self, config: JobConfig, sweep_id: str | None = None, name: str | None = None
    ) -> None:
        self.failed = False
        self._config = config
        self._checks = _checks_by_sweep[sweep_id] if sweep_id else Checks()
        self._watched = False
        self._delivery: Delivery | None = None
        self._ticket: Ticket | None = None
        if (tracking := config.tracking).name == "mlflow":
            self._ticket = Ticket(
                destination_of(config),
                redact(name or ""),
                sweep_id,
                tracking.predictions,
                register=tracking.register,
            )

    @contextmanager
    def watching(self, job: Job) -> Iterator[None]:
        """Check the destination before the work starts, and record a failure of the work."""
        if (ticket := self._ticket) is not None:
            self._watched = True
            try:
                self._checks.require(ticket.destination)
            except Unavailable as fault:
                warn(f"{fault} The job runs all the same.")
            inputs = model_inputs(job.dataset) if logs_model(job.config) else None
            models = [learner.name for learner in job.grid.learners]
            name = ticket.name or run_name(job.dataset.name, models, as_study(job.config))
            ticket = replace(ticket, name=redact(name), model_inputs=inputs)
            self._ticket = _kept_in(job.config.output_dir, ticket)
        try:
            yield
        except Exception as error:
            self._send_failure(error)
            raise

    def send(self, result: JobRecord) -> None:
        """Start to send the run. `wait` must follow."""
        self._result = result
        if (ticket := self._ticket) is not None:
            with self._noting_faults(ticket.destination):
                self._checks.require(ticket.destination)
                self._delivery = deliver(ticket, result)

    def wait(self) -> JobRecord:
        """The result with its run noted, or with a notice that says why it has none."""
        if self._ticket is not None and self._delivery is not None:
            with self._noting_faults(self._ticket.destination):
                self._result, _ = self._delivery()
        return self._result

    def mark_failed(self, error: BaseException | str) -> None:
        """Record a job that failed before `watching` began. After that it does nothing."""
        if self._ticket is not None and not self._watched:
            folder = self._config.output_dir
            place = f"{self._ticket.sweep_id} {self._ticket.name} {folder and folder.name}"
            job_id = hashlib.sha256(place.encode()).hexdigest()[:32]  # the same when it fails again
            self._ticket = replace(self._ticket, job_id=job_id)
            self._send_failure(error)

    @contextmanager
    def _noting_faults(self, destination: Destination) -> Iterator[None]:
        try:
            with self._checks.using(destination):
                yield
        except Unavailable as fault:
            self.failed, folder = True, self._result.directory
            cure = f"; `{_sync_command(destination, folder)}` sends them later" if folder else ""
            message = Message(f"The results did not reach MLflow{cure}. ", fault)
            self._result = self._result.with_notices(Notice("not_tracked", message))

    def _send_failure(self, error: BaseException | str) -> None:
        if (ticket := self._ticket) is None:
            return
        try:
            with self._checks.using(ticket.destination):
                self._checks.require(ticket.destination)
                settings = params(as_study(self._config))
                helper.call(send_failure, ticket, settings, redact(public_text(error)))
        except Unavailable as fault:
            warn(f"The failure did not reach MLflow. {fault}")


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
        warn(f"{directory}/{TICKET} was damaged, and is written anew.")
        earlier = None
    if earlier is not None:
        ticket = replace(ticket, job_id=earlier.job_id, started=earlier.started)
    write_ticket(directory, ticket)
    return ticket
