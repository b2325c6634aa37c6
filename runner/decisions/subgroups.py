"""The winner's scores among the rows that share a value of a column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from runner.data.dataset import Dataset
from runner.design import Design
from runner.engines.predictions import Predictions
from runner.inference.evaluate import score_test
from runner.inference.evaluation import Estimate, Evaluation
from runner.metrics.measure import of_choices

MIN_ROWS = 10  # a score of fewer says little, and may say something of one person
MOST_VALUES = 50  # the commonest; the rest are pooled
MOST_CODES = 20  # numbers or dates with more different values are a scale, and are cut into bands
BANDS = 4
MISSING, POOLED = "(missing)", "(other)"


@dataclass(frozen=True)
class Subgroup:
    column: str
    value: str
    part: str  # whose rows are scored: "test" or "validation"
    rows: int
    scores: dict[str, Estimate]  # less those that these rows leave undefined


def score_subgroups(
    design: Design, evaluation: Evaluation, predictions: Predictions, tested: Predictions | None
) -> Iterator[Subgroup]:
    """For each of `Dataset.subgroups`, on the test rows if those have all its common values.

    Otherwise, as when whole sites or years are held out, on the winner's held-out predictions.
    """
    dataset, plan, metrics = design.dataset, design.plan, design.metrics
    for column in dataset.subgroups:
        codes, names = _values(dataset, column, plan.train)
        common = _sizes(codes, plan.held_out, len(names)) >= MIN_ROWS
        if tested is not None and _sizes(codes, plan.test, len(names))[common].all():
            part, rows, winner = "test", plan.test, tested
        else:
            part, rows = "validation", plan.held_out
            winner = of_choices(predictions, np.arange(len(rows)), evaluation.best, metrics)
        # The score of one group is about its own rows, so they are the units of its interval.
        ungrouped = replace(dataset, groups=None) if column == dataset.grouped_by else dataset
        for name, members in _pooled(names, _sizes(codes, rows, len(names))):
            at = np.flatnonzero(np.isin(codes[rows], members))
            units = ungrouped if len(members) == 1 else dataset
            own = replace(design, dataset=units, plan=replace(plan, test=rows[at]))
            scores = score_test(own, of_choices(winner, at, 0, metrics), evaluation)
            yield Subgroup(column, name, part, len(np.unique(rows[at])), scores)


def _sizes(codes: np.ndarray, rows: np.ndarray, values: int) -> np.ndarray:
    return np.bincount(codes[np.unique(rows)], minlength=values)


def _pooled(names: list[str], sizes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    commonest = np.argsort(-sizes, kind="stable")[:MOST_VALUES]
    listed = np.sort(commonest[sizes[commonest] >= MIN_ROWS])
    yield from ((names[code], np.array([code])) for code in listed)
    if len(rest := np.setdiff1d(np.flatnonzero(sizes), listed)):
        yield POOLED, rest


def _values(dataset: Dataset, column: str, train: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's value as a position in a list of names. The last name is for missing cells."""
    cells = dataset.carried[column]
    role = next((each.role for each in dataset.columns if each.name == column), None)
    is_scale = cells.dtype.kind in "iufM" and role not in ("category", "group", "fold")
    if is_scale and cells.iloc[train].nunique() > MOST_CODES:
        edges = cells.iloc[train].quantile(np.arange(1, BANDS) / BANDS, interpolation="lower")
        edges = pd.Index(edges).unique()
        codes, ends = np.where(cells.isna(), -1, edges.searchsorted(cells)), _names(edges)
        between = (f"over {low} to {high}" for low, high in pairwise(ends))
        names = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
    else:
        codes, values = cells.factorize(sort=True)
        names = _names(values)
    return np.where(codes < 0, len(names), codes), [*names, MISSING]


def _names(values: pd.Index) -> list[str]:
    """A column with missing cells holds its whole numbers as floats."""
    if values.dtype.kind == "f":
        return [f"{value:.15g}" for value in values]
    return values.astype(str).tolist()
