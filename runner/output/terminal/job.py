"""A finished job, on one screen."""

from typing import Any

from runner.output.results import text
from runner.output.results.record import JobRecord
from runner.output.results.schema import Candidate, MetricInfo, Score, Setup, Summary
from runner.output.results.text import (
    blocks,
    clipped,
    counted,
    field,
    interval,
    number,
    shortened,
    some,
    table,
)

MAX_ROWS = 10
_LATE_NOTICES = ("no_report", "not_tracked")  # these arise after the scores have been shown
_VERDICTS = {
    "baseline": "Baseline",  # beside the score that shares its splits
    "best": "Cross-validation",
    "corrected": "Bias-corrected",
    "nested": "Nested",
    "test": "Test",
}


def format_result(result: JobRecord) -> str:
    summary = result.info
    model = f"{summary.model.name}, {counted(len(summary.candidates), 'candidate')}"
    return blocks(
        setting_lines(summary) + field("Model", f"{model}; {summary.engine}"),
        _candidates(summary),
        _winner(summary),
        _verdict(summary),
        notice_lines(summary, late=False),
    )


def format_locations(result: JobRecord) -> str:
    lines = notice_lines(result.info, late=True)
    if result.directory is not None:
        lines += text.unbroken_field("Files", shortened(result.directory))
        if (report := result.directory / "report.html").exists():
            lines += text.unbroken_field("Report", shortened(report))
    if run := result.info.mlflow:
        lines += text.unbroken_field("MLflow", run.url)
        if run.ui:
            lines += text.unbroken_field("", f"opens once `{run.ui}` is running")
    return "\n".join(lines)


def setting_lines(summary: Setup, with_left_out: bool = True) -> list[str]:
    dataset, rows = summary.dataset, summary.rows
    size = f"{counted(rows.total, 'row')}, {counted(len(summary.features), 'feature')}"
    left_out = [
        clipped(column.name) + (f" ({column.reason})" if column.reason else "")
        for column in dataset.columns
        if with_left_out and column.role in ("id", "unused")
    ]
    tested = counted(rows.test, "test row") if rows.test else "no test rows"
    splits = f"{counted(rows.train, 'training row')}, {tested}"
    return [
        *field("Data", f"{dataset.name}: {size}"),
        *field("Left out", some(left_out, 5)),
        *field("Task", _task(summary)),
        *field("Splits", f"{splits}; {summary.splits.description}"),
    ]


def _task(summary: Setup) -> str:
    dataset = summary.dataset
    task = f"{summary.task} of {clipped(dataset.target)}"
    if dataset.classes is None:
        return task
    task += f", {counted(len(dataset.classes), 'class', 'classes')}"
    if dataset.positive is None:
        return task
    return f"{task}; positive class: {clipped(dataset.positive_name)}"


def _candidates(summary: Summary) -> list[str]:
    everything = summary.candidates
    if len(everything) == 1:
        return []
    axes = _varying(everything)
    shown, how = _shown(summary, along_one_axis=len(axes) == 1)
    entries = [everything[index] for index in shown]
    columns: dict[str, Any] = {
        text.param_title(key): [clipped(entry.params.get(key, ""), 24) for entry in entries]
        for key in axes
    }
    for position, metric in enumerate(summary.metrics[:4]):
        spec = text.precision(summary.best.scores[metric.name])
        scores = [entry.scores[metric.name] for entry in entries]
        columns[_title(metric)] = [number(each.mean, spec) for each in scores]
        if position == 0:
            columns["std"] = [number(each.std, spec) for each in scores]
            columns["95% interval"] = [interval(each, spec) for each in scores]
    columns[""] = ["<- winner" if index == summary.best_index else "" for index in shown]
    return table(columns) + ([f"  {how}"] if len(shown) < len(everything) else [])


def _varying(candidates: list[Candidate]) -> list[str]:
    grid = [entry.params for entry in candidates]
    keys = dict.fromkeys(key for params in grid for key in params)
    return [key for key in keys if any(params.get(key) != grid[0].get(key) for params in grid)]


def _shown(summary: Summary, along_one_axis: bool) -> tuple[list[int], str]:
    """A curve is shown by points along it, and a grid of several axes by its best."""
    count, best, metric = len(summary.candidates), summary.best_index, summary.metric
    if along_one_axis:
        near = [index for index in (best - 1, best + 1) if 0 <= index < count]
        spread = MAX_ROWS - 1 - len(near)
        order = near + [round(step * (count - 1) / (spread - 1)) for step in range(spread)]
        order += range(count)
    else:
        sign = -1 if metric.greater_is_better else 1
        means = [entry.scores[metric.name].mean for entry in summary.candidates]
        order = sorted(range(count), key=lambda i: (means[i] is None, sign * (means[i] or 0)))
    shown = sorted(list(dict.fromkeys([best, *order]))[:MAX_ROWS])
    return shown, f"({'' if along_one_axis else 'the best '}{len(shown)} of {count:,} candidates)"


def _title(metric: MetricInfo) -> str:
    return f"{metric.name} (pooled)" if metric.pooled else metric.name


def _verdict(summary: Summary) -> list[str]:
    """Each metric on a line, with its intervals on the next."""
    best, metrics = summary.best.scores, summary.metrics
    columns = {"": [cell for metric in metrics for cell in (_title(metric), "95% CI")]}
    for kind, title in _VERDICTS.items():
        found = best if kind == "best" else getattr(summary, kind) or {}
        columns[title] = [
            cell for name in best for cell in _estimate(found.get(name), text.precision(best[name]))
        ]
    return table(columns, left=columns)


def _estimate(scores: Score | None, spec: str) -> tuple[str, str]:
    value = None if scores is None else scores.value
    return number(value, spec), interval(scores, spec)


def _winner(summary: Summary) -> list[str]:
    candidates, level = summary.candidates, summary.level_with_best
    winner = text.setting(summary.best.params) or summary.model.name
    if summary.select == "one_se":
        winner += ", the simplest within one standard error of the best"
    axes = _varying(candidates)
    if level and len(axes) == 1:
        values = [clipped(entry.params.get(axes[0]), 24) for entry in candidates]
        winner += f"; cannot be told from {text.param_title(axes[0])}={_stretches(level, values)}"
    elif level:
        winner += f"; cannot be told from {counted(len(level), 'other candidate')}"
    return field("Winner", winner)


def _stretches(indices: list[int], values: list[str]) -> str:
    """Neighbours in the grid, joined: "1..9, 13"."""
    chosen = set(indices)
    starts = sorted(index for index in chosen if index - 1 not in chosen)
    ends = sorted(index for index in chosen if index + 1 not in chosen)
    parts = [
        f"{values[start]}..{values[end]}" if end - start > 1 else ", ".join(values[start : end + 1])
        for start, end in zip(starts, ends, strict=True)
    ]
    return some(parts, 6)


def notice_lines(summary: Setup, late: bool) -> list[str]:
    notices = [each for each in summary.notices if (each.code in _LATE_NOTICES) == late]
    return [line for notice in notices for line in field("Notice", notice.message)]
