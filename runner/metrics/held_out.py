"""The truth that predictions are scored against, and what a metric makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.data.dataset import Dataset
from runner.splits.plan import Plan

MANY_CLUSTERS = 512
FEW_CLUSTERS = 32  # divides MANY_CLUSTERS, so that two jobs' clusters can always be matched
TIME_BLOCKS = 20  # few and long, so that neighbouring blocks are close to independent


@dataclass(frozen=True, eq=False)
class Clusters:
    """Bundles of rows that are taken to be independent of each other, and resampled whole."""

    codes: np.ndarray  # (pairs,); a row keeps its cluster in every repeat
    shares: np.ndarray  # (clusters,): each one's share of the pairs
    kind: str  # what must stay whole: "rows", "groups" or "blocks of time"
    independent: int  # how many of those there are
    rows: int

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


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One metric on some held-out rows. The last axis of each array is the candidate."""

    defined: np.ndarray  # (splits,): which folds define the metric
    folds: np.ndarray  # the scores of those folds
    mean: np.ndarray  # their mean, or the pooled score; NaN if even that is undefined
    influence: np.ndarray  # (clusters, ...): each cluster's influence on `mean`; they add up to 0
    trials: np.ndarray  # how many rows the score rests on: for recall, the positive ones

    @property
    def pooled(self) -> bool:
        return not self.defined.all()

    @property
    def averaged(self) -> np.ndarray:
        """The fold scores if `mean` is an average of them, else none."""
        return self.folds[:0] if self.pooled or len(self.folds) == 1 else self.folds

    def among(self, candidates: np.ndarray) -> "FoldScores":
        parts = self.folds, self.mean, self.influence, self.trials
        return FoldScores(self.defined, *(part[..., candidates] for part in parts))

    @staticmethod
    def of_one(
        defined: np.ndarray, folds: np.ndarray, pooled: float, influence: np.ndarray, trials: float
    ) -> "FoldScores":
        mean = folds.mean() if defined.all() else pooled
        return FoldScores(
            defined, folds[:, None], np.array([mean]), influence[:, None], np.array([trials])
        )

    @staticmethod
    def join(results: Sequence["FoldScores"]) -> "FoldScores":
        """Candidates side by side."""
        if len(results) == 1:
            return results[0]
        return FoldScores(
            results[0].defined,
            np.hstack([result.folds for result in results]),
            np.hstack([result.mean for result in results]),
            np.hstack([result.influence for result in results]),
            np.hstack([result.trials for result in results]),
        )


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


def _clusters(dataset: Dataset, plan: Plan, rows: np.ndarray, most: int) -> Clusters:
    kind, wholes = "rows", _renumber(rows)
    n_rows = int(wholes.max()) + 1
    if plan.splits.spans is not None or dataset.times is not None:
        kind, wholes = "blocks of time", _time_blocks(dataset, rows)
    elif dataset.groups is not None:
        kind, wholes = "groups", _renumber(dataset.groups[rows])
    if not wholes.any() and kind != "rows":
        kind, wholes = f"rows of one of the {kind}", _renumber(rows)
    count = int(wholes.max()) + 1
    # Dealt at random, since files are often sorted; by a fixed seed, so that jobs can be paired.
    codes = (np.random.default_rng(0).permutation(count) % most).astype(np.int32)[wholes]
    return Clusters(codes, np.bincount(codes) / len(codes), kind, count, n_rows)


def _time_blocks(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    moments = rows if dataset.times is None else dataset.times[rows]
    distinct, points = np.unique(moments, return_inverse=True)
    blocks = min(TIME_BLOCKS, int(np.ceil(np.sqrt(len(distinct)))))
    return points * blocks // len(distinct)


def _renumber(codes: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
