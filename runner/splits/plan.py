"""The split plan: which rows are tested, held out and trained on, kept as fold numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.messages import Notice

TRAINS = -1  # in this round the row is never held out
EXCLUDED = -2  # in this round the row is neither held out nor trained on: an outer fold

# The training score comes from this many rows, or from this share of the held-out pairs if that
# is more: the noise of the first is about a point, and the second adds under 5% to a job.
MIN_TRAINING_SAMPLE = 1200
TRAINING_SAMPLE_SHARE = 0.03
MAX_SAMPLED_SPLITS = 10


@dataclass(frozen=True, eq=False)
class Splits:
    """Validation splits over the training rows, which are numbered from 0.

    A *round* is a set of splits that hold out different rows: k-fold and leave-one-out are one
    round each, ten repeats are ten. A split trains on the rows of its round that it does not
    hold out and that are not excluded, within its span if it has one.

    A *pair* is a split with one of its held-out rows. Pairs are ordered by split, then by row,
    and every array of predictions follows that order.
    """

    folds: np.ndarray  # (rounds, rows) int32: the split that holds a row out, TRAINS or EXCLUDED
    spans: np.ndarray | None = None  # (splits, 2): forward in time, the [start, stop) to train on

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def _cells(self) -> np.ndarray:
        cells = np.flatnonzero(self.folds >= 0)
        numbers = self.folds.ravel()[cells]
        narrow = numbers.astype(np.min_scalar_type(numbers.max()))  # sorts by radix
        return cells[np.argsort(narrow, kind="stable")]

    @cached_property
    def pair_rows(self) -> np.ndarray:
        return self._cells % self.folds.shape[1]

    @cached_property
    def pair_splits(self) -> np.ndarray:
        return self.folds.ravel()[self._cells]

    @cached_property
    def offsets(self) -> np.ndarray:
        """Split `s` owns the pairs from `offsets[s]` up to `offsets[s + 1]`."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.pair_splits))])

    @cached_property
    def rounds(self) -> np.ndarray:
        """Each split's round."""
        return self._cells[self.offsets[:-1]] // self.folds.shape[1]

    @cached_property
    def train_sizes(self) -> np.ndarray:
        if self.spans is not None:
            return self.spans[:, 1] - self.spans[:, 0]
        return (self.folds != EXCLUDED).sum(axis=1)[self.rounds] - np.diff(self.offsets)

    def held_out(self, split: int) -> np.ndarray:
        return self.pair_rows[self.offsets[split] : self.offsets[split + 1]]

    def train(self, split: int) -> np.ndarray:
        if self.spans is not None:
            return np.arange(*self.spans[split])
        folds = self.folds[self.rounds[split]]
        return np.flatnonzero((folds != split) & (folds != EXCLUDED))


@dataclass(frozen=True)
class OuterFold:
    """One outer fold of nested cross-validation, as numbers of splits in the same plan."""

    split: int  # holds out the outer fold and trains on the rest
    inner: range  # the strategy, applied to that rest


@dataclass(frozen=True, eq=False)
class Plan:
    """Every split of a job, decided before anything is fitted."""

    train: np.ndarray  # positions in the Dataset; `splits` numbers its rows in this order
    test: np.ndarray  # positions in the Dataset; may be empty
    by_rank: np.ndarray  # the training rows' numbers, in the order in which they win ties
    splits: Splits
    main: range  # the splits that choose the winner, from 0; those of `outer` follow
    outer: tuple[OuterFold, ...]
    strategy: str  # as `cv` names it, with `auto` resolved
    description: str  # "10-fold, stratified, grouped by subject"
    leave_p: int | None  # leave-p-out in closed form: `splits` is then leave-one-out
    fingerprint: str  # equal for jobs whose test rows and main splits are equal
    notices: tuple[Notice, ...]

    @cached_property
    def training_sample(self) -> dict[int, np.ndarray]:
        """For some main splits, in order, the training rows on which their models are scored."""
        count = min(len(self.main), MAX_SAMPLED_SPLITS)
        pairs = self.splits.offsets[len(self.main)]
        size = max(MIN_TRAINING_SAMPLE, int(TRAINING_SAMPLE_SHARE * pairs)) // max(count, 1)
        random, sample = np.random.default_rng(0), {}
        for split in np.linspace(0, len(self.main) - 1, count).astype(int).tolist():
            rows = self.splits.train(split)
            sample[split] = np.sort(random.choice(rows, min(size, len(rows)), replace=False))
        return sample
