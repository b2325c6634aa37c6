"""Which labels may change places in a permutation test.

The test is exact only if the true labels are no more at home in the splits than permuted ones.
Stratified folds are balanced for the true labels, so permuting freely would give p too small.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from runner.splits.plan import Splits
from runner.splits.rows import Rows

Scheme = Literal["rows", "within groups", "between groups"]

# If large groups were more often of one class, handing their labels to small ones would change
# the classes' shares of the rows, and with them the score of guessing. So groups trade within
# bands of like size, each of which ends at this many groups or at this multiple of its least size.
BAND_GROUPS, BAND_RATIO = 10, 2


@dataclass(frozen=True, eq=False)
class Exchange:
    """Labels are shuffled within each cell, and the cells of a band trade theirs whole.

    Attributes
    ----------
    cells
        For each training row, a code from 0.
    bands
        For each cell. Those of a band are of one size, or each has a single label.
    splits
        The job's, or the same dealt again without regard to the labels.
    """

    scheme: Scheme
    y: np.ndarray
    cells: np.ndarray
    bands: np.ndarray
    splits: Splits

    @classmethod
    def of(cls, rows: Rows, splits: Splits, random: np.random.Generator) -> "Exchange":
        if rows.groups is not None:
            return cls._of_groups(rows.y, rows.groups, splits, random)
        if len(splits.folds) > 1:  # no permutation keeps the folds of several rounds balanced
            dealt = Splits(random.permutation(splits.folds, axis=1))
            return cls("rows", rows.y, np.zeros(len(rows), int), np.zeros(1, int), dealt)
        numbers, cells, sizes = np.unique(splits.folds[0], return_inverse=True, return_counts=True)
        return cls("rows", rows.y, cells, np.where(numbers < 0, numbers, sizes), splits)

    @classmethod
    def _of_groups(
        cls, y: np.ndarray, groups: np.ndarray, splits: Splits, random: np.random.Generator
    ) -> "Exchange":
        """Between groups if that moves more labels, so that one mixed group does not forbid it."""
        _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
        mixed, bands = _varies(y, groups), -1 - np.arange(len(sizes))
        labels = np.unique(y[~mixed[groups]], return_counts=True)[1]
        if labels.sum() - labels.max(initial=0) <= sizes[mixed].sum():
            return cls("within groups", y, groups, bands, splits)
        bands[~mixed] = _bands(sizes[~mixed])
        dealt = splits.folds[:, firsts[_shuffled_within(bands, random)][groups]]
        return cls("between groups", y, groups, bands, Splits(dealt))

    @property
    def moves_labels(self) -> bool:
        bands = np.unique(self.bands, return_inverse=True)[1]
        return bool(_varies(self.y, bands[self.cells]).any())

    def draw(self, random: np.random.Generator) -> np.ndarray:
        sizes, order = np.bincount(self.cells), np.argsort(self.cells, kind="stable")
        starts, cells = np.cumsum(sizes) - sizes, self.cells[order]
        donors = _shuffled_within(self.bands, random)[cells]
        places = starts[donors] + (np.arange(len(order)) - starts[cells]) % sizes[donors]
        y = np.empty_like(self.y)
        y[order] = self.y[order[places]]
        return y[_shuffled_within(self.cells, random)]


def _shuffled_within(codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random permutation that takes each place to one of the same code."""
    mixed, result = random.permutation(len(codes)), np.empty(len(codes), int)
    result[np.argsort(codes, kind="stable")] = mixed[np.argsort(codes[mixed], kind="stable")]
    return result


def _varies(y: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each code, whether its rows differ in `y`."""
    firsts = np.unique(codes, return_index=True)[1]
    return np.bincount(codes, y != y[firsts][codes]) > 0


def _bands(sizes: np.ndarray) -> np.ndarray:
    """For each group, the least size in its band."""
    distinct, places, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    bands, least, members = [], 0, 0
    for size, count in zip(distinct, counts, strict=True):
        if members >= BAND_GROUPS or size > BAND_RATIO * least:
            least, members = size, 0
        members += count
        bands.append(least)
    return np.array(bands)[places]
