"""Leave-one-out for many rows at once, with the imputer and the scaler fitted without each row.

Leaving a row out changes the Gram matrix by rank one, which the Sherman-Morrison formula undoes.
It also changes the scales, and so each column's penalty, and it may change a median. Those
changes are small, and a Neumann series takes them in, usually within three terms.
"""

import numpy as np
from scipy.linalg import lapack

from runner.engines.moments import MIN_SHARE_LEFT, typical
from runner.engines.ridge.solve import cholesky
from runner.engines.ridge.sums import Data, Sums

_BLOCK_CELLS, _MIN_BLOCK_ROWS = 2**14, 256  # eight arrays of this size stay in the cache
_MAX_TERMS = 40
_LAST_TERM = 1e-12  # as a share of the first, in each column's own unit


class LeftOut:
    """Predicts rows of `total`, each from all the others."""

    def __init__(
        self, data: Data, total: Sums, alphas: np.ndarray, medians: np.ndarray, scales: np.ndarray
    ) -> None:
        """`medians` and `scales` are those of the splits, of which typical ones are taken."""
        self.data, self.total, self.centred, self.alphas = data, total, total.centred(), alphas
        self.medians, self.penalties = typical(medians), typical(scales) ** 2
        self.gram = data.table.gram_to_model(self.centred.gram, self.medians)
        self.roots = [self._root(alpha) for alpha in alphas]

    def _root(self, alpha: float) -> np.ndarray | None:
        """`root.T @ root` inverts the typical system. None if that is near singular."""
        penalty = np.full(len(self.gram), alpha)
        penalty[0] = 1  # for the constant, whose entries are all zero
        penalty[self.data.table.number_columns] *= self.penalties
        lower = cholesky(self.gram, penalty)
        return None if lower is None else lapack.dtrtri(lower, lower=True)[0]

    def predict(self, rows: np.ndarray, medians: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """(alphas, targets, rows), with NaN for a row that needs a solution of its own."""
        step = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // self.data.table.width)
        blocks = (slice(start, start + step) for start in range(0, len(rows), step))
        return np.dstack([self._block(rows[b], medians[b], scales[b]) for b in blocks])

    def _block(self, rows: np.ndarray, medians: np.ndarray, scales: np.ndarray) -> np.ndarray:
        data, table, centred, count = self.data, self.data.table, self.centred, self.total.count
        growth = count / (count - 1)  # of a row's distance from the mean, once it is left out
        y_mean = self.total.cross[:, 0] / count
        y = data.targets[rows] - data.origin - y_mean
        z = table.take(rows, dense=True)[0] - self.total.gram[0] / count
        x = table.to_model(z, medians)
        extra = np.zeros_like(x)
        extra[:, table.number_columns] = scales**2 - self.penalties

        found = np.full((len(self.alphas), *y.shape), np.nan)
        for predicted, alpha, root in zip(found, self.alphas, self.roots, strict=True):
            if root is not None:
                hat = self._solve(root, x, growth, medians, alpha * extra)
                from_all = table.to_table(hat, medians) @ centred.cross.T
                predicted[:] = growth * (from_all - growth * np.vecdot(hat, x)[:, None] * y)
        found += data.origin + y_mean - y / (count - 1)

        numbers, most = table.number_columns, (1 - MIN_SHARE_LEFT) / growth
        outlying = (z[:, numbers] ** 2 > most * centred.gram.diagonal()[numbers]).any(axis=1)
        found[:, outlying | (y**2 > most * centred.squares).any(axis=1)] = np.nan
        return found.swapaxes(1, 2)

    def _solve(
        self, root: np.ndarray, x: np.ndarray, growth: float, medians: np.ndarray, extra: np.ndarray
    ) -> np.ndarray:
        """Each row of `x`, times the inverse of the system that lacks it and has its `extra`."""
        table, units = self.data.table, root.diagonal() ** -2
        plain = x @ root.T @ root
        left = 1 - growth * np.vecdot(plain, x)  # one less the leverage
        left[left < MIN_SHARE_LEFT] = np.nan
        term = plain / left[:, None]
        hat, limit = term.copy(), _LAST_TERM**2 * (term**2 @ units)
        every = np.arange(len(x))
        rows: np.ndarray | slice = slice(None)  # which spares copies until most rows are done
        for _ in range(_MAX_TERMS):
            excess = extra[rows] * term
            if len(table.incomplete):
                own = table.to_table(term, medians[rows]) @ self.centred.gram
                excess += table.to_model(own, medians[rows]) - term @ self.gram
            term = plain[rows] * (-growth * np.vecdot(plain[rows], excess) / left[rows])[:, None]
            term -= excess @ root.T @ root
            hat[rows] += term
            going = term**2 @ units > limit[rows]
            if not going.any():
                return hat
            unfinished = every[rows][going]
            if going.mean() < 0.5:
                rows, term = unfinished, term[going]
        hat[unfinished] = np.nan
        return hat
