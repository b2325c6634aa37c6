"""A table that is ready to be split: typed features, a target and what binds its rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from runner.data.options import Task
from runner.messages import Notice

Role = Literal[
    "number", "category", "date", "text", "target", "group", "time", "fold", "id", "unused"
]


@dataclass(frozen=True)
class Column:
    """A source column and what the job does with it."""

    name: str
    role: Role
    reason: str = ""  # why it is left out, or what is special about it; never a cell
    missing: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Rows in source order, or in time order where a time column is declared."""

    name: str = "data"
    digest: str = ""  # of the content that the job uses
    origin: str = ""  # like `digest`, but equal for jobs that only use other columns of one source
    columns: tuple[Column, ...] = ()
    reading: dict[str, Any]  # JSON: what is needed to read new rows by the same rules
    notices: tuple[Notice, ...] = ()

    features: pd.DataFrame  # the source columns that the final pipeline takes
    numbers: np.ndarray  # (rows, d) C-ordered floats, NaN where missing
    sparse: bool = False  # the source was sparse, and under a tenth of `numbers` is not zero
    categories: np.ndarray  # (rows, c) int32 codes from 0; missing is a category of its own
    levels: tuple[tuple[str, ...], ...] = ()  # what the codes of `categories` mean; "" is missing
    given: Any = None  # X as it was handed over, for an estimator that takes it so

    target: str = "y"
    y: np.ndarray  # positions in `classes`, or float64 values
    classes: np.ndarray | None = None  # the original labels, sorted as scikit-learn sorts them
    class_names: tuple[str, ...] = ()  # `classes` as people read them: "malignant" for 0
    positive: int | None = None  # position in `classes`, where there are two
    positive_is_guess: bool = False  # neither a setting, the labels nor their counts settle it

    source_rows: np.ndarray  # each row's position in the source; a test file's rows follow on
    given_test: np.ndarray | None = None  # True for the rows of a separate test file
    groups: np.ndarray | None = None  # codes from 0: declared groups, joined by bound duplicates
    grouped_by: str | None = None  # the group column's name, or "identical rows"
    duplicates: np.ndarray | None = None  # codes shared by identical rows, if any are left unbound
    times: np.ndarray | None = None  # ascending datetime64 or numbers
    folds: np.ndarray | None = None  # from a column: codes from 0, or -1 for never held out
    # The id, group, time and subgroup columns with their source values, row for row.
    carried: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: tuple[str, ...] = ()  # the columns of `carried` that `subgroups` names

    def __len__(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def labels(self) -> np.ndarray:
        """The target as the source has it."""
        return self.y if self.classes is None else self.classes[self.y]

    def relabelled(self, rows: np.ndarray, targets: np.ndarray) -> "Dataset":
        y = self.y.copy()
        y[rows] = targets
        return replace(self, y=y)

    @cached_property
    def has_text(self) -> bool:
        return any(column.role == "text" for column in self.columns)
