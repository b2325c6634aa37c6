"""The split plan: which rows are tested, held out and trained on, kept as fold numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from runner.data.dataset import Dataset
from runner.messages import InputError, Notice
from runner.splits.rows import Rows

TRAINS = -1  # in this round the row is never held out
EXCLUDED = -2  # in this round the row is neither held out nor trained on, as in an outer fold

MAX_SPLITS = 100_000  # that are asked for by number; leave-one-out has one for every row
MAX_CELLS = 250_000_000  # rounds x rows: a gigabyte of fold numbers

# The training score comes from this many rows, or from this share of the held-out pairs if that
# is more: the noise of the first is about a point, and the second adds under 5% to a job.
MIN_TRAINING_SAMPLE = 1200
TRAINING_SAMPLE_SHARE = 0.03
MAX_SAMPLED_SPLITS = 10
# A split's sample is picked, evenly by target, from this many more rows than it needs.
_SPARE_ROWS = 2000


def check_size(splits: int, rounds: float, rows: int) -> None:
    if splits > MAX_SPLITS or rounds * rows > MAX_CELLS:
        raise InputError(
            f"{splits:,} splits of {rows:,} rows are too many: the limits are {MAX_SPLITS:,} "
            f"splits, and {MAX_CELLS:,} rows over all repeats. Lower cv.n_splits, cv.repeats, "
            "cv.max_splits or nested."
        )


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

    def only(self, splits: Sequence[int]) -> "Splits":
        """These splits, numbered from 0 in this order."""
        numbers = np.full(len(self) + 2, TRAINS, np.int32)  # the last two are at -2 and -1
        numbers[list(splits)], numbers[EXCLUDED] = np.arange(len(splits)), EXCLUDED
        folds = numbers[self.folds[np.unique(self.rounds[list(splits)])]]
        return Splits(folds, None if self.spans is None else self.spans[list(splits)])

    def without_spans(self) -> "Splits":
        """The same splits, each in a round of its own if they had spans."""
        if self.spans is None:
            return self
        folds = np.full((len(self), self.folds.shape[1]), EXCLUDED, np.int32)
        for split, round_ in enumerate(folds):
            round_[self.train(split)], round_[self.held_out(split)] = TRAINS, split
        return Splits(folds)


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
    splits: Splits
    main: range  # the splits that choose the winner, from 0; those of `outer` follow
    outer: tuple[OuterFold, ...] = ()
    strategy: str = "given"  # as `cv` names it, with `auto` resolved
    description: str = ""  # "10-fold, stratified, grouped by subject"
    leave_p: int | None = None  # leave-p-out in closed form: `splits` is then leave-one-out
    fingerprint: str = ""  # equal for jobs whose test rows and main splits are equal
    notices: tuple[Notice, ...] = ()
    forward: bool = False  # in time, or in the order of the rows
    scores_training: bool = True  # whether engines also predict `training_sample`
    sample: dict[int, np.ndarray] | None = None  # `training_sample`, if it is not to be drawn
    y: np.ndarray | None = None  # the Dataset's, by which that is stratified

    def rows(self, dataset: Dataset) -> Rows:
        """The training rows, with what binds them."""
        return Rows.of(dataset, self.forward).take(self.train)

    def only(self, splits: Sequence[int]) -> "Plan":
        """With these splits, in this order, as its main ones. Each keeps its training sample."""
        whole, main = self.training_sample, range(len(splits))
        sample = {place: whole[split] for place, split in enumerate(splits) if split in whole}
        return replace(self, splits=self.splits.only(splits), main=main, outer=(), sample=sample)

    @property
    def held_out(self) -> np.ndarray:
        """For each pair of the main splits, its row's position in the Dataset."""
        return self.train[self.splits.pair_rows[: self.splits.offsets[len(self.main)]]]

    @property
    def fewest_training_rows(self) -> int:
        return int(self.splits.train_sizes.min()) - (self.leave_p or 1) + 1

    @cached_property
    def training_sample(self) -> dict[int, np.ndarray]:
        """For some main splits, in order, the training rows on which their models are scored."""
        if self.sample is not None and self.scores_training:
            return self.sample
        count = min(len(self.main), MAX_SAMPLED_SPLITS) * self.scores_training
        pairs = self.splits.offsets[len(self.main)]
        size = max(MIN_TRAINING_SAMPLE, int(TRAINING_SAMPLE_SHARE * pairs)) // max(count, 1)
        random, sample, uses = np.random.default_rng(0), {}, np.zeros(len(self.train), np.int8)
        for split in np.linspace(0, len(self.main) - 1, count).astype(int).tolist():
            rows = self.splits.train(split)
            rows = random.choice(rows, min(size + _SPARE_ROWS, len(rows)), replace=False)
            # The least used ones, so that a small table's sample covers the rows that validate.
            rows = rows[uses[rows] <= np.sort(uses[rows])[:size][-1]]
            if self.y is not None:
                rows = rows[np.argsort(self.y[self.train[rows]], kind="stable")]
            step = max(len(rows) / size, 1)
            evenly = np.arange(random.random() * step, len(rows), step).astype(int)
            sample[split] = np.sort(rows[evenly])
            uses[sample[split]] += 1
        return sample
