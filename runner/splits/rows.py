"""The rows that a strategy splits, with what binds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.data.dataset import Dataset
from runner.data.given import take_rows


@dataclass(frozen=True, eq=False)
class Rows:
    y: np.ndarray
    has_classes: bool
    groups: np.ndarray | None  # codes from 0, none unused
    times: np.ndarray | None  # ascending, unless `take` was given another order
    positions: np.ndarray  # in the Dataset

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def of(cls, dataset: Dataset, in_row_order: bool) -> "Rows":
        positions = np.arange(len(dataset))
        times = positions if dataset.times is None and in_row_order else dataset.times
        return cls(dataset.y, dataset.classes is not None, dataset.groups, times, positions)

    def take(self, rows: np.ndarray) -> "Rows":
        groups = None if self.groups is None else renumbered(self.groups[rows])
        times = None if self.times is None else self.times[rows]
        return Rows(self.y[rows], self.has_classes, groups, times, self.positions[rows])

    @property
    def are_dependent(self) -> bool:
        return self.groups is not None or self.times is not None

    @property
    def units(self) -> np.ndarray:
        """For each row, the number of what is held out whole: its group, or the row itself."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @property
    def unit_count(self) -> int:
        return len(self) if self.groups is None else int(self.groups.max()) + 1

    @property
    def unit_name(self) -> str:
        return "rows" if self.groups is None else "groups"


def time_points(times: Any) -> np.ndarray:
    """Each time's place among the distinct ones."""
    return np.unique(times, return_inverse=True)[1]


def renumbered(codes: np.ndarray) -> np.ndarray:
    """From 0 in the same order, with no number unused."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def group_strata(groups: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each group's rarest stratum, which is the one that most needs spreading."""
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(rarest, groups, rarity[strata])
    return rarest


def source_table(dataset: Dataset, positions: np.ndarray, as_given: bool = True) -> Any:
    """These of the Dataset's rows: of X as it was handed over if it was, or of the features."""
    if as_given and dataset.given is not None:
        return take_rows(dataset.given, dataset.source_rows[positions])
    return dataset.features.take(positions)
