"""Settings into a JobConfig, or one message about what is wrong with them."""

import re
from collections.abc import Iterator

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from runner.config.keys import OPEN_KEYS, SEVERAL, Settings, choices_hint, known_key, nest
from runner.config.models import nest_model
from runner.config.schema import JobConfig
from runner.config.values import shown
from runner.messages import InputError

_EMPTY: Settings = {key: {} for key in OPEN_KEYS}


def validate(settings: Settings, derived: Settings) -> JobConfig:
    try:
        tree = nest(_EMPTY | settings)
        config = JobConfig.model_validate(tree | {"model": nest_model(settings)} | derived)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None
    for fault in _faults(config):
        raise InputError(fault)
    return config


def _explain(error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"][:2] if isinstance(part, str))
    if error["loc"][0] == "models":
        return f"In the list of models, {'.'.join(map(str, error['loc'][2:4]))}: {error['msg']}."
    known_key(key)  # refuses a mistyped key in a user's own option
    value = shown(error["input"])
    if error["type"] == "missing":
        return f"{key} has no value. A config of your own needs `defaults: [config, _self_]`."
    if re.search(r".,.|^range\(", value):
        return f"{key}={value} takes one value. {SEVERAL}"
    if error["type"] == "literal_error":
        choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
        return f"There is no {key}={value}. {choices_hint(value, choices)}"
    rule = error["msg"].partition(",")[0].replace("Input should", "must")
    rule = rule.replace("a valid integer", "a whole number")
    return f"{key}={value} {rule.replace('a valid boolean', 'true or false')}."


def _faults(config: JobConfig) -> Iterator[str]:
    """What the types alone do not rule out."""
    test, validation = config.split.test, config.split.validation
    if validation == 0:
        yield "split.validation=0 leaves no rows to validate on. Use a share such as 0.2."
    if isinstance(test, float) and isinstance(validation, float) and test + validation >= 1:
        yield (
            f"split.test={test} and split.validation={validation} leave no rows to train on. "
            "Both are shares of all rows, and must add up to less than 1."
        )
    if config.n_jobs == 0:
        yield "n_jobs=0 leaves no core to work on. Use 1 or more, or -1 for all cores."
    if config.nested == 1:
        yield "nested=1 is too few outer folds. Use 2 or more, or 0 for none."
    if config.cv.n_splits == 1 and config.cv.name in ("auto", "kfold", "stratified_kfold"):
        yield "cv.n_splits=1 is too few folds. Use 2 or more, or cv=holdout."
    if config.cv.window == 0:
        yield "cv.window=0 leaves no rows to train on. Use null for all of the past."
    if "cost" in config.scoring and not any(dict(config.cost).values()):
        yield (
            "scoring=cost needs the price of a missed positive row and of a false alarm, as in "
            "cost.fn=5 cost.fp=1. At least one must be above 0."
        )
    if config.threshold is not None and config.search.race:
        yield (
            f"search.race=true would drop candidates before threshold={config.threshold} is "
            "applied to them. Leave one of the two out; search.n also shortens a search."
        )
