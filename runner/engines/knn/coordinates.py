"""Points as a search sees them: centred and scaled, in the precision that it works in."""

from dataclasses import dataclass

import numpy as np

_BLOCK_CELLS = 32_768


@dataclass(frozen=True, eq=False)
class Coordinates:
    points: np.ndarray
    centre: np.ndarray
    factors: np.ndarray
    unit: float  # a power of two that brings typical coordinates well within float32's range

    def table(self, dtype: type, spare: int = 0) -> np.ndarray:
        """With `spare` further columns of zeros. Each coordinate is rounded to `dtype` once."""
        count, columns = self.points.shape
        table: np.ndarray = np.zeros((count, columns + spare), dtype)
        step = _BLOCK_CELLS // columns + 1
        with np.errstate(over="ignore"):  # the search checks that its table is finite
            for start in range(0, count, step):
                block = self.points[start : start + step] - self.centre
                block *= self.factors
                table[start : start + step, :columns] = block
        return table


def place(points: np.ndarray, factors: np.ndarray) -> Coordinates:
    """Centred on medians, since a search's rounding error grows with the points' norms."""
    sample = points[:: len(points) // 64 + 1].astype(np.float64)
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    unit = 2.0 ** np.frexp(np.median(np.abs((sample - centre) * factors).max(axis=1)))[1]
    return Coordinates(points, centre, factors / unit, unit)


def squared_norms(table: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", table, table)
