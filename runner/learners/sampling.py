"""A seeded sample of candidates, from distributions or from grids too large to try whole."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterSampler

from runner.learners.estimators import Params, check_values, with_params
from runner.learners.grid import MAX_CANDIDATES, Axes, expand
from runner.learners.learner import Learner
from runner.messages import InputError

DEFAULT_SAMPLE = 30
_DRAWS_PER_CANDIDATE = 20  # since a distribution of whole numbers repeats itself
_GRID = ""  # among the axes of a draw: which grid it is from


def candidates(estimator: Any, grids: Sequence[Axes], size: int | None, seed: int) -> list[Params]:
    """Every combination if they can be listed, or else a sample of `size` different ones.

    An axis may hold, in place of its values, one object with SciPy's method ``rvs``.
    """
    spaces = [{key: _space(key, axis) for key, axis in axes.items()} for axes in grids]
    drawn = is_sampled(grids, None)
    if not drawn and (size is None or _count(grids) <= MAX_CANDIDATES):
        return [point for axes in grids for point in expand(estimator, axes)]

    size, places = size or DEFAULT_SAMPLE, set[tuple[Any, ...]]()
    numbered = [space | {_GRID: [number]} for number, space in enumerate(spaces)]
    draws = size * _DRAWS_PER_CANDIDATE if drawn else size
    for draw in ParameterSampler(numbered, draws, random_state=seed):
        places.add(tuple(np.asarray(draw[key]).item() for key in (_GRID, *grids[draw[_GRID]])))
        if len(places) == size:
            break
    points = [_point(grids[number], place) for number, *place in sorted(places)]
    for point in points:
        check_values(with_params(clone(estimator), clone(point, safe=False)))
    return points


def is_sampled(grids: Sequence[Axes], size: int | None) -> bool:
    """Whether the candidates are fewer than all that the grids describe."""
    values = (value for axes in grids for axis in axes.values() for value in axis)
    return any(map(_is_distribution, values)) or (size is not None and size < _count(grids))


def _count(grids: Sequence[Axes]) -> int:
    return sum(math.prod(map(len, axes.values())) for axes in grids)


def _is_distribution(value: Any) -> bool:
    return hasattr(value, "rvs")


def _space(key: str, axis: Sequence[Any]) -> Any:
    """Its distribution, or the positions of its values, which unlike them can be compared."""
    if not any(map(_is_distribution, axis)):
        return range(len(axis))
    if len(axis) > 1:
        raise InputError(f"The grid gives {key} a distribution and other values. Keep one of them.")
    return axis[0]


def _point(axes: Axes, place: Sequence[Any]) -> Params:
    pairs = zip(axes.items(), place, strict=True)
    return {key: at if _is_distribution(axis[0]) else axis[at] for (key, axis), at in pairs}


def thinned(learners: Sequence[Learner], size: int, seed: int) -> list[Learner]:
    """With at most `size` candidates in all, in shares as equal as their grids allow."""
    if size < len(learners):
        raise InputError(
            f"A sample of {size} is too small for {len(learners)} models. Draw at least one "
            "candidate for each."
        )
    turns = zip_longest(*([number] * len(learner) for number, learner in enumerate(learners)))
    picks = islice((number for turn in turns for number in turn if number is not None), size)
    shares, random = np.bincount(list(picks), minlength=len(learners)), np.random.default_rng(seed)
    kept = []
    for learner, share in zip(learners, shares, strict=True):
        drawn = learner.only(np.sort(random.choice(len(learner), share, replace=False)))
        kept.append(replace(drawn, sampled=learner.sampled or share < len(learner)))
    return kept
