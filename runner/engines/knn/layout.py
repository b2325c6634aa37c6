"""The plan as the engine sees it: rows renumbered by rank, so that the lower number wins a tie."""

from dataclasses import dataclass

import numpy as np

from runner.splits.plan import EXCLUDED, Plan, Splits


@dataclass(frozen=True, eq=False)
class Layout:
    splits: Splits
    rank: np.ndarray  # the new number of each of the plan's training rows
    folds: np.ndarray  # `splits.folds` in the new numbers, and a last, excluded row for padding
    pair_rows: np.ndarray  # the plan's pairs, then those of its training sample
    pair_splits: np.ndarray

    def pairs_of(self, chosen: np.ndarray) -> np.ndarray:
        """Every pair that these splits must predict."""
        held_out = self.splits.offsets[-1]
        sampled = held_out + np.flatnonzero(np.isin(self.pair_splits[held_out:], chosen))
        return np.concatenate([self.held_out_by(chosen)[0], sampled])

    def held_out_by(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The held-out pairs of these splits, and where each split's begin."""
        starts = self.splits.offsets[chosen]
        sizes = self.splits.offsets[chosen + 1] - starts
        return ranges(starts, sizes), np.concatenate([[0], np.cumsum(sizes)])

    def rounds_of(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of `folds` that these splits belong to."""
        return self.folds[np.flatnonzero(np.bincount(self.splits.rounds[chosen]))]

    def trained(self, chosen: np.ndarray) -> np.ndarray:
        """Ascending rows, among them all that any of these splits trains on."""
        if len(chosen) == 1:
            return np.sort(self.rank[self.splits.train(chosen[0])])
        return np.flatnonzero((self.rounds_of(chosen) != EXCLUDED).any(axis=0))


def lay_out(plan: Plan, order: np.ndarray) -> Layout:
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(rank))
    splits, sample = plan.splits, plan.training_sample
    folds = np.full((len(splits.folds), len(order) + 1), EXCLUDED, np.int32)
    folds[:, :-1] = splits.folds[:, order]
    rows = np.concatenate([splits.pair_rows, *sample.values()])
    owners = (np.full(len(sampled), split, np.int32) for split, sampled in sample.items())
    return Layout(splits, rank, folds, rank[rows], np.concatenate([splits.pair_splits, *owners]))


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each start, end to end."""
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


def equal_rows(table: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, shared by rows that are equal."""
    table = np.ascontiguousarray(table)
    # As bytes, because `np.unique(axis=0)` makes a field of every column.
    whole = table.view(np.dtype((np.void, table.shape[1] * table.itemsize))).ravel()
    return np.unique(whole, return_inverse=True)[1]


def gather(kinds: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct value, in ascending order."""
    order = np.argsort(kinds, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(kinds) else []
