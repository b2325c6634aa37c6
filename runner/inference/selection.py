"""Choosing a candidate, what the choosing does to its score, and which others could be best."""

from dataclasses import dataclass

import numpy as np

from runner.inference.intervals import (
    ALPHA,
    cluster_degrees,
    cluster_variance,
    fold_variance,
    leverage,
)
from runner.learners.grid import Grid
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric

DRAWS = 500
MOST_RIVALS = 32  # a candidate is tested against this many of the best; the rest seldom matter

# Rows that are trained on each other have correlated errors, so the rows not drawn keep a little of
# the drawn ones' optimism. This much more resampling variance offset that on simulated noise.
OVERLAP_VARIANCE = 1.2


def overlap_variance(splits: int) -> float:
    return OVERLAP_VARIANCE if splits > 1 else 1.0


def merits(sign: int, scores: np.ndarray) -> np.ndarray:
    """Greater is better, and an undefined score is worst."""
    return np.where(np.isnan(scores), -np.inf, sign * scores)


@dataclass(frozen=True, eq=False)
class SelectionRule:
    """Of the top candidate's model, the simplest within its tolerance; then the best."""

    sign: int
    tolerance: np.ndarray  # (candidates,)
    simplicity: np.ndarray
    models: np.ndarray  # simplicity is comparable only within one

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """Along the last axis."""
        merit = merits(self.sign, scores)
        top = merit.argmax(axis=-1)
        if not self.simplicity.any():
            return top
        bar = merit.max(axis=-1) - np.nan_to_num(self.tolerance[top])
        close = (merit >= bar[..., None]) & (self.models == self.models[top][..., None])
        simplicity = np.where(close, self.simplicity, -np.inf)
        simplest = simplicity == simplicity.max(axis=-1, keepdims=True)
        return np.where(simplest, merit, -np.inf).argmax(axis=-1)

    def among(self, candidates: np.ndarray) -> "SelectionRule":
        parts = self.tolerance, self.simplicity, self.models
        return SelectionRule(self.sign, *(part[candidates] for part in parts))


def make_rule(
    select: str, sign: int, held: HeldOut, scores: FoldScores, grid: Grid
) -> SelectionRule:
    if select == "best":
        return SelectionRule(sign, np.zeros(len(grid)), np.zeros(len(grid)), grid.models)
    if len(scores.deviations):
        variance = fold_variance(scores.deviations) / len(scores.deviations)
    else:
        variance = cluster_variance(scores.influence, held.clusters.shares)
    return SelectionRule(sign, np.sqrt(variance), grid.simplicity, grid.models)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Resamples of the clusters, as (draws, clusters) weights on their influences."""

    drawn: np.ndarray
    left_out: np.ndarray

    @staticmethod
    def of(shares: np.ndarray, splits: int, seed: int) -> "Bootstrap":
        count, stretch = len(shares), np.sqrt(overlap_variance(splits))
        drawn = np.random.default_rng(seed).integers(count, size=(DRAWS, count), dtype=np.int32)
        drawn += np.arange(0, drawn.size, count, dtype=np.int32)[:, None]
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        some_left_out = ~times.all(axis=1)
        times = times if some_left_out.all() else times[some_left_out]
        weights = times.astype(float), (times == 0).astype(float)
        for each in weights:
            each *= (stretch / (each @ shares))[:, None]
        return Bootstrap(*weights)

    def scores(self, means: np.ndarray, influence: np.ndarray) -> np.ndarray:
        """(draws, candidates): on the clusters that were drawn."""
        return means + self.drawn @ influence

    def corrected(
        self, choices: np.ndarray, means: np.ndarray, influence: np.ndarray, best: int
    ) -> float:
        """The winner's score, plus what each draw's choice gains on it in the clusters left out.

        This is the bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
        """
        chosen, places = np.unique(choices, return_inverse=True)
        gains = self.left_out @ (influence[:, chosen] - influence[:, [best]])
        defined = np.isfinite(means[choices])
        if not defined.any():
            return float(means[best])
        bias = gains[np.arange(len(choices)), places][defined].mean()
        # In the metric that chooses, a candidate wins a draw only by noise greater than its gap.
        # In another it may be far better or worse, which says nothing of the winner.
        gap = np.clip(np.mean(means[choices[defined]] - means[best]), min(bias, 0), max(bias, 0))
        return float(means[best] + bias + gap)


def possible_winners(metric: Metric, held: HeldOut, scores: FoldScores, seed: int) -> np.ndarray:
    """The candidates that no other is shown to beat: a 95% confidence set for the best one.

    Each is tested against its rivals by the largest t statistic, whose distribution comes from a
    multiplier bootstrap (Lei, 2020, "Cross-validation with confidence").
    """
    merit, degrees = merits(metric.sign, scores.mean), cluster_degrees(held)
    defined = np.flatnonzero(np.isfinite(merit))
    if degrees < 1 or len(defined) < 2:
        return defined
    rivals = defined[np.argsort(-merit[defined], kind="stable")[:MOST_RIVALS]]
    influence = metric.sign * scores.influence * leverage(held.clusters.shares)
    random = np.random.default_rng(seed)
    noise = random.standard_normal((DRAWS, len(influence)), np.float32) @ influence
    noise *= np.sqrt(degrees / random.chisquare(degrees, (DRAWS, 1)))  # Student's, not the normal
    # A proportion of few trials can show no spread at all, so each gets one trial's worth more.
    one_trial = metric.proportion / scores.trials**2 / 2
    stretch = np.sqrt(overlap_variance(len(held.sizes)))
    squares = np.sum(influence**2, axis=0)
    variances = squares[:, None] + squares[rivals] - 2 * influence.T @ influence[:, rivals]
    floor = 1e-12 * (squares[:, None] + squares[rivals]) + np.finfo(np.float32).tiny
    errors = np.sqrt(np.maximum(variances + one_trial[:, None] + one_trial[rivals], floor))
    noise = np.ascontiguousarray(noise.T)
    of_rivals = noise[rivals]

    def could_be_best(candidate: int) -> bool:
        behind = np.max((merit[rivals] - merit[candidate]) / errors[candidate]) / stretch
        by_chance = (of_rivals - noise[candidate]) / errors[candidate, :, None]
        return bool(behind <= 0 or (by_chance.max(axis=0) >= behind).sum() >= ALPHA * DRAWS)

    return np.array([candidate for candidate in defined.tolist() if could_be_best(candidate)])
