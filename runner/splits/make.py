"""From settings and a Dataset to the plan: the test rows first, then the strategy on the rest."""

import hashlib
import math
from dataclasses import replace

import numpy as np

from runner.config.schema import CvConfig, JobConfig
from runner.data.dataset import Dataset
from runner.messages import InputError, Notice
from runner.splits.checks import plan_notices
from runner.splits.forward import apart, last_period, training_spans
from runner.splits.holdout import Division, random_holdouts
from runner.splits.leave_out import count_in_words, count_splits
from runner.splits.nested import nest
from runner.splits.plan import Plan, Splits
from runner.splits.rows import Rows
from runner.splits.strategies import Strategy, check_p, make_splits

# split=auto: from this many rows, these shares for test and validation
AUTO_SHARES = ((1_000_000, 0.01, 0.01), (100_000, 0.1, 0.1), (0, 0.2, None))
DEFAULT_VALIDATION = 0.2
USUAL_FOLDS = 10  # cv=auto makes fewer where the data allows no more

Size = int | float  # a count of rows, or a share of them


def make_plan(experiment: JobConfig, dataset: Dataset, closed_form: bool = False) -> Plan:
    strategy = _strategy(experiment, dataset)
    set_aside = _set_aside(experiment, dataset, strategy.cv)
    train, test = _train_and_test(experiment, dataset)
    rows = _rows(experiment, dataset).take(train)
    if closed_form:
        check_p(strategy.cv.p, rows)
    main = make_splits(_leave_one_out(strategy) if closed_form else strategy, rows)
    splits, outer = (
        nest(main, strategy, rows, experiment.nested) if experiment.nested else (main, ())
    )
    leave_p = strategy.cv.p if closed_form else None
    plan = Plan(
        train=train,
        test=test,
        by_rank=_by_rank(experiment, dataset.source_rows[train]),
        splits=splits,
        main=range(len(main)),
        outer=outer,
        strategy=strategy.cv.name,
        description=_description(strategy, dataset, rows, main, closed_form),
        leave_p=leave_p,
        fingerprint=_fingerprint(dataset, train, test, main, leave_p),
        notices=set_aside + (() if closed_form else _count_notices(strategy, rows, main)),
    )
    return replace(plan, notices=plan.notices + plan_notices(dataset, plan, main))


def training_size(experiment: JobConfig, dataset: Dataset) -> int:
    """How many rows the test split leaves, where neither groups nor time bind it."""
    if dataset.given_test is not None:
        return _own_rows(dataset)
    return len(dataset) - _test_size(experiment, dataset)


def _rows(experiment: JobConfig, dataset: Dataset) -> Rows:
    return Rows.of(dataset, in_row_order=experiment.cv.name == "time_series")


def _own_rows(dataset: Dataset) -> int:
    """What shares are shares of: all rows but those of a test file."""
    return len(dataset) - (0 if dataset.given_test is None else int(dataset.given_test.sum()))


def _sizes(experiment: JobConfig, dataset: Dataset) -> tuple[Size, Size | None]:
    split = experiment.split
    if split.test is not None:
        return split.test, split.validation
    _, test, validation = next(row for row in AUTO_SHARES if _own_rows(dataset) >= row[0])
    return test, split.validation or validation


def _test_size(experiment: JobConfig, dataset: Dataset) -> int:
    size, _ = _sizes(experiment, dataset)
    rows = size if isinstance(size, int) else math.ceil(size * len(dataset))  # as scikit-learn
    if rows > len(dataset) - 2:
        raise InputError(
            f"split.test={size} takes {rows:,} of the {len(dataset):,} rows, which leaves too few "
            "to train on. Use a smaller count, or a share such as 0.2."
        )
    return rows


def _strategy(experiment: JobConfig, dataset: Dataset) -> Strategy:
    cv, (_, validation) = experiment.cv, _sizes(experiment, dataset)
    if dataset.times is not None and cv.name not in ("auto", "holdout", "time_series"):
        raise InputError(
            f"cv={cv.name} would train on rows that are later than those it predicts, and "
            "dataset.time is set. Use cv=time_series or cv=holdout, or leave dataset.time out."
        )
    name = _auto(dataset, validation is not None) if cv.name == "auto" else cv.name
    size = DEFAULT_VALIDATION if validation is None else validation
    return Strategy(
        cv=cv.model_copy(update={"name": name}),
        validation=size if isinstance(size, int) else math.ceil(size * _own_rows(dataset) - 1e-9),
        stratify=experiment.split.stratify,
        seed=experiment.seed,
        shrinks=cv.name == "auto" and cv.n_splits == USUAL_FOLDS,
    )


def _auto(dataset: Dataset, validation: bool) -> str:
    if validation:
        return "holdout"
    if dataset.times is not None:
        return "time_series"
    return "kfold" if dataset.classes is None else "stratified_kfold"


def _leave_one_out(strategy: Strategy) -> Strategy:
    return replace(strategy, cv=strategy.cv.model_copy(update={"name": "loo"}))


