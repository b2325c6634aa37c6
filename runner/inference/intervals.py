"""95% intervals: how far a score may be off, and how that bends near the ends of its range.

The tuned constants were set on the simulations of benchmarks/coverage.py.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import TIME_BLOCKS, HeldOut, effective_count
from runner.metrics.metric import Metric

ALPHA = 0.05
Z = float(ndtri(1 - ALPHA / 2))

# In cross-validation each row is also trained on, so errors are not independent. This is what
# Nadeau and Bengio's correction comes to under leave-one-out.
OVERLAP = 2.0

# Student's quantile for a few folds guards against their agreeing by accident. The clusters'
# variance already does that, so the folds get this many more degrees of freedom.
EXTRA_DEGREES = 6

MIN_CLUSTERS = 2.5  # effective ones: three that are not too uneven
MIN_TIMES = 15  # autocorrelation times of the errors, in the scored period
PERSISTENT = 3.0  # an autocorrelation time that independent errors seldom show
HIDDEN_BY_LABELS = 8.0  # wrong labels show only a part of what persists in their cause
SKEW_REACH = 10.0  # standard errors added on the side of large errors, per squared skewness
MOST_STRETCH = 4.0  # skewness alone takes the far end to at most this many times the error
MIN_SKEW = 1.0  # errors have a floor and no ceiling, whatever a few clusters show
MOST_SKEW = 0.8  # of a mean; beyond it one cluster is the whole spread


@dataclass(frozen=True)
class ErrorShape:
    """What a model's validation errors show, and the fewer test rows may hide by chance."""

    spread: float = 0.0  # the far margin of one independent cluster, as a share of the error
    persistence: float = 0.0  # the autocorrelation time in rows; 0 if errors do not persist
    rows: int = 0
    groups: float = np.inf  # the number of even groups that those rows are worth


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """How sure each candidate's score is."""

    margin: np.ndarray  # half the width of the symmetric interval; NaN where none would hold
    far_margin: np.ndarray  # that on the side of large errors, where they have no bound
    trials: np.ndarray  # the rows that the score rests on
    independent: np.ndarray  # how many independent observations those are worth, at the least
    method: str
    reason: str  # why a margin is NaN
    shape: np.ndarray  # (candidates, 2): the first fields of `ErrorShape`

    def describe(self, candidate: int) -> str:
        return f"no interval: {self.reason}" if np.isnan(self.margin[candidate]) else self.method


def t_quantile(degrees: np.ndarray | float, alpha: np.ndarray | float = ALPHA) -> np.ndarray:
    return -stdtrit(degrees, np.divide(alpha, 2))


def fold_variance(folds: np.ndarray) -> np.ndarray:
    return folds.var(axis=0, ddof=1)


def leverage(shares: np.ndarray) -> np.ndarray:
    """What a cluster's influence is scaled by: a large one draws the score towards itself."""
    return 1 / np.sqrt(np.maximum(1 - shares, np.finfo(float).eps))[:, None]


