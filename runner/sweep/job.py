"""One job of a sweep. Whatever goes wrong in it, the others go on."""

from collections.abc import Iterator
from dataclasses import replace

from runner.config.schema import JobConfig
from runner.config.secrets import redact
from runner.experiment import running
from runner.messages import InputError, JobError, Message, Private
from runner.output.tracking.tracker import Tracker
from runner.sweep.ranking import Outcome


def run_job(sweep_id: str, number: int, name: str, config: JobConfig) -> Iterator[Outcome]:
    """The job's outcome once it is on disk. Unless it failed, again once MLflow has it."""
    tracker = None
    try:
        tracker = Tracker(config, sweep_id, name)
        with running(config, None, tracker) as saved:
            yield Outcome.of(name, saved, number=number)
            outcome = Outcome.of(name, tracker.wait())
    except (Exception, SystemExit) as error:  # a user's own code may call sys.exit
        if tracker is not None:
            tracker.mark_failed(error)
        outcome = Outcome(name, config.output_dir, error=reason(error))
    yield replace(outcome, number=number, tracked=not (tracker and tracker.failed))


def reason(error: BaseException) -> str:
    """Why a job failed. A foreign error's text may quote a cell, so only its kind is public."""
    if isinstance(error, InputError | JobError):
        return redact(Message(error))
    return redact(Message(f"{type(error).__name__}: ", Private(error)))
