"""Columns that tell a model the answer."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from runner.data.checks.sample import Sample
from runner.data.dataset import Dataset
from runner.data.table import listing
from runner.messages import InputError, Notice

_FEWEST_ROWS = 20  # in fewer, a perfect match can be luck
_TELLS_CLASS, _TELLS_AMOUNT = 0.97, 0.99
_WIDEST_SUM, _MOST_TERMS = 60, 12  # columns that are searched, and that a formula may have


def target_leaks(dataset: Dataset, sample: Sample, kept: Collection[str]) -> Iterator[Notice]:
    """Refuse a copy of the target unless it is `kept`; notice what comes close to one."""
    if len(dataset) < _FEWEST_ROWS or np.ptp(sample.y) == 0:
        return
    blocks = np.array_split(sample.values, 1 + len(sample.values) // 1000)  # to spare memory
    agreement = np.concatenate([_agreement(dataset, sample, block) for block in blocks])
    for column in np.flatnonzero(agreement > 0.25).tolist():
        name = sample.names[column]
        if name not in kept and _is_copy(dataset, sample, column):
            raise InputError(
                f"{dataset.name}: column {name!r} is a copy of the target {dataset.target!r}, so "
                f"any score would be false. Leave it out: dataset.drop=[{name}]."
            )
    enough = _TELLS_AMOUNT if dataset.classes is None else _TELLS_CLASS
    telling = [sample.names[column] for column in np.flatnonzero(agreement > enough)]
    if names := list(dict.fromkeys(telling or _terms_of_target(dataset, sample))):
        yield Notice(
            "target_leak",
            f"The target can be read off {listing(map(repr, names))}. If that is not known at the "
            f"time of predicting, leave it out: dataset.drop=[{','.join(names[:6])}].",
        )


def _agreement(dataset: Dataset, sample: Sample, values: np.ndarray) -> np.ndarray:
    """For each column, how alike the targets of rows next in value are: 0 by chance, at most 1."""
    order = np.argsort(values, axis=1)
    if dataset.classes is None:
        ranks = pd.Series(sample.y).rank().to_numpy()
        return 1 - (np.diff(ranks[order]) ** 2).mean(axis=1) / (2 * ranks.var())
    counts = np.bincount(sample.y)
    if len(sample.y) - counts.max() < 5:
        return np.full(len(order), 0.5)  # too few of the rarer classes to tell more than a copy
    changes = (np.diff(sample.y[order]) != 0).sum(axis=1)
    fewest, by_chance = (
        np.count_nonzero(counts) - 1,
        len(sample.y) - (counts**2).sum() / counts.sum(),
    )
    return 1 - (changes - fewest) / max(1, by_chance - fewest)


def _is_copy(dataset: Dataset, sample: Sample, column: int) -> bool:
    if not _same(dataset, sample.values[column], sample.y):
        return False
    if column < sample.numbers:
        return _same(dataset, dataset.numbers[:, column], dataset.y)
    return _same(dataset, dataset.categories[:, column - sample.numbers], dataset.y)


def _same(dataset: Dataset, values: np.ndarray, y: np.ndarray) -> bool:
    """Equal amounts, or the same classes under any names, wherever the column has a value."""
    present = ~np.isnan(values)
    values, y = values[present], y[present]
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0:
        return False
    if dataset.classes is None:
        return np.array_equal(values, y.astype(np.result_type(values, np.float32)))
    return np.array_equal(pd.factorize(values)[0], pd.factorize(y)[0])


def _terms_of_target(dataset: Dataset, sample: Sample) -> list[str]:
    """The few columns, if any, of which an amount is the weighted sum or the product."""
    if dataset.classes is not None or not 0 < sample.numbers <= _WIDEST_SUM:
        return []
    both = np.vstack([sample.values[: sample.numbers], sample.y]).T
    both = both[~np.isnan(both).any(axis=1)][:500]
    if len(both) < 3 * sample.numbers + _FEWEST_ROWS:
        return []
    # Rounding to a step adds an error whose variance is a twelfth of the step's square.
    exact = [np.isclose(both, both.round(digits), 1e-7, 0).all(axis=0) for digits in range(7)]
    rounding = np.select(exact, 100.0 ** -np.arange(7), 0) / 12
    positive = (both > 0).all(axis=0)
    safe = np.where(positive, both, 1)
    products = positive[-1] and _terms(
        np.log(safe), rounding * (safe**-2.0).mean(axis=0) * positive
    )
    return [sample.names[term] for term in _terms(both, rounding) or products or ()]


def _terms(both: np.ndarray, rounding: np.ndarray) -> list[int]:
    """The columns that give the last one, but for errors of the variance `rounding`."""
    spread = np.maximum(both.std(axis=0), 1e-150)
    both = (both - both.mean(axis=0)) / spread
    weights = np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
    unexplained = np.var(both[:, :-1] @ weights - both[:, -1])
    terms = np.flatnonzero(weights**2 > max(1e-12, unexplained / 4))
    allowed = (np.append(weights, 1) / spread) ** 2 @ rounding
    # Counts are not rounded, so their steps excuse only so much.
    close = unexplained < min(1.5 * allowed, 1 - _TELLS_AMOUNT) + 1e-10
    return terms.tolist() if close and len(terms) <= _MOST_TERMS else []
