"""Why a learner cannot run. The core names the cause; whoever made the learner knows the cure."""

from typing import Literal

from runner.messages import InputError, JobError

Fault = Literal[
    "value",
    "task",
    "dense",
    "columns",
    "scores",
    "decisions",
    "neighbours",
    "groups",
    "calibration",
]


class LearnerError(InputError):
    def __init__(self, cause: str, fault: Fault = "value") -> None:
        super().__init__(cause)
        self.fault = fault


class FitError(JobError):
    """An estimator failed on the rows that it got. Unlike a dead worker, it would fail again."""
