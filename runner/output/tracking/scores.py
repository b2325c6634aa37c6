"""A run's metrics.

MLflow shows a series by its last step. So the winner's values stand alone, and every series has
a key that starts with ``by_``.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runner.output.results.record import JobRecord
from runner.output.results.schema import Candidate, Summary
from runner.output.results.tables import MAX_FOLD_COLUMNS, FoldScores
from runner.output.tracking.keys import Point, score_key, valid_key

MAX_FOLD_POINTS = 50_000  # about five seconds of MLflow's time; folds.parquet has them all
_MAX_CURVES = 6  # along parameters other than K
_MAX_IMPORTANCES = 20  # result.json has them all
_LOG_SCALE_RATIO = 50  # of an axis's largest value to its smallest

_Value = tuple[str, float | None, int]


@dataclass(frozen=True)
class _Curve:
    """The candidates that differ from a model's best in one numeric parameter alone."""

    section: str
    candidates: list[int]
    values: list[float]  # of that parameter, ascending


def points(result: JobRecord) -> list[Point]:
    """Plain floats and ints only: a NumPy step breaks the runs page of the whole experiment."""
    summary, folds = result.info, logged_folds(result)
    found = [*_winner(summary, folds), *_models(summary), *_subgroups(summary)]
    found += [*_diagnostics(summary), *_series(summary, folds), *_along_curves(summary)]
    return [
        (key, float(value), int(step))
        for key, value, step in found
        if value is not None and math.isfinite(value)
    ]


def logged_folds(result: JobRecord) -> FoldScores:
    """The fold scores, unless there are too many folds to give each a key."""
    splits = result.info.splits
    return result.fold_scores if splits.scored <= MAX_FOLD_COLUMNS and not splits.leave_p else {}


def curve_axes(summary: Summary) -> dict[str, str]:
    """For each section worth a chart, its x axis: "step", or its values, "linear" or "log"."""
    axes = {"by_k": "step"} if any(map(_k, summary.candidates)) else {}
    for curve in _curves(summary):
        wide = 0 < curve.values[0] * _LOG_SCALE_RATIO <= curve.values[-1]
        axes[curve.section] = "log" if wide else "linear"
    return axes or {"by_candidate": "step"}


def _winner(summary: Summary, folds: FoldScores) -> Iterator[_Value]:
    yield "best_k", _k(summary.best), 0
    yield "threshold", summary.threshold.value if summary.threshold else None, 0
    for name, scores in summary.best.scores.items():
        key = valid_key(name)
        yield score_key(name), scores.mean, 0
        yield f"training_{key}", summary.winners_training(name), 0
        for statistic in ("mean", "std", "low", "high"):
            yield f"cv/{key}_{statistic}", getattr(scores, statistic), 0
        for fold, value in enumerate(folds[name][:, summary.best_index] if folds else ()):
            yield f"folds/{key}_{fold:02}", value, 0
    for kind in ("test", "corrected", "nested", "baseline"):
        for name, scores in (getattr(summary, kind) or {}).items():
            yield f"{kind}_{valid_key(name)}", scores.value, 0


def _models(summary: Summary) -> Iterator[_Value]:
    """In a job of several models, each one's best and its paired difference from the winner."""
    name = summary.metric.name
    for model in summary.models if summary.has_several_models else ():
        if model.best is None:
            continue
        key, mean = f"models/{valid_key(model.name)}", summary.candidates[model.best].scores[name]
        yield f"{key}/{valid_key(name)}_mean", mean.value, 0
        if model.best == summary.best_index:
            yield f"{key}/difference", 0, 0
        elif difference := model.difference:
            yield f"{key}/difference", difference.value, 0
            for part in ("low", "high", "p"):
                yield f"{key}/difference_{part}", getattr(difference, part), 0


def _subgroups(summary: Summary) -> Iterator[_Value]:
    subgroups = summary.subgroups or []
    names = [f"{each.column} {each.value}" for each in subgroups]
    suffixes = _suffixes(names)
    for name, subgroup in zip(names, subgroups, strict=True):
        section = f"subgroups{suffixes[name]}"
        yield f"{section}/rows", subgroup.rows, 0
        for metric, score in subgroup.scores.items():
            for part, value in {"": score.value, "_low": score.low, "_high": score.high}.items():
                yield f"{section}/{valid_key(metric)}{part}", value, 0


def _diagnostics(summary: Summary) -> Iterator[_Value]:
    yield "permutation_p", summary.permutation.p if summary.permutation else None, 0
    name = valid_key(summary.metric.name)
    for point in summary.learning_curve or ():
        yield f"by_rows/{name}_mean", point.validation, point.rows
        yield f"by_rows/{name}_training", point.training, point.rows
    columns = (summary.importance or [])[:_MAX_IMPORTANCES]
    suffixes = _suffixes([each.column for each in columns])
    for each in columns:
        yield f"importance{suffixes[each.column]}", each.value, 0


