"""A job and its evaluation, as the content of result.json."""

import math
import platform
import shlex
from collections.abc import Mapping
from functools import cache
from importlib import import_module, metadata
from typing import Any

import numpy as np

from runner.config.study import as_study
from runner.data.options import IN_MEMORY
from runner.inference.evaluation import Estimate, Evaluation, Nested
from runner.job import Job
from runner.output.results import schema
from runner.output.results.text import shortened
from runner.splits.plan import Plan

_LIBRARIES = {"scikit-learn": "sklearn", "numpy": "numpy", "scipy": "scipy", "pandas": "pandas"}


def describe_job(job: Job) -> schema.Setup:
    dataset, plan = job.dataset, job.plan
    fields = {
        "task": dataset.task,
        "dataset": _dataset(job),
        "rows": {"total": len(dataset), "train": len(plan.train), "test": len(plan.test)},
        "features": [str(name) for name in dataset.features.columns.tolist()],
        "n_splits": _count_splits(plan),
        "splits": {
            "strategy": plan.strategy,
            "description": plan.description,
            "fingerprint": plan.fingerprint,
            "scored": len(plan.main),
            "leave_p": plan.leave_p,
        },
        "model": {"name": job.grid.name, "estimator": type(job.grid.estimator).__name__},
        "select": job.config.select,
        "notices": [schema.Notice.of(notice) for notice in job.notices],
        "versions": dict(versions()),
        "study": plain(as_study(job.config)),
        "command": _command(job),
    }
    return schema.Setup.model_validate(fields)


def summarize(
    job: Job, engine: str, evaluation: Evaluation, test: Mapping[str, Estimate] | None
) -> schema.Summary:
    candidates = _candidates(job, evaluation)
    fields = {
        "engine": engine,
        "metrics": _metrics(job, evaluation),
        "best": candidates[evaluation.best],
        "best_index": evaluation.best,
        "level_with_best": evaluation.level_with_best,
        "test": test or None,
        "corrected": evaluation.corrected or None,
        "baseline": evaluation.baseline or None,
        "against_baseline": evaluation.against_baseline,
        "nested": evaluation.nested and _nested(evaluation.nested),
        "nested_folds": evaluation.nested and _nested_folds(evaluation.nested),
        "training": evaluation.training,
        "candidates": candidates,
    }
    return schema.Summary.model_validate(dict(describe_job(job)) | fields)


@cache
def versions() -> dict[str, str]:
    found = {name: import_module(module).__version__ for name, module in _LIBRARIES.items()}
    try:
        own = metadata.version("cv-runner")
    except metadata.PackageNotFoundError:
        own = "source checkout"
    return {"cv-runner": own, "python": platform.python_version()} | found


def plain(value: Any) -> Any:
    """The value in the types that strict JSON has; what has no such form becomes text."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value)


def _dataset(job: Job) -> dict[str, Any]:
    dataset = job.dataset
    classes = plain(dataset.classes)
    return {
        "name": dataset.name,
        "digest": dataset.digest,
        "origin": dataset.origin,
        "target": dataset.target,
        "classes": classes,
        "class_names": classes and list(dataset.class_names),
        "positive": None if dataset.positive is None else classes[dataset.positive],
        "grouped_by": dataset.grouped_by,
        "columns": dataset.columns,
        "reading": dataset.reading,
    }


def _count_splits(plan: Plan) -> int | None:
    """None where leave-p-out has more splits than a JSON reader can count."""
    if plan.leave_p is None:
        return len(plan.main)
    rows, p = len(plan.train), plan.leave_p
    count = math.comb(rows, min(p, rows - p, 64))  # past 64 it is too large in any case
    return count if count < 2**63 else None


def _command(job: Job) -> str | None:
    if job.config.output_dir is None:
        return None
    study = shortened(job.config.output_dir / "config.yaml")
    if job.config.dataset.name == IN_MEMORY and job.config.dataset.path is None:
        return f"runner.run({study!r}, data=data)"
    return f"python -m runner {shlex.quote(study)}"


def _metrics(job: Job, evaluation: Evaluation) -> list[dict[str, Any]]:
    return [
        {
            "name": metric.name,
            "greater_is_better": metric.greater_is_better,
            "pooled": evaluation.scores[metric.name].pooled,
            "method": evaluation.scores[metric.name].method,
        }
        for metric in job.metrics
    ]


def _candidates(job: Job, evaluation: Evaluation) -> list[dict[str, Any]]:
    def entry(scores: Any, candidate: int) -> dict[str, float | None]:
        columns = {"mean": scores.mean, "std": scores.std, "low": scores.low, "high": scores.high}
        return {key: None if of is None else of[candidate] for key, of in columns.items()}

    return [
        {
            "params": plain(params),
            "scores": {name: entry(scores, index) for name, scores in evaluation.scores.items()},
        }
        for index, params in enumerate(job.grid.params)
    ]


def _nested(nested: Nested) -> dict[str, schema.NestedMean]:
    return {
        name: schema.NestedMean(
            mean=one.value, std=nested.std[name], low=one.low, high=one.high, method=one.method
        )
        for name, one in nested.scores.items()
    }


def _nested_folds(nested: Nested) -> list[schema.NestedFold]:
    return [
        schema.NestedFold(
            choice=choice,
            scores={name: scores[fold] for name, scores in nested.outer.items()},
            inner=nested.inner[fold].tolist(),
        )
        for fold, choice in enumerate(nested.choices)
    ]
