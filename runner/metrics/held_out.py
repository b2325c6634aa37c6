"""The truth that predictions are scored against, with its folds and clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from runner.data.dataset import Dataset
from runner.splits.kfold import is_even
from runner.splits.plan import Plan
from runner.splits.rows import renumbered, time_points

MANY_CLUSTERS = 512
FEW_CLUSTERS = 32  # divides MANY_CLUSTERS, so that two jobs' clusters can always be matched
TIME_BLOCKS = 20  # few and long, so that neighbouring blocks are close to independent
TIME_BINS = 256  # the resolution at which dependence in time is measured

# A ratio with fewer cases a fold than this in its denominator is pooled. benchmarks/coverage.py
# measures the bias on either side of it.
MIN_CASES = 4

# Grouped folds are unlike each other if they account for this share of the target's variance,
# beyond twice what chance gives. The folds' own 1 - R2 is then too high by as much.
UNLIKE = 0.05


@dataclass(frozen=True, eq=False)
class Clusters:
    """Bundles of rows that are taken to be independent of each other, and resampled whole."""

    codes: np.ndarray  # (pairs,); a row keeps its cluster in every repeat
    shares: np.ndarray  # (clusters,): each one's share of the pairs
    kind: str  # what must stay whole: "rows", "groups" or "blocks of time"
    independent: float  # how many of those there are, or how many even ones they are worth
    rows: int
    time_bins: np.ndarray | None = None  # (pairs,): for rows in time, each one's bin, from 0

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def grouped(self) -> bool:
        return self.kind == "groups"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The held-out rows of some splits, ordered by split."""

    pairs: slice | np.ndarray  # where their predictions stand
    rows: np.ndarray  # positions in the Dataset
    y: np.ndarray
    sizes: np.ndarray  # (splits,)
    clusters: Clusters
    n_classes: int  # 0 for regression
    positive: int | None
    test_to_train: float  # held-out rows per training row

    @cached_property
    def split(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.y, minlength=self.n_classes)

    @cached_property
    def complete(self) -> np.ndarray:
        """The splits that hold out every class that any of them does; or more than one row."""
        if not self.n_classes:
            return self.sizes > 1
        wanted = np.count_nonzero(self.class_sizes)
        if self.sizes.max() < wanted:
            return np.zeros(len(self.sizes), bool)
        cells = np.unique(self.split * self.n_classes + self.y)
        return np.bincount(cells // self.n_classes) == wanted

    @cached_property
    def in_complete(self) -> tuple[slice | np.ndarray, np.ndarray]:
        """The pairs of the complete splits, and their splits, counting those alone."""
        pairs = slice(None) if self.complete.all() else np.flatnonzero(self.complete[self.split])
        return pairs, (np.cumsum(self.complete) - 1)[self.split[pairs]]

    @cached_property
    def fold_class_sizes(self) -> np.ndarray:
        """(complete splits, classes)."""
        (pairs, split), size = self.in_complete, np.count_nonzero(self.complete) * self.n_classes
        cells = split * self.n_classes + self.y[pairs]
        return np.bincount(cells, minlength=size).reshape(-1, self.n_classes)

    def distinct(self, pairs: np.ndarray) -> np.ndarray:
        """A number of pairs as a number of rows: repeats bring no new ones."""
        return pairs * self.clusters.rows / len(self.y)

    @cached_property
    def even(self) -> bool:
        return is_even(self.sizes) or (np.ptp(self.sizes) <= 1 and not self.clusters.grouped)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each fold's share in a mean over folds: equal, as in GridSearchCV, or by its rows."""
        shares = np.ones(len(self.sizes)) if self.even else self.sizes
        return shares / shares.sum()

    def average(self, folds: np.ndarray) -> np.ndarray:
        """With `weights`, but divided last, so that perfect folds give exactly a perfect score."""
        return folds.mean(axis=0) if self.even else self.sizes @ folds / len(self.y)

    @cached_property
    def unlike(self) -> bool:
        """Whether the folds' groups differ so much that no fold stands for a test set."""
        if not self.clusters.grouped:
            return False
        if self.n_classes:
            cells, counts = np.unique(self.split * self.n_classes + self.y, return_counts=True)
            within = 1 - np.sum(counts**2 / self.sizes[cells // self.n_classes]) / len(self.y)
            shares = [1 - within / (1 - np.sum((self.class_sizes / len(self.y)) ** 2) or 1)]
        else:
            centred = self.y - self.y.mean()
            shares = [self._between(values) for values in (centred, np.abs(centred))]
        return max(shares) > UNLIKE + 2 * (len(self.sizes) - 1) / len(self.y)

    def _between(self, values: np.ndarray) -> float:
        centred = values - values.mean()
        between = np.sum(np.bincount(self.split, centred) ** 2 / self.sizes)
        return between / (centred @ centred or 1)

    def can_average(self, cases: Any, least: int, weighted: bool = False) -> Any:
        """Whether a mean of fold scores estimates the score on many rows.

        A fold needs `least` cases, and all folds together have `cases`, which may be an array.
        `weighted` allows uneven folds.
        """
        alike = (weighted or self.even) and not self.unlike
        return (len(self.sizes) == 1) | (cases >= least * len(self.sizes)) & alike


def held_out_by(
    dataset: Dataset, plan: Plan, splits: range | np.ndarray, most_clusters: int
) -> HeldOut:
    offsets = plan.splits.offsets
    pairs: slice | np.ndarray
    if isinstance(splits, range):
        pairs = slice(offsets[splits.start], offsets[splits.stop])
        splits = np.arange(splits.start, splits.stop)
    else:
        pairs = np.concatenate([np.arange(offsets[s], offsets[s + 1]) for s in splits])
    rows = plan.train[plan.splits.pair_rows[pairs]]
    sizes = np.diff(offsets)[splits]
    test_to_train = sizes.sum() / plan.splits.train_sizes[splits].sum()
    held = one_split(dataset, plan, rows, most_clusters)
    return replace(held, pairs=pairs, sizes=sizes, test_to_train=test_to_train)


def one_split(dataset: Dataset, plan: Plan, rows: np.ndarray, most_clusters: int) -> HeldOut:
    """Rows of the Dataset that are scored as a whole, as the test rows are."""
    n_classes = 0 if dataset.classes is None else len(dataset.classes)
    y = dataset.y[rows].astype(np.intp if n_classes else float, copy=False)
    sizes, clusters = np.array([len(rows)]), _clusters(dataset, plan, rows, most_clusters)
    return HeldOut(slice(None), rows, y, sizes, clusters, n_classes, dataset.positive, 0.0)


def effective_count(sizes: np.ndarray) -> float:
    """How many clusters of one size give as precise a mean as these (Kish)."""
    return float(sizes.sum() ** 2 / np.sum(sizes.astype(float) ** 2))


def _clusters(dataset: Dataset, plan: Plan, rows: np.ndarray, most: int) -> Clusters:
    kind, units, time_bins = "rows", renumbered(rows), None
    n_rows = int(units.max()) + 1
    groups = dataset.groups if plan.splits.spans is None else None
    if plan.splits.spans is not None or dataset.times is not None:
        points = units if dataset.times is None else time_points(dataset.times[rows])
        count = int(points.max()) + 1
        time_bins = points * min(TIME_BINS, count) // count
        blocks = min(TIME_BLOCKS, int(np.ceil(np.sqrt(count))))
        kind, units = "blocks of time", points * blocks // count
    if groups is not None:
        kind, units = "groups", renumbered(groups[rows])
    independent = n_rows if kind == "rows" else effective_count(np.bincount(units))
    if not units.any():  # there is no interval then, but a choice can still be corrected
        units = renumbered(rows)
    # Dealt at random, since files are often sorted; by a fixed seed, so that jobs can be paired.
    in_turn = np.arange(units.max() + 1, dtype=np.int32) % most
    codes = np.random.default_rng(0).permutation(in_turn)[units]
    shares = np.bincount(codes) / len(codes)
    return Clusters(codes, shares, kind, independent, n_rows, time_bins)
