"""Choosing a candidate, and what the choosing does to its score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.inference.intervals import cluster_variance, fold_variance
from runner.learners.grid import Grid
from runner.messages import Notice
from runner.metrics.held_out import Clusters, FoldScores

DRAWS = 500

# Rows that are trained on each other have correlated errors, so the rows not drawn keep a little of
# the drawn ones' optimism. This much more resampling variance offset that on simulated noise.
OVERLAP_VARIANCE = 1.2


@dataclass(frozen=True, eq=False)
class SelectionRule:
    """Of the top candidate's model, the simplest within its tolerance; then the best."""

    sign: int
    tolerance: np.ndarray  # (candidates,)
    simplicity: np.ndarray
    models: np.ndarray  # simplicity is comparable only within one

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """Along the last axis."""
        merit = self.sign * scores
        top = merit.argmax(axis=-1)
        bar = merit.max(axis=-1) - self.tolerance[top]
        close = (merit >= bar[..., None]) & (self.models == self.models[top][..., None])
        simplicity = np.where(close, self.simplicity, -np.inf)
        simplest = simplicity == simplicity.max(axis=-1, keepdims=True)
        return np.where(simplest, merit, -np.inf).argmax(axis=-1)

    def among(self, candidates: np.ndarray) -> "SelectionRule":
        parts = self.tolerance, self.simplicity, self.models
        return SelectionRule(self.sign, *(part[candidates] for part in parts))


def make_rule(select: str, sign: int, result: FoldScores, grid: Grid) -> SelectionRule:
    if select == "best":
        return SelectionRule(sign, np.zeros(len(grid)), np.zeros(len(grid)), np.zeros(len(grid)))
    if not len(result.averaged):
        return SelectionRule(
            sign, np.sqrt(cluster_variance(result.influence)), grid.simplicity, grid.models
        )
    return SelectionRule(
        sign, np.sqrt(fold_variance(result.folds) / len(result.folds)), grid.simplicity, grid.models
    )


@dataclass(frozen=True, eq=False)
class BootstrapSelection:
    """The choice on resampled clusters (Tsamardinos, Greasidou and Borboudakis, 2018)."""

    choices: np.ndarray  # (draws,)
    left_out: np.ndarray  # (draws, clusters): weights that score a choice on the clusters not drawn

    def corrected(self, result: FoldScores, best: int) -> float:
        """The winner's score, plus what the choices gain on it in the clusters not drawn."""
        drift = self.left_out @ result.influence
        optimism = np.mean(drift[np.arange(len(drift)), self.choices] - drift[:, best])
        # In the metric that chooses, a candidate wins a draw only by optimism greater than its gap.
        # In another it may be far better or worse, which says nothing of the winner.
        gap = np.mean(result.mean[self.choices] - result.mean[best])
        gap = np.clip(gap, min(optimism, 0), max(optimism, 0))
        return float(result.mean[best] + optimism + gap)


def bootstrap_selection(
    rule: SelectionRule, result: FoldScores, clusters: Clusters, seed: int
) -> BootstrapSelection:
    stretch = np.sqrt(OVERLAP_VARIANCE) if len(result.defined) > 1 else 1.0
    count = len(clusters)
    drawn = np.random.default_rng(seed).integers(count, size=(DRAWS, count), dtype=np.int32)
    drawn += np.arange(0, drawn.size, count, dtype=np.int32)[:, None]
    times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
    left_out = (times == 0).astype(float)
    scores = result.mean + times @ result.influence * (stretch / (times @ clusters.shares))[:, None]
    share = left_out @ clusters.shares
    some = share > 0
    return BootstrapSelection(
        rule.choose(scores[some]), left_out[some] * (stretch / share[some, None])
    )


def edge_notices(grid: Grid, merit: np.ndarray) -> tuple[Notice, ...]:
    """Say where the score is still rising at the end of a numeric axis that could go on."""
    top = int(merit.argmax())
    own = np.flatnonzero(grid.models == grid.models[top])
    notices = []
    for name, value in grid.params[top].items():
        axis = [grid.params[candidate].get(name) for candidate in own]
        side = _open_end(value, axis)
        if side and merit[top] > merit[own][np.array(axis) != value].max():
            short = name.rpartition("__")[2]
            label, key = ("K", "k_grid") if short == "n_neighbors" else (short, "the grid")
            message = (
                f"The best score is at the {side} {label} tried, {value:g}. "
                f"A better one may lie beyond it: extend {key}."
            )
            notices.append(Notice("grid_edge", message))
    return tuple(notices)


def _open_end(value: Any, axis: list[Any]) -> str | None:
    numeric = all(isinstance(v, int | float | np.number) and not isinstance(v, bool) for v in axis)
    if not numeric or len(set(axis)) < 3 or value in (0, 1):  # counts and shares end at 0 or 1
        return None
    return {min(axis): "smallest", max(axis): "largest"}.get(value)