def _series(summary: Summary, folds: FoldScores) -> Iterator[_Value]:
    places = list(_places(summary))
    few = sum(map(len, folds.values())) * len(places) <= MAX_FOLD_POINTS
    raced = len({each.folds for each in summary.candidates}) > 1
    for index, section, suffix, step in places:
        if raced:  # a mean over fewer folds must say so
            yield f"{section}/folds{suffix}", summary.candidates[index].folds, step
        for name, training in (summary.training_scores or {}).items():
            yield f"{section}/{valid_key(name)}_training{suffix}", training[index], step
        for name, scores in summary.candidates[index].scores.items():
            key = f"{section}/{valid_key(name)}"
            yield f"{key}_mean{suffix}", scores.mean, step
            yield f"{key}_std{suffix}", scores.std, step
            for fold, value in enumerate(folds[name][:, index] if folds and few else ()):
                yield f"{key}_fold_{fold:02}{suffix}", value, step


def _places(summary: Summary) -> Iterator[tuple[int, str, str, int]]:
    """Each candidate's number, with the section, the key's suffix and the step that it gets.

    Along K, the line through the best of those candidates has no suffix, so that every job has
    a line under the same key. With further axes each line also stands under their values.
    """
    with_k = {index: k for index, each in enumerate(summary.candidates) if (k := _k(each))}
    if len(with_k) < len(summary.candidates):
        yield from ((index, "by_candidate", "", index) for index in range(len(summary.candidates)))
    others = {index: _other_settings(summary.candidates[index]) for index in with_k}
    varied = [
        key
        for key in dict.fromkeys(key for each in others.values() for key in each)
        if len({repr(each.get(key)) for each in others.values()}) > 1
    ]
    lines = {
        index: " ".join(f"{key}-{each[key]}" for key in varied if key in each)
        for index, each in others.items()
    }
    best = next((index for index in _bests(summary) if index in with_k), None)
    suffixes = _suffixes(list(dict.fromkeys(lines.values())))
    for index, k in with_k.items():
        if best is not None and lines[index] == lines[best]:
            yield index, "by_k", "", k
        if varied:
            yield index, "by_k", suffixes[lines[index]], k


def _suffixes(lines: list[str]) -> dict[str, str]:
    """Lines whose names become equal as keys are told apart by a number."""
    keys = [valid_key(name) for name in lines]
    counts = Counter(keys)
    return {
        name: f"/{key}" if counts[key] == 1 else f"/{key} {number}"
        for number, (name, key) in enumerate(zip(lines, keys, strict=True))
    }


def _along_curves(summary: Summary) -> Iterator[_Value]:
    """A step is a whole number, so the parameter's value is a series of its own."""
    name = summary.metric.name
    for curve in _curves(summary):
        for step, (index, value) in enumerate(zip(curve.candidates, curve.values, strict=True)):
            mean = summary.candidates[index].scores[name].mean
            yield f"{curve.section}/{valid_key(name)}_mean", mean, step
            yield f"{curve.section}/value", value, step


def _curves(summary: Summary) -> list[_Curve]:
    found: dict[str, dict[float, int]] = defaultdict(dict)
    bests = _bests(summary)
    for best in (summary.candidates[index] for index in bests):
        for index, each in enumerate(summary.candidates):
            if each.model != best.model or each.params.keys() != best.params.keys():
                continue
            differing = [key for key, value in each.params.items() if value != best.params[key]]
            for key in differing or each.params:
                if len(differing) <= 1 and not _is_k(key) and _is_number(each.params[key]):
                    name = f"{best.model}.{key}" if len(bests) > 1 else key
                    found[f"by_{valid_key(name)}"][each.params[key]] = index
    curves = [
        _Curve(section, [line[value] for value in sorted(line)], sorted(line))
        for section, line in found.items()
        if len(line) > 1 and section not in ("by_k", "by_candidate")
    ]
    return curves[:_MAX_CURVES]


def _bests(summary: Summary) -> list[int]:
    """The winner, then the best candidate of each other model."""
    others = (model.best for model in summary.models if model.best is not None)
    return list(dict.fromkeys([summary.best_index, *others]))


def _other_settings(candidate: Candidate) -> dict[str, Any]:
    others = {key: value for key, value in candidate.params.items() if not _is_k(key)}
    return {"model": candidate.model} | others


def _k(candidate: Candidate) -> int | None:
    values = (value for key, value in candidate.params.items() if _is_k(key))
    return next((value for value in values if isinstance(value, int)), None)


def _is_k(key: str) -> bool:
    """Also inside a pipeline."""
    return key.rpartition("__")[2] == "n_neighbors"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
