"""The tables of a job's candidates, models and folds."""

import math
from typing import Any

import numpy as np

from runner.output.results import text, words
from runner.output.results.record import JobRecord
from runner.output.results.schema import MetricInfo, Summary
from runner.output.results.text import clipped, interval, number, score, table

MAX_ROWS = 10
MAX_METRICS = 4  # that fit beside each other
VALUE_LENGTH = 24


def title(metric: MetricInfo) -> str:
    return f"{metric.name} (pooled)" if metric.pooled else metric.name


def varying(summary: Summary) -> list[str]:
    """The parameters in which candidates differ."""
    grid = [entry.params for entry in summary.candidates]
    keys = dict.fromkeys(key for params in grid for key in params)
    return [key for key in keys if any(params.get(key) != grid[0].get(key) for params in grid)]


def shown_candidates(summary: Summary, everything: bool) -> list[int]:
    """Each model's best, points along the only axis, or else the best of the grid."""
    count, best = len(summary.candidates), summary.best_index
    if everything:
        return list(range(count))
    if summary.has_several_models:
        return [model.best for model in summary.models if model.best is not None]
    if len(varying(summary)) != 1:
        return sorted(words.best_first(summary)[:MAX_ROWS])
    near = [index for index in (best - 1, best + 1) if 0 <= index < count]
    spread = np.linspace(0, count - 1, MAX_ROWS - 1 - len(near)).round().astype(int).tolist()
    return sorted(list(dict.fromkeys([best, *near, *spread, *range(count)]))[:MAX_ROWS])


def candidate_lines(summary: Summary, shown: list[int]) -> list[str]:
    count = len(summary.candidates)
    if count == 1:
        return []
    entries = [summary.candidates[index] for index in shown]
    columns = _names(summary, shown)
    first, *others = summary.metrics[:MAX_METRICS]
    scores, spec = [entry.scores[first.name] for entry in entries], words.precision(summary)
    columns |= {
        title(first): _means(summary, shown, first),
        "std": [number(each.std, spec) for each in scores],
        "95% interval": [interval(each, spec) for each in scores],
        "training": _training(summary, shown),
        **{title(metric): _means(summary, shown, metric) for metric in others},
    }
    if any(map(summary.is_dropped, shown)):
        columns["folds"] = [entry.folds for entry in entries]
    columns[""] = _marks(summary, shown)
    lines = table(columns, left=("model", "setting"))
    if len(shown) < count:
        which = "" if len(varying(summary)) == 1 else "the best "
        lines.append(f"  ({which}{len(shown)} of {count:,} candidates; show=all lists them all)")
    return lines


def model_lines(summary: Summary) -> list[str]:
    """Each model's best candidate, with its paired difference from the winner."""
    shown, spec = shown_candidates(summary, everything=False), words.precision(summary)
    differences = [model.difference for model in summary.models if model.best is not None]
    first, *others = summary.metrics[: MAX_METRICS - 1]
    columns = _names(summary, shown) | {
        title(first): _means(summary, shown, first),
        "from winner": [score(each.value, f"+{spec}") if each else "" for each in differences],
        "95% interval": [interval(each, f"+{spec}") for each in differences],
        "training": _training(summary, shown),
        **{title(metric): _means(summary, shown, metric) for metric in others},
        "": _marks(summary, shown),
    }
    return table(columns, left=("model", "setting"))


def _names(summary: Summary, shown: list[int]) -> dict[str, Any]:
    entries = [summary.candidates[index] for index in shown]
    if summary.has_several_models:
        settings = text.distinct([text.setting(each.params) for each in entries], 2 * VALUE_LENGTH)
        return {"model": [entry.model for entry in entries], "setting": settings}
    return {
        text.param_title(key): text.distinct(
            [entry.params.get(key, "") for entry in entries], VALUE_LENGTH
        )
        for key in varying(summary)
    }


def _marks(summary: Summary, shown: list[int]) -> list[str]:
    marks = {index: "dropped" for index in shown if summary.is_dropped(index)}
    marks[summary.best_index] = "<- winner"
    return [marks.get(index, "") for index in shown]


def _means(summary: Summary, shown: list[int], metric: MetricInfo) -> list[str]:
    spec = words.precision(summary, metric.name)
    return [score(summary.candidates[index].scores[metric.name].mean, spec) for index in shown]


def _training(summary: Summary, shown: list[int]) -> list[str]:
    training, spec = summary.training, words.precision(summary)
    return [number(training[index] if training else None, spec) for index in shown]


def fold_tables(result: JobRecord, shown: list[int]) -> list[list[str]]:
    """For each metric, folds by candidates, in as many tables as the screen's width needs."""
    summary, axes = result.info, varying(result.info)
    names = []
    for entry in (summary.candidates[index] for index in shown):
        setting = text.setting({key: entry.params[key] for key in axes if key in entry.params})
        names.append(
            f"{entry.model} {setting}".strip()
            if summary.has_several_models or not axes
            else setting
        )
    names = text.distinct(names, 2 * VALUE_LENGTH)
    unit = "fold" if summary.splits.leave_p is None else "row"
    tables = []
    for metric in summary.metrics:
        spec, folds = words.precision(summary, metric.name), result.fold_scores[metric.name]
        columns = [
            (name, _fold_scores(summary, index, folds[:, index], spec))
            for name, index in zip(names, shown, strict=True)
        ]
        width = 2 + max(len(cell) for name, cells in columns for cell in (name, *cells))
        step = max(1, (text.WIDTH - text.MARGIN) // width)
        tables += [
            text.field(f"{unit.capitalize()}s", clipped(metric.name))
            + table({unit: range(len(folds))} | dict(columns[start : start + step]))
            for start in range(0, len(columns), step)
        ]
    return tables


def _fold_scores(summary: Summary, candidate: int, values: np.ndarray, spec: str) -> list[str]:
    missing = "" if summary.is_dropped(candidate) else text.UNDEFINED
    return [missing if math.isnan(value) else format(value, spec) for value in values.tolist()]
