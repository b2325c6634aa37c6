"""Every metric on some held-out rows, with its intervals and its baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from runner.inference.baseline import score_baseline
from runner.inference.evaluation import Estimate, MetricScores
from runner.inference.intervals import ErrorShape, Uncertainty, interval, uncertainty
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import FEW_CLUSTERS, MANY_CLUSTERS, HeldOut
from runner.metrics.metric import Metric


@dataclass(frozen=True, eq=False)
class Scored:
    """One metric on some held-out rows, for some candidates."""

    metric: Metric
    held: HeldOut
    scores: FoldScores
    sure: Uncertainty
    baseline: float

    def estimate(self, candidate: int = 0, value: float | None = None) -> Estimate:
        """A candidate's score, or another value that is as uncertain."""
        values = self.scores.mean if value is None else np.full_like(self.scores.mean, value)
        ends = self._interval(values)
        value, low, high = (float(array[candidate]) for array in (values, *ends))
        return Estimate(value, low, high, self.sure.describe(candidate))

    def table(self, best: int = 0) -> MetricScores:
        """All candidates' scores, described by how `best` got its own."""
        scores, splits, std = self.scores, len(self.held.sizes), None
        folds = scores.folds
        if not len(folds):
            folds = np.broadcast_to(np.nan, (splits, len(scores.mean)))
        elif len(folds) < splits:
            folds = np.full((splits, len(scores.mean)), np.nan)
            folds[scores.defined] = scores.folds
        elif splits > 1:
            std = _spread(folds, self.held.weights)
        low, high = self._interval(scores.mean)
        pooled, method = bool(scores.pooled[best]), self.sure.describe(best)
        return MetricScores(folds, scores.mean, std, low, high, pooled, method)

    def shape(self, candidate: int) -> ErrorShape:
        skewness, persistence = self.sure.skewness[candidate], self.sure.persistence[candidate]
        clusters = self.held.clusters
        return ErrorShape(float(skewness), float(persistence), clusters.rows, clusters.independent)

    def _interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """It holds the true score whether that is taken on a fold's rows or on many."""
        unbiased = np.clip(values - self.scores.bias, self.metric.low, self.metric.high)
        centres = (values, unbiased) if self.scores.bias.any() else (values,)
        ends = np.vstack(
            [interval(self.metric, each, self.sure, self.baseline) for each in centres]
        )
        return ends.min(axis=0), ends.max(axis=0)


def most_clusters(metrics: Sequence[Metric]) -> int:
    """A scorer is called once more for each cluster, so it gets few."""
    return FEW_CLUSTERS if any(metric.scorer is not None for metric in metrics) else MANY_CLUSTERS


def baselines(metrics: Sequence[Metric], held: HeldOut, priors: np.ndarray) -> list[Scored]:
    # What persists in the errors of a constant is the target itself.
    y_pred, found = np.zeros((len(held.y), 1)), []
    for metric in metrics:
        scores = score_baseline(metric, held, priors)
        sure = uncertainty(metric, held, scores, y_pred)
        found.append(Scored(metric, held, scores, sure, scores.mean[0]))
    return found


def with_intervals(
    held: HeldOut,
    results: Sequence[FoldScores],
    y_pred: np.ndarray,
    chance: Sequence[Scored],
    known: Mapping[str, ErrorShape] | None = None,
) -> list[Scored]:
    """`results` has an entry for each metric of `chance`, which is what `baselines` returns."""
    found = []
    for scores, one in zip(results, chance, strict=True):
        sure = uncertainty(one.metric, held, scores, y_pred, (known or {}).get(one.metric.name))
        found.append(Scored(one.metric, held, scores, sure, one.baseline))
    return found


def estimates(scored: Sequence[Scored]) -> dict[str, Estimate]:
    """The first candidate's, less those that are undefined."""
    return {one.metric.name: one.estimate() for one in scored if np.isfinite(one.scores.mean[0])}


def _spread(folds: np.ndarray, weights: np.ndarray, block: int = 4096) -> np.ndarray:
    """The standard deviation, as GridSearchCV's, without a second array of the folds' size."""
    mean = weights @ folds
    parts = (slice(start, start + block) for start in range(0, len(folds), block))
    return np.sqrt(sum(weights[part] @ (folds[part] - mean) ** 2 for part in parts))
