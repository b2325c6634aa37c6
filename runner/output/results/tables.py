"""A job's three tables: fold scores, candidates and predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from runner.data.dataset import Dataset
from runner.engines.predictions import ClassScores, Predictions
from runner.job import Job
from runner.output.results.schema import Carried, Summary, plain

MAX_FOLD_COLUMNS = 100
MAX_CLASS_COLUMNS = 50
BLOCK = 1 << 20  # fold scores in memory at once, on their way to or from disk

FoldScores = dict[str, np.ndarray]  # by metric: (folds, candidates)


def score_blocks(scores: FoldScores) -> Iterator[pd.DataFrame]:
    """The long table of fold scores, ordered by metric, fold and candidate, a block at a time."""
    metrics = pd.CategoricalDtype(list(scores))
    for code, values in enumerate(scores.values()):
        width = values.shape[1]
        step = max(1, BLOCK // width)
        for start in range(0, len(values), step):
            block = values[start : start + step]
            columns = {
                "fold": np.arange(start, start + len(block), dtype=np.int32).repeat(width),
                "candidate": np.tile(np.arange(width, dtype=np.int32), len(block)),
                "metric": pd.Categorical.from_codes(np.full(block.size, code), dtype=metrics),
                "value": block.astype(np.float64).ravel(),
            }
            yield pd.DataFrame(columns, copy=False)


def candidate_table(summary: Summary, scores: FoldScores) -> pd.DataFrame:
    """`scores` gives the per-fold columns, and is empty where there would be too many."""
    entries = summary.candidates
    numbers = np.arange(len(entries))
    columns: dict[str, Any] = {"candidate": numbers}
    if summary.has_several_models:
        columns["model"] = [entry.model for entry in entries]
    for key in dict.fromkeys(key for entry in entries for key in entry.params):
        # Models may have parameters with the names of our own columns.
        title = f"param_{key}" if key in ("candidate", "model", "best", "folds") else key
        columns[title] = [
            _cell(entry.params[key]) if key in entry.params else None for entry in entries
        ]
    columns["best"] = numbers == summary.best_index
    if any(map(summary.is_dropped, range(len(entries)))):
        columns["folds"] = [entry.folds for entry in entries]
    for name in summary.best.scores:
        for key in ("mean", "std", "low", "high"):
            column = [getattr(entry.scores[name], key) for entry in entries]
            columns[f"{name}_{key}"] = np.array(column, dtype=float)
        if training := (summary.training_scores or {}).get(name):
            columns[f"{name}_training"] = np.array(training, dtype=float)
    if summary.has_several_models:
        columns |= _model_columns(summary)
    for name, values in scores.items():
        columns |= {f"{name}_fold_{fold:02}": row for fold, row in enumerate(values)}
    return pd.DataFrame(columns)


def _model_columns(summary: Summary) -> dict[str, np.ndarray]:
    """Mark each model's best candidate, and give it its paired difference from the winner."""
    count = len(summary.candidates)
    best, found = np.zeros(count, bool), np.full((4, count), np.nan)
    for model in summary.models:
        best[model.best] = True
        if of := model.difference:
            found[:, model.best] = np.array([of.value, of.low, of.high, of.p], dtype=float)
    titles = ("difference", "difference_low", "difference_high", "difference_p")
    return {"best_of_model": best} | dict(zip(titles, found, strict=True))


def _cell(value: Any) -> Any:
    return str(value) if value is None or isinstance(value, list | dict) else value


def prediction_table(
    job: Job, held_out: Predictions, best: int, tested: Predictions | None
) -> pd.DataFrame:
    plan, rows = job.plan, job.plan.held_out
    folds = plan.splits.pair_splits[: len(rows)]
    parts = [_predicted(job, "validation", rows, folds, held_out, best)]
    if tested is not None:
        parts.append(_predicted(job, "test", plan.test, pd.NA, tested, 0))
    table, rows = pd.concat(parts, ignore_index=True), np.concatenate([rows, plan.test])
    for source, column in carried_columns(job.dataset).items():
        cells = job.dataset.carried[source].astype("Int64" if column.whole_numbers else "str")
        table[column.name] = cells.array.take(rows)
    return table


def carried_columns(dataset: Dataset) -> dict[str, Carried]:
    """By their source names. One that is called as a column of ours gets a suffix."""
    labels = [] if dataset.classes is None else plain(dataset.classes)
    own = {f"{kind}_{label}" for kind in ("probability", "decision") for label in labels}
    own |= {"row", "part", "fold", "actual", "predicted"}
    found = {}
    for column in dataset.columns:
        if column.role in ("id", "group", "time") and column.name in dataset.carried:
            name = column.name
            while name in own or (name != column.name and name in dataset.carried):
                name += "_input"
            whole = dataset.carried[column.name].dtype.kind == "i"
            found[column.name] = Carried(name=name, role=column.role, whole_numbers=whole)
    return found


def _predicted(
    job: Job, part: str, rows: np.ndarray, folds: Any, predictions: Predictions, candidate: int
) -> pd.DataFrame:
    actual, predicted = job.dataset.y[rows], predictions.values[: len(rows), candidate]
    class_scores = {}
    if job.dataset.classes is not None:
        classes = plain(job.dataset.classes)
        actual, predicted = pd.Index(classes).take(actual), pd.Index(classes).take(predicted)
        if predictions.class_scores is not None and len(classes) <= MAX_CLASS_COLUMNS:
            _, scores = next(predictions.class_scores([candidate]))
            class_scores = _score_columns(scores, classes, len(rows))
    columns = {
        "row": job.dataset.source_rows[rows].astype(np.int64),
        "part": part,
        "fold": pd.Series(folds, index=pd.RangeIndex(len(rows)), dtype="Int32"),
        "actual": actual,
        "predicted": predicted,
    }
    return pd.DataFrame(columns | class_scores)


def _score_columns(scores: ClassScores, classes: list[Any], pairs: int) -> dict[str, np.ndarray]:
    values = scores.votes[:pairs].astype(np.float64)
    if scores.total is not None:
        values /= scores.total[:pairs, None]
    kind = "decision" if scores.total is None else "probability"
    return {f"{kind}_{label}": column for label, column in zip(classes, values.T, strict=True)}
