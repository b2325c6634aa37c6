"""A job and its evaluation, as the content of result.json."""

import math
import platform
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

import runner
from runner.config.keys import flatten
from runner.config.passed import to_pass_again
from runner.config.schema import JobConfig
from runner.config.study import as_study
from runner.core import Findings
from runner.data.dataset import Dataset
from runner.data.options import IN_MEMORY
from runner.diagnostics.wanted import Diagnosis
from runner.inference.evaluation import Evaluation, Nested
from runner.job import Job
from runner.output.results import diagnostics, schema
from runner.output.results.models import describe_models
from runner.output.results.schema import plain
from runner.output.results.tables import carried_columns
from runner.output.results.text import command_line, shortened
from runner.splits.plan import Plan

MIN_TEST_ROWS = 5  # of a class; a model that finds half of its rows misses all five 3% of the time
_LIBRARIES = {"scikit-learn": "sklearn", "numpy": "numpy", "scipy": "scipy", "pandas": "pandas"}


def describe_job(job: Job) -> schema.Setup:
    dataset, plan, models = job.dataset, job.plan, describe_models(job)
    study = plain(as_study(job.config))
    sweep = {"keys": job.config.sweep_keys, "jobs": job.config.sweep_size}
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
            "forward": plan.forward,
            "sizes": _sizes(plan),
        },
        "model": _name(models[0]),
        "models": models,
        "select": job.config.select,
        "notices": [schema.Notice.of(notice) for notice in job.notices],
        "versions": dict(versions()),
        "study": study,
        "command": _command(job.config, study),
        "sweep": sweep if job.config.sweep_keys else None,
    }
    return schema.Setup.model_validate(fields)


def summarize(job: Job, findings: Findings, diagnosis: Diagnosis) -> schema.Summary:
    evaluation = findings.evaluation
    setup, candidates = describe_job(job), _candidates(job, evaluation)
    models = [
        dict(model) | {"best": found.best, "difference": found.difference}
        for model, found in zip(setup.models, evaluation.by_model, strict=True)
    ]
    sample = () if evaluation.training is None else job.plan.training_sample.values()
    fields = {
        "model": _name(setup.models[job.grid.models[evaluation.best]]),
        "models": models,
        "engine": findings.predictions.engine,
        "metrics": _metrics(job, evaluation),
        "best": candidates[evaluation.best],
        "best_index": evaluation.best,
        "level_with_best": evaluation.level_with_best,
        "test": findings.test_scores or None,
        "corrected": evaluation.corrected or None,
        "baseline": evaluation.baseline or None,
        "against_baseline": evaluation.against_baseline,
        **(_nested(evaluation.nested) if evaluation.nested else {}),
        "training": evaluation.training,
        "training_scores": evaluation.training_scores or None,
        "training_rows": sum(map(len, sample)) or None,
        "never_found": _never_found(job, findings),
        "threshold": _threshold(findings),
        "subgroups": findings.subgroups or None,
        "final": job.config.final,
        "carried": list(carried_columns(job.dataset).values()),
        "candidates": candidates,
    }
    return schema.Summary.model_validate(dict(setup) | fields | diagnostics.fields(diagnosis))


@cache
def versions() -> dict[str, str]:
    found = {name: import_module(module).__version__ for name, module in _LIBRARIES.items()}
    return {"cv-runner": runner.__version__, "python": platform.python_version()} | found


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
        **_counts(dataset, slice(None), ""),
        **(_counts(dataset, job.plan.test, "test_") if len(job.plan.test) else {}),
    }


def _counts(dataset: Dataset, rows: slice | np.ndarray, prefix: str) -> dict[str, Any]:
    counts = {}
    if dataset.groups is not None:
        counts[f"{prefix}groups"] = np.count_nonzero(np.bincount(dataset.groups[rows]))
    if dataset.positive is not None:
        counts[f"{prefix}events"] = np.count_nonzero(dataset.y[rows] == dataset.positive)
    return counts


def _threshold(findings: Findings) -> schema.Threshold | None:
    if (cut := findings.thresholded) is None:
        return None
    return schema.Threshold(
        value=cut.thresholds[findings.evaluation.best],
        tuned=cut.tuned_for is not None,
        metric=cut.tuned_for.name if cut.tuned_for else None,
        on_probability=bool(cut.on_probability[findings.evaluation.best]),
    )


def _name(model: schema.ModelInfo) -> schema.ModelName:
    return schema.ModelName(name=model.name, estimator=model.estimator)


def _sizes(plan: Plan) -> list[int] | None:
    single = len(plan.main) == 1
    return [plan.splits.train_sizes[0], len(plan.splits.held_out(0))] if single else None


def _never_found(job: Job, findings: Findings) -> list[schema.NeverFound]:
    """By the held-out rows, else by the test rows where they are enough to say so."""
    dataset, plan = job.dataset, job.plan
    if dataset.classes is None:
        return []
    rows, size = plan.held_out, len(dataset.classes)
    y_pred = findings.predictions.values[: len(rows), findings.evaluation.best]
    parts = [("validation", rows, y_pred, 1)]
    if findings.tested is not None:
        parts.append(("test", plan.test, findings.tested.values[:, 0], MIN_TEST_ROWS))
    for part, rows, y_pred, enough in parts:
        found = np.bincount(y_pred[y_pred == dataset.y[rows]], minlength=size)
        is_scored = np.bincount(rows, minlength=len(dataset)) > 0  # once, however often repeated
        counts = np.bincount(dataset.y[is_scored], minlength=size)
        if len(missed := np.flatnonzero((found == 0) & (counts >= enough))):
            return [
                schema.NeverFound(name=dataset.class_names[code], part=part, rows=counts[code])
                for code in missed
            ]
    return []


def _count_splits(plan: Plan) -> int | None:
    """None where leave-p-out has more splits than a JSON reader can count."""
    if plan.leave_p is None:
        return len(plan.main)
    rows, p = len(plan.train), plan.leave_p
    count = math.comb(rows, min(p, rows - p, 64))  # past 64 it is too large in any case
    return count if count < 2**63 else None


def _command(config: JobConfig, study: dict[str, Any]) -> str | None:
    if config.output_dir is None:
        return None
    file = shortened(config.output_dir / "config.yaml")
    in_memory = config.dataset.name == IN_MEMORY and config.dataset.path is None
    if keywords := ["data"] * in_memory + to_pass_again(flatten(study)):
        return f"runner.run({file!r}, {', '.join(f'{name}={name}' for name in keywords)})"
    return command_line(["python", "-m", "runner", file])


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

    grid, folds = job.grid, _count_splits(job.plan)
    return [
        {
            "model": grid.names[model],
            "folds": folds if evaluation.folds_run is None else int(evaluation.folds_run[index]),
            "params": plain(params),
            "scores": {name: entry(scores, index) for name, scores in evaluation.scores.items()},
        }
        for index, (model, params) in enumerate(zip(grid.models, grid.params, strict=True))
    ]


def _nested(nested: Nested) -> dict[str, Any]:
    scores = {
        name: schema.NestedMean(
            mean=one.value, std=nested.std[name], low=one.low, high=one.high, method=one.method
        )
        for name, one in nested.scores.items()
    }
    folds = [
        schema.NestedFold(
            choice=choice,
            scores={name: outer[fold] for name, outer in nested.outer.items()},
            inner=nested.inner[fold].tolist(),
        )
        for fold, choice in enumerate(nested.choices)
    ]
    return {"nested": scores, "nested_folds": folds}
