"""What a run holds, as plain values. docs/mlflow.md lists the keys."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from runner.config.secrets import redact
from runner.output.results.record import JobRecord
from runner.output.results.schema import Summary
from runner.output.results.tables import MAX_FOLD_COLUMNS
from runner.output.tracking.runs import Point

K = "n_neighbors"
MAX_FOLD_POINTS = 50_000  # about five seconds of MLflow's time; folds.parquet has them all
_NOT_IN_NAMES = ("dataset", "tracking", "parallel", "n_jobs", "report")


def valid_key(text: str) -> str:
    return re.sub(r"[^\w.\- ]+", "_", text).strip(". ")[:100] or "_"


def params(study: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """The study under dotted keys; a group's option stands under the group's own name."""
    flat: dict[str, str] = {}
    for key, value in study.items():
        name = prefix[:-1] if key == "name" and prefix.count(".") == 1 else prefix + key
        if isinstance(value, dict):
            flat |= params(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            flat[valid_key(name)] = redact(text)[:6000]
    return flat


def run_name(data: str, study: dict[str, Any], typed: Collection[str] = ()) -> str:
    """For a job outside a sweep: its data, its model and the first settings that were typed."""
    settings = params(study)
    chosen = {key.removesuffix(".name") for key in typed} - {"model"}
    keys = [key for key in settings if key in chosen and not key.startswith(_NOT_IN_NAMES)]
    words = [f"{key}={settings[key]}" for key in keys]
    return " ".join([data, settings.get("model", ""), *words[:4]]).strip()


def tags(summary: Summary) -> dict[str, str]:
    found = {
        "task": summary.task,
        "splits": summary.splits.description,
        "split_fingerprint": summary.splits.fingerprint,
        "metric": summary.metric.name,
        "engine": summary.engine,
        "best_params": json.dumps(summary.best.params, ensure_ascii=False),
        "cv_runner.version": summary.versions["cv-runner"],
    }
    return {key: text[:5000] for key, text in found.items()}


def points(result: JobRecord) -> list[Point]:
    """Plain floats and ints only: a NumPy step breaks the runs page of the whole experiment."""
    found = [*_headline(result.info), *_curves(result)]
    return [
        (key, float(value), int(step))
        for key, value, step in found
        if value is not None and math.isfinite(value)
    ]


def _headline(summary: Summary) -> Iterator[tuple[str, float | None, int]]:
    """Unstepped, because the runs table shows a stepped metric at its last step."""
    if _has_k(summary):
        yield "best_k", summary.best.params[K], 0
    for name, scores in summary.best.scores.items():
        yield f"best_cv_{valid_key(name)}", scores.mean, 0
    for kind in ("test", "corrected", "nested", "baseline"):
        for name, scores in (getattr(summary, kind) or {}).items():
            yield f"{kind}_{valid_key(name)}", scores.value, 0


def _curves(result: JobRecord) -> Iterator[tuple[str, float | None, int]]:
    summary = result.info
    folds, candidates = summary.splits.scored, summary.candidates
    few = folds <= MAX_FOLD_COLUMNS and summary.splits.leave_p is None
    few &= folds * len(candidates) * len(summary.metrics) <= MAX_FOLD_POINTS
    for index, (series, step) in enumerate(places(summary)):
        for name, scores in candidates[index].scores.items():
            key = valid_key(name)
            yield f"cv/{key}_mean{series}", scores.mean, step
            yield f"cv/{key}_std{series}", scores.std, step
            for fold, value in enumerate(result.fold_scores[name][:, index] if few else ()):
                yield f"folds/{key}_{fold:02}{series}", value, step


def _has_k(summary: Summary) -> bool:
    return all(isinstance(entry.params.get(K), int) for entry in summary.candidates)


def places(summary: Summary) -> list[tuple[str, int]]:
    """Each candidate's key suffix and step: its further axes and its K, or else its number."""
    grid = [entry.params for entry in summary.candidates]
    if not _has_k(summary):
        return [("", index) for index in range(len(grid))]
    keys = dict.fromkeys(key for each in grid for key in each if key != K)
    axes = [key for key in keys if len({repr(each.get(key)) for each in grid}) > 1]
    series = [" ".join(f"{key}-{each[key]}" for key in axes if key in each) for each in grid]
    suffixes = _suffixes(list(dict.fromkeys(series))) if axes else {"": ""}
    return [(suffixes[name], each[K]) for name, each in zip(series, grid, strict=True)]


def _suffixes(series: list[str]) -> dict[str, str]:
    """Series whose names become equal as keys are told apart by a number."""
    keys = [valid_key(name) for name in series]
    counts = Counter(keys)
    return {
        name: f"/{key}" if counts[key] == 1 else f"/{key} {number}"
        for number, (name, key) in enumerate(zip(series, keys, strict=True))
    }
