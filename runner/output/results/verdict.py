"""What a job comes to, in plain words. No sentence quotes a cell other than a class label."""

from collections.abc import Iterator

from runner.inference.intervals import ALPHA
from runner.output.results import text, words
from runner.output.results.glossary import metric_name, model_name
from runner.output.results.schema import Difference, Estimate, Summary
from runner.output.results.text import counted
from runner.output.results.words import capital, label

_MAX_SETTING_LENGTH = 60  # in a headline
_BALANCED = "balanced_accuracy"
_TO_BASELINE = {
    1: "beats",
    0: "does not clearly beat",
    -1: "does worse than",
    None: "cannot be tested against",
}
_TO_RIVAL = {
    -1: "is ahead of",
    0: "is not clearly ahead of",
    1: "is behind",
    None: "cannot be tested against",
}


def reported(summary: Summary) -> tuple[str, Estimate]:
    """The least optimistic estimate that is defined, with its kind."""
    scores = words.estimates(summary)
    kinds = (kind for kind, one in scores.items() if one.value is not None and kind != "baseline")
    kind = next(kinds, "cv")
    return kind, scores[kind]


def _source(summary: Summary, kind: str) -> str:
    return {
        "test": f"on {counted(summary.rows.test, 'unseen test row')}",
        "nested": "in nested cross-validation",
        "corrected": "in validation, corrected for selection",
        "cv": "in validation",
    }[kind]


def conclusion(summary: Summary) -> str:
    """One sentence: the number to report, how sure it is, and whether it beats the baseline."""
    kind, score = reported(summary)
    if score.value is None:
        return f"There is no number to report: {metric_name(summary)} is undefined on these rows."
    value = words.in_full(score, words.precision(summary))
    sentence = (
        f"Report {metric_name(summary)} {value} {_source(summary, kind)}; in validation the model "
        f"{_relation(summary)} the baseline ({_baseline(summary)})"
    )
    if missed := _missed(summary):
        beats = _direction(summary, summary.against_baseline) == 1
        sentence += f", {'but' if beats else 'and'} it {missed}"
    return f"{sentence}."


def headline(summary: Summary) -> str:
    kind, score = reported(summary)
    if score.value is None:
        return f"{capital(metric_name(summary))} is undefined on these rows."
    # Nested and corrected scores are those of the search, not of one candidate.
    of_winner = kind in ("test", "cv")
    setting = words.setting(summary.best.params) if of_winner else ""
    model = model_name(summary, summary.model)
    if 0 < len(setting) < _MAX_SETTING_LENGTH:
        model += f" with {setting}"
    if summary.has_several_models and not of_winner:
        model = f"the best of {len(summary.models)} models"
    value = f"{score.value:{words.precision(summary)}}"
    return f"{capital(model)} scores {value} {metric_name(summary)} {_source(summary, kind)}."


def explanation(summary: Summary) -> str:
    parts = (_uncertainty, _against_baseline, _choice)
    return " ".join(sentence for part in parts for sentence in part(summary))


def _uncertainty(summary: Summary) -> Iterator[str]:
    (kind, score), spec = reported(summary), words.precision(summary)
    if interval := text.interval(score, spec):
        yield f"The 95% interval runs from {interval}."
    elif score.value is not None:
        yield f"There is {words.no_interval(score)}."
    if not summary.rows.test:
        yield "No rows were set aside for a test."
    elif kind != "test":
        yield "The metric is undefined on the test rows."
    elif _apart(score, cv := words.estimates(summary)["cv"]):
        yield f"Validation gave {cv.value:{spec}}, with an interval that does not overlap this one."


def _apart(one: Estimate, other: Estimate) -> bool:
    pairs = ((one.high, other.low), (other.high, one.low))
    return any(end is not None and start is not None and end < start for end, start in pairs)


def _against_baseline(summary: Summary) -> Iterator[str]:
    name = words.baseline_name(summary)
    yield f"In validation the model {_relation(summary)} {name} ({_baseline(summary)})."
    if missed := _missed(summary):
        yield f"It {missed}."


def _baseline(summary: Summary) -> str:
    return text.score(words.estimates(summary)["baseline"].value, words.precision(summary))


def is_clear(difference: Difference | None) -> bool:
    """Whether a paired difference is larger than chance explains."""
    return difference is not None and difference.p is not None and difference.p < ALPHA


def _direction(summary: Summary, difference: Difference | None) -> int | None:
    """1 for clearly better, -1 for clearly worse, 0 for neither, None if it cannot be tested."""
    if difference is None or difference.value is None or difference.p is None:
        return None
    if not is_clear(difference):
        return 0
    return 1 if summary.metric.sign * difference.value > 0 else -1


def _relation(summary: Summary) -> str:
    return _TO_BASELINE[_direction(summary, summary.against_baseline)]


def _missed(summary: Summary) -> str:
    """A predicate about the classes that the winner never finds; empty if it finds them all."""
    if not summary.never_found:
        return ""
    first, *others = summary.never_found
    names = [f"“{name}”" for name in text.distinct([one.name for one in summary.never_found], 40)]
    rows = counted(sum(one.rows for one in summary.never_found), f"{first.part} row")
    missed = f"never finds the class{'es' if others else ''} {text.some(names, 3)} (0 of {rows})"
    if summary.metric.name == _BALANCED or first.part == "test":  # which must not steer a choice
        return missed
    return f"{missed}, so choose by scoring={_BALANCED}, which weighs all classes alike"


def _choice(summary: Summary) -> Iterator[str]:
    count, level = len(summary.candidates), len(summary.level_with_best)
    if count == 1:
        return
    won = f"was the best of {count:,} candidates"
    if summary.select == "one_se":
        won = f"was the simplest of {count:,} candidates within one standard error of the best"
    if summary.has_several_models:
        winner = words.candidate(summary, summary.best_index)
        won += f" from {len(summary.models)} models"
        yield f"The winner ({winner}) {won}; it {rivals(summary)}."
        return
    peers = "any" if level == count - 1 else f"{level:,}"
    rest = f"it is not clearly better than {peers} of" if level else "it differs from all"
    yield f"The setting {words.setting(summary.best.params)} {won}; {rest} the others."


def rivals(summary: Summary) -> str:
    """A predicate that sets the winner against the best candidate of each other model."""
    others = [model for model in summary.models if model.name != summary.model.name]
    relations: dict[str, list[str]] = {}
    for model in others:
        relation = _TO_RIVAL[_direction(summary, model.difference)]
        relation = "outlasted" if summary.is_dropped(model.best) else relation
        relations.setdefault(relation, []).append(label(model.name))
    return words.listed([f"{how} {words.listed(who, ' and ')}" for how, who in relations.items()])
