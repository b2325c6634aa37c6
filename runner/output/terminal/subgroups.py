"""The winner's scores by subgroup, and by group where each is held out in turn."""

import numpy as np

from runner.output.results import decisions, text, words
from runner.output.results.record import JobRecord
from runner.output.results.schema import Estimate, Summary
from runner.output.results.text import clipped, counted, field, interval, score, table
from runner.output.terminal.candidates import MAX_METRICS, VALUE_LENGTH

MAX_LINES = 12


def subgroup_tables(summary: Summary, everything: bool) -> list[list[str]]:
    first, *others = (metric.name for metric in summary.metrics[:MAX_METRICS])
    tables, undefined = [], Estimate(value=None)
    for column, subgroups in decisions.subgroups_by_column(summary).items():
        title = f"by {clipped(column)}, on the {subgroups[0].part} rows"
        if len(subgroups) > MAX_LINES and not everything:
            tables.append(field("Subgroups", f"{title}: show=all lists all {len(subgroups)}"))
            continue
        columns: dict[str, list[str]] = {
            "": text.distinct([each.value for each in subgroups], 2 * VALUE_LENGTH),
            "rows": [f"{each.rows:,}" for each in subgroups],
        }
        for name in (first, *others):
            scores = [each.scores.get(name, undefined) for each in subgroups]
            spec = words.precision(summary, name)
            columns[name] = [score(each.value, spec) for each in scores]
            if name == first:
                columns["95% interval"] = [interval(each, spec) for each in scores]
        tables.append(field("Subgroups", title) + table(columns, left=[""]))
    return tables


def group_lines(result: JobRecord, everything: bool) -> list[str]:
    """Under leave-one-group-out: each fold's group, from the worst score to the best."""
    summary = result.info
    column = next((each.name for each in summary.carried if each.role == "group"), None)
    if summary.splits.strategy != "loo" or column is None:
        return []
    scores = result.fold_scores[summary.metric.name][:, summary.best_index]
    folds = np.argsort(summary.metric.sign * scores, kind="stable")
    folds = folds if everything else folds[:MAX_LINES]
    rows = result.predictions
    groups = rows[rows["fold"].isin(folds)].groupby("fold")[column]
    names, sizes = groups.unique(), groups.size()  # identical rows can join several groups
    columns = {
        "": text.distinct([text.some([*map(str, names[f])], 3) for f in folds], 2 * VALUE_LENGTH),
        "fold": folds.tolist(),
        "rows": [f"{sizes[fold]:,}" for fold in folds],
    }
    for metric in summary.metrics[:MAX_METRICS]:
        values = result.fold_scores[metric.name][folds, summary.best_index]
        spec = words.precision(summary, metric.name)
        columns[metric.name] = [score(None if np.isnan(v) else v, spec) for v in values]
    title = f"by {clipped(summary.dataset.grouped_by)}, each held out in turn"
    if len(folds) < len(scores):
        title += f": the worst {len(folds)} of {counted(len(scores), 'group')}; show=all lists all"
    return field("Groups", title) + table(columns, left=[""])
