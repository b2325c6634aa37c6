"""How rows are to be split: first the test rows, then the validation splits of the rest."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from runner.data.dataset import Dataset
from runner.messages import InputError
from runner.splits import given
from runner.splits.holdout import Division
from runner.splits.rows import Rows

# Without a test share: from this many rows, these shares for test and validation.
AUTO_SHARES = ((1_000_000, 0.01, 0.01), (100_000, 0.1, 0.1), (0, 0.2, None))
DEFAULT_VALIDATION = 0.2
USUAL_FOLDS = 10  # "auto" makes fewer where the data allows no more

Size = int | float  # a count of rows, or a share of them


@dataclass(frozen=True)
class Resampling:
    """The fields are the `cv` and `split` keys of docs/configuration.md, and `nested` and `seed`.

    `splitter` is a scikit-learn splitter, or a list of (train, held-out) positions in the source.
    It, or else the Dataset's own folds, takes the place of the named strategy.
    """

    name: str = "auto"
    n_splits: int = USUAL_FOLDS
    repeats: int = 1
    shuffle: bool = True
    p: int = 2
    max_splits: int = 10_000
    gap: int | str = 0
    window: int | str | None = None
    splitter: Any = None
    test: Size | None = None
    validation: Size | None = None
    stratify: bool = True
    nested: int = 0
    seed: int = 0


@dataclass(frozen=True)
class Strategy(Resampling):
    """A Resampling for one Dataset: nothing is "auto" any more, and sizes are counts of rows."""

    test: int = 0
    validation: int = 0  # for holdout and shuffle
    forward: bool = False  # in time, or in the order of the rows
    divide: Callable[[Rows], Iterable[Division]] | None = None  # for the strategy "given"
    shrinks: bool = False  # to fewer folds, where there are few rows or groups
    count_key: str = "cv.n_splits"


def resolve(resampling: Resampling, dataset: Dataset) -> Strategy:
    test, validation = resampling.test, resampling.validation
    if test is None:
        _, test, automatic = next(row for row in AUTO_SHARES if _own_rows(dataset) >= row[0])
        validation = validation or automatic
    strategy = replace(Strategy(**vars(resampling)), test=_test_rows(test, dataset))
    if resampling.splitter is not None or dataset.folds is not None:
        divide = given.divider(resampling.splitter, dataset, resampling.seed)
        forward = dataset.times is not None or given.runs_forward(divide, dataset)
        return replace(strategy, name="given", validation=0, forward=forward, divide=divide)
    name = _name(resampling.name, dataset, validation is not None)
    size = DEFAULT_VALIDATION if validation is None else validation
    return replace(
        strategy,
        name=name,
        validation=size if isinstance(size, int) else math.ceil(size * _own_rows(dataset) - 1e-9),
        forward=dataset.times is not None or name == "time_series",
        shrinks=resampling.name == "auto" and resampling.n_splits == USUAL_FOLDS,
    )


def _name(name: str, dataset: Dataset, has_validation_share: bool) -> str:
    if dataset.times is not None and name not in ("auto", "holdout", "time_series"):
        raise InputError(
            f"cv={name} would train on rows that are later than those it predicts, and "
            "dataset.time is set. Use cv=time_series or cv=holdout, or leave dataset.time out."
        )
    if name != "auto":
        return name
    if has_validation_share:
        return "holdout"
    if dataset.times is not None:
        return "time_series"
    return "kfold" if dataset.classes is None else "stratified_kfold"


def _own_rows(dataset: Dataset) -> int:
    """What shares are shares of: all rows but those of a test file."""
    return len(dataset) - (0 if dataset.given_test is None else int(dataset.given_test.sum()))


def _test_rows(size: Size, dataset: Dataset) -> int:
    if dataset.given_test is not None:
        return int(dataset.given_test.sum())
    rows = size if isinstance(size, int) else math.ceil(size * len(dataset))  # as scikit-learn
    if rows > len(dataset) - 2:
        raise InputError(
            f"split.test={size} takes {rows:,} of the {len(dataset):,} rows, which leaves too few "
            "to train on. Use a smaller count, or a share such as 0.2."
        )
    return rows
