"""What sets several folds' problems apart, when all are stated on the same unscaled columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.engines.encoded import Encoded


@dataclass(frozen=True, eq=False)
class Folds:
    """Coefficients and gradients are (folds, outputs, columns), of which 0 is the constant."""

    centres: np.ndarray  # (folds, 1, columns): each fold's means of the numbers, and else 0
    scales: np.ndarray  # those of its scaler, and else 1
    free: np.ndarray  # False for a class that a fold lacks, and for a column that is constant in it
    medians: np.ndarray
    table: Encoded | None = None  # which fills missing numbers with the medians
    variances: np.ndarray | float = np.nan  # of the numbers that vary, and else NaN

    def to_table(self, coefficients: np.ndarray, folds: np.ndarray) -> np.ndarray:
        if self.table is None:
            return coefficients
        return self.table.to_table(coefficients, self.medians[folds, None])

    def to_model(self, gradients: np.ndarray, folds: np.ndarray) -> np.ndarray:
        if self.table is not None:
            gradients = self.table.to_model(gradients, self.medians[folds, None])
        return gradients if self.is_plain else gradients * self.free[folds]

    def gram_to_model(self, gram: np.ndarray) -> np.ndarray:
        """As the first fold fills the missing numbers."""
        return gram if self.table is None else self.table.gram_to_model(gram, self.medians[0])

    def scaled(self, gradients: np.ndarray) -> np.ndarray:
        """By the coefficients that scikit-learn would fit, which are on the scaled columns."""
        if self.is_plain:
            return gradients
        return (gradients - self.centres * gradients[:, :, :1]) / self.scales * self.free

    def unscaled(self, steps: np.ndarray) -> np.ndarray:
        """Changes in those coefficients, as changes in ours."""
        if self.is_plain:
            return steps
        steps = steps * self.free / self.scales
        steps[:, :, 0] -= np.vecdot(steps, self.centres)
        return steps

    @cached_property
    def is_plain(self) -> bool:
        return bool(self.free.all() and not self.centres.any() and (self.scales == 1).all())
