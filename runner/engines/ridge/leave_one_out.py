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

_MAX_TERMS = 40
_LAST_TERM = 1e-13  # as a share of the first, in each column's own unit


class LeftOut:
    """Predicts rows of `total`, each from all the others."""

    def __init__(
        self, data: Data, total: Sums, alphas: np.ndarray, medians: np.ndarray, scales: np.ndarray
    ) -> None:
        """`medians` and `scales` are those of the splits, of which typical ones are taken."""
        self.data, self.total, self.centred, self.alphas = data, total, total.centred(), alphas
        self.medians, self.penalties = typical(medians), typical(scales) ** 2
        self.gram = data.table.gram_to_model(self.centred.gram, self.medians)

    def predict(self, rows: np.ndarray, medians: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """(alphas, targets, rows), with NaN for a row that needs a solution of its own."""
        found = np.full((len(self.alphas), len(self.data.origin), len(rows)), np.nan)
        blocks = self.data.table.blocks(np.arange(len(rows)))
        for number, alpha in enumerate(self.alphas):
            penalty = np.full(len(self.gram), alpha)
            penalty[0] = 1  # for the constant, whose entries are all zero
            penalty[self.data.table.number_columns] *= self.penalties
            if (lower := cholesky(self.gram, penalty)) is not None:
                root = lapack.dtrtri(lower, lower=True)[0]
                for b in blocks:
                    extra = alpha * (scales[b] ** 2 - self.penalties)
                    found[number][:, b] = self._block(root, rows[b], medians[b], extra).T
        return found

    def _block(
        self, root: np.ndarray, rows: np.ndarray, medians: np.ndarray, extra: np.ndarray
    ) -> np.ndarray:
        """`root.T @ root` inverts the typical system. Each row adds `extra` to its penalties."""
        data, table, centred, count = self.data, self.data.table, self.centred, self.total.count
        growth = count / (count - 1)  # of a row's distance from the mean, once it is left out
        y_mean = self.total.cross[:, 0] / count
        y = data.targets[rows] - data.origin - y_mean
        z = table.take(rows, dense=True)[0] - self.total.gram[0] / count
        x = table.to_model(z, medians)

        hat = self._solve(root, x, growth, medians, extra)
        from_all = table.to_table(hat, medians) @ centred.cross.T
        from_own = growth * np.vecdot(hat, x)[:, None] * y
        predicted = data.origin + y_mean - y / (count - 1) + growth * (from_all - from_own)

        numbers, most = table.number_columns, (1 - MIN_SHARE_LEFT) / growth
        outlying = (z[:, numbers] ** 2 > most * centred.gram.diagonal()[numbers]).any(axis=1)
        predicted[outlying | (y**2 > most * centred.squares).any(axis=1)] = np.nan
        return predicted

    def _solve(
        self, root: np.ndarray, x: np.ndarray, growth: float, medians: np.ndarray, extra: np.ndarray
    ) -> np.ndarray:
        """Each row of `x`, times the inverse of the system without that row."""
        table, units = self.data.table, root.diagonal() ** -2
        plain = x @ root.T @ root
        left = 1 - growth * np.vecdot(plain, x)  # one less the leverage
        left[left < MIN_SHARE_LEFT] = np.nan
        update = plain * (growth / left)[:, None]
        term = plain / left[:, None]
        hat, limit = term.copy(), _LAST_TERM**2 * (term**2 @ units)
        rows = np.arange(len(x))
        for _ in range(_MAX_TERMS):
            going = term**2 @ units > limit[rows]
            if not going.all():
                rows, term = rows[going], term[going]
            if not len(rows):
                break
            excess = np.zeros_like(term)
            excess[:, table.number_columns] = extra[rows] * term[:, table.number_columns]
            if len(table.incomplete):
                own = table.to_table(term, medians[rows]) @ self.centred.gram
                excess += table.to_model(own, medians[rows]) - term @ self.gram
            term = -(
                excess @ root.T @ root + update[rows] * np.vecdot(plain[rows], excess)[:, None]
            )
            hat[rows] += term
        hat[rows] = np.nan
        return hat