def _set_aside(experiment: JobConfig, dataset: Dataset, cv: CvConfig) -> tuple[Notice, ...]:
    """Keys that ask for something which the strategy, now that it is known, does not do."""
    folds = cv.name in ("kfold", "stratified_kfold")
    forward = dataset.times is not None or cv.name == "time_series"
    unused = {
        "cv.n_splits": cv.name == "holdout" and cv.n_splits != USUAL_FOLDS,
        "cv.repeats": not folds and cv.repeats != 1,
        "cv.shuffle": not folds and not forward and not cv.shuffle,
        "cv.gap": not forward and cv.gap != 0,
        "cv.window": not forward and cv.window is not None,
    }
    chosen = f"cv={cv.name}" + (", which cv=auto chose" if experiment.cv.name == "auto" else "")
    keys = [key for key, is_unused in unused.items() if is_unused]
    for key in (key for key in keys if key in experiment.typed):
        cure = "declare dataset.time" if key in ("cv.gap", "cv.window") else "name another cv"
        raise InputError(f"{key} does not apply to {chosen}. Leave it out, or {cure}.")
    new = [key for key in keys if not any(key in said.message for said in experiment.notices)]
    return tuple(Notice("set_aside", f"{key} is set aside under {chosen}.") for key in new)


def _train_and_test(experiment: JobConfig, dataset: Dataset) -> Division:
    rows, everything = _rows(experiment, dataset), np.arange(len(dataset))
    if dataset.given_test is not None:
        test = everything[dataset.given_test]
        return apart(everything[~dataset.given_test], test, rows.groups), test
    size = _test_size(experiment, dataset)
    if not size:
        return everything, everything[:0]
    if rows.times is not None:
        cut = last_period(rows.times, size)
        [[_, stop]] = training_spans(rows.times, np.array([cut]), experiment.cv.gap, None)
        return apart(everything[:stop], everything[cut:], rows.groups), everything[cut:]
    if rows.unit_count < 3 and rows.groups is not None:
        raise InputError(
            f"Testing, validating and training need a group each, and {dataset.grouped_by} makes "
            f"{rows.unit_count}. Check dataset.group, or use split.test=0."
        )
    return next(random_holdouts(rows, size, 1, experiment.split.stratify, experiment.seed))


def _by_rank(experiment: JobConfig, source_rows: np.ndarray) -> np.ndarray:
    if experiment.ties == "first":
        return np.argsort(source_rows)
    # Not the splitters' generator, whose first permutation is the folds themselves.
    return np.random.default_rng([experiment.seed, 1]).permutation(len(source_rows))


def _fingerprint(
    dataset: Dataset, train: np.ndarray, test: np.ndarray, main: Splits, leave_p: int | None
) -> str:
    digest = hashlib.sha256(f"{len(train)} {len(test)} {leave_p}".encode())
    for part in (dataset.source_rows[train], dataset.source_rows[test], main.folds, main.spans):
        if part is not None:
            digest.update(np.ascontiguousarray(part, dtype="<i4").data)
    return digest.hexdigest()[:16]


def _description(
    strategy: Strategy, dataset: Dataset, rows: Rows, main: Splits, closed_form: bool
) -> str:
    cv = strategy.cv
    words = [_headline(cv, rows, main, closed_form)]
    if cv.name == "stratified_kfold":
        words.append("stratified" if rows.has_classes else "stratified by quantile")
    if cv.name.endswith("kfold") and not cv.shuffle:
        words.append("unshuffled")
    if rows.times is not None:
        words.append("forward in time" if dataset.times is not None else "forward in row order")
        words += [f"{key} {value}" for key in ("gap", "window") if (value := getattr(cv, key))]
    elif cv.name in ("holdout", "shuffle") and strategy.stratify and rows.has_classes:
        words.append("stratified")
    if rows.groups is not None:
        words.append(f"grouped by {dataset.grouped_by}")
    return ", ".join(words)


def _headline(cv: CvConfig, rows: Rows, main: Splits, closed_form: bool) -> str:
    match cv.name:
        case "holdout":
            return f"hold-out of {len(main.pair_rows):,} rows"
        case "shuffle":
            return f"{len(main):,} random subsamples"
        case "loo":
            return "leave-one-out" if rows.groups is None else "leave-one-group-out"
        case "lpo":
            name = f"leave-{cv.p}-out" if rows.groups is None else f"leave-{cv.p}-groups-out"
            sampled = not closed_form and count_splits(rows.unit_count, cv.p) > len(main)
            part = f"a sample of {len(main):,} of" if sampled else "every one of"
            end = " in closed form" if closed_form else ""
            return f"{name}, {part} {count_in_words(rows.unit_count, cv.p)} splits{end}"
        case "time_series":
            return f"{len(main):,} {'sliding' if cv.window else 'expanding'} splits"
        case _:
            folds = f"{len(main) // cv.repeats:,}-fold"
            return folds if cv.repeats == 1 else f"{cv.repeats} x {folds}"


def _count_notices(strategy: Strategy, rows: Rows, main: Splits) -> tuple[Notice, ...]:
    cv = strategy.cv
    if cv.name == "lpo" and count_splits(rows.unit_count, cv.p) > len(main):
        message = (
            f"The scores come from a seeded sample of {len(main):,} (cv.max_splits) of the "
            f"{count_in_words(rows.unit_count, cv.p)} leave-{cv.p}-out splits."
        )
        return (Notice("sampled_splits", message),)
    if strategy.shrinks and cv.name != "holdout" and len(main) < cv.n_splits * cv.repeats:
        what = rows.unit_name if rows.times is None else "time points"
        message = f"There are too few {what} for {cv.n_splits} folds, so there are "
        return (Notice("fewer_folds", f"{message}{len(main) // len(main.folds)}."),)
    return ()
