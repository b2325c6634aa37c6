"""A design, with the settings that it was made from."""

from dataclasses import dataclass
from typing import Any

from runner.config.schema import JobConfig
from runner.design import Design
from runner.diagnostics.wanted import Diagnostics
from runner.messages import Notice


@dataclass(frozen=True, eq=False)
class Job(Design):
    config: JobConfig
    notices: tuple[Notice, ...]
    splitter: Any = None  # the user's own, if the plan came from one

    @property
    def diagnostics(self) -> Diagnostics:
        config = self.config
        return Diagnostics(config.learning_curve, config.permutations, config.importance)
