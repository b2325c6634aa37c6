"""How far apart two distances can be and still count as tied."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.learners.preprocess import Scaler
from runner.learners.tie_rules import TOLERANCE

_EPS = float(np.finfo(np.float64).eps)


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
        margins = powers * (self.p * self.relative)
        margins += self.zero
        if self.absolute is not None and self.of_power is not None:
            slopes = self.p * powers ** (1 - 1 / self.p) * (powers > 0)  # copies round alike
            margins += 2 * (slopes * self.absolute[queries, None] + self.of_power[queries, None])
        return margins


class Imitated(NamedTuple):
    """The arithmetic of the scikit-learn pipeline whose own answers are wanted."""

    precision: float  # the machine epsilon of its input, in which it scales the rows
    brute_force: bool  # whether any candidate may search without a tree


def estimator_rounding(
    imitated: Imitated,
    values: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    scaler: Scaler,
    p: float,
    cosine: bool,
) -> Rounding:
    """Bounds on how far scikit-learn's distances are from ours, under any of some splits."""
    precision, largest = imitated.precision, factors.max(axis=0)
    # For each row, the norm of the largest numbers that scaling it goes through. A common shift
    # changes no Minkowski distance, but `MinMaxScaler` shifts after scaling.
    shifts, centred = np.abs(centres).max(axis=0) * largest, np.abs(values - centres[0])
    sizes = (centred + np.ptp(centres, axis=0)) * largest + shifts * (scaler == "minmax" or cosine)
    magnitudes = np.linalg.norm(sizes, min(p, 2), axis=1)
    if scaler == "robust":  # a difference of two quantiles, each rounded at its own size
        precision *= 1 + shifts.max()
    if scaler in ("minmax", "robust") and largest.max() > 1 / (20 * precision):
        precision = 1.0  # scikit-learn may take the column for a constant, so nothing is sure

    # Brute force computes |a|² + |b|² - 2ab in float64, and a cosine in the input's type.
    summing = (values.shape[1] + 8) * (
        precision if cosine else _EPS * (p == 2 and imitated.brute_force)
    )
    zero_rows = np.zeros(len(values), bool)
    if cosine:
        lengths = np.linalg.norm(centred * factors[0], axis=1)
        zero_rows = lengths < 20 * precision  # to scikit-learn, all rows are equally far from these
        precision *= np.max(magnitudes / np.maximum(lengths, _EPS), initial=1)
        magnitudes = np.ones(len(values))

    # A neighbour's magnitude is at most the query's plus their distance, hence `relative`. Each
    # of the two rows is rounded at most three times, by half of `precision` each time.
    relative = TOLERANCE + 8 * precision + 4 * summing
    of_power = np.where(zero_rows, 4, 3 * summing * magnitudes**2)
    return Rounding(p, relative, 0.0, 3 * precision * magnitudes, of_power)
