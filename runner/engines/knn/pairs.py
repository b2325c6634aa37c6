"""What the engine must predict: rows, each from the training rows of one split."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.engines.knn.indexing import ranges
from runner.engines.queries import Queries, query_splits
from runner.splits.plan import EXCLUDED, Plan, Splits


@dataclass(frozen=True, eq=False)
class Pairs:
    """The plan's pairs, then those of its training sample, whose rows are their own neighbours."""

    splits: Splits
    rows: np.ndarray
    owners: np.ndarray  # each pair's split

    @classmethod
    def of(cls, plan: Plan) -> "Pairs":
        return cls(plan.splits, Queries.of(plan).rows, query_splits(plan))

    def __len__(self) -> int:
        return len(self.rows)

    def owned_by(self, chosen: np.ndarray) -> np.ndarray:
        """The pairs of these splits."""
        offsets = self.splits.offsets
        held_out = ranges(offsets[chosen], offsets[chosen + 1] - offsets[chosen])
        starts, stops = np.searchsorted(self.owners[offsets[-1] :], [chosen, chosen + 1])
        return np.concatenate([held_out, ranges(offsets[-1] + starts, stops - starts)])

    def rounds_of(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of `splits.folds` that these splits belong to."""
        return self.splits.folds[np.flatnonzero(np.bincount(self.splits.rounds[chosen]))]

    def trained(self, chosen: np.ndarray) -> np.ndarray:
        """Ascending rows, among them all that any of these splits trains on."""
        if len(chosen) == 1:
            return self.splits.train(chosen[0])
        return np.flatnonzero((self.rounds_of(chosen) != EXCLUDED).any(axis=0))


class Block(NamedTuple):
    """Pairs that are ranked together. Consecutive pairs with one query share its nearby rows."""

    pairs: np.ndarray
    splits: np.ndarray  # of each pair
    lists: np.ndarray  # each pair's place in the three arrays of a `Nearby`, which follow
    queries: np.ndarray
    nearby: np.ndarray
    bounds: np.ndarray

    def take(self, some: np.ndarray) -> "Block":
        return Block(self.pairs[some], self.splits[some], self.lists[some], *self[3:])
