"""The truth that predictions are scored against, with its folds and clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.data.dataset import Dataset
from runner.splits.kfold import is_even
from runner.splits.plan import Plan

MANY_CLUSTERS = 512
FEW_CLUSTERS = 32  # divides MANY_CLUSTERS, so that two jobs' clusters can always be matched
TIME_BLOCKS = 20  # few and long, so that neighbouring blocks are close to independent
MOMENTS = 256  # the resolution at which dependence in time is measured
MOST_FOLDS = 10_000  # beyond this, the clusters say all that the folds would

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
    grouped: bool = False
    moments: np.ndarray | None = None  # (pairs,): in time, each one's place, from 0

    def __len__(self) -> int:
        return len(self.shares)

    def centred_sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.codes, values, len(self))
        return sums - sums.sum() * self.shares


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

    def distinct(self, pairs: float) -> float:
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

    def can_average(self, cases: float, least: int, weighted: bool = False) -> bool:
        """Whether a mean of fold scores estimates the score on many rows.

        `cases` is what all folds together hold of what a fold needs `least` of. `weighted` allows
        uneven folds.
        """
        count = len(self.sizes)
        return count == 1 or (
            cases >= least * count and (weighted or self.even) and not self.unlike
        )

    def deviations(self, folds: np.ndarray, means: np.ndarray) -> np.ndarray:
        """`FoldScores.deviations` of a mean over folds."""
        if not 1 < len(folds) <= MOST_FOLDS:
            return folds[:0]
        return (folds - means) * (len(folds) * self.weights)[:, None]

    def pooled_deviations(self, sums: np.ndarray) -> np.ndarray:
        """`FoldScores.deviations` of a pooled score, from each fold's sum of influences."""
        if not 1 < len(sums) <= MOST_FOLDS:
            return sums[:0]
        return len(sums) * (sums - np.outer(self.sizes / len(self.y), sums.sum(axis=0)))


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
    clusters = _clusters(dataset, plan, rows, most_clusters)
    return HeldOut(
        pairs, rows, _truth(dataset, rows), sizes, clusters, *_classes(dataset), test_to_train
    )


def one_split(dataset: Dataset, plan: Plan, rows: np.ndarray, most_clusters: int) -> HeldOut:
    """Rows of the Dataset that are scored as a whole, as the test rows are."""
    clusters = _clusters(dataset, plan, rows, most_clusters)
    sizes = np.array([len(rows)])
    return HeldOut(
        slice(None), rows, _truth(dataset, rows), sizes, clusters, *_classes(dataset), 0.0
    )


def _truth(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return dataset.y[rows].astype(float if dataset.classes is None else np.intp, copy=False)


def _classes(dataset: Dataset) -> tuple[int, int | None]:
    return 0 if dataset.classes is None else len(dataset.classes), dataset.positive


def effective_count(sizes: np.ndarray) -> float:
    """How many clusters of one size give as precise a mean as these (Kish)."""
    return float(sizes.sum() ** 2 / np.sum(sizes.astype(float) ** 2))


def _clusters(dataset: Dataset, plan: Plan, rows: np.ndarray, most: int) -> Clusters:
    kind, wholes, moments = "rows", _renumber(rows), None
    n_rows = int(wholes.max()) + 1
    grouped = dataset.groups is not None and plan.splits.spans is None
    if plan.splits.spans is not None or dataset.times is not None:
        times, points = np.unique(
            rows if dataset.times is None else dataset.times[rows], return_inverse=True
        )
        moments = points * min(MOMENTS, len(times)) // len(times)
        blocks = min(TIME_BLOCKS, int(np.ceil(np.sqrt(len(times)))))
        kind, wholes = "blocks of time", points * blocks // len(times)
    if grouped and dataset.groups is not None:
        kind, wholes = "groups", _renumber(dataset.groups[rows])
    independent = n_rows if kind == "rows" else effective_count(np.bincount(wholes))
    if not wholes.any():  # there is no interval then, but a choice can still be corrected
        wholes = _renumber(rows)
    # Dealt at random, since files are often sorted; by a fixed seed, so that jobs can be paired.
    codes = (np.random.default_rng(0).permutation(wholes.max() + 1) % most).astype(np.int32)[wholes]
    shares = np.bincount(codes) / len(codes)
    return Clusters(codes, shares, kind, independent, n_rows, grouped, moments)


def _renumber(codes: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
