"""Everything that is settled, and checked, before the first fit."""

from dataclasses import dataclass

from runner.config.schema import JobConfig
from runner.data.dataset import Dataset
from runner.learners.grid import Grid
from runner.messages import Notice
from runner.metrics.names import Metric
from runner.splits.plan import Plan


@dataclass(frozen=True, eq=False)
class Job:
    config: JobConfig
    dataset: Dataset
    plan: Plan
    grid: Grid
    metrics: tuple[Metric, ...]  # the first picks the winner

    @property
    def notices(self) -> tuple[Notice, ...]:
        parts = (self.config, self.dataset, self.plan, self.grid)
        return tuple(notice for part in parts for notice in part.notices)
