"""The names and numbers of a job, as they read in a sentence, in a table or on a plot."""

from collections.abc import Iterable
from typing import Any

from runner.output.results import text
from runner.output.results.schema import Estimate, Notice, Score, Setup, Summary


def estimates(summary: Summary, metric: str | None = None) -> dict[str, Estimate]:
    """Those that the job has of a metric, from the least optimistic; the baseline comes last.

    By default the metric is the one that picks the winner.
    """
    about = next(each for each in summary.metrics if metric in (None, each.name))
    kinds = {
        "test": summary.test,
        "nested": summary.nested,
        "corrected": summary.corrected,
        "cv": summary.best.scores,
        "baseline": summary.baseline,
    }
    # result.json leaves out a score that is undefined.
    undefined = Estimate(value=None)
    found = {
        kind: (of or {}).get(about.name, undefined)
        for kind, of in kinds.items()
        if of or kind == "baseline" or (kind == "test" and summary.rows.test)
    }
    return {
        kind: Estimate(
            value=one.value, low=one.low, high=one.high, method=getattr(one, "method", about.method)
        )
        for kind, one in found.items()
    }


def precision(summary: Summary, metric: str | None = None) -> str:
    return text.precision(summary.best.scores[metric or summary.metric.name])


def in_full(score: Score, spec: str, note: str = "") -> str:
    """A score with its interval, or with the reason why it has none."""
    if score.value is None:
        return text.UNDEFINED
    ends = text.interval(score, spec)
    return f"{score.value:{spec}} ({f'95% interval {ends}{note}' if ends else no_interval(score)})"


def no_interval(score: Score) -> str:
    """Where a score has no interval, its `method` says so and gives the reason."""
    method = getattr(score, "method", "")
    return method if method.startswith(text.NO_INTERVAL) else text.NO_INTERVAL


def label(value: object, length: int = 60) -> str:
    """The user's own text, short enough to fit and free of control characters."""
    return text.harmless(text.clipped(value, length))


def capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def listed(clauses: list[str], last: str = ", and ") -> str:
    return last.join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))


def setting(params: dict[str, Any]) -> str:
    return ", ".join(f"{text.param_title(key)} = {label(value)}" for key, value in params.items())


def candidate(summary: Summary, index: int) -> str:
    """Its setting, behind its model's name in a job of several models."""
    entry = summary.candidates[index]
    named = summary.has_several_models or not entry.params
    return ": ".join(filter(None, [label(entry.model) if named else "", setting(entry.params)]))


def axes(grid: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each parameter's different values, in grid order."""
    found: dict[str, dict[str, Any]] = {}
    for params in grid:
        for key, value in params.items():
            found.setdefault(key, {})[repr(value)] = value
    return {key: list(values.values()) for key, values in found.items()}


def best_first(summary: Summary) -> list[int]:
    """The winner, then the other candidates by score; those that left a race come last."""

    def place(index: int) -> tuple[bool, bool, int, float]:
        entry = summary.candidates[index]
        mean = entry.scores[summary.metric.name].mean
        loss = -summary.metric.sign * (mean or 0)
        return index != summary.best_index, mean is None, -(entry.folds or 0), loss

    return sorted(range(len(summary.candidates)), key=place)


def feature_count(summary: Setup) -> str:
    """Each number of a vector column counts."""
    rules = summary.dataset.reading["features"].values()
    return text.counted(sum(rule.get("size", 1) for rule in rules), "feature")


def sizes(summary: Setup) -> str:
    """The rows of each part. A validation set is a part of its own; folds are not."""
    rows, parts = summary.rows, {"training": summary.rows.train}
    if summary.splits.sizes:
        parts["training"], parts["validation"] = summary.splits.sizes
    counts = [text.counted(count, f"{part} row") for part, count in parts.items()]
    counts.append(text.counted(rows.test, "test row") if rows.test else "no test rows")
    return ", ".join(counts)


def baseline_name(summary: Setup) -> str:
    if summary.task == "regression":
        return "always predicting the mean"
    if summary.study.get("threshold") == "tune":
        return "the better constant guess"
    return "guessing from class frequencies alone"


def public(notice: Notice) -> str:
    """What a page may show of a notice. The first release kept no text without cell values."""
    return notice.public or f"result.json has a notice about {notice.code.replace('_', ' ')}."
