"""What `plan` shows: a job's columns, splits and work, before any fit."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from runner.engines import refit
from runner.engines.problem import Engine
from runner.job import Job
from runner.output.results import text, words
from runner.output.results.record import RowSplits
from runner.output.results.schema import Column, Setup, plain
from runner.output.results.summary import describe_job
from runner.output.results.text import blocks, clipped, counted, field, some, table
from runner.output.terminal.candidates import MAX_ROWS
from runner.output.terminal.job import distances, notice_lines, setting_lines
from runner.splits.describe import Side, SplitSummary, describe

MAX_COLUMN_LINES = 100
TINY = 40  # rows of a table whose folds are listed row by row, and the most folds so listed


def format_plan(job: Job) -> str:
    summary = describe_job(job)
    splits = describe(job.dataset, job.plan, MAX_ROWS)
    return blocks(
        setting_lines(summary, with_left_out=False) + _planned_work(job, summary),
        _columns(summary.dataset.columns),
        _splits(splits) + _more(len(job.plan.main) - MAX_ROWS, "fold"),
        _rows(job, summary) if summary.rows.total <= TINY else [],
        notice_lines(summary, late=False),
    )


def _planned_work(job: Job, summary: Setup) -> list[str]:
    grid, models = job.grid, []
    for place, name in enumerate(grid.names):
        own = (plain(p) for p, of in zip(grid.params, grid.models, strict=True) if of == place)
        axes = [f"{text.param_title(key)}={_span(of)}" for key, of in words.axes(own).items()]
        models.append("; ".join([name, *axes]))
    final = "then the winner is fitted on all training rows"
    if job.refits_on_all and len(job.plan.test):
        final += ", and after the test on every row"
    return [
        *text.fields("Model", [*models, "; ".join(distances(summary))]),
        *field("Scoring", ", ".join(metric.name for metric in job.metrics)),
        *field("Threshold", "" if job.threshold is None else str(job.threshold)),
        *field("Engine", "; ".join([*_work(job), final])),
    ]


def _work(job: Job) -> Iterator[str]:
    """What each engine has to do."""
    candidates, splits = Counter[Engine](), len(job.plan.splits)
    for part in job.assignments:
        candidates[part.engine] += len(part.candidates)
    for engine, count in candidates.items():
        work = f"{counted(count, 'candidate')} x {counted(splits, 'split')}"
        if job.plan.leave_p is not None:
            yield f"closed form: {counted(count, 'candidate')} from one neighbour search"
        else:
            shared = "" if engine is refit else ", which share their work"
            yield f"{engine.NAME}: {work} = {counted(count * splits, 'fit')}{shared}"
    if job.race:
        yield "fewer as candidates leave the race"


def _span(values: list[object]) -> str:
    if all(isinstance(value, int | float) for value in values):
        values = sorted(values)  # type: ignore[type-var]
    names = text.distinct(values if len(values) <= 8 else [*values[:3], "...", values[-1]], 24)
    return ", ".join(names)


def _rows(job: Job, summary: Setup) -> list[str]:
    row_splits = RowSplits.of(job)
    folds = islice(row_splits.pairs(summary.splits), TINY)
    sides = {"test": (row_splits.train, row_splits.test)} if len(row_splits.test) else {}
    sides |= {f"fold {number}": pair for number, pair in enumerate(folds)}
    columns = {"split": list(sides)} | {
        title: [", ".join(text.stretches(pair[side].tolist())) for pair in sides.values()]
        for title, side in (("holds out", 1), ("trains on", 0))
    }
    heading = field("Rows", "numbered from 0 in the order of the source")
    return heading + table(columns, left=columns) + _more((summary.n_splits or 0) - TINY, "fold")


def _more(count: int, noun: str) -> list[str]:
    return [f"  (and {counted(count, f'more {noun}')})"] if count > 0 else []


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
    return ["Columns", *lines, *_more(rest, "column")]


def _splits(splits: list[SplitSummary]) -> list[str]:
    def with_groups(side: Side) -> str:
        return f"{side.rows:,}" + (f" in {counted(side.groups, 'group')}" if side.groups else "")

    def period(side: Side) -> str:
        return " to ".join(end.removesuffix(":00") for end in side.dates or ())

    def classes(side: Side) -> str:
        counts = side.classes or {}
        names = text.distinct(list(counts), 16)
        return some([f"{name}: {n:,}" for name, n in zip(names, counts.values(), strict=True)], 4)

    columns = {
        "split": [split.name for split in splits],
        "training rows": [with_groups(split.train) for split in splits],
        "held-out rows": [with_groups(split.held_out) for split in splits],
        "training period": [period(split.train) for split in splits],
        "held-out period": [period(split.held_out) for split in splits],
        "held-out classes": [classes(split.held_out) for split in splits],
    }
    return table(columns, left=columns.keys() - {"training rows", "held-out rows"})
