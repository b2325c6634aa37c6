"""Points that many splits search together, and how each split measures between them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn.nearby import Nearby
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.rounding import Rounding
from runner.learners.tie_rules import COSINE_ZERO, SPARSE_COSINE_ZERO, TOLERANCE


@dataclass(frozen=True)
class Distance:
    p: float
    cosine: bool = False  # half the squared Euclidean distance between unit vectors

    def from_power(self, powers: np.ndarray) -> np.ndarray:
        return powers / 2 if self.cosine else powers ** (1 / self.p)

    def tolerance(self, sparse: bool = False) -> Rounding:
        """The saved model's test for a tie, in terms of powers."""
        if not self.cosine:
            return Rounding(self.p, TOLERANCE)
        return Rounding(self.p, TOLERANCE / 2, 2 * (SPARSE_COSINE_ZERO if sparse else COSINE_ZERO))


class Pooling(NamedTuple):
    """For each pooled column, the categories that only some splits tell from the rare ones."""

    codes: list[np.ndarray]  # (rows,): such a category from 1, a rare one as 0, any other as -1
    kept: list[np.ndarray]  # (splits, codes): the code where the split keeps it, or else 0

    def further(self, queries: np.ndarray, nearby: np.ndarray, places: np.ndarray) -> np.ndarray:
        """What each pair's split adds to the powers: two one-hot columns for rows that it parts."""
        added = np.zeros(nearby.shape)
        for codes, kept in zip(self.codes, self.kept, strict=True):
            rare = np.flatnonzero(codes[queries] >= 0)
            own, theirs = codes[queries[rare], None], codes.take(nearby[rare], mode="clip")
            splits = places[rare, None]
            added[rare] += 2 * ((theirs >= 0) & (kept[splits, own] != kept[splits, theirs]))
        return added


class OwnPoints(NamedTuple):
    """How each split makes its points, where those that are searched are only close to them."""

    values: np.ndarray  # (rows, columns), unscaled and with NaN
    fills: np.ndarray | None  # (splits, columns)
    drifts: np.ndarray  # (splits,): no two rows are closer by more than this
    centres: np.ndarray | None = None  # for cosine distance: (splits, columns)
    factors: np.ndarray | None = None
    pooling: Pooling | None = None


@dataclass(frozen=True, eq=False)
class Space:
    """Split `splits[s]` measures sum(weights[s] * |a - b|**p) between `points`, or its `own`."""

    pairs: Pairs  # whose rows are those of `points`
    points: np.ndarray  # (rows, columns)
    splits: np.ndarray
    weights: np.ndarray
    rounding: Rounding
    own: OwnPoints | None = None

    @property
    def p(self) -> float:
        return self.rounding.p

    def only(self, splits: np.ndarray) -> "Space":
        """For a space whose splits have no points of their own."""
        weights = self.weights[np.searchsorted(self.splits, splits)]
        return replace(self, splits=splits, weights=weights)

    def measure(
        self, kernels: Any, nearby: Nearby, lists: np.ndarray, splits: np.ndarray
    ) -> np.ndarray:
        """(pairs, width) powers, for pairs with these `lists` in `nearby` and these `splits`."""
        places, own = np.searchsorted(self.splits, splits), self.own
        wanted = (nearby.queries, nearby.rows, lists, places)
        if own is None:
            return kernels.measure(self.points, *wanted, self.weights, None, self.p)
        if own.centres is not None:
            return kernels.measure_angles(own.values, *wanted, own.factors, own.fills, own.centres)
        powers = kernels.measure(own.values, *wanted, self.weights, own.fills, self.p)
        if own.pooling is not None:
            powers += own.pooling.further(nearby.queries[lists], nearby.rows[lists], places)
        return powers

    def identities(self, rows: np.ndarray) -> np.ndarray:
        """Equal for rows that are the same point under every split."""
        if self.own is None:
            return self.points[rows]
        codes = self.own.pooling.codes if self.own.pooling else []
        return np.column_stack([self.own.values[rows], *(each[rows] for each in codes)])

    def own_bounds(self, bounds: np.ndarray, splits: np.ndarray) -> np.ndarray:
        """From lower bounds on powers between `points`, those that hold in each of `splits`."""
        if self.own is None:
            return bounds
        drifts = self.own.drifts[np.searchsorted(self.splits, splits)]
        return np.maximum(bounds ** (1 / self.p) - drifts, 0) ** self.p
