"""Points that many splits search together, and how each split measures between them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn.pairs import Block, Pairs
from runner.learners.tie_rules import COSINE_ZERO, SPARSE_COSINE_ZERO, TOLERANCE


@dataclass(frozen=True, eq=False)
class Rounding:
    """Bounds on the error of a distance. The arrays have an entry for each row, as a query."""

    p: float
    relative: float
    zero: float = 0.0  # powers below this count as 0
    absolute: np.ndarray | None = None  # from the rounding of the coordinates
    of_power: np.ndarray | None = None  # from a distance that is computed by products

    def margins(self, powers: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """How far below each of (queries, places) powers another one ties with it."""
        margins = powers * (self.p * self.relative) + self.zero
        if self.absolute is not None and self.of_power is not None:
            slopes = self.p * powers ** (1 - 1 / self.p) * (powers > 0)  # copies round alike
            margins += 2 * (slopes * self.absolute[queries, None] + self.of_power[queries, None])
        return margins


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

    def add(self, block: Block, places: np.ndarray, powers: np.ndarray) -> None:
        """Where a split tells two rows' categories apart, two more one-hot columns differ."""
        for codes, kept in zip(self.codes, self.kept, strict=True):
            rare = np.flatnonzero(codes[block.queries[block.lists]] >= 0)
            lists, splits = block.lists[rare], places[rare, None]
            own = codes[block.queries[lists], None]
            theirs = codes.take(block.nearby[lists], mode="clip")
            powers[rare] += 2 * ((theirs >= 0) & (kept[splits, own] != kept[splits, theirs]))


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

    def measure(self, kernels: Any, block: Block) -> np.ndarray:
        """(pairs, width): each split's own distances to the rows nearby, to the power p."""
        places, own = np.searchsorted(self.splits, block.splits), self.own
        if own is None:
            return kernels.measure(block, (self.points, self.weights, None), places, self.p)
        if own.centres is not None:
            points = (own.values, own.factors, own.fills)
            return kernels.measure_angles(block, points, places, own.centres)
        powers = kernels.measure(block, (own.values, self.weights, own.fills), places, self.p)
        if own.pooling is not None:
            own.pooling.add(block, places, powers)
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
