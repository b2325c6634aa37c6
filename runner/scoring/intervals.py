"""95% intervals: how far a score may be off, and how that bends near the ends of its range."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from runner.scoring.held_out import HeldOut, Tally
from runner.scoring.metrics import Metric

ALPHA = 0.05
Z = float(ndtri(1 - ALPHA / 2))

# In cross-validation each row is also trained on, so errors are not independent. This is what
# Nadeau and Bengio's correction comes to under leave-one-out.
OVERLAP = 2.0


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """How sure each candidate's score is."""

    margin: np.ndarray  # half the width of the symmetric interval
    trials: np.ndarray  # the rows that the score rests on
    independent: np.ndarray  # how many independent observations those are worth, at the least
    method: str


def t_quantile(degrees: int | np.ndarray) -> np.ndarray:
    return stdtrit(np.maximum(degrees, 1), 1 - ALPHA / 2)


def fold_variance(folds: np.ndarray) -> np.ndarray:
    """The sample variance over folds, without a second array of their size."""
    mean = folds.mean(axis=0)
    blocks = (folds[start : start + 4096] - mean for start in range(0, len(folds), 4096))
    return np.sum([np.einsum("ij,ij->j", block, block) for block in blocks], 0) / (len(folds) - 1)


def corrected_variance(folds: np.ndarray, to_train: float) -> np.ndarray:
    """Nadeau and Bengio's variance of a mean over folds whose training rows overlap."""
    return (1 / len(folds) + to_train) * fold_variance(folds)


def unit_variance(influence: np.ndarray) -> np.ndarray:
    """The variance that resampling the units gives a score, to first order."""
    return (influence**2).sum(axis=0) * len(influence) / max(len(influence) - 1, 1)


def uncertainty(metric: Metric, held: HeldOut, tally: Tally) -> Uncertainty:
    units, splits = held.units, len(held.sizes)
    overlap = OVERLAP if splits > 1 else 1.0
    margin = t_quantile(len(units) - 1) * np.sqrt(overlap * unit_variance(tally.influence))
    method = f"t over {units.kind}"
    if splits > 1 and tally.pooled:
        method = f"corrected t over {units.kind}"
    elif splits > 1:
        t = t_quantile(min(splits, units.independent) - 1)
        margin = np.maximum(margin, t * np.sqrt(corrected_variance(tally.folds, held.to_train)))
        method = "corrected t over folds" + ("" if units.kind == "rows" else f" and {units.kind}")
    independent = np.maximum(tally.trials * units.independent / units.rows / overlap, 1)
    if splits == 1 and metric.proportion and units.kind == "rows":
        margin = Z * np.sqrt(np.maximum(tally.mean * (1 - tally.mean), 0) / independent)
        method = "Wilson"
    elif np.isfinite(metric.high - metric.low):
        method += ", Wilson form"
    return Uncertainty(margin, tally.trials, independent, method)


def interval(
    metric: Metric, value: np.ndarray, sure: Uncertainty, baseline: float
) -> tuple[np.ndarray, np.ndarray]:
    """Ends that stay in the metric's range, and apart even at a perfect score."""
    span = metric.high - metric.low
    if np.isfinite(span):
        ends = metric.low + span * _wilson((value - metric.low) / span, sure.margin / span, sure)
    else:
        end, inward = (metric.low, 1) if np.isfinite(metric.low) else (metric.high, -1)
        scale = np.nan_to_num(abs(baseline - end)) or 1.0
        ends = end + inward * _away_from_zero(np.abs(value - end), sure, scale)
    ends = np.clip(ends, metric.low, metric.high)
    return np.minimum(ends.min(axis=0), value), np.maximum(ends.max(axis=0), value)


def _wilson(share: np.ndarray, margin: np.ndarray, sure: Uncertainty) -> np.ndarray:
    """Wilson's interval for the number of independent trials that would give this margin.

    Near either end the margin says little. One made-up row then pulls that number towards the
    count of independent observations, which is all that is known at a perfect score.
    """
    spread = np.maximum(share * (1 - share), 0)
    made_up = 1 / sure.trials
    trials = (spread + made_up) / ((margin / Z) ** 2 + made_up / sure.independent)
    reach = Z * np.sqrt(spread * trials + Z**2 / 4)
    return (share * trials + Z**2 / 2 + np.array([-reach, reach])) / (trials + Z**2)


def _away_from_zero(error: np.ndarray, sure: Uncertainty, baseline: float) -> np.ndarray:
    """The score interval of an error whose variance grows with it: Wilson's, with one end.

    Where the errors show no spread, as many rows as Wilson's interval leaves in doubt are taken
    to be off by as much as the baseline.
    """
    flat = sure.margin <= 1e-12 * baseline
    stretch = np.exp(2 * np.arcsinh(sure.margin / np.where(error, 2 * error, 1)))
    doubt = np.where(flat, baseline * Z**2 / (sure.independent + Z**2), 0)
    return np.array([error / stretch - doubt, error * stretch + doubt])
