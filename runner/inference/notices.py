"""What the user should know about the scores and the choice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from runner.inference.estimates import Scored
from runner.learners.grid import Grid
from runner.messages import Message, Notice


def pooling_notices(scored: Sequence[Scored], best: int) -> tuple[Notice, ...]:
    """Folds of one row are pooled as a matter of course; for larger ones, say why."""
    pooled = [
        one for one in scored if one.scores.pooled[best] and np.isfinite(one.scores.mean[best])
    ]
    if not pooled or pooled[0].held.sizes.max() == 1:
        return ()
    held, lacking = pooled[0].held, np.count_nonzero(~pooled[0].scores.defined)
    if not held.even:
        cause = f"The folds hold from {held.sizes.min():,} to {held.sizes.max():,} rows"
    elif lacking:
        what = "lack a class" if held.n_classes else "have too few different values"
        cause = f"{lacking:,} of {len(held.sizes):,} folds {what}"
    elif held.unlike:
        cause = "The target differs much from one fold's groups to another's"
    else:
        cause = f"The folds hold few {'cases of a class' if held.n_classes else 'rows'}"
    names = ", ".join(one.metric.name for one in pooled)
    return (Notice("pooled", f"{cause}, so scores are pooled over all held-out rows for {names}."),)


def undefined_notices(scored: Sequence[Scored], finishers: np.ndarray) -> tuple[Notice, ...]:
    notices = []
    for one in scored:
        if count := np.count_nonzero(np.isnan(one.scores.mean[finishers])):
            total = np.count_nonzero(finishers)
            which = f" for {count:,} of {total:,} candidates" if count < total else ""
            start = f"{one.metric.name} is undefined{which}: "
            notices.append(Notice("undefined", Message(start, one.scores.reason, ".")))
    return tuple(notices)


def edge_notices(grid: Grid, merit: np.ndarray) -> tuple[Notice, ...]:
    """Say where the score is still rising at the end of a numeric axis that could go on."""
    top = int(merit.argmax())
    if grid.locate(top)[0].sampled:  # the draws end before the axes do
        return ()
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
