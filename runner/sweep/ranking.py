"""Ranking finished jobs on cross-validation alone. The ranking is what sweep.json holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from runner.inference.compare import compare
from runner.messages import InputError
from runner.output.results.record import JobRecord
from runner.output.results.schema import FORMAT, Difference, Summary
from runner.output.results.text import shortened
from runner.output.store.folder import RESULT, load

SWEEP = "sweep.json"


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a job ended: small enough to pass between processes. A failed job has no summary."""

    name: str
    directory: Path | None = None
    summary: Summary | None = None
    evidence: dict[str, np.ndarray] | None = None
    error: str | None = None

    @classmethod
    def of(cls, name: str, result: JobRecord) -> "Outcome":
        return cls(name, result.directory, result.info, result.evidence)


def rank_jobs(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Group the jobs that can be paired, and rank each group. Test scores take no part."""
    jobs = [_entry(outcome) for outcome in outcomes]
    alike = defaultdict(list)
    for index, outcome in enumerate(outcomes):
        if outcome.summary is not None:
            alike[tuple(_grounds(outcome.summary).values())].append(index)
    groups = [_rank_group(members, outcomes, jobs) for members in alike.values()]
    return {"format": FORMAT, "jobs": jobs, "groups": groups}


def compare_folders(directories: Iterable[str | Path]) -> dict[str, Any]:
    """Rank the jobs in these folders, refusing any that cannot be paired with the others."""
    folders = [folder for path in directories for folder in _jobs_in(Path(path).expanduser())]
    results = [load(folder) for folder in dict.fromkeys(folder.resolve() for folder in folders)]
    if len(results) < 2:
        raise InputError("compare needs at least two jobs. Name their folders, or a sweep's.")
    outcomes = [Outcome.of(shortened(each.directory), each) for each in results if each.directory]
    first = _grounds(results[0].info)
    for outcome, result in zip(outcomes, results, strict=True):
        for (what, cure), value in _grounds(result.info).items():
            if value != first[what, cure]:
                raise InputError(
                    f"{outcomes[0].name} and {outcome.name} cannot be paired: they have "
                    f"different {what}. Run both with the same {cure}."
                )
    return rank_jobs(outcomes)


def _jobs_in(path: Path) -> list[Path]:
    inner = [] if (path / RESULT).exists() else [file.parent for file in path.glob(f"*/{RESULT}")]
    return sorted(inner, key=lambda folder: (len(folder.name), folder.name)) or [path]


def _grounds(summary: Summary) -> dict[tuple[str, str], Any]:
    """What paired jobs must share, each with the settings that decide it."""
    dataset, splits = summary.dataset, summary.splits
    return {
        ("data", "file, target and group"): (dataset.origin, summary.task),
        ("splits", "split, cv and seed"): (splits.fingerprint, splits.leave_p),
        ("metrics", "scoring"): summary.metric.name,
        ("positive classes", "dataset.positive"): dataset.positive,
    }


def _entry(outcome: Outcome) -> dict[str, Any]:
    summary = outcome.summary
    entry = {
        "name": outcome.name,
        "directory": outcome.directory and str(outcome.directory),
        "status": "failed" if summary is None else "finished",
        "error": (outcome.error or "no result") if summary is None else None,
        **dict.fromkeys(("metric", "params", "cv", "test", "mlflow", "rank", "difference")),
        "leader": False,
    }
    if summary is None:
        return entry
    metric = summary.metric.name
    test = (summary.test or {}).get(metric)
    return entry | {
        "metric": metric,
        "params": summary.best.params,
        "cv": summary.cv.model_dump(),
        "test": test and test.model_dump(),
        "mlflow": summary.mlflow and summary.mlflow.model_dump(),
    }


def _rank_group(
    members: list[int], outcomes: Sequence[Outcome], jobs: list[dict[str, Any]]
) -> dict[str, Any]:
    """Describe the group, and note each member's place in `jobs`."""
    summary: Any = outcomes[members[0]].summary
    metric = summary.metric
    group = {
        "dataset": summary.dataset.name,
        "splits": summary.splits.description,
        "metric": metric.name,
        "greater_is_better": metric.greater_is_better,
    }
    if len(members) == 1:
        return group | {"leader": None, "jobs": members, "method": None}
    comparison = compare([outcomes[index].evidence or {} for index in members])
    leader, sign = members[comparison.leader], -1 if metric.greater_is_better else 1
    order = sorted(members, key=lambda i: (i != leader, sign * (jobs[i]["cv"]["mean"] or 0)))
    for index, found in zip(members, comparison.differences, strict=True):
        jobs[index] |= {
            "rank": order.index(index) + 1,
            "leader": index == leader,
            "difference": found and Difference.model_validate(found).model_dump(),
        }
    return group | {"leader": leader, "jobs": order, "method": comparison.method}
