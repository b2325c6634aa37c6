"""A paragraph for a paper's methods section. It says only what this job did."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from runner.output.results import text, words
from runner.output.results.schema import Summary
from runner.output.results.text import counted
from runner.output.results.words import capital, label, listed

_SCALING = {
    "standard": "standardised to zero mean and unit variance",
    "minmax": "scaled to the range 0 to 1",
    "robust": "centred on the median and scaled by the interquartile range",
    "none": "left unscaled",
}


def methods(summary: Summary) -> str:
    parts = (_data, _test_split, _preprocessing, _search, _scores, _software)
    return " ".join(sentence for part in parts for sentence in part(summary))


def _data(summary: Summary) -> Iterator[str]:
    dataset = summary.dataset
    kind = "regression"
    if dataset.classes is not None:
        kind = counted(len(dataset.classes), "class", "classes")
    if dataset.positive is not None:
        kind += f", with “{words.positive_name(summary)}” as the positive one"
    yield (
        f"We predicted “{label(dataset.target)}” ({kind}) from "
        f"{words.feature_count(summary)} in "
        f"{counted(summary.rows.total, 'row')} of {label(dataset.name)}."
    )
    codes = _notice_codes(summary)
    if "missing_target" in codes:
        yield "Rows without a target value had been removed."
    if "duplicates" in codes and summary.study["dataset"].get("duplicates") == "drop":
        yield "Repeated rows had been removed."
    if (group := dataset.grouped_by) is not None:
        rows = capital(group) if group == "identical rows" else f"Rows of one “{label(group)}”"
        yield f"{rows} were never on both sides of a split."


def _notice_codes(summary: Summary) -> set[str]:
    return {notice.code for notice in summary.notices}


def _test_split(summary: Summary) -> Iterator[str]:
    rows, study = summary.rows, summary.study
    size = f"{counted(rows.test, 'row')} ({rows.test / rows.total:.0%})"
    if not rows.test:
        yield "No test set was held out."
    elif study["dataset"].get("test_path"):
        yield f"A separate file of {counted(rows.test, 'row')} served as the test set."
    elif words.is_forward(summary):
        yield f"The last {size} were held out as a test set."
    else:
        classes = summary.dataset.classes
        room = classes and min(rows.test, rows.train - len(classes)) >= len(classes)
        how = ", stratified by class," if room and study["split"].get("stratify") else ""
        whole = " in whole groups" if summary.dataset.grouped_by else ""
        yield f"A random sample of {size}{whole}{how} was held out as a test set."


def _preprocessing(summary: Summary) -> Iterator[str]:
    features = set(summary.features)
    columns = [column for column in summary.dataset.columns if column.name in features]
    kinds = Counter(rule["kind"] for rule in summary.dataset.reading["features"].values())
    steps = []
    if any(column.missing and column.role in ("number", "date") for column in columns):
        steps.append("missing numbers were replaced by the median")
    if kinds.keys() - {"category", "text"}:
        scaler = "minmax" if "rescaled" in _notice_codes(summary) else None
        steps.append(f"numbers were {_SCALING[scaler or summary.study['preprocess']['name']]}")
    if kinds["category"]:
        steps.append("categories were one-hot encoded")
    if kinds["text"]:
        steps.append("text was encoded as a bag of words")
    if steps == [f"numbers were {_SCALING['none']}"]:
        yield "The features were left unscaled."
    else:
        yield f"{capital(listed(steps))}, using only the training rows of each split."


def _search(summary: Summary) -> Iterator[str]:
    fixed = summary.study["model"].get("estimator", {})
    plain = {key: value for key, value in fixed.items() if not isinstance(value, dict | list)}
    plain.pop("_target_", None)
    details = ", ".join(filter(None, [summary.model.estimator, words.setting(plain)]))
    grid = [f"{text.param_title(key)} = {_values(of)}" for key, of in words.axes(summary).items()]
    yield (
        f"On the {counted(summary.rows.train, 'training row')} we evaluated "
        f"{words.model_name(summary)} ({details})"
        + (f" with {'; '.join(grid)}," if grid else "")
        + f" by {_validation(summary)}."
    )
    if summary.model.name == "knn":
        yield from _neighbours(summary, fixed.keys() | words.axes(summary).keys())
    if "calibrated" in _notice_codes(summary):
        yield "Probabilities were calibrated within the training rows of each fit."


def _neighbours(summary: Summary, named: set[str]) -> Iterator[str]:
    """What a reader cannot see from the grid."""
    ties = "by row order" if summary.study.get("ties") == "first" else "at random"
    facts = [] if named & {"metric", "p"} else ["distances were Euclidean"]
    facts += [] if "weights" in named else ["neighbours had equal weights"]
    yield f"{capital(listed([*facts, f'ties in distance were broken {ties}']))}."


def _values(values: list[Any]) -> str:
    names = [label(value) for value in values]
    if len(values) <= 8:
        return ", ".join(names)
    whole = all(isinstance(value, int) for value in values)
    if whole and len({b - a for a, b in pairwise(values)}) == 1:
        return f"{names[0]}, {names[1]}, …, {names[-1]}"
    return f"{len(values):,} values from {names[0]} to {names[-1]}"


def _validation(summary: Summary) -> str:
    splits = summary.splits
    kind = "validation" if splits.scored == 1 else "cross-validation"
    return f"{kind} ({text.harmless(splits.description)})"


def _scores(summary: Summary) -> Iterator[str]:
    metric, spec, scores = summary.metric, words.precision(summary), words.estimates(summary)
    name = f"{'pooled ' if metric.pooled else ''}{words.metric_name(summary)}"
    if summary.splits.scored > 1 and not metric.pooled:
        name = f"mean {name}"
    validated = scores["cv"].in_full(spec, f"; {metric.method}")
    if len(summary.candidates) == 1:
        yield f"The {name} was {validated}."
    else:
        best = f"the {'highest' if metric.greater_is_better else 'lowest'} {name}"
        rule = "the candidate with"
        if summary.select == "one_se":
            rule = "the simplest candidate within one standard error of"
        winner = words.setting(summary.best.params)
        yield f"We selected {rule} {best}, {winner}, which scored {validated}."
    if "corrected" in scores:
        yield (
            "Bootstrap bias correction for the selection (Tsamardinos et al., 2018) gave "
            f"{scores['corrected'].in_full(spec)}."
        )
    if "nested" in scores:
        yield (
            f"Nested cross-validation with {len(summary.nested_folds or ())} outer folds, "
            f"repeating the selection in each, gave {scores['nested'].in_full(spec)}."
        )
    if "test" in scores:
        yield (
            "The model was then fitted on all training rows and evaluated once on the test set, "
            f"where its {words.metric_name(summary)} was {scores['test'].in_full(spec)}."
        )


def _software(summary: Summary) -> Iterator[str]:
    versions = summary.versions
    yield (
        f"We used cv-runner ({versions['cv-runner']}) and scikit-learn "
        f"({versions['scikit-learn']}) with random seed {summary.study['seed']}."
    )
