"""Choosing a candidate, and what the choosing does to its score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.inference.intervals import fold_variance, unit_variance
from runner.learners.grid import Grid
from runner.messages import Notice
from runner.metrics.held_out import Tally, Units

DRAWS = 500

# Rows that vote for each other share their luck, so the rows not drawn keep a little of what the
# drawn ones had. Resampling with this much more variance offsets that; it was set on pure noise.
SHARED_LUCK = 1.2


@dataclass(frozen=True, eq=False)
class Rule:
    """Of the candidates within the top one's tolerance, the simplest; then the best."""

    sign: int
    tolerance: np.ndarray  # (candidates,)
    simplicity: np.ndarray

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """Along the last axis."""
        merit = self.sign * scores
        bar = merit.max(axis=-1) - self.tolerance[merit.argmax(axis=-1)]
        simplicity = np.where(merit >= bar[..., None], self.simplicity, -np.inf)
        simplest = simplicity == simplicity.max(axis=-1, keepdims=True)
        return np.where(simplest, merit, -np.inf).argmax(axis=-1)


def make_rule(select: str, sign: int, tally: Tally, grid: Grid) -> Rule:
    if select == "best":
        return Rule(sign, np.zeros(len(grid)), np.zeros(len(grid)))
    if not len(tally.averaged):
        return Rule(sign, np.sqrt(unit_variance(tally.influence)), grid.simplicity)
    return Rule(sign, np.sqrt(fold_variance(tally.folds) / len(tally.folds)), grid.simplicity)


@dataclass(frozen=True, eq=False)
class Redraws:
    """The choice, made again on resampled units (Tsamardinos, Greasidou and Borboudakis, 2018)."""

    choices: np.ndarray  # (draws,)
    left_out: np.ndarray  # (draws, units): weights that score a choice on the units not drawn

    def corrected(self, tally: Tally, best: int) -> float:
        """The winner's score, plus what the choices gain on it in the units not drawn."""
        drift = self.left_out @ tally.influence
        by_luck = np.mean(drift[np.arange(len(drift)), self.choices] - drift[:, best])
        # In the metric that chooses, a candidate wins a draw only by luck greater than its gap.
        # In another it may be far better or worse, which says nothing of the winner.
        gap = np.mean(tally.mean[self.choices] - tally.mean[best])
        gap = np.clip(gap, min(by_luck, 0), max(by_luck, 0))
        return float(tally.mean[best] + by_luck + gap)


def redraw(rule: Rule, tally: Tally, units: Units, seed: int) -> Redraws:
    stretch = np.sqrt(SHARED_LUCK) if len(tally.defined) > 1 else 1.0
    count = len(units)
    drawn = np.random.default_rng(seed).integers(count, size=(DRAWS, count), dtype=np.int32)
    drawn += np.arange(0, drawn.size, count, dtype=np.int32)[:, None]
    times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
    left_out = (times == 0).astype(float)
    scores = tally.mean + times @ tally.influence * (stretch / (times @ units.shares))[:, None]
    share = left_out @ units.shares
    some = share > 0
    return Redraws(rule.choose(scores[some]), left_out[some] * (stretch / share[some, None]))


def edge_notices(grid: Grid, merit: np.ndarray) -> tuple[Notice, ...]:
    """Say where the score is still rising at the end of a numeric axis that could go on."""
    top = int(merit.argmax())
    notices = []
    for name, value in grid.params[top].items():
        axis = [params.get(name) for params in grid.params]
        side = _open_end(value, axis)
        if side and merit[top] > merit[np.array(axis) != value].max():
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
