"""The tables that close a sweep or a comparison."""

from typing import Any

from runner.output.results import text
from runner.output.results.ranking import Group, Ranking
from runner.output.results.text import blocks, clipped, field, interval, number, score, table


def format_ranking(ranking: Ranking) -> str:
    return blocks(*ranking_tables(ranking), *conclusions(ranking))


def ranking_tables(ranking: Ranking) -> list[list[str]]:
    failures = [
        f"{job.name}: {clipped(' '.join(job.error.split()), 400)}"
        for job in ranking.jobs
        if job.error
    ]
    return [
        *(_ranked(ranking, group) for group in ranking.ranked),
        *(_unranked(ranking, metric, jobs) for (_, metric), jobs in ranking.unranked.items()),
        [line for failure in failures for line in field("Failed", failure)],
    ]


def conclusions(ranking: Ranking) -> list[list[str]]:
    return [field("", ranking.conclusion(group), margin=0) for group in ranking.ranked]


def _ranked(ranking: Ranking, group: Group) -> list[str]:
    signed = f"+{ranking.precision(group.jobs)}"
    others = ranking.differences(group)
    behind = [
        "tie" if index in group.tied else score(each.value if each else None, signed)
        for index, each in zip(group.jobs[1:], others, strict=True)
    ]
    columns = _job_columns(ranking, group.metric, group.jobs) | {
        "from leader": ["leader", *behind],
        "95% interval": ["", *(interval(each, signed) for each in others)],
        "p (adj.)": ["", *(number(each.p if each else None, ".3f") for each in others)],
    }
    title = f"by cross-validation alone, on {group.dataset}; {group.splits}"
    return field("Ranked", title) + table(columns, left=("job", "winner"))


def _unranked(ranking: Ranking, metric: str, jobs: list[int]) -> list[str]:
    spec, tests = ranking.precision(jobs), ranking.shown_tests()
    columns = _job_columns(ranking, metric, jobs) | {
        "95% interval": [interval(ranking.jobs[index].cv, spec) for index in jobs],
        "test": [score(tests[index].value, spec) if index in tests else "" for index in jobs],
    }
    title = "no other job has the same data, splits and metric, so none of these leads"
    if not tests.keys() & jobs:
        title += "; any test scores are left to each job's own record"
    heading = field("Unranked", title) if ranking.groups[1:] else []
    return heading + table(columns, left=("job", "winner"))


def _job_columns(ranking: Ranking, metric: str, indices: list[int]) -> dict[str, Any]:
    jobs, spec = [ranking.jobs[index] for index in indices], ranking.precision(indices)
    winners = [f"{job.model or ''} {text.setting(job.params or {})}".strip() for job in jobs]
    return {
        "job": [ranking.names[index] for index in indices],
        "winner": text.distinct(winners, 40),
        f"cv {metric}": [score(job.cv.mean if job.cv else None, spec) for job in jobs],
    }
