"""A finished job, on one screen."""

from collections.abc import Collection, Sequence
from pathlib import Path

from runner.output.results import decisions, overfitting, text, verdict, words
from runner.output.results.record import JobRecord
from runner.output.results.schema import Estimate, MlflowRun, Setup, Summary
from runner.output.results.text import blocks, clipped, counted, field, shortened, some, table
from runner.output.terminal import candidates, subgroups
from runner.output.terminal.diagnostics import diagnostic_lines

MAX_LISTED = 8  # values or stretches of values in a sentence
_LATE_NOTICES = ("no_report", "not_tracked")  # these arise after the scores have been shown
_TITLES = {
    "baseline": "Baseline",  # beside the score that shares its splits
    "cv": "Cross-validation",
    "corrected": "Bias-corrected",
    "nested": "Nested",
    "test": "Test",
}
_SIDES = {
    "overfitting": "; on the side of overfitting",
    "underfitting": "; on the side of underfitting",
    "neither": "; no clear over- or underfitting",
    None: "",
}


def format_result(result: JobRecord, show: Collection[str] | None = None) -> str:
    """The scores. `show` may hold "all" and "folds"; by default it is the job's own setting."""
    summary = result.info
    if show is None:
        show = summary.study.get("show") or ()
    shown = candidates.shown_candidates(summary, everything="all" in show)
    several = summary.has_several_models
    names = f"{len(summary.models)} models" if several else summary.model.name
    size = f"{names}, {counted(len(summary.candidates), 'candidate')}"
    engine = [] if several else [summary.engine]
    stored = "This result was read from its folder; nothing was fitted now."
    return blocks(
        field("Stored", stored if result.read_back else ""),
        setting_lines(summary) + field("Model", "; ".join([size, *distances(summary), *engine])),
        candidates.candidate_lines(summary, shown) if "all" in show or not several else [],
        candidates.model_lines(summary) if several else [],
        *(candidates.fold_tables(result, shown) if "folds" in show else ()),
        subgroups.group_lines(result, everything=bool(show)),
        _winner(summary) + _decisions(summary) + _fit(summary),
        _estimates(summary),
        *subgroups.subgroup_tables(summary, everything="all" in show),
        diagnostic_lines(summary),
        notice_lines(summary, late=False),
    )


def format_ending(result: JobRecord) -> str:
    """Where the results are, and the closing sentence."""
    lines = notice_lines(result.info, late=True) + locations(result.directory, result.info.mlflow)
    return blocks(lines, [format_conclusion(result)])


def locations(
    directory: Path | None, run: MlflowRun | None, links: Sequence[str] = ()
) -> list[str]:
    """Never wrapped, so that they can be copied. `links` take the place of the run's own."""
    rows = []
    if directory is not None:
        rows.append(("Files", shortened(directory)))
        if (report := directory / "report.html").exists():
            rows.append(("Report", shortened(report)))
    if run is not None:
        rows += [("" if n else "MLflow", link) for n, link in enumerate(links or [run.url])]
        if run.ui:
            rows.append(("", f"opens once `{run.ui}` is running"))
    return [f"{label:{text.MARGIN}}{text.harmless(value)}" for label, value in rows]


def format_conclusion(result: JobRecord) -> str:
    return "\n".join(field("", verdict.conclusion(result.info), margin=0))


def setting_lines(summary: Setup, with_left_out: bool = True) -> list[str]:
    dataset = summary.dataset
    size = f"{counted(summary.rows.total, 'row')}, {counted(len(summary.features), 'feature')}"
    reasons = {
        column.name: "orders the rows" if column.role == "time" else column.reason
        for column in dataset.columns
        if with_left_out and column.role in ("id", "unused", "time")
    }
    left_out = [clipped(name) + (f" ({why})" if why else "") for name, why in reasons.items()]
    return [
        *field("Data", f"{dataset.name}: {size}"),
        *field("Left out", some(left_out, 5)),
        *field("Task", _task(summary)),
        *field("Splits", f"{words.sizes(summary)}; {summary.splits.description}"),
    ]


