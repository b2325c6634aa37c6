"""One job of a sweep. Whatever goes wrong in it, the others go on."""

from dataclasses import dataclass

from runner.config.schema import JobConfig
from runner.config.secrets import redact
from runner.experiment import run_experiment
from runner.messages import InputError, JobError
from runner.output.tracking.tracker import Tracker
from runner.sweep.ranking import Outcome


@dataclass(frozen=True, eq=False)
class Ending:
    number: int
    outcome: Outcome
    tracked: bool = True

    @property
    def score(self) -> float | None:
        """The winner's cross-validation score, on the first metric."""
        return self.outcome.summary.cv.mean if self.outcome.summary else None


def run_job(sweep_id: str, number: int, name: str, config: JobConfig) -> Ending:
    tracker = Tracker(config, sweep_id, name)
    try:
        outcome = Outcome.of(name, run_experiment(config, tracker=tracker))
    except Exception as error:
        tracker.mark_failed(error)
        reason = str(error) if isinstance(error, InputError | JobError) else repr(error)
        outcome = Outcome(name, config.output_dir, error=redact(reason))
    return Ending(number, outcome, tracked=not tracker.failed)
