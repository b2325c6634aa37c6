"""Turn each fold's imputer and scaler into column weights on points that many folds share."""

from dataclasses import dataclass

import numpy as np

from runner.engines import moments
from runner.engines.knn.doubt import Imitated
from runner.engines.knn.indexing import equal_rows
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.spaces import Distance, OwnPoints, Space
from runner.learners.preprocess import Scaler
from runner.learners.tie_rules import unit_rows

# Splits whose medians differ by more standard deviations are searched apart. The medians of a
# continuous column differ by a tenth of this at 20,000 rows; those of a coarse one can jump.
_NEAR_MEDIANS = 0.1


@dataclass(frozen=True, eq=False)
class ScaledFeatures:
    """Numbers, then one-hot columns. Rows beyond the plan's are only ever predicted."""

    values: np.ndarray
    number_count: int
    incomplete: np.ndarray  # the columns with missing values
    scaler: Scaler
    imitated: Imitated | None = None

    def split_kinds(self, pairs: Pairs, distance: Distance) -> np.ndarray:
        """A number for each split, shared by those that can be searched together."""
        if pairs.splits.spans is not None or (distance.cosine and self.imitated):
            return np.arange(len(pairs.splits))
        keys = [np.zeros((len(pairs.splits), 1))]
        folds = moments.bases(pairs.splits) if len(self.incomplete) or distance.cosine else []
        if len(self.incomplete):
            known = self.values[:, self.incomplete]
            medians = moments.fit_medians(known, folds)
            first = moments.bases(pairs.splits, np.arange(1))
            spread = np.sqrt(moments.fit_moments(known, first).variances)
            steps = 2 * _NEAR_MEDIANS * np.where(spread > 0, spread, 1)
            keys.append(np.round((medians - np.median(medians, axis=0)) / steps) + 0.0)
        if distance.cosine:
            keys.append(moments.seen(self.values[:, self.number_count :], folds))
        return equal_rows(np.hstack(keys)) if len(keys) > 1 else keys[0].ravel()

    def fit(self, pairs: Pairs, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(splits, columns) fills, centres and factors. Unneeded fills have one row."""
        values = self.values[: pairs.splits.folds.shape[1]]
        folds = moments.bases(pairs.splits, splits)
        centres, factors = moments.fit_scaler(values[:, : self.number_count], folds, self.scaler)
        np.reciprocal(factors, out=factors)
        if indicators := values.shape[1] - self.number_count:
            centres = np.pad(centres, ((0, 0), (0, indicators)))
            factors = np.hstack([factors, moments.seen(values[:, self.number_count :], folds)])
        fills = np.zeros((len(splits) if len(self.incomplete) else 1, values.shape[1]))
        if len(self.incomplete):
            fills[:, self.incomplete] = moments.fit_medians(values[:, self.incomplete], folds)
        return fills, centres, factors

    def space(self, pairs: Pairs, splits: np.ndarray, distance: Distance) -> Space:
        fills, centres, factors = self.fit(pairs, splits)
        points, rounding, fill = self.values, distance.tolerance(), np.median(fills, axis=0)
        if self.imitated:
            rounding = self.imitated.rounding(self.values, centres, factors, distance)
        if len(self.incomplete):
            points = np.where(np.isnan(points), fill, points)
        moves = np.abs(fills - fill)  # of a row's filled values, at most

        own: OwnPoints | None = None
        if distance.cosine:
            units, drifts = _common_directions(points, centres, factors, moves)
            own_fills = fills if len(self.incomplete) else None
            own = OwnPoints(self.values, own_fills, drifts, centres, factors)
            own = own if drifts.any() else None
            weights = np.broadcast_to(1.0, (len(splits), units.shape[1]))
            return Space(pairs, units, splits, weights if own else weights.copy(), rounding, own)
        if moves.any():
            drifts = np.linalg.norm(moves * factors.min(axis=0), distance.p, axis=1)
            own = OwnPoints(self.values, fills, drifts * (1 + rounding.relative))
        weights = np.power(factors, distance.p, out=factors)
        return Space(pairs, points, splits, weights, rounding, own)


def _common_directions(
    points: np.ndarray, centres: np.ndarray, factors: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors under typical scaling, and how much closer two can come under each split's.

    A split stretches the columns of a scaled row z and shifts it. If that moves z by at most a
    share e of its length, it turns z by at most arcsin(e). An even stretch turns nothing.
    """
    centre, factor = np.median(centres, axis=0), np.median(factors, axis=0)
    scaled = (points - centre) * factor
    shortest = np.sqrt(np.einsum("ij,ij->i", scaled, scaled).min())
    shifts = np.linalg.norm((np.abs(centres - centre) + moves) * factors, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        stretches = np.where(factors == factor, 1, factors / factor)
        low, high = stretches.min(axis=1), stretches.max(axis=1)
        shares = (high - low + np.where(shifts > 0, 2 * shifts / shortest, 0)) / (high + low)
    return unit_rows(scaled), 2 * np.arcsin(np.fmin(shares, 1))
