"""The HTML pages: a job's report, a sweep's, and a Result in a notebook."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from runner.config.study import study_text
from runner.output.report import colours, diagram, drawing, errors, plots
from runner.output.report.curves import Curves, curves_of
from runner.output.report.methods import methods
from runner.output.results import decisions, diagnostics, glossary, text, verdict, words
from runner.output.results.overfitting import fit
from runner.output.results.ranking import Ranking
from runner.output.results.record import JobRecord
from runner.output.results.schema import Column, Estimate, Score, Summary

MAX_OVERLAYS = 6
MAX_CANDIDATES = 25


def job_page(result: JobRecord) -> str:
    """One self-contained page, without scripts and without any feature's values."""
    summary, found = result.info, errors.errors_of(result)
    return _render(
        "job.html",
        summary=summary,
        charts=plots.charts(plots.drawings(result, found)),
        strips=diagram.strips_of(result),
        classified=found if isinstance(found, errors.Classified) else None,
        source=errors.source_of(result),
        leaders=words.best_first(summary)[:MAX_CANDIDATES],
        columns=_columns(summary),
        methods=methods(summary),
        study=study_text(summary.study),
    )


def notebook_html(result: JobRecord) -> str:
    """The verdict and the scores, as a fragment whose styles touch nothing around it."""
    charts = plots.charts(plots.score_drawings(result))
    return _render("notebook.html", summary=result.info, charts=charts, read_back=result.read_back)


def sweep_page(ranking: Ranking, summaries: Sequence[Summary | None]) -> str:
    """`summaries` follow the ranking's jobs, with None for one that failed."""
    order = [index for group in ranking.groups for index in group.jobs]
    finished = [(ranking.names[i], summary) for i in order if (summary := summaries[i])]
    return _render(
        "sweep.html",
        ranking=ranking,
        names=ranking.names,
        summaries=summaries,
        links=[_link(job.directory) for job in ranking.jobs],
        charts=plots.charts(_overlays(finished)),
        notices=_notices(finished),
    )


def _link(directory: str | None) -> str | None:
    if directory is None or not Path(directory, "report.html").exists():
        return None
    return f"{Path(directory).name}/report.html"


def _notices(jobs: list[tuple[str, Summary]]) -> dict[str, list[str]]:
    """Each message once, with the jobs that it concerns."""
    concerned = defaultdict(list)
    for name, summary in jobs:
        for notice in summary.notices:
            concerned[words.public(notice)].append(name)
    return concerned


def _overlays(jobs: list[tuple[str, Summary]]) -> dict[str, plots.Drawing]:
    """By title, a plot for the curves that share their data, target, metric and axis."""
    alike = defaultdict(list)
    for name, summary in jobs:
        data = f"{words.label(summary.dataset.name)} ({words.label(summary.dataset.target)})"
        for model in summary.models:
            if found := curves_of(summary, model):
                title = f"{name}: {words.label(model.name)}" if summary.has_several_models else name
                key = (data, glossary.metric_name(summary), found.axis)
                alike[key].append(replace(found.curves[0], name=title))
    return {
        f"{words.capital(metric)} against {axis} on {data}": partial(
            drawing.overlay, found=Curves(axis, curves), metric=metric
        )
        for (data, metric, axis), curves in list(alike.items())[:MAX_OVERLAYS]
    }


def _columns(summary: Summary) -> dict[tuple[str, str | None], list[Column]]:
    """By role and reason, from the target to those left out; those with missing values first."""
    alike = defaultdict(list)
    for column in sorted(summary.dataset.columns, key=lambda column: not column.missing):
        alike[column.role, column.reason].append(column)
    places = {"target": -1, "id": 1, "unused": 1}
    return dict(sorted(alike.items(), key=lambda item: places.get(item[0][0], 0)))


def _places(score: Score, among: Iterable[Score]) -> list[float]:
    """An interval's start, value and end as percentages of the scale that holds them all."""
    ends = [end for one in among for end in (one.low, one.value, one.high) if end is not None]
    low, width = min(ends), max(ends) - min(ends)
    points = [
        (score.value or 0) if end is None else end for end in (score.low, score.value, score.high)
    ]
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
        words=words,
        verdict=verdict,
        text=text,
        glossary=glossary,
        decisions=decisions,
        diagnostics=diagnostics,
        fit_of=fit,
        places=_places,
        PARTS=diagram.PARTS,
        THEME=colours.THEME,
        ZERO=Estimate(value=0),
        UNDEFINED=Estimate(value=None),
    )
    environment.filters.update(
        label=words.label,
        harmless=text.harmless,
        number=text.number,
        score=text.score,
        themed=colours.themed,
    )
    return environment
