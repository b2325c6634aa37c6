"""95% intervals: how far a score may be off, and how that bends near the ends of its range."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from runner.metrics.held_out import FoldScores, HeldOut
from runner.metrics.metric import Metric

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


def t_quantile(degrees: np.ndarray) -> np.ndarray:
    return stdtrit(degrees, 1 - ALPHA / 2)


def fold_variance(folds: np.ndarray) -> np.ndarray:
    """The sample variance over folds, without a second array of their size."""
    mean = folds.mean(axis=0)
    blocks = (folds[start : start + 4096] - mean for start in range(0, len(folds), 4096))
    return np.sum([np.einsum("ij,ij->j", block, block) for block in blocks], 0) / (len(folds) - 1)


def cluster_variance(influence: np.ndarray) -> np.ndarray:
    """The variance that resampling the clusters gives a score, to first order."""
    return (influence**2).sum(axis=0) * len(influence) / max(len(influence) - 1, 1)


def standard_error(
    folds: np.ndarray, influence: np.ndarray, splits: int, test_to_train: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of scores or of paired differences, with its degrees of freedom. `folds` may be empty.

    It is Nadeau and Bengio's, unless the clusters give a wider interval: a few folds can agree by
    accident, and repeats make the folds look surer than the same rows allow.
    """
    by_clusters = np.sqrt(_overlap(splits) * cluster_variance(influence))
    of_clusters = np.full(len(by_clusters), max(len(influence) - 1, 1))
    if len(folds) < 2:
        return by_clusters, of_clusters
    by_folds = np.sqrt((1 / len(folds) + test_to_train) * fold_variance(folds))
    of_folds = np.minimum(len(folds) - 1, of_clusters)
    wider = t_quantile(of_folds) * by_folds >= t_quantile(of_clusters) * by_clusters
    return np.where(wider, by_folds, by_clusters), np.where(wider, of_folds, of_clusters)


def _overlap(splits: int) -> float:
    return OVERLAP if splits > 1 else 1.0


def uncertainty(metric: Metric, held: HeldOut, result: FoldScores) -> Uncertainty:
    clusters, splits = held.clusters, len(held.sizes)
    error, degrees = standard_error(result.averaged, result.influence, splits, held.test_to_train)
    margin = t_quantile(degrees) * error
    over = f"folds and {clusters.kind}" if len(result.averaged) else clusters.kind
    method = f"{'corrected ' if splits > 1 else ''}t over {over}"
    independent = np.maximum(
        result.trials * clusters.independent / clusters.rows / _overlap(splits), 1
    )
    if splits == 1 and metric.proportion and clusters.kind == "rows":
        margin = Z * np.sqrt(np.maximum(result.mean * (1 - result.mean), 0) / independent)
        method = "Wilson"
    elif np.isfinite(metric.high - metric.low):
        method += ", Wilson form"
    return Uncertainty(margin, result.trials, independent, method)


def interval(
    metric: Metric, value: np.ndarray, sure: Uncertainty, baseline: float
) -> tuple[np.ndarray, np.ndarray]:
    """Ends that stay in the metric's range, and apart even at a perfect score."""
    if metric.scorer is not None and np.any((value < metric.low) | (value > metric.high)):
        metric = replace(metric, low=-np.inf, high=np.inf)  # its range was only a guess
    span = metric.high - metric.low
    if np.isinf([metric.low, metric.high]).all():
        ends = value + np.array([-sure.margin, sure.margin])
    elif np.isfinite(span):
        ends = metric.low + span * _wilson((value - metric.low) / span, sure.margin / span, sure)
    else:
        end, inward = (metric.low, 1) if np.isfinite(metric.low) else (metric.high, -1)
        scale = np.nan_to_num(abs(baseline - end)) or 1.0
        ends = end + inward * _away_from_zero(np.abs(value - end), sure, scale)
    ends = np.clip(ends, metric.low, metric.high)
    return np.minimum(ends.min(axis=0), value), np.maximum(ends.max(axis=0), value)


def _wilson(share: np.ndarray, margin: np.ndarray, sure: Uncertainty) -> np.ndarray:
    """Wilson's interval for the number of independent trials that would give this margin.

    Near either end the margin says little. One made-up row then influences that number towards the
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
