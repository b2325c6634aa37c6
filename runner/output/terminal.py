"""What the terminal shows: a job's summary, its plan, and the table that closes a sweep."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from runner.job import Job
from runner.output import text
from runner.output.files import shortened
from runner.output.summary import describe_job, plain
from runner.output.text import blocks, clipped, counted, field, interval, number, some, table
from runner.splits.describe import Side, SplitSummary, describe

if TYPE_CHECKING:
    from runner.output.result import Result

Summary = dict[str, Any]
MAX_ROWS = 10
MAX_COLUMN_LINES = 100
_LATE_NOTICES = ("no_report", "not_tracked")  # these arise after the scores have been shown
_VERDICTS = {
    "best": "Cross-validation",
    "corrected": "Corrected for selection",
    "nested": "Nested",
    "test": "Test",
    "baseline": "Baseline",
}


def format_result(result: "Result") -> str:
    summary = result.summary
    model = f"{summary['model']['name']}, {counted(len(summary['candidates']), 'candidate')}"
    return blocks(
        _setting(summary) + field("Model", f"{model}; {summary['engine']}"),
        _candidates(summary),
        _verdict(summary),
        _notices(summary, late=False),
    )


def format_locations(result: "Result") -> str:
    lines = _notices(result.summary, late=True)
    if result.directory is not None:
        lines += text.unbroken_field("Files", shortened(result.directory))
        if (report := result.directory / "report.html").exists():
            lines += text.unbroken_field("Report", shortened(report))
    if run := result.summary["mlflow"]:
        lines += text.unbroken_field("MLflow", run["url"])
        if run["ui"]:
            lines += text.unbroken_field("", f"opens once `{run['ui']}` is running")
    return "\n".join(lines)


def format_plan(job: Job) -> str:
    summary = describe_job(job)
    splits = describe(job.dataset, job.plan, MAX_ROWS)
    hidden = len(job.plan.main) - MAX_ROWS
    return blocks(
        _setting(summary) + _planned_work(job),
        _columns(summary["dataset"]["columns"]),
        _splits(splits) + ([f"  (and {counted(hidden, 'more fold')})"] if hidden > 0 else []),
        _notices(summary, late=False),
    )


def format_ranking(ranking: dict[str, Any]) -> str:
    jobs, groups = ranking["jobs"], ranking["groups"]
    alone = defaultdict(list)
    for group in groups:
        if group["leader"] is None:
            alone[group["metric"]] += [jobs[index] for index in group["jobs"]]
    return blocks(
        *(_ranked(group, jobs) for group in groups if group["leader"] is not None),
        *(_side_by_side(metric, members, len(groups)) for metric, members in alone.items()),
        [line for job in jobs if job["error"] for line in _failure(job)],
    )


def _setting(summary: Summary) -> list[str]:
    dataset, rows = summary["dataset"], summary["rows"]
    size = f"{counted(rows['total'], 'row')}, {counted(len(summary['features']), 'feature')}"
    left_out = [
        clipped(column["name"]) + (f" ({column['reason']})" if column["reason"] else "")
        for column in dataset["columns"]
        if column["role"] in ("id", "unused")
    ]
    tested = counted(rows["test"], "test row") if rows["test"] else "no test rows"
    splits = f"{counted(rows['train'], 'training row')}, {tested}"
    return [
        *field("Data", f"{dataset['name']}: {size}"),
        *field("Left out", some(left_out, 5)),
        *field("Task", _task(summary)),
        *field("Splits", f"{splits}; {summary['splits']['description']}"),
    ]


def _task(summary: Summary) -> str:
    dataset = summary["dataset"]
    task = f"{summary['task']} of {clipped(dataset['target'])}"
    if dataset["classes"] is None:
        return task
    task += f", {counted(len(dataset['classes']), 'class', 'classes')}"
    if dataset["positive"] is None:
        return task
    positive = dataset["class_names"][dataset["classes"].index(dataset["positive"])]
    return f"{task}; positive class: {clipped(positive)}"


def _candidates(summary: Summary) -> list[str]:
    everything = summary["candidates"]
    if len(everything) == 1:
        return []
    axes = _varying(everything)
    shown, how = _shown(summary, along_one_axis=len(axes) == 1)
    entries = [everything[index] for index in shown]
    columns: dict[str, Any] = {
        text.param_title(key): [clipped(entry["params"].get(key, ""), 24) for entry in entries]
        for key in axes
    }
    for position, metric in enumerate(summary["metrics"][:4]):
        spec = text.precision(summary["best"]["scores"][metric["name"]])
        scores = [entry["scores"][metric["name"]] for entry in entries]
        columns[_title(metric)] = [number(each["mean"], spec) for each in scores]
        if position == 0:
            columns["std"] = [number(each["std"], spec) for each in scores]
            columns["95% interval"] = [interval(each, spec) for each in scores]
    columns[""] = ["<- winner" if index == summary["best_index"] else "" for index in shown]
    return table(columns) + ([f"  {how}"] if len(shown) < len(everything) else [])


def _varying(candidates: list[dict[str, Any]]) -> list[str]:
    grid = [entry["params"] for entry in candidates]
    keys = dict.fromkeys(key for params in grid for key in params)
    return [key for key in keys if any(params.get(key) != grid[0].get(key) for params in grid)]


def _shown(summary: Summary, along_one_axis: bool) -> tuple[list[int], str]:
    """A curve is shown by points along it, and a grid of several axes by its best."""
    count, best, metric = len(summary["candidates"]), summary["best_index"], summary["metrics"][0]
    if along_one_axis:
        near = [index for index in (best - 1, best + 1) if 0 <= index < count]
        spread = MAX_ROWS - 1 - len(near)
        order = near + [round(step * (count - 1) / (spread - 1)) for step in range(spread)]
        order += range(count)
    else:
        sign = -1 if metric["greater_is_better"] else 1
        means = [entry["scores"][metric["name"]]["mean"] for entry in summary["candidates"]]
        order = sorted(range(count), key=lambda i: (means[i] is None, sign * (means[i] or 0)))
    shown = sorted(list(dict.fromkeys([best, *order]))[:MAX_ROWS])
    return shown, f"({'' if along_one_axis else 'the best '}{len(shown)} of {count:,} candidates)"


def _title(metric: dict[str, Any]) -> str:
    return f"{metric['name']} (pooled)" if metric["pooled"] else metric["name"]


def _verdict(summary: Summary) -> list[str]:
    kinds = {kind: summary[kind] for kind in _VERDICTS if summary[kind]}
    kinds["best"] = summary["best"]["scores"]
    lines = _winner(summary)
    metrics = summary["metrics"]
    for start in range(0, len(metrics), 2):
        columns: dict[str, Any] = {"": [_VERDICTS[kind] for kind in kinds]}
        for metric in metrics[start : start + 2]:
            spec = text.precision(kinds["best"][metric["name"]])
            cells = [_estimate(scores.get(metric["name"]), spec) for scores in kinds.values()]
            columns[f"{_title(metric)}, 95% interval"] = cells
        lines += table(columns, left=columns)
    return lines


def _estimate(scores: dict[str, Any] | None, spec: str) -> str:
    if scores is None:
        return ""
    return f"{number(scores.get('value', scores.get('mean')), spec)}  {interval(scores, spec)}"


def _winner(summary: Summary) -> list[str]:
    candidates, level = summary["candidates"], summary["level_with_best"]
    winner = text.setting(summary["best"]["params"]) or summary["model"]["name"]
    if summary["select"] == "one_se":
        winner += ", the simplest within one standard error of the best"
    axes = _varying(candidates)
    if level and len(axes) == 1:
        values = [clipped(entry["params"].get(axes[0]), 24) for entry in candidates]
        winner += f"; cannot be told from {text.param_title(axes[0])}={_stretches(level, values)}"
    elif level:
        winner += f"; cannot be told from {counted(len(level), 'other candidate')}"
    return field("Winner", winner)


def _stretches(indices: list[int], values: list[str]) -> str:
    """Neighbours in the grid, joined: "1..9, 13"."""
    chosen = set(indices)
    starts = sorted(index for index in chosen if index - 1 not in chosen)
    ends = sorted(index for index in chosen if index + 1 not in chosen)
    pairs = zip(starts, ends, strict=True)
    return some([values[a] if a == b else f"{values[a]}..{values[b]}" for a, b in pairs], 6)


def _notices(summary: Summary, late: bool) -> list[str]:
    notices = [each for each in summary["notices"] if (each["code"] in _LATE_NOTICES) == late]
    return [line for notice in notices for line in field("Notice", notice["message"])]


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


def _columns(columns: list[dict[str, Any]]) -> list[str]:
    """Columns with nothing special about them share a line for each role."""
    alike = defaultdict(list)
    for column in columns:
        missing = f"{column['missing']:,} missing" if column["missing"] else ""
        note = "; ".join(filter(None, [column["reason"], missing]))
        alike[column["role"], note].append(clipped(column["name"]))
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

    def classes(side: Side) -> str:
        return some([f"{clipped(k, 16)}: {n:,}" for k, n in (side.classes or {}).items()], 4)

    columns = {
        "split": [split.name for split in splits],
        "training rows": [with_groups(split.train) for split in splits],
        "held-out rows": [with_groups(split.held_out) for split in splits],
        "training period": [" to ".join(split.train.dates or ()) for split in splits],
        "held-out period": [" to ".join(split.held_out.dates or ()) for split in splits],
        "held-out classes": [classes(split.held_out) for split in splits],
    }
    return table(columns, left=columns.keys() - {"training rows", "held-out rows"})


def _ranked(group: dict[str, Any], jobs: list[dict[str, Any]]) -> list[str]:
    members = [jobs[index] for index in group["jobs"]]
    spec = text.precision(members[0]["cv"])
    differences = [job["difference"] for job in members[1:]]
    columns = _job_columns(group["metric"], members, spec) | {
        "from leader": ["leader", *(number(each["value"], f"+{spec}") for each in differences)],
        "95% interval": ["", *(interval(each, f"+{spec}") for each in differences)],
        "p (Holm)": ["", *(number(each["p"], ".3f") for each in differences)],
    }
    title = f"by cross-validation alone, on {group['dataset']}; {group['splits']}"
    return field("Ranked", title) + table(columns, left=("job", "winner"))


def _side_by_side(metric: str, members: list[dict[str, Any]], groups: int) -> list[str]:
    spec = text.precision(members[0]["cv"])
    columns = _job_columns(metric, members, spec)
    test = columns.pop("test")
    columns |= {"95% interval": [interval(job["cv"], spec) for job in members], "test": test}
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
