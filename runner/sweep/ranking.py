"""Ranking finished jobs on cross-validation alone. The ranking is what sweep.json holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from runner.inference.compare import compare, corrected_over
from runner.messages import InputError, public_text
from runner.output.results.decisions import prices
from runner.output.results.ranking import Group, RankedJob, Ranking
from runner.output.results.record import JobRecord
from runner.output.results.schema import Difference, Estimate, Summary
from runner.output.results.text import shortened
from runner.output.store.files import RESULT
from runner.output.store.folder import load


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a job ended: small enough to pass between processes. A failed job has no summary."""

    name: str
    directory: Path | None = None
    summary: Summary | None = None
    evidence: dict[str, np.ndarray] | None = None
    error: str | None = None
    read_back: bool = False
    number: int = 0  # in its sweep
    tracked: bool = True  # all that was meant for MLflow got there

    @classmethod
    def of(cls, name: str, result: JobRecord, **more: Any) -> "Outcome":
        summary, evidence = result.info, result.evidence
        return cls(name, result.directory, summary, evidence, read_back=result.read_back, **more)


def rank_jobs(outcomes: Sequence[Outcome]) -> Ranking:
    """Group the jobs that can be paired, and rank each group.

    Test scores take no part, and only a leader's is given: the best of several would be too good.
    """
    jobs = [_entry(outcome) for outcome in outcomes]
    alike = defaultdict(list)
    for index, outcome in enumerate(outcomes):
        if outcome.summary is not None:
            alike[tuple(_grounds(outcome.summary).values())].append(index)
    groups = [_rank_group(members, outcomes, jobs) for members in alike.values()]
    return Ranking(jobs=jobs, groups=groups)


def compare_folders(directories: Iterable[str | Path]) -> Ranking:
    """Rank the jobs in these folders, refusing any that cannot be paired with the others."""
    folders = [folder for path in directories for folder in _jobs_in(Path(path).expanduser())]
    folders = list(dict.fromkeys(folder.resolve() for folder in folders))
    outcomes = [_stored(folder) for folder in folders]
    found = [(each.name, _grounds(each.summary)) for each in outcomes if each.summary]
    if len(found) < 2:
        errors = (each.error for each in outcomes if each.error)
        few = "compare needs at least two jobs. Name their folders, or a sweep's."
        raise InputError(next(errors, few))
    first_name, first = found[0]
    for name, grounds in found:
        for (what, cure), value in grounds.items():
            if value != first[what, cure]:
                raise InputError(
                    f"{first_name} and {name} cannot be paired: they have "
                    f"different {what}. Run both with the same {cure}."
                )
    return rank_jobs(outcomes)


def _stored(folder: Path) -> Outcome:
    """A damaged job gets its message, and does not stop the others."""
    try:
        return Outcome.of(shortened(folder), load(folder))
    except InputError as error:
        if not folder.is_dir():
            raise
        return Outcome(shortened(folder), folder, error=error.args[0])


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
        ("prices", "cost.fn and cost.fp"): summary.metric.name == "cost" and prices(summary),
    }


def _entry(outcome: Outcome) -> RankedJob:
    directory = str(outcome.directory) if outcome.directory else None
    job = partial(RankedJob, name=outcome.name, directory=directory)
    if (summary := outcome.summary) is None:
        error = outcome.error or "no result"
        return job(status="failed", error=error, public_error=public_text(error))
    return job(
        status="finished",
        metric=summary.metric.name,
        model=summary.model.name if summary.has_several_models else None,
        params=summary.best.params,
        cv=summary.cv,
        test=(summary.test or {}).get(summary.metric.name),
        mlflow=summary.mlflow,
    )


def _rank_group(members: list[int], outcomes: Sequence[Outcome], jobs: list[RankedJob]) -> Group:
    """Describe the group, and note each member's place in `jobs`."""
    summaries = [summary for index in members if (summary := outcomes[index].summary)]
    first, metric = summaries[0], summaries[0].metric
    group = Group(
        dataset=first.dataset.name,
        splits=first.splits.description,
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        candidates=sum(len(each.candidates) for each in summaries),
        jobs=members,
    )
    if len(members) == 1:
        return group
    statistics = [outcomes[index].evidence or {} for index in members]
    comparison = compare(statistics)
    leader = members[comparison.leader]
    differences = dict(zip(members, comparison.differences, strict=True))
    behind = {i: -metric.sign * of.value if of else -np.inf for i, of in differences.items()}
    order = sorted(members, key=lambda index: (np.isnan(behind[index]), behind[index]))
    for rank, index in enumerate(order, 1):
        jobs[index] = jobs[index].replace(
            rank=rank,
            leader=index == leader,
            test=jobs[index].test if index == leader else None,
            difference=differences[index] and Difference.model_validate(differences[index]),
        )
    return group.replace(
        leader=leader,
        jobs=order,
        tied=[index for index in order if behind[index] == 0],
        method=comparison.method,
        corrected=_corrected(statistics, comparison.leader, summaries[comparison.leader]),
    )


def _corrected(statistics: list[dict[str, np.ndarray]], leader: int, summary: Summary) -> Estimate:
    """The interval is the job's own, with its worse end moved as far as the score is."""
    value, metric = corrected_over(statistics, leader), summary.metric
    own = (summary.corrected or {}).get(metric.name, summary.cv)
    if own.value is None or own.low is None or own.high is None:
        return Estimate(value=value, method=metric.method)
    ends = own.low + min(value - own.value, 0), own.high + max(value - own.value, 0)
    value, low, high = np.clip([value, *ends], *statistics[leader].get("range", (-np.inf, np.inf)))
    method = f"bootstrap bias correction over all jobs; {metric.method}"
    return Estimate(value=value, low=low, high=high, method=method)
