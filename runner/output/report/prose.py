"""What the report says in sentences: the verdict, and a methods paragraph for a paper."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from runner.output import text
from runner.output.report import words
from runner.output.report.words import Summary, capital, label, listed
from runner.output.text import counted
from runner.scoring.intervals import ALPHA

_SCALING = {
    "standard": "standardised to zero mean and unit variance",
    "minmax": "scaled to the range 0 to 1",
    "robust": "centred on the median and scaled by the interquartile range",
    "none": "left unscaled",
}


def headline(summary: Summary) -> str:
    """The least flattered estimate that the job has."""
    kind, score = next(iter(words.estimates(summary).items()))
    where = {
        "test": f"on {counted(summary['rows']['test'], 'unseen test row')}",
        "nested": "in nested cross-validation",
        "corrected": "in validation, corrected for selection",
        "cv": "in validation",
    }
    # Nested and corrected scores are those of the search, not of one setting.
    setting = words.setting(summary["best"]["params"]) if kind in ("test", "cv") else ""
    model = words.model_name(summary) + (f" with {setting}" if 0 < len(setting) < 60 else "")
    value = f"{score.value:{words.precision(summary)}}"
    return f"{capital(model)} scores {value} {words.metric_name(summary)} {where[kind]}."


def verdict(summary: Summary) -> str:
    parts = (_uncertainty, _against_baseline, _choice)
    return " ".join(sentence for part in parts for sentence in part(summary))


def _uncertainty(summary: Summary) -> Iterator[str]:
    scores = words.estimates(summary)
    if interval := next(iter(scores.values())).interval(words.precision(summary)):
        yield f"The 95% interval runs from {interval}."
    if not summary["rows"]["test"]:
        yield "No rows were set aside for a test."
    elif "test" not in scores:
        yield "The test rows do not define this metric."
    elif _apart(scores["test"], scores["cv"]):
        yield (
            f"Validation gave {scores['cv'].value:{words.precision(summary)}}, which is too far "
            "from that for chance: the test rows seem to differ from the training rows."
        )


def _apart(one: words.Score, other: words.Score) -> bool:
    return one.ends[1] < other.ends[0] or other.ends[1] < one.ends[0]


def _against_baseline(summary: Summary) -> Iterator[str]:
    scores = words.estimates(summary)
    if (baseline := scores.get("baseline")) is None:
        return
    # The baseline was scored on the validation rows, so the test score is not its match.
    model = scores.get("nested") or scores.get("corrected") or scores["cv"]
    if model.covers(baseline.value) or baseline.covers(model.value):
        relation = "cannot be told from"
    elif (model.value > baseline.value) == summary["metrics"][0]["greater_is_better"]:
        relation = "does better than"
    else:
        relation = "does worse than"
    value = f"{baseline.value:{words.precision(summary)}}"
    yield f"In validation the model {relation} {words.baseline_name(summary)} ({value})."


def _choice(summary: Summary) -> Iterator[str]:
    count, level = len(summary["candidates"]), len(summary["level_with_best"])
    if count == 1:
        return
    won = f"was the best of {count:,} candidates"
    if summary["select"] == "one_se":
        won = f"was the simplest of {count:,} candidates within one standard error of the best"
    rest = f"{level:,} of the others cannot be told from it" if level else "it stands apart"
    if level == count - 1:
        rest = "no other can be told from it"
    yield f"The setting {words.setting(summary['best']['params'])} {won}, and {rest}."


def sweep_headline(ranked: list[dict[str, Any]], finished: int) -> str:
    if len(ranked) == 1:
        leader = ranked[0]["jobs"][0]
        value = f"{leader['cv']['mean']:{text.precision(leader['cv'])}}"
        metric = words.metric_name(leader["summary"])
        return f"{label(leader['name'], 120)} leads, with {value} {metric} in validation."
    if ranked:
        return f"The jobs fall into {len(ranked)} groups, each with its own leader."
    if finished > 1:
        return "No job leads: they differ in their data, splits or metric."
    return "Only one job finished." if finished else "No job finished."


def group_verdict(group: dict[str, Any]) -> str:
    leader, *others = group["jobs"]
    name, count = label(leader["name"], 120), len(others)
    behind = sum(job["difference"]["p"] < ALPHA for job in others)
    rivals = "the other job" if count == 1 else f"all {count:,} other jobs"
    if behind == count:
        return f"On the same splits, {name} is ahead of {rivals} by more than chance explains."
    if not behind:
        return f"On the same splits, the lead of {name} over {rivals} could be chance."
    return (
        f"On the same splits, {name} is ahead of {counted(behind, 'job')} by more than chance "
        f"explains, and cannot be told from the other {count - behind:,}."
    )


def methods(summary: Summary) -> str:
    parts = (_data, _test_split, _preprocessing, _search, _scores, _software)
    return " ".join(sentence for part in parts for sentence in part(summary))


def _data(summary: Summary) -> Iterator[str]:
    dataset = summary["dataset"]
    kind = "regression"
    if dataset["classes"] is not None:
        kind = counted(len(dataset["classes"]), "class", "classes")
    if dataset["positive"] is not None:
        kind += f", with “{words.positive_name(summary)}” as the positive one"
    yield (
        f"We predicted “{label(dataset['target'])}” ({kind}) from "
        f"{counted(len(summary['features']), 'feature')} in "
        f"{counted(summary['rows']['total'], 'row')} of {label(dataset['name'])}."
    )
    codes = _notice_codes(summary)
    if "missing_target" in codes:
        yield "Rows without a target value had been removed."
    if "duplicates" in codes and summary["study"]["dataset"].get("duplicates") == "drop":
        yield "Repeated rows had been removed."
    if (group := dataset["grouped_by"]) is not None:
        rows = capital(group) if group == "identical rows" else f"Rows of one “{label(group)}”"
        yield f"{rows} were never on both sides of a split."


def _notice_codes(summary: Summary) -> set[str]:
    return {notice["code"] for notice in summary["notices"]}


def _test_split(summary: Summary) -> Iterator[str]:
    rows, study = summary["rows"], summary["study"]
    size = f"{counted(rows['test'], 'row')} ({rows['test'] / rows['total']:.0%})"
    if not rows["test"]:
        yield "No test set was held out."
    elif study["dataset"].get("test_path"):
        yield f"A separate file of {counted(rows['test'], 'row')} served as the test set."
    elif is_forward(summary):
        yield f"The last {size} were held out as a test set."
    else:
        classes = summary["dataset"]["classes"]
        room = classes and min(rows["test"], rows["train"] - len(classes)) >= len(classes)
        how = ", stratified by class," if room and study["split"].get("stratify") else ""
        yield f"A random sample of {size}{how} was held out as a test set."


def is_forward(summary: Summary) -> bool:
    timed = any(column["role"] == "time" for column in summary["dataset"]["columns"])
    return timed or summary["splits"]["strategy"] == "time_series"


def _preprocessing(summary: Summary) -> Iterator[str]:
    features = set(summary["features"])
    columns = [column for column in summary["dataset"]["columns"] if column["name"] in features]
    kinds = Counter(rule["kind"] for rule in summary["dataset"]["reading"]["features"].values())
    steps = []
    if any(column["missing"] and column["role"] in ("number", "date") for column in columns):
        steps.append("missing numbers were replaced by the median")
    if kinds.keys() - {"category", "text"}:
        scaler = "minmax" if "rescaled" in _notice_codes(summary) else None
        steps.append(f"numbers were {_SCALING[scaler or summary['study']['preprocess']['name']]}")
    if kinds["category"]:
        steps.append("categories were one-hot encoded")
    if kinds["text"]:
        steps.append("text was encoded as a bag of words")
    if steps == [f"numbers were {_SCALING['none']}"]:
        yield "The features were left unscaled."
    else:
        yield f"{capital(listed(steps))}, using only the training rows of each split."


def _search(summary: Summary) -> Iterator[str]:
    fixed = summary["study"]["model"].get("estimator", {})
    plain = {key: value for key, value in fixed.items() if not isinstance(value, dict | list)}
    plain.pop("_target_", None)
    details = ", ".join(filter(None, [summary["model"]["estimator"], words.setting(plain)]))
    grid = [f"{text.param_title(key)} = {_values(of)}" for key, of in words.axes(summary).items()]
    yield (
        f"On the {counted(summary['rows']['train'], 'training row')} we evaluated "
        f"{words.model_name(summary)} ({details})"
        + (f" with {'; '.join(grid)}," if grid else "")
        + f" by {_validation(summary)}."
    )
    if "calibrated" in _notice_codes(summary):
        yield "Probabilities were calibrated within the training rows of each fit."


def _values(values: list[Any]) -> str:
    names = [label(value) for value in values]
    if len(values) <= 8:
        return ", ".join(names)
    if all(isinstance(value, int) for value in values):
        if len({b - a for a, b in pairwise(values)}) == 1:
            return f"{names[0]}, {names[1]}, …, {names[-1]}"
    return f"{len(values):,} values from {names[0]} to {names[-1]}"


def _validation(summary: Summary) -> str:
    splits = summary["splits"]
    kind = "validation" if splits["scored"] == 1 else "cross-validation"
    return f"{kind} ({text.harmless(splits['description'])})"


def _scores(summary: Summary) -> Iterator[str]:
    metric, spec, scores = summary["metrics"][0], words.precision(summary), words.estimates(summary)
    name = f"{'pooled ' if metric['pooled'] else ''}{words.metric_name(summary)}"
    if summary["splits"]["scored"] > 1 and not metric["pooled"]:
        name = f"mean {name}"
    validated = f"{scores['cv'].in_full(spec)[:-1]}; {metric['method']})"
    if not scores["cv"].interval(spec):
        validated = scores["cv"].in_full(spec)
    if len(summary["candidates"]) == 1:
        yield f"The {name} was {validated}."
    else:
        best = f"the {'highest' if metric['greater_is_better'] else 'lowest'} {name}"
        rule = "the candidate with"
        if summary["select"] == "one_se":
            rule = "the simplest candidate within one standard error of"
        winner = words.setting(summary["best"]["params"])
        yield f"We selected {rule} {best}, {winner}, which scored {validated}."
    if "corrected" in scores:
        yield (
            "Bootstrap bias correction for the selection (Tsamardinos et al., 2018) gave "
            f"{scores['corrected'].in_full(spec)}."
        )
    if "nested" in scores:
        yield (
            f"Nested cross-validation with {len(summary['nested_folds'])} outer folds, repeating "
            f"the selection in each, gave {scores['nested'].in_full(spec)}."
        )
    if "test" in scores:
        yield (
            "The model was then fitted on all training rows and evaluated once on the test set, "
            f"where its {words.metric_name(summary)} was {scores['test'].in_full(spec)}."
        )


def _software(summary: Summary) -> Iterator[str]:
    versions = summary["versions"]
    yield (
        f"We used cv-runner ({versions['cv-runner']}) and scikit-learn "
        f"({versions['scikit-learn']}) with random seed {summary['study']['seed']}."
    )
