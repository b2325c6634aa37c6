"""The candidates of a job: those of each of its learners, one learner after the other."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from runner.learners.estimators import Params, check_values, leaf, readable, with_params
from runner.learners.learner import Learner
from runner.messages import InputError

MAX_CANDIDATES = 10_000

Axes = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Grid:
    learners: tuple[Learner, ...]

    def __len__(self) -> int:
        return len(self.models)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(learner.name for learner in self.learners)

    @cached_property
    def models(self) -> np.ndarray:
        """Each candidate's learner, as a position in `learners`."""
        return np.repeat(np.arange(len(self.learners)), [len(each) for each in self.learners])

    @cached_property
    def params(self) -> tuple[Params, ...]:
        """Each candidate's parameters, as people read them."""
        return tuple(readable(params) for learner in self.learners for params in learner.grid)

    @cached_property
    def simplicity(self) -> np.ndarray:
        """Larger is simpler, among the candidates of one learner."""
        return np.concatenate([_simplicity(learner) for learner in self.learners])

    def only(self, candidates: np.ndarray) -> "Grid":
        """With these candidates, and without the learners that have none of them."""
        kept = np.isin(np.arange(len(self)), candidates)
        own = (np.flatnonzero(kept[self.models == model]) for model in range(len(self.learners)))
        return Grid(tuple(filter(len, map(Learner.only, self.learners, own))))

    def locate(self, candidate: int) -> tuple[Learner, int]:
        """A candidate's learner, and its number there."""
        model = self.models[candidate]
        return self.learners[model], candidate - int(np.searchsorted(self.models, model))


def expand(estimator: Any, axes: Axes) -> list[Params]:
    """Every combination, the last axis varying fastest, with each name and value checked."""
    sizes = " x ".join(f"{len(axis):,} {key}" for key, axis in axes.items())
    check_count(math.prod(len(axis) for axis in axes.values()), sizes)
    first = clone({key: axis[0] for key, axis in axes.items()}, safe=False)
    probe = with_params(clone(estimator), first)
    check_values(probe)
    for key, axis in axes.items():
        inner = {name: to for name, to in first.items() if name.startswith(f"{key}__")}
        for value in [*_worth_checking(axis), axis[0]]:  # ends on the first value again
            check_values(with_params(probe, {key: clone(value, safe=False)} | inner))
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def check_count(count: int, sizes: str) -> None:
    if not 0 < count <= MAX_CANDIDATES:
        raise InputError(
            f"The grid has {count:,} candidates ({sizes}). Use from 1 to {MAX_CANDIDATES:,}."
        )


def _worth_checking(axis: Sequence[Any]) -> Sequence[Any]:
    """Numbers of one type are allowed within an interval, so their extremes speak for all."""
    return (min(axis), max(axis)) if {*map(type, axis)} in ({int}, {float}) else axis


def _simplicity(learner: Learner) -> np.ndarray:
    """Ranks by the parameters that `simpler` names, the first of them deciding first."""
    fixed = learner.estimator.get_params()
    keys = dict.fromkeys(key for params in learner.grid for key in params)
    columns = [
        [
            _magnitude(params.get(key, fixed.get(key))) * (1 if direction == "higher" else -1)
            for params in learner.grid
        ]
        for name, direction in learner.simpler.items()
        for key in keys
        if name in (key, leaf(key))
    ]
    if not columns:
        return np.zeros(len(learner), dtype=int)
    return np.unique(np.array(columns).T, axis=0, return_inverse=True)[1].ravel()


def _magnitude(value: Any) -> float:
    """None means no bound, as in `max_depth`. Words have no order."""
    return math.inf if value is None else float(value) if isinstance(value, Real) else 0.0
