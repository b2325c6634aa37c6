"""Where the winner goes wrong: the tables behind the confusion matrix, ROC and residual plots."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.metrics import auc, roc_curve

from runner.output.results import text, words
from runner.output.results.record import JobRecord
from runner.output.results.text import counted

MAX_MATRIX = 30  # classes
MAX_RANKED = 2_000_000  # class scores that are sorted for ROC curves; a sample stands in for more
MAX_NAME = 160  # characters of a class's name
_ROC_POINTS = 150
_TIME_POINTS = 50
_MIN_ROWS_TO_A_POINT = 5


@dataclass(frozen=True, eq=False)
class Roc:
    fpr: np.ndarray
    tpr: np.ndarray
    area: float


@dataclass(frozen=True, eq=False)
class Classified:
    """A classifier's predictions. Classes are positions in `names`."""

    names: list[str]
    positive: int | None
    actual: np.ndarray
    predicted: np.ndarray
    class_scores: np.ndarray  # (rows, classes), or no columns if there is none
    probabilities: bool = False  # or else decision values

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """NaN where a ratio has nothing to divide by."""
        right = self.actual[self.actual == self.predicted]
        rows, called, hits = (
            pd.Series(np.bincount(codes, minlength=len(self.names)))
            for codes in (self.actual, self.predicted, right)
        )
        table = {"name": self.names, "rows": rows, "missed": rows - hits}
        ratios = {"precision": hits / called, "recall": hits / rows}
        areas = pd.Series({code: roc.area for code, roc in self.rocs.items()}, dtype=float)
        return pd.DataFrame(table | ratios | {"f1": 2 * hits / (rows + called), "auc": areas})

    @cached_property
    def shown(self) -> np.ndarray:
        """The matrix's classes: all of them, or those that are missed most."""
        return np.sort(self.by_class["missed"].nlargest(MAX_MATRIX).index)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Counts by actual and predicted class, of those `shown`."""
        size = len(self.shown)
        place = np.full(len(self.names), size)
        place[self.shown] = np.arange(size)
        cells = place[self.actual] * (size + 1) + place[self.predicted]
        return np.bincount(cells, minlength=(size + 1) ** 2).reshape(size + 1, -1)[:-1, :-1]

    @property
    def shares(self) -> np.ndarray:
        """The matrix as shares of each actual class."""
        return self.matrix / np.maximum(self.by_class["rows"].to_numpy()[self.shown, None], 1)

    def commonest(self, limit: int) -> list[tuple[str, str, int]]:
        """Actual class, predicted class and count."""
        wrong, size = self.actual != self.predicted, len(self.names)
        cells = self.actual[wrong] * size + self.predicted[wrong]
        top = pd.Series(cells).value_counts().head(limit)
        return [
            (self.names[cell // size], self.names[cell % size], count)
            for cell, count in zip(top.index.tolist(), top.tolist(), strict=True)
        ]

    @cached_property
    def ranked_rows(self) -> np.ndarray:
        rows, classes = self.class_scores.shape
        if rows * classes <= MAX_RANKED:
            return np.arange(rows)
        return np.random.default_rng(0).choice(rows, MAX_RANKED // classes, replace=False)

    @cached_property
    def rocs(self) -> dict[int, Roc]:
        """Each class against the rest; of two classes, only the positive one."""
        actual, class_scores = self.actual[self.ranked_rows], self.class_scores[self.ranked_rows]
        return {
            code: _roc(actual == code, scores)
            for code, scores in enumerate(class_scores.T)
            if self.positive in (None, code) and 0 < np.count_nonzero(actual == code) < len(actual)
        }


def _roc(is_class: np.ndarray, scores: np.ndarray) -> Roc:
    fpr, tpr, _ = roc_curve(is_class.view(np.int8), scores)
    kept = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2, _ROC_POINTS)))
    return Roc(fpr[kept], tpr[kept], float(auc(fpr, tpr)))


@dataclass(frozen=True, eq=False)
class Residuals:
    target: str
    actual: np.ndarray
    predicted: np.ndarray


def errors_of(result: JobRecord) -> Classified | Residuals:
    """From the test rows if there are any, else from the held-out rows."""
    summary, table = result.info, result.predictions
    dataset = summary.dataset
    table = table.tail(summary.rows.test or len(table))
    table = table.drop(columns=[column.name for column in summary.carried])
    if dataset.classes is None:
        columns = (table[name].to_numpy() for name in ("actual", "predicted"))
        return Residuals(words.label(dataset.target, 32), *columns)
    classes, positive = dataset.classes, dataset.positive
    class_scores = table.filter(regex="^(probability|decision)_").dropna(axis=1)
    return Classified(
        names=text.distinct(dataset.class_names or [], MAX_NAME),
        positive=None if positive is None else classes.index(positive),
        actual=pd.Index(classes).get_indexer(table["actual"]),
        predicted=pd.Index(classes).get_indexer(table["predicted"]),
        class_scores=class_scores.to_numpy(float),
        probabilities=any(name.startswith("probability") for name in class_scores.columns),
    )


@dataclass(frozen=True, eq=False)
class Stretch:
    """The mean error of each `size` consecutive predictions, for one part of a series."""

    part: str
    size: int
    positions: np.ndarray  # among all rows in time order; dates are cells, and stay off the page
    errors: np.ndarray


def errors_over_time(result: JobRecord) -> list[Stretch]:
    """For forward splits, which list the rows in time order."""
    table, row_splits = result.predictions, result.row_splits
    in_time_order = pd.Index(np.concatenate([row_splits.train, row_splits.test]))
    positions = in_time_order.get_indexer(table["row"])
    if result.info.dataset.classes is None:
        errors = (table["actual"] - table["predicted"]).abs()
    else:
        errors = (table["actual"] != table["predicted"]).astype(float)
    points = pd.DataFrame({"position": positions, "error": errors}).sort_values("position")
    size, found = max(_MIN_ROWS_TO_A_POINT, len(table) // _TIME_POINTS), []
    for part, rows in points.groupby(table["part"], sort=False):
        count = max(1, len(rows) // size)
        means = rows.groupby(np.arange(len(rows)) * count // len(rows)).mean()
        found.append(Stretch(str(part), len(rows) // count, *means.to_numpy().T))
    return found


def source_of(result: JobRecord) -> str:
    """Which predictions `errors_of` uses, in words."""
    summary = result.info
    if summary.rows.test:
        return f"the final model's predictions for the {counted(summary.rows.test, 'test row')}"
    kind = "held-out" if summary.splits.leave_p is None else "leave-one-out"
    return f"the winner's {counted(len(result.predictions), f'{kind} prediction')}"
