"""How far apart two distances can be and still count as tied."""

from dataclasses import dataclass

import numpy as np

from runner.learners.tie_rules import TOLERANCE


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


def estimator_rounding(
    p: float, magnitudes: np.ndarray, columns: int, precision: float, by_products: float
) -> Rounding:
    """Bounds on how far scikit-learn's distances are from ours.

    Parameters
    ----------
    magnitudes
        For each row, the norm of the largest numbers that scaling it goes through.
    precision
        The machine epsilon in which scikit-learn scales the rows.
    by_products
        That in which it may compute |a|² + |b|² - 2ab, or 0 if it takes differences.
    """
    # A neighbour's magnitude is at most the query's plus their distance, hence `relative`. Each
    # of the two rows is rounded at most three times, by half of `precision` each time.
    summing = (columns + 8) * by_products
    relative = TOLERANCE + 8 * precision + 4 * summing
    return Rounding(p, relative, 0.0, 3 * precision * magnitudes, 3 * summing * magnitudes**2)
