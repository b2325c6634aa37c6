"""What `plan` shows: a job's columns, splits and work, before any fit."""

from collections import defaultdict

from runner.job import Job
from runner.output.results import text
from runner.output.results.schema import Column
from runner.output.results.summary import describe_job, plain
from runner.output.results.text import blocks, clipped, counted, field, some, table
from runner.output.terminal.job import MAX_ROWS, notice_lines, setting_lines
from runner.splits.describe import Side, SplitSummary, describe

MAX_COLUMN_LINES = 100


def format_plan(job: Job) -> str:
    summary = describe_job(job)
    splits = describe(job.dataset, job.plan, MAX_ROWS)
    hidden = len(job.plan.main) - MAX_ROWS
    return blocks(
        setting_lines(summary, with_left_out=False) + _planned_work(job),
        _columns(summary.dataset.columns),
        _splits(splits) + ([f"  (and {counted(hidden, 'more fold')})"] if hidden > 0 else []),
        notice_lines(summary, late=False),
    )


def _planned_work(job: Job) -> list[str]:
    grid, plan = job.grid, job.plan
    axes = defaultdict(list)
    for params in plain(grid.params):
        for key, value in params.items():
            axes[text.param_title(key)].append(clipped(value, 24))
    listed = [f"{key}={_span(list(dict.fromkeys(values)))}" for key, values in axes.items()]
    fits = counted(len(grid) * len(plan.splits), "fit")
    work = f"{counted(len(grid), 'candidate')} x {counted(len(plan.splits), 'split')} = {fits}"
    if plan.leave_p is not None:
        work = f"closed form: {counted(len(grid), 'candidate')} from one neighbour search"
    elif grid.fast_knn:
        work = f"kNN: {work}, which neighbour searches stand in for"
    else:
        work = f"refit: {work}"
    return [
        *field("Model", "; ".join([grid.name, *listed])),
        *field("Scoring", ", ".join(metric.name for metric in job.metrics)),
        *field("Engine", f"{work}; then the winner is fitted on all training rows"),
    ]


def _span(values: list[str]) -> str:
    return ", ".join(values if len(values) <= 8 else [*values[:3], "...", values[-1]])


def _columns(columns: list[Column]) -> list[str]:
    """Columns with nothing special about them share a line for each role."""
    alike = defaultdict(list)
    for column in columns:
        missing = f"{column.missing:,} missing" if column.missing else ""
        note = "; ".join(filter(None, [column.reason, missing]))
        alike[column.role, note].append(clipped(column.name))
    lines = [
        line
        for (role, note), names in list(alike.items())[:MAX_COLUMN_LINES]
        for line in field(f"  {role}", some(names, 40) + (f" ({note})" if note else ""), margin=12)
    ]
    rest = sum(map(len, list(alike.values())[MAX_COLUMN_LINES:]))
    return ["Columns", *lines, *([f"  (and {counted(rest, 'more column')})"] if rest else [])]


def _splits(splits: list[SplitSummary]) -> list[str]:
    def with_groups(side: Side) -> str:
        return f"{side.rows:,}" + (f" in {counted(side.groups, 'group')}" if side.groups else "")

    def period(side: Side) -> str:
        return " to ".join(end.removesuffix(":00") for end in side.dates or ())

    def classes(side: Side) -> str:
        return some([f"{clipped(k, 16)}: {n:,}" for k, n in (side.classes or {}).items()], 4)

    columns = {
        "split": [split.name for split in splits],
        "training rows": [with_groups(split.train) for split in splits],
        "held-out rows": [with_groups(split.held_out) for split in splits],
        "training period": [period(split.train) for split in splits],
        "held-out period": [period(split.held_out) for split in splits],
        "held-out classes": [classes(split.held_out) for split in splits],
    }
    return table(columns, left=columns.keys() - {"training rows", "held-out rows"})
