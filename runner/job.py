"""Everything that is settled, and checked, before the first fit."""

from dataclasses import dataclass

from runner.config.schema import Experiment
from runner.data.dataset import Dataset
from runner.engines.grid import Grid
from runner.messages import Notice
from runner.scoring.metrics import Metric
from runner.splits.plan import Plan


@dataclass(frozen=True, eq=False)
class Job:
    experiment: Experiment
    dataset: Dataset
    plan: Plan
    grid: Grid
    metrics: tuple[Metric, ...]  # the first picks the winner

    @property
    def notices(self) -> tuple[Notice, ...]:
        parts = (self.experiment, self.dataset, self.plan, self.grid)
        return tuple(notice for part in parts for notice in part.notices)
