"""Signs that rows are not independent, in a table that declares no group or no time."""

import re
from collections.abc import Iterator
from shlex import quote

import numpy as np
import pandas as pd

from runner.data.cells import as_text
from runner.data.dataset import Dataset
from runner.data.dates import is_clock
from runner.data.matrices import of_kind
from runner.data.roles import COUNTER, MOSTLY_UNIQUE
from runner.data.sample import Sample
from runner.data.table import Table, is_id_name
from runner.messages import Notice

_GROUP_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|speaker|person|user|customer|animal|individual|group"
    r"|session|household)s?([\W_]?(name|code|number|no|nr))?"
)
_TIME_NAME = re.compile(r"(?i)(.*[\W_])?(date|time|datetime|timestamp|ts|year|month|week|day|t)")
_FIRST_ROWS = 50_000


def likely_group(dataset: Dataset, sample: Sample, table: Table) -> Iterator[Notice]:
    ids = [one.name for one in dataset.columns if one.role == "id" and one.reason != COUNTER]
    ids += [one.name for one in dataset.columns if one.reason == MOSTLY_UNIQUE]
    named = [
        n for n in dataset.features.columns.tolist() if _GROUP_NAME.fullmatch(n) or is_id_name(n)
    ]
    rows = dataset.source_rows[:_FIRST_ROWS]
    repeating = (name for name in [*ids, *named] if _repeats(table.cells[name][rows]))
    if name := next(repeating, None) or _holds_one_target(dataset, sample):
        yield Notice(
            "likely_group",
            f"Rows share values of {name!r}. If those are repeated measurements, the score is too "
            f"good for new ones: set dataset.group={quote(name)}.",
        )
    elif name := next((name for name in ids if _repeats(_stems(table.cells[name]))), None):
        yield Notice(
            "likely_group",
            f"Values of {name!r} differ only in their ending, as repeated measurements do. If "
            "they are, put the common part in a column and name that in dataset.group.",
        )


def _repeats(column: pd.Series) -> bool:
    values = column.dropna().astype(str)
    values = values[values != ""]
    return 5 <= values.nunique() <= 0.6 * len(values) and values.value_counts().median() > 1


def _stems(column: pd.Series) -> pd.Series:
    """S01 of S01_3."""
    head = as_text(column.iloc[:2000])
    return head.str.extract(r"^(.*\d.*)[_.-]\d{1,3}$")[0] if column.dtype.kind == "O" else head[:0]


def _holds_one_target(dataset: Dataset, sample: Sample) -> str | None:
    """A column of many codes, all of whose rows agree on a target that it does not rise with."""
    whole = (sample.values == np.rint(sample.values)).all(axis=1)
    if dataset.grouped_by or dataset.twins is not None or not whole.any():
        return None
    order = np.argsort(sample.values[whole], axis=1)
    same = np.diff(np.take_along_axis(sample.values[whole], order, axis=1)) == 0
    changes = np.diff(sample.y[order]) != 0
    codelike = (same.mean(axis=1) >= 0.25) & (changes.sum(axis=1) >= 10) & (same.sum(axis=1) >= 20)
    found = np.flatnonzero(whole)[codelike & ~(same & changes).any(axis=1)]
    return sample.names[found[0]] if len(found) else None


def likely_time(dataset: Dataset, table: Table) -> Iterator[Notice]:
    advice = "If the model is to predict later rows, shuffled folds flatter it: set"
    names = [one.name for one in dataset.columns if one.role in {"date", "number"}]
    rules = dataset.reading["features"]
    clocks = [name for name, rule in rules.items() if is_clock(rule.get("spelling", {}))]
    names = [name for name in names if name not in clocks]
    dated = [name for name in of_kind(rules, "date") if name not in clocks]
    dated += [name for name in table.index_names if table.cells[name].dtype.kind == "M"]
    for name in [*dated, *filter(_TIME_NAME.fullmatch, names)]:
        column = dataset.features[name] if name in dataset.features else table.cells[name]
        if (name in dated and _TIME_NAME.fullmatch(name)) or _in_order(column):
            yield Notice(
                "likely_time", f"{name!r} looks like a time. {advice} dataset.time={quote(name)}."
            )
            return
    if dataset.classes is None and dataset.groups is None and _drifts(dataset.y[:_FIRST_ROWS]):
        message = f"The target drifts from row to row like a series. {advice} cv=time_series."
        yield Notice("likely_time", message)


def _in_order(column: pd.Series) -> bool:
    values = column.iloc[:_FIRST_ROWS].dropna()
    ordered = values.dtype != object and (
        values.is_monotonic_increasing or values.is_monotonic_decreasing
    )
    return ordered and values.nunique() > 3


def _drifts(y: np.ndarray) -> bool:
    """Neighbouring rows are alike, and not because the rows were sorted by the target."""
    steps = np.diff(y)
    return len(y) >= 50 and steps.min() < 0 < steps.max() and steps.var() < 0.2 * y.var()