def cluster_variance(influence: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The variance that resampling the clusters gives a score, to first order."""
    return np.sum((influence * leverage(shares)) ** 2, axis=0)


def cluster_degrees(held: HeldOut) -> float:
    return min(held.clusters.independent, len(held.clusters)) - 1


def standard_error(
    folds: np.ndarray,
    by_clusters: np.ndarray,
    degrees: np.ndarray | float,
    fold_degrees: int,
    test_to_train: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Of scores or of paired differences, with its degrees of freedom. `folds` may be empty.

    It is Nadeau and Bengio's, unless the clusters give a wider interval: a few folds can agree by
    accident, and repeats make the folds look surer than the same rows allow.
    """
    of_clusters = np.broadcast_to(np.maximum(degrees, 1), by_clusters.shape)
    if len(folds) < 2:
        return by_clusters, of_clusters
    by_folds = np.sqrt((1 / len(folds) + test_to_train) * fold_variance(folds))
    of_folds = np.minimum(fold_degrees, of_clusters)
    wider = t_quantile(of_folds) * by_folds >= t_quantile(of_clusters) * by_clusters
    return np.where(wider, by_folds, by_clusters), np.where(wider, of_folds, of_clusters)


def overlap(splits: int) -> float:
    return OVERLAP if splits > 1 else 1.0


def uncertainty_of(
    metric: Metric,
    held: HeldOut,
    scores: FoldScores,
    persistence: np.ndarray,
    known: ErrorShape | None = None,
) -> Uncertainty:
    """`persistence` is as `dependence` finds it. `known` is from other rows of the same model."""
    clusters, splits, known = held.clusters, len(held.sizes), known or ErrorShape()
    count, worth, reason = _independent_clusters(held, scores)
    holds = np.full(len(scores.mean), count >= MIN_CLUSTERS)
    persistent_rows = np.zeros(len(holds))
    variance = cluster_variance(scores.influence, clusters.shares)
    if clusters.grouped and clusters.rows < known.rows and clusters.independent > 2 * known.groups:
        holds[:], reason = False, "a few large groups hold most rows, and none of them is scored"
    if clusters.time_bins is not None and holds.all():
        rows_per_bin = clusters.rows / (clusters.time_bins.max() + 1)
        time = np.maximum(persistence, known.persistence / rows_per_bin)
        persistent_rows = np.where(time < PERSISTENT, 0, time * rows_per_bin)
        holds = MIN_TIMES * persistent_rows <= clusters.rows
        reason = "errors persist over too much of the scored period"
        # What persists across the end of a block is missing from the blocks' variance.
        missing = (time - 1) * rows_per_bin * min(count, TIME_BLOCKS) / clusters.rows
        variance = variance * (1 + missing * (HIDDEN_BY_LABELS if held.n_classes else 1))

    degrees = max(min(count, len(clusters)) - 1, 1)
    by_clusters = np.sqrt(overlap(splits) * variance)
    error, of_error = standard_error(
        scores.deviations, by_clusters, degrees, splits - 1 + EXTRA_DEGREES, held.test_to_train
    )
    margin = t_quantile(of_error) * error
    # A sample that missed the largest errors looks both better and surer than it is.
    skewness = np.maximum(_skewness(-metric.sign * scores.influence), MIN_SKEW / np.sqrt(count))
    reach = t_quantile(degrees) + SKEW_REACH * np.minimum(skewness, MOST_SKEW) ** 2
    # So a test set's far margin is at least validation's, for an error and a sample of its size.
    perfect = metric.high if metric.greater_is_better else metric.low
    size = np.abs(scores.mean - perfect) if np.isfinite(perfect) else np.ones(len(reach))
    unit, far = size / np.sqrt(count), reach * np.sqrt(variance)
    far_margin = np.fmax(np.maximum(margin, far), known.spread * unit)
    shape = np.column_stack([far / np.where(unit > 0, unit, np.inf), persistent_rows])

    over = f"folds and {clusters.kind}" if len(scores.deviations) else clusters.kind
    method = f"{'corrected ' if splits > 1 else ''}t over {over}"
    independent = np.maximum(
        np.minimum(scores.trials * worth, clusters.independent) / overlap(splits), 1
    )
    if splits == 1 and metric.proportion and clusters.kind == "rows":
        margin = Z * np.sqrt(np.maximum(scores.mean * (1 - scores.mean), 0) / independent)
        method, holds = "Wilson", np.ones_like(holds)
    elif np.isfinite(metric.high - metric.low):
        method += ", Wilson form"
    margin = np.where(holds, margin, np.nan)
    return Uncertainty(margin, far_margin, scores.trials, independent, method, reason, shape)


def _independent_clusters(held: HeldOut, scores: FoldScores) -> tuple[float, float, str]:
    """The even clusters that a score rests on: in all, per row, and in words if too few."""
    clusters, what = held.clusters, "the scored rows"
    count, worth = clusters.independent, clusters.independent / clusters.rows
    if clusters.kind == "rows":
        return count, worth, "fewer than 3 rows are scored"
    rests_on_a_class = held.positive is not None and scores.trials.max() < clusters.rows - 0.5
    if rests_on_a_class and held.class_sizes.all() and count >= MIN_CLUSTERS:
        sizes = np.bincount(clusters.codes, held.y == held.class_sizes.argmin())
        count, what = min(count, effective_count(sizes)), "the rows of the rarer class"
        worth = max(worth, count / held.distinct(sizes.sum()))
    return count, worth, f"{what} lie mostly or wholly in fewer than 3 {clusters.kind}"


def _skewness(influence: np.ndarray) -> np.ndarray:
    """Of the score's sampling distribution, where its long tail is on the positive side."""
    scaled = influence / np.maximum(np.linalg.norm(influence, axis=0), np.finfo(float).tiny)
    return np.sum(scaled * scaled * scaled, axis=0)


def interval(
    metric: Metric, value: np.ndarray, uncertainty: Uncertainty, baseline: float
) -> tuple[np.ndarray, np.ndarray]:
    """Ends that stay in the metric's range, and apart even at a perfect score; or NaN."""
    if metric.scorer is not None and np.any((value < metric.low) | (value > metric.high)):
        metric = replace(metric, low=-np.inf, high=np.inf)  # its range was only a guess
    span = metric.high - metric.low
    if np.isinf([metric.low, metric.high]).all():
        ends = value + metric.sign * np.array([-uncertainty.far_margin, uncertainty.margin])
    elif np.isfinite(span):
        ends = metric.low + span * _wilson(
            (value - metric.low) / span, uncertainty.margin / span, uncertainty
        )
    else:
        end, inward = (metric.low, 1) if np.isfinite(metric.low) else (metric.high, -1)
        scale = np.nan_to_num(abs(baseline - end)) or 1.0
        ends = end + inward * _away_from_zero(np.abs(value - end), uncertainty, scale)
    ends = np.clip(ends, metric.low, metric.high)
    return np.minimum(ends.min(axis=0), value), np.maximum(ends.max(axis=0), value)


def _wilson(share: np.ndarray, margin: np.ndarray, uncertainty: Uncertainty) -> np.ndarray:
    """Wilson's interval for the number of independent trials that would give this margin.

    Near either end the margin says little. One pseudo-row then moves that number towards the
    count of independent observations, which is all that is known at a perfect score.
    """
    spread = np.maximum(share * (1 - share), 0)
    pseudo_row = 1 / uncertainty.trials
    trials = (spread + pseudo_row) / ((margin / Z) ** 2 + pseudo_row / uncertainty.independent)
    reach = Z * np.sqrt(spread * trials + Z**2 / 4)
    return (share * trials + Z**2 / 2 + np.array([-reach, reach])) / (trials + Z**2)


def _away_from_zero(error: np.ndarray, uncertainty: Uncertainty, baseline: float) -> np.ndarray:
    """The score interval of an error whose variance grows with it: Wilson's, with one end.

    Where the errors show no spread, as many rows as Wilson's interval leaves in doubt are taken
    to be off by as much as the baseline.
    """
    flat = uncertainty.margin <= 1e-12 * baseline
    margins = np.array([uncertainty.margin, uncertainty.far_margin])
    down, up = np.exp(2 * np.arcsinh(margins / np.where(error, 2 * error, 1)))
    up = np.maximum(down, np.minimum(up, MOST_STRETCH))
    unseen = np.where(flat, baseline * Z**2 / (uncertainty.independent + Z**2), 0)
    return np.array([error / down - unseen, error * up + unseen])