def _task(summary: Setup) -> str:
    dataset = summary.dataset
    task = f"{summary.task} of {clipped(dataset.target)}"
    if dataset.classes is None:
        return task
    task += f", {counted(len(dataset.classes), 'class', 'classes')}"
    if dataset.positive is None:
        return task
    names = text.distinct(dataset.class_names or [], 40)
    return f"{task}; positive class: {names[dataset.classes.index(dataset.positive)]}"


def distances(summary: Setup) -> list[str]:
    """Scaler and distance only mean something together, so if one is unusual both are named."""
    return [
        (f"{model.name}: " if summary.has_several_models else "")
        + f"{' or '.join(model.distances)} distance "
        + (f"after {how.scaler} scaling" if how.scaler else "without scaling")
        for model in summary.models
        if model.distances and (how := model.preprocessing)
        if (model.distances, how.scaler) != (["Euclidean"], "standard")
    ]


def _winner(summary: Summary) -> list[str]:
    winner = text.setting(summary.best.params)
    if summary.has_several_models or not winner:
        winner = f"{summary.model.name} {winner}".strip()
    if summary.select == "one_se":
        winner += ", the simplest within one standard error of the best"
    if summary.has_several_models:
        winner += f"; it {verdict.rivals(summary)}"
    elif summary.level_with_best:
        winner += f"; not clearly better than {_level(summary)}"
    return field("Winner", winner)


def _decisions(summary: Summary) -> list[str]:
    refit = decisions.refit(summary)
    return [
        *field("Threshold", decisions.rule(summary)),
        *field("Cost", decisions.prices(summary)),
        *field("Final", refit and f"the saved model is {refit}"),
    ]


def _level(summary: Summary) -> str:
    level, axes = summary.level_with_best, candidates.varying(summary)
    if len(axes) == 1:
        values = text.stretches([summary.candidates[index].params.get(axes[0]) for index in level])
        if len(values) <= MAX_LISTED or len(level) < len(summary.candidates) - 1:
            return f"{text.param_title(axes[0])}={some(values, MAX_LISTED)}"
    if len(level) == len(summary.candidates) - 1:
        return "any other candidate"
    return counted(len(level), "other candidate")


def _fit(summary: Summary) -> list[str]:
    if (fit := overfitting.fit(summary)) is None:
        return []
    spec, name = words.precision(summary), f"{summary.metric.name} " if summary.metrics[1:] else ""
    scores = f"{fit.training:{spec}} in training, {text.score(summary.cv.mean, spec)} in validation"
    return field("Fit", name + scores + _SIDES[fit.side])


def _estimates(summary: Summary) -> list[str]:
    """Each metric on a line with its intervals on the next, then why any interval is missing."""
    columns: dict[str, list[str]] = {title: [] for title in ("", *_TITLES.values())}
    reasons: dict[str, dict[str, None]] = {}
    for metric in summary.metrics:
        found, spec = words.estimates(summary, metric.name), words.precision(summary, metric.name)
        columns[""] += [candidates.title(metric), "95% CI"]
        for kind, title in _TITLES.items():
            columns[title] += _cells(score := found.get(kind), spec)
            if score and score.value is not None and not text.interval(score, spec):
                reasons.setdefault(words.no_interval(score), {})[title] = None
    notes = [f"{', '.join(titles)}: {reason}" for reason, titles in reasons.items()]
    return table(columns, left=columns) + [line for note in notes for line in field("", note, 2)]


def _cells(score: Estimate | None, spec: str) -> tuple[str, str]:
    if score is None:
        return "", ""
    missing = "" if score.value is None else text.NO_INTERVAL
    return text.score(score.value, spec), text.interval(score, spec) or missing


def notice_lines(summary: Setup, late: bool) -> list[str]:
    notices = [each for each in summary.notices if (each.code in _LATE_NOTICES) == late]
    return [line for notice in notices for line in field("Notice", notice.message)]
