"""What a job or a sweep comes to, in plain words."""

from collections.abc import Iterator
from typing import Any

from runner.inference.intervals import ALPHA
from runner.output.results import words
from runner.output.results.schema import Summary
from runner.output.results.text import counted
from runner.output.results.words import capital, label


def headline(summary: Summary) -> str:
    """The least flattered estimate that the job has."""
    kind, score = next(iter(words.estimates(summary).items()))
    where = {
        "test": f"on {counted(summary.rows.test, 'unseen test row')}",
        "nested": "in nested cross-validation",
        "corrected": "in validation, corrected for selection",
        "cv": "in validation",
    }
    # Nested and corrected scores are those of the search, not of one setting.
    setting = words.setting(summary.best.params) if kind in ("test", "cv") else ""
    model = words.model_name(summary) + (f" with {setting}" if 0 < len(setting) < 60 else "")
    value = f"{score.value:{words.precision(summary)}}"
    return f"{capital(model)} scores {value} {words.metric_name(summary)} {where[kind]}."


def explanation(summary: Summary) -> str:
    parts = (_uncertainty, _against_baseline, _choice)
    return " ".join(sentence for part in parts for sentence in part(summary))


def _uncertainty(summary: Summary) -> Iterator[str]:
    scores = words.estimates(summary)
    if interval := next(iter(scores.values())).interval(words.precision(summary)):
        yield f"The 95% interval runs from {interval}."
    if not summary.rows.test:
        yield "No rows were set aside for a test."
    elif "test" not in scores:
        yield "The test rows do not define this metric."
    elif _apart(scores["test"], scores["cv"]):
        value = f"{scores['cv'].value:{words.precision(summary)}}"
        yield f"Validation gave {value}, with an interval that does not overlap this one."


def _apart(one: words.Score, other: words.Score) -> bool:
    return one.ends[1] < other.ends[0] or other.ends[1] < one.ends[0]


def _against_baseline(summary: Summary) -> Iterator[str]:
    scores = words.estimates(summary)
    if (baseline := scores.get("baseline")) is None:
        return
    # The baseline was scored on the validation splits, so no test or nested score is its match.
    model = scores.get("corrected") or scores["cv"]
    paired = summary.against_baseline
    if paired is None or paired.p is None or paired.p >= ALPHA:
        relation = "is not clearly apart from"
    elif ((paired.value or 0) > 0) == summary.metric.greater_is_better:
        relation = "does better than"
    else:
        relation = "does worse than"
    own, other = (f"{score.value:{words.precision(summary)}}" for score in (model, baseline))
    yield f"In validation the model ({own}) {relation} {words.baseline_name(summary)} ({other})."


def _choice(summary: Summary) -> Iterator[str]:
    count, level = len(summary.candidates), len(summary.level_with_best)
    if count == 1:
        return
    won = f"was the best of {count:,} candidates"
    if summary.select == "one_se":
        won = f"was the simplest of {count:,} candidates within one standard error of the best"
    rest = (
        f"{level:,} of the others cannot be told from it" if level else "it differs from all others"
    )
    if level == count - 1:
        rest = "none of the others can be told from it"
    yield f"The setting {words.setting(summary.best.params)} {won}; {rest}."


def sweep_headline(ranked: list[dict[str, Any]], finished: int) -> str:
    if len(ranked) == 1:
        leader = ranked[0]["jobs"][0]
        value = f"{leader['summary'].cv.mean:{words.precision(leader['summary'])}}"
        metric = words.metric_name(leader["summary"])
        return f"{label(leader['name'], 120)} leads, with {value} {metric} in validation."
    if ranked:
        return f"The jobs fall into {len(ranked)} groups, each with its own leader."
    if finished > 1:
        return "No job leads: they differ in their data, splits or metric."
    return "Only one job finished." if finished else "No job finished."


def group_explanation(group: dict[str, Any]) -> str:
    leader, *others = group["jobs"]
    name, count = label(leader["name"], 120), len(others)
    behind = sum(job["difference"].get("p") < ALPHA for job in others)
    rivals = "the other job" if count == 1 else f"all {count:,} other jobs"
    if behind == count:
        return f"On the same splits, {name} is ahead of {rivals} by more than chance explains."
    if not behind:
        return f"On the same splits, the lead of {name} over {rivals} could be chance."
    return (
        f"On the same splits, {name} is ahead of {counted(behind, 'job')} by more than chance "
        f"explains, and cannot be told from the other {count - behind:,}."
    )
