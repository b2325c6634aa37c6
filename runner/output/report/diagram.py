"""The splits as strips: what each does with the rows, from the first to the last."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from runner.output.results.record import JobRecord
from runner.splits.plan import EXCLUDED, Splits

MAX_STRIPS = 12
COLUMNS = 300  # rows that stand for all the others
PARTS = {"train": "trained on", "held": "held out", "test": "test", "unused": "not used"}


@dataclass(frozen=True)
class Strip:
    name: str
    trained: int
    held: int
    runs: list[tuple[str, float]]  # a key of PARTS, and its share of the width


def strips_of(result: JobRecord) -> list[Strip]:
    """Some of the validation splits, then the final fit with its test rows."""
    summary, splits = result.info, result.row_splits.splits
    rows, count = summary.rows, summary.splits.scored
    order = np.arange(rows.train)
    if not summary.splits.forward and (count == 1 or splits.rounds[1] == 0):
        order = np.argsort(splits.folds[0], kind="stable")  # shuffled folds then show as blocks
    unused = rows.total - rows.train - rows.test

    def strip(name: str, trained: int, held: int, parts: np.ndarray, last: str) -> Strip:
        runs = [(str(p), len(list(run)) * rows.train / len(parts)) for p, run in groupby(parts)]
        runs += [("unused", unused), (last, rows.test)]
        return Strip(name, trained, held, [(p, size / rows.total) for p, size in runs if size])

    sizes = np.diff(splits.offsets)
    folds = [
        strip(f"fold {s:,}", splits.train_sizes[s], sizes[s], _parts(splits, s, order), "unused")
        for s in _shown(splits, count)
    ]
    return [*folds, strip("final model", rows.train, rows.test, np.array(["train"]), "test")]


def _shown(splits: Splits, count: int) -> list[int]:
    if count <= MAX_STRIPS:
        return list(range(count))
    if splits.spans is None and splits.rounds[count - 1] > 0:
        count = max(MAX_STRIPS - 2, int(np.sum(splits.rounds == 0)))  # the first repeat
    return np.linspace(0, count - 1, MAX_STRIPS - 2).round().astype(int).tolist()


def _parts(splits: Splits, split: int, order: np.ndarray) -> np.ndarray:
    folds = splits.folds[splits.rounds[split]]
    columns = min(COLUMNS, len(order))
    rows = order[(2 * np.arange(columns) + 1) * len(order) // (2 * columns)]
    trains = folds[rows] != EXCLUDED
    if splits.spans is not None:
        trains &= (splits.spans[split, 0] <= rows) & (rows < splits.spans[split, 1])
    held = folds[rows] == split
    if not held.any():  # a fold too thin to see
        held[np.flatnonzero(folds[order] == split) * columns // len(order)] = True
    return np.select([held, trains], ["held", "train"], "unused")
