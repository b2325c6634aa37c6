"""A job's candidates as curves: the score along one axis of the grid, for each of the rest."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.output.results import words
from runner.output.results.schema import Summary
from runner.output.results.text import param_title


@dataclass(frozen=True, eq=False)
class Curve:
    name: str  # the other axes' values
    x: list[Any]
    mean: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    training: np.ndarray | None = None
    winner: int | None = None  # position in `x`


@dataclass(frozen=True, eq=False)
class Curves:
    axis: str
    curves: list[Curve]  # the winner's first, then from best to worst


def is_numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def curves_of(summary: Summary) -> Curves | None:
    """None for a single candidate."""
    axes = {key: values for key, values in words.axes(summary).items() if len(values) > 1}
    if not axes:
        return None
    along = max(axes, key=lambda key: (key == "n_neighbors", is_numeric(axes[key]), len(axes[key])))
    members = defaultdict(list)
    for index, entry in enumerate(summary.candidates):
        rest = {key: value for key, value in entry.params.items() if key in axes.keys() - {along}}
        members[words.setting(rest)].append(index)
    curves = [_curve(summary, name, along, indices) for name, indices in members.items()]
    sign = -1 if summary.metric.greater_is_better else 1
    curves.sort(key=lambda curve: (curve.winner is None, (sign * curve.mean).min()))
    return Curves(param_title(along), curves)


def _curve(summary: Summary, name: str, along: str, indices: list[int]) -> Curve:
    candidates, metric = summary.candidates, summary.metric.name
    x: dict[int, Any] = {index: candidates[index].params.get(along) for index in indices}
    if is_numeric(list(x.values())):
        indices = sorted(indices, key=x.__getitem__)
    mean, low, high = (
        np.array([getattr(candidates[index].scores[metric], key) for index in indices], dtype=float)
        for key in ("mean", "low", "high")
    )
    training = np.array(summary.training, float)[indices] if summary.training else None
    winner = indices.index(summary.best_index) if summary.best_index in x else None
    return Curve(name, [x[index] for index in indices], mean, low, high, training, winner)
