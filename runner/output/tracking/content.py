"""A run's name, parameters and tags."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from runner.config.compose import load_config
from runner.config.secrets import redact
from runner.config.study import NO_BEARING_ON_SCORES, as_study
from runner.output.results import text, words
from runner.output.results.schema import Summary, plain
from runner.output.tracking import keys
from runner.output.tracking.description import description
from runner.output.tracking.scores import curve_axes

_MAX_PARAM_LENGTH = 6000
_MAX_NAMED_SETTINGS = 4
_MAX_SETTING_LENGTH = 40
# These stand in a run's name in another form.
_NAMED_OTHERWISE = ("dataset", "dataset.path", "split")


def params(study: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """The study under dotted keys; a group's option stands under the group's own name."""
    flat: dict[str, str] = {}
    for key, value in plain(study).items():
        name = prefix[:-1] if key == "name" and prefix.count(".") == 1 else prefix + key
        if isinstance(value, dict):
            flat |= params(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            flat[keys.valid_key(name)] = redact(shown)[:_MAX_PARAM_LENGTH]
    return flat


def run_name(data: str, models: Iterable[str], study: dict[str, Any]) -> str:
    """For a job outside a sweep: its data, its models and the settings that are not defaults."""
    listed = ",".join(models)
    changed = [
        f"{key.removeprefix('dataset.').removeprefix('model.')}={value.replace(', ', ',')}"
        for key, value in params(study).items()
        if value != _defaults().get(key)
        and key not in _NAMED_OTHERWISE
        and key.partition(".")[0] not in NO_BEARING_ON_SCORES
        and (key != "model" or "{" in value)  # models that have settings of their own
    ]
    shown = [each for each in changed if len(each) <= _MAX_SETTING_LENGTH][:_MAX_NAMED_SETTINGS]
    if shown != changed:  # what is left out must still tell two jobs apart
        shown.append(f"#{hashlib.sha256(repr(changed).encode()).hexdigest()[:4]}")
    return " ".join(filter(None, [data, listed, *shown]))


def tags(summary: Summary, winners_folds: list[float]) -> dict[str, str]:
    found = {
        "task": summary.task,
        "splits": summary.splits.description,
        "split_fingerprint": summary.splits.fingerprint,
        "metric": summary.metric.name,
        "engine": summary.engine,
        "best_params": json.dumps(summary.best.params, ensure_ascii=False),
        "winner": words.candidate(summary, summary.best_index),
        "interval": text.interval(summary.cv, words.precision(summary)),
        "positive": summary.dataset.positive_name,
        "mlflow.note.content": description(summary, winners_folds),
        "cv_runner.version": summary.versions["cv-runner"],
        keys.TABLE: summary.dataset.origin,
        keys.DIRECTION: json.dumps(summary.metric.greater_is_better),
        keys.CURVES: json.dumps(curve_axes(summary)),
    }
    return {key: value[: keys.MAX_TAG_LENGTH] for key, value in found.items() if value}


@cache
def _defaults() -> dict[str, str]:
    return params(as_study(load_config([])))
