"""The HTML pages: a job's report, a sweep's, and a JobRecord in a notebook."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from runner.config.study import study_text
from runner.output.report import diagram, drawing, errors, plots
from runner.output.report.curves import Curves, curves_of
from runner.output.report.methods import methods
from runner.output.results import text, verdict, words
from runner.output.results.record import JobRecord
from runner.output.results.schema import Column, Summary
from runner.output.results.words import Score

MAX_OVERLAYS = 6


def job_page(result: JobRecord) -> str:
    """One self-contained page, without scripts and without any feature's values."""
    summary, found = result.info, errors.errors_of(result)
    return _render(
        "job.html",
        summary=summary,
        charts=plots.charts(plots.drawings(result, found)),
        strips=diagram.strips_of(result),
        mistakes=found if isinstance(found, errors.Mistakes) else None,
        source=errors.source_of(result),
        leaders=_leaders(summary),
        columns=_columns(summary),
        methods=methods(summary),
        study=study_text(summary.study),
    )


def notebook_html(result: JobRecord) -> str:
    """The verdict and the scores, as a fragment whose styles touch nothing around it."""
    charts = plots.charts(plots.score_drawings(result))
    return _render("notebook.html", summary=result.info, charts=charts)


def sweep_page(ranking: dict[str, Any], results: Iterable[JobRecord | None]) -> str:
    """`results` follow the ranking's jobs, with None for one that failed."""
    jobs = [
        job | {"summary": result and result.info, "link": result and _link(result.directory)}
        for job, result in zip(ranking["jobs"], results, strict=True)
    ]
    groups = [group | {"jobs": [jobs[i] for i in group["jobs"]]} for group in ranking["groups"]]
    ranked = [group for group in groups if group["leader"] is not None]
    alone: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for group in groups:
        if group["leader"] is None:
            alone[group["dataset"], group["metric"]] += group["jobs"]
    charts = plots.charts(_overlays([job for group in groups for job in group["jobs"]]))
    return _render(
        "sweep.html", jobs=jobs, ranked=ranked, alone=alone, charts=charts, notices=_notices(jobs)
    )


def _link(directory: Path | None) -> str | None:
    if directory is None or not (directory / "report.html").exists():
        return None
    return f"{directory.name}/report.html"


def _notices(jobs: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Each message once, with the jobs that it concerns."""
    concerned = defaultdict(list)
    for job in jobs:
        for notice in job["summary"].notices if job["summary"] else ():
            concerned[notice.message].append(words.label(job["name"]))
    return concerned


def _overlays(jobs: list[dict[str, Any]]) -> dict[str, plots.Drawing]:
    """By title, a plot for the jobs that share their data, their metric and an axis."""
    alike = defaultdict(list)
    for job in jobs:
        if found := curves_of(summary := job["summary"]):
            key = (words.label(summary.dataset.name), words.metric_name(summary), found.axis)
            alike[key].append(replace(found.curves[0], name=words.label(job["name"], 80)))
    return {
        f"{words.capital(metric)} against {axis} on {data}": partial(
            drawing.overlay, found=Curves(axis, curves), metric=metric
        )
        for (data, metric, axis), curves in list(alike.items())[:MAX_OVERLAYS]
    }


def _leaders(summary: Summary, limit: int = 25) -> list[int]:
    """The winner, then the best of the other candidates."""
    metric, best = summary.metric, summary.best_index
    sign = -1 if metric.greater_is_better else 1
    means = [entry.scores[metric.name].mean for entry in summary.candidates]
    return sorted(range(len(means)), key=lambda i: (i != best, sign * (means[i] or 0)))[:limit]


def _columns(summary: Summary) -> dict[tuple[str, str | None], list[Column]]:
    """By role and reason, from the target to those left out; those that have gaps first."""
    alike = defaultdict(list)
    for column in sorted(summary.dataset.columns, key=lambda column: not column.missing):
        alike[column.role, column.reason].append(column)
    places = {"target": -1, "id": 1, "unused": 1}
    return dict(sorted(alike.items(), key=lambda item: places.get(item[0][0], 0)))


def _places(score: Score, among: Iterable[Score]) -> list[float]:
    """An interval's start, value and end as percentages of the scale that holds them all."""
    ends = [end for one in among for end in (*one.ends, one.value)]
    low, width = min(ends), max(ends) - min(ends)
    points = (score.ends[0], score.value, score.ends[1])
    return [round(100 * (point - low) / width, 1) if width else 50 for point in points]


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("runner.output.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        words=words, verdict=verdict, text=text, places=_places, PARTS=diagram.PARTS
    )
    environment.filters.update(
        label=words.label, harmless=text.harmless, number=text.number, score=words.score
    )
    return environment
