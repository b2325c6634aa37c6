"""A model's candidates as curves: the score along one axis of its grid, for each of the rest."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.output.results import words
from runner.output.results.schema import ModelInfo, Summary
from runner.output.results.text import param_title


@dataclass(frozen=True, eq=False)
class Curve:
    name: str  # the other axes' values
    x: list[Any]
    mean: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    training: np.ndarray | None = None
    winner: int | None = None  # position in `x` of the model's best candidate
    joined: bool = True  # the points differ in `x` alone

    @property
    def is_line(self) -> bool:
        """Whether `x` is a scale. None, as in an unlimited depth, is a step on one."""
        return self.joined and is_numeric([value for value in self.x if value is not None])


@dataclass(frozen=True, eq=False)
class Curves:
    axis: str
    curves: list[Curve]  # the winner's first, then from best to worst


def is_numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def curves_of(summary: Summary, model: ModelInfo) -> Curves | None:
    """Along a parameter of the model's best candidate; None if none of them varies."""
    grid = {index: summary.candidates[index].params for index in summary.candidates_of(model)}
    axes = {key: values for key, values in words.axes(grid.values()).items() if len(values) > 1}
    if model.best is None or not (own := [key for key in axes if key in grid[model.best]]):
        return None
    along = max(own, key=lambda key: (key == "n_neighbors", is_numeric(axes[key]), len(axes[key])))
    grid = {index: params for index, params in grid.items() if along in params}
    members = defaultdict(list)
    for index, params in grid.items():
        rest = {key: value for key, value in params.items() if key in axes and key != along}
        members[words.setting(rest)].append(index)
    # In a random search hardly two candidates share the other values, so there are no lines.
    joined = 2 * len(members) <= len(grid)
    curves = [
        _curve(summary, name, {index: grid[index][along] for index in indices}, model.best, joined)
        for name, indices in (members if joined else {"": list(grid)}).items()
    ]
    sign = summary.metric.sign
    curves.sort(key=lambda curve: (curve.winner is None, np.fmin.reduce(-sign * curve.mean)))
    return Curves(param_title(along), curves)


def _curve(summary: Summary, name: str, x: dict[int, Any], best: int, joined: bool) -> Curve:
    """`x` is keyed by candidate."""
    indices = sorted(x, key=x.__getitem__) if is_numeric(list(x.values())) else list(x)
    scores = [summary.candidates[index].scores[summary.metric.name] for index in indices]
    mean, low, high = np.array([(one.mean, one.low, one.high) for one in scores], dtype=float).T
    training = np.array([summary.training[i] for i in indices], float) if summary.training else None
    winner = indices.index(best) if best in x else None
    return Curve(name, [x[index] for index in indices], mean, low, high, training, winner, joined)
