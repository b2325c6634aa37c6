"""The tables that close a sweep or a comparison."""

from collections import defaultdict
from typing import Any

from runner.output.results import text
from runner.output.results.schema import Difference, FoldMean
from runner.output.results.text import blocks, clipped, field, interval, number, table


def format_ranking(ranking: dict[str, Any]) -> str:
    jobs, groups = ranking["jobs"], ranking["groups"]
    alone: dict[str, list[Any]] = defaultdict(list)
    for group in groups:
        if group["leader"] is None:
            alone[group["metric"]] += [jobs[index] for index in group["jobs"]]
    return blocks(
        *(_ranked(group, jobs) for group in groups if group["leader"] is not None),
        *(_side_by_side(metric, members, len(groups)) for metric, members in alone.items()),
        [line for job in jobs if job["error"] for line in _failure(job)],
    )


def _ranked(group: dict[str, Any], jobs: list[dict[str, Any]]) -> list[str]:
    members = [jobs[index] for index in group["jobs"]]
    spec = text.precision(FoldMean(**members[0]["cv"]))
    differences = [Difference(**job["difference"]) for job in members[1:]]
    columns = _job_columns(group["metric"], members, spec) | {
        "from leader": ["leader", *(number(each.value, f"+{spec}") for each in differences)],
        "95% interval": ["", *(interval(each, f"+{spec}") for each in differences)],
        "p (Holm)": ["", *(number(each.p, ".3f") for each in differences)],
    }
    title = f"by cross-validation alone, on {group['dataset']}; {group['splits']}"
    return field("Ranked", title) + table(columns, left=("job", "winner"))


def _side_by_side(metric: str, members: list[dict[str, Any]], groups: int) -> list[str]:
    spec = text.precision(FoldMean(**members[0]["cv"]))
    columns = _job_columns(metric, members, spec)
    test = columns.pop("test")
    columns |= {
        "95% interval": [interval(FoldMean(**job["cv"]), spec) for job in members],
        "test": test,
    }
    title = "no other job has the same data, splits and metric, so none of these leads"
    return (field("Unranked", title) if groups > 1 else []) + table(columns, left=("job", "winner"))


def _job_columns(metric: str, members: list[dict[str, Any]], spec: str) -> dict[str, Any]:
    return {
        "job": [clipped(job["name"], 60) for job in members],
        "winner": [clipped(text.setting(job["params"])) for job in members],
        f"cv {metric}": [number(job["cv"]["mean"], spec) for job in members],
        "test": [number(job["test"] and job["test"]["value"], spec) for job in members],
    }


def _failure(job: dict[str, Any]) -> list[str]:
    return field("Failed", f"{job['name']}: {clipped(' '.join(job['error'].split()), 400)}")
