"""A paragraph for a paper's methods section. It says only what this job did."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from runner.output.results import decisions, diagnostics, text, words
from runner.output.results.glossary import metric_name, model_name
from runner.output.results.schema import ModelInfo, Summary
from runner.output.results.text import counted
from runner.output.results.words import capital, label, listed

_SCALING = {
    "standard": "standardised to zero mean and unit variance",
    "minmax": "scaled to the range 0 to 1",
    "robust": "centred on the median and scaled by the interquartile range",
    None: "left unscaled",
}
_CATEGORIES = {
    "native": "passed to the model as categories",
    "one_hot": "one-hot encoded",
    "target": "target-encoded",
}
_TIES = {
    "share": "neighbours at the same distance shared the vote",
    "random": "ties in distance were broken at random",
    "first": "ties in distance were broken by row order",
}


def methods(summary: Summary) -> str:
    parts = [_data, _test_split, _preprocessing, _search, _rule, _scores]
    parts += [diagnostics.methods, _afterwards, _sweep, _software]
    return " ".join(sentence for part in parts for sentence in part(summary))


def _data(summary: Summary) -> Iterator[str]:
    dataset = summary.dataset
    kind = "regression"
    if dataset.classes is not None:
        kind = counted(len(dataset.classes), "class", "classes")
    if dataset.positive is not None:
        kind += f", with “{label(dataset.positive_name)}” as the positive one"
    yield (
        f"We predicted “{label(dataset.target)}” ({kind}) from "
        f"{words.feature_count(summary)} in "
        f"{counted(summary.rows.total, 'row')} of {label(dataset.name)}."
    )
    if counts := _counts(dataset.groups, dataset.events):
        yield f"The data held {counts}."
    codes = {notice.code for notice in summary.notices}
    if "missing_target" in codes:
        yield "Rows without a target value had been removed."
    if "duplicates" in codes and summary.study["dataset"].get("duplicates") == "drop":
        yield "Repeated rows had been removed."
    if (group := dataset.grouped_by) is not None:
        rows = capital(group) if group == "identical rows" else f"Rows of one “{label(group)}”"
        yield f"{rows} were never on both sides of a split."


def _counts(groups: int | None, events: int | None) -> str:
    counts = {"group": groups, "positive case": events}
    return listed([counted(n, noun) for noun, n in counts.items() if n is not None], " and ")


def _test_split(summary: Summary) -> Iterator[str]:
    rows, study = summary.rows, summary.study
    size = f"{counted(rows.test, 'row')} ({rows.test / rows.total:.0%})"
    if not rows.test:
        yield "No test set was held out."
    elif study["dataset"].get("test_path"):
        yield f"A separate file of {counted(rows.test, 'row')} served as the test set."
    elif summary.splits.forward:
        yield f"The last {size} were held out as a test set."
    else:
        classes = summary.dataset.classes
        room = classes and min(rows.test, rows.train - len(classes)) >= len(classes)
        how = ", stratified by class," if room and study["split"].get("stratify") else ""
        whole = " in whole groups" if summary.dataset.grouped_by else ""
        yield f"A random sample of {size}{whole}{how} was held out as a test set."
    if counts := _counts(summary.dataset.test_groups, summary.dataset.test_events):
        yield f"It held {counts}."


def _preprocessing(summary: Summary) -> Iterator[str]:
    """A sentence for each way in which the models got the columns."""
    alike = defaultdict(list)
    for model in summary.models:
        alike[_steps(summary, model)].append(model_name(summary, model))
    for steps, names in alike.items():
        yield f"For {listed(names, ' and ')}, {steps}." if len(alike) > 1 else f"{capital(steps)}."


def _steps(summary: Summary, model: ModelInfo) -> str:
    if (how := model.preprocessing) is None:
        return "the columns were passed on as they were"
    features = set(summary.features)
    columns = [column for column in summary.dataset.columns if column.name in features]
    kinds = Counter(rule["kind"] for rule in summary.dataset.reading["features"].values())
    steps = []
    if any(column.missing and column.role in ("number", "date") for column in columns):
        fate = "replaced by the median" if how.imputed else "left to the model"
        steps.append(f"missing numbers were {fate}")
    if kinds.keys() - {"category", "text"}:
        steps.append(f"numbers were {_SCALING[how.scaler]}")
    if kinds["category"]:
        first, *others = (phrase for name, phrase in _CATEGORIES.items() if name in how.categories)
        many = "".join(f" ({other} in columns with many values)" for other in others)
        steps.append(f"categories were {first}{many}")
    if kinds["text"]:
        steps.append("text was encoded as a bag of words")
    if how.scaled_target:
        steps.append("the target was standardised for fitting")
    if steps == [f"numbers were {_SCALING[None]}"]:
        return "the features were left unscaled"
    return f"{listed(steps)}, using only the training rows of each split"


def _search(summary: Summary) -> Iterator[str]:
    rows, models = counted(summary.rows.train, "training row"), summary.models
    if summary.splits.sizes:
        fitted, validated = summary.splits.sizes
        rows = f"{counted(fitted, 'training row')} and {counted(validated, 'validation row')}"
    described = [_model(summary, model) for model in models]
    if summary.has_several_models:
        yield (
            f"On the {rows} we evaluated {len(models)} models on the same splits, by "
            f"{_validation(summary)}: {'; '.join(described)}."
        )
    else:
        yield f"On the {rows} we evaluated {described[0]}, by {_validation(summary)}."
    yield from _sample_and_race(summary)
    for model in models:
        if model.distances:
            yield _neighbours(summary, model)
    if calibrated := [model_name(summary, model) for model in models if model.calibrated]:
        whose = f" of {listed(calibrated, ' and ')}" if summary.has_several_models else ""
        yield f"Probabilities{whose} were calibrated within the training rows of each fit."


def _sample_and_race(summary: Summary) -> Iterator[str]:
    count = len(summary.candidates)
    if count < sum(math.prod(map(len, _axes(summary, model).values())) for model in summary.models):
        yield f"We tried {count:,} combinations of these values."
    if dropped := sum(map(summary.is_dropped, range(count))):
        yield (
            f"The candidates were raced: {dropped:,} of {count:,} were dropped before the last "
            "fold, once a one-sided paired test at the 5% level put them behind the leader."
        )


def _axes(summary: Summary, model: ModelInfo) -> dict[str, list[Any]]:
    return words.axes(summary.candidates[index].params for index in summary.candidates_of(model))


def _model(summary: Summary, model: ModelInfo) -> str:
    fixed = {key: value for key, value in model.fixed.items() if not isinstance(value, dict | list)}
    fixed.pop("_target_", None)
    details = ", ".join(filter(None, [*(model.steps or [model.estimator]), words.setting(fixed)]))
    grid = [f"{text.param_title(key)} = {_values(of)}" for key, of in _axes(summary, model).items()]
    name = model_name(summary, model)
    return f"{name} ({details})" + (f" with {' and '.join(grid)}" if grid else "")


def _neighbours(summary: Summary, model: ModelInfo) -> str:
    """What a reader cannot see from the grid."""
    facts = [f"distances were {listed(model.distances, ' or ')}"]
    if "weights" not in model.fixed | _axes(summary, model):
        facts.append("neighbours had equal weights")
    facts += [_TIES[summary.study["ties"]]] if "ties" in summary.study else []
    return f"{capital(listed(facts))}."


def _values(values: list[Any]) -> str:
    if all(isinstance(value, int | float) for value in values):
        values = sorted(values)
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


def _rule(summary: Summary) -> Iterator[str]:
    if prices := decisions.prices(summary):
        yield f"The cost was {prices}, averaged over the rows."
    if summary.threshold is not None:
        yield f"The model predicted {decisions.rule(summary)}."
        if summary.threshold.tuned:
            yield "Each candidate had a threshold of its own."


def _afterwards(summary: Summary) -> Iterator[str]:
    if columns := [f"“{label(name)}”" for name in decisions.subgroups_by_column(summary)]:
        yield f"Scores were also computed by {listed(columns, ' and ')}."
    if refit := decisions.refit(summary):
        yield f"The saved model was {refit}."


def _scores(summary: Summary) -> Iterator[str]:
    metric, spec, scores = summary.metric, words.precision(summary), words.estimates(summary)
    name = f"{'pooled ' if metric.pooled else ''}{metric_name(summary)}"
    if summary.splits.scored > 1 and not metric.pooled:
        name = f"mean {name}"
    validated = words.in_full(scores["cv"], spec, f"; {metric.method}")
    if len(summary.candidates) == 1:
        yield f"The {name} was {validated}."
    else:
        best = f"the {'highest' if metric.greater_is_better else 'lowest'} {name}"
        rule = "the candidate with"
        if summary.select == "one_se":
            rule = "the simplest candidate within one standard error of"
        winner = words.candidate(summary, summary.best_index)
        yield f"We selected {rule} {best}, {winner}, which scored {validated}."
    differences = [
        f"{words.in_full(model.difference, f'+{spec}')} for {model_name(summary, model)}"
        for model in summary.models
        if model.difference
    ]
    if differences:
        yield f"Paired by split, each other model's best differed from it by {listed(differences)}."
    if "corrected" in scores:
        correction = "Bootstrap bias correction for the selection (Tsamardinos et al., 2018)"
        if summary.threshold and summary.threshold.metric == metric.name:
            correction = (
                "A bias correction that predicted each part of the held-out rows with the "
                "candidate and the threshold that the other parts selected"
            )
        yield f"{correction} gave {words.in_full(scores['corrected'], spec)}."
    if "nested" in scores:
        yield (
            f"Nested cross-validation with {len(summary.nested_folds or ())} outer folds, "
            f"repeating the selection in each, gave {words.in_full(scores['nested'], spec)}."
        )
    if "test" in scores:
        yield (
            "The model was then fitted on all training rows and evaluated once on the test set, "
            f"where its {metric_name(summary)} was {words.in_full(scores['test'], spec)}."
        )


def _sweep(summary: Summary) -> Iterator[str]:
    if (sweep := summary.sweep) is not None:
        jobs = "several jobs" if sweep.jobs is None else counted(sweep.jobs, "job")
        keys = f" that differed in {listed(sweep.keys, ' and ')}" if sweep.keys else ""
        yield (
            f"This was one of {jobs} of a sweep{keys}; the figures here do not allow for a "
            "choice among those jobs."
        )


def _software(summary: Summary) -> Iterator[str]:
    versions = summary.versions
    yield (
        f"We used cv-runner ({versions['cv-runner']}) and scikit-learn "
        f"({versions['scikit-learn']}) with random seed {summary.study['seed']}."
    )
