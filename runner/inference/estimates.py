"""Every metric on some held-out rows, with its intervals and its baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.utils import gen_batches

from runner.inference.baseline import score_baseline
from runner.inference.dependence import persistence
from runner.inference.evaluation import Estimate, MetricScores
from runner.inference.intervals import ErrorShape, Uncertainty, interval, uncertainty_of
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric

_BLOCK_FOLDS = 4096


@dataclass(frozen=True, eq=False)
class Scored:
    """One metric on some held-out rows, for some candidates."""

    metric: Metric
    held: HeldOut
    scores: FoldScores
    baseline: float
    persistence: np.ndarray  # of each candidate's errors
    known: ErrorShape | None = None

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return uncertainty_of(self.metric, self.held, self.scores, self.persistence, self.known)

    def estimate(self, candidate: int = 0, value: float | None = None) -> Estimate:
        """A candidate's score, or another value that is as uncertain."""
        values = self.scores.mean if value is None else np.full_like(self.scores.mean, value)
        ends = self._interval(values)
        value, low, high = (float(array[candidate]) for array in (values, *ends))
        return Estimate(value, low, high, self.uncertainty.describe(candidate))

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
            std = _std(folds, self.held.weights)
        low, high = self._interval(scores.mean)
        pooled, method = bool(scores.pooled[best]), self.uncertainty.describe(best)
        return MetricScores(folds, scores.mean, std, low, high, pooled, method)

    def shape(self, candidate: int) -> ErrorShape:
        clusters, (spread, rows) = self.held.clusters, self.uncertainty.shape[candidate]
        return ErrorShape(spread, rows, clusters.rows, clusters.independent)

    def _interval(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """It holds the true score whether that is taken on a fold's rows or on many."""
        unbiased = np.clip(values - self.scores.bias, self.metric.low, self.metric.high)
        centres = (values, unbiased) if self.scores.bias.any() else (values,)
        ends = np.vstack(
            [interval(self.metric, each, self.uncertainty, self.baseline) for each in centres]
        )
        return ends.min(axis=0), ends.max(axis=0)


def baselines(
    metrics: Sequence[Metric], held: HeldOut, priors: np.ndarray, predicted: int | None = None
) -> list[Scored]:
    """The baseline's scores. `predicted` is its class, where that is not the commonest one."""
    # What persists in the errors of a constant is the target itself.
    times = persistence(held, np.zeros((len(held.y), 1)))
    scores = [score_baseline(metric, held, priors, predicted) for metric in metrics]
    return [Scored(m, held, s, s.mean[0], times) for m, s in zip(metrics, scores, strict=True)]


def with_intervals(
    held: HeldOut,
    results: Sequence[FoldScores],
    y_pred: np.ndarray,
    baseline: Sequence[Scored],
    known: Mapping[str, ErrorShape] | None = None,
) -> list[Scored]:
    """`results` has an entry for each metric of `baseline`, which is what `baselines` returns."""
    times, known = persistence(held, y_pred), known or {}
    return [
        replace(one, held=held, scores=scores, persistence=times, known=known.get(one.metric.name))
        for scores, one in zip(results, baseline, strict=True)
    ]


def estimates(scored: Sequence[Scored]) -> dict[str, Estimate]:
    """The first candidate's, less those that are undefined."""
    return {one.metric.name: one.estimate() for one in scored if np.isfinite(one.scores.mean[0])}


def _std(folds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The standard deviation, as GridSearchCV's, without a second array of the folds' size."""
    mean = weights @ folds
    parts = gen_batches(len(folds), _BLOCK_FOLDS)
    return np.sqrt(sum(weights[part] @ (folds[part] - mean) ** 2 for part in parts))
