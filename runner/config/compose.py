"""From arguments to a validated JobConfig."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from runner.config.keys import GROUPS, Settings
from runner.config.models import members, target_of
from runner.config.passed import Passed, to_pass_again
from runner.config.presets import defaults
from runner.config.relevance import deciding_groups, idle_keys
from runner.config.request import Request, read_request
from runner.config.schema import JobConfig
from runner.config.syntax import as_list
from runner.config.validate import validate
from runner.config.values import read_preset, shown
from runner.data.options import IN_MEMORY
from runner.messages import InputError, Notice


@dataclass(frozen=True)
class _Draft:
    """One job's settings: the presets, then the study file, then the command line."""

    settings: Settings
    typed: frozenset[str]  # the keys that the user set for this very job
    idle: dict[str, str]  # the keys that do not apply, each with the reason


def load_config(arguments: Sequence[Any], in_memory: bool = False) -> JobConfig:
    """The one job that a study file and `key=value` pairs describe."""
    request = read_request(arguments)
    if swept := request.axes | request.searches:
        raise InputError(
            f"These settings sweep over {', '.join(swept)}, and `run` takes one job. "
            "Give each one value, or run the sweep from the command line."
        )
    [config] = make_configs(request, [{}])
    if not in_memory:
        return config
    dataset = config.dataset.model_copy(update={"name": IN_MEMORY})
    return config.model_copy(update={"dataset": dataset})


def make_configs(request: Request, points: Sequence[Settings]) -> list[JobConfig]:
    """A job for each set of swept values. A key that one of them uses is an error in none."""
    drafts = [_draft(request, point) for point in points]
    used = {key for draft in drafts for key in draft.typed - draft.idle.keys()}
    for draft in drafts:
        _refuse_idle(draft, used)
    return [_finish(draft, request) for draft in drafts]


def _draft(request: Request, point: Settings) -> _Draft:
    preset, given = read_preset(request.preset(point).settings), request.given | point
    foreign = _for_another_model(request.study, given)
    values = {key: to for key, to in (request.study | given).items() if key not in GROUPS}
    settings = preset | values
    if "preprocess" not in request.study | given:
        settings |= _objects_take_x_as_given(settings)
    idle = idle_keys({key: to for key, to in settings.items() if key not in foreign}) | foreign

    # A saved study lists the defaults too, and its keys are no mistake when it is the command
    # line that has picked another option.
    changed = _groups_changed_by(key for key in given if given[key] != request.study.get(key))
    studied = {
        key
        for key, value in request.study.items()
        if (key not in preset or value != preset[key]) and not changed & deciding_groups(key)
    }
    picked = {group for group in GROUPS if (request.study | given).get(group) is not None}
    return _Draft(settings, frozenset((studied | given.keys()) & values.keys() | picked), idle)


def _for_another_model(study: Settings, given: Settings) -> dict[str, str]:
    """The study's parameters, when it names one model and the command line another."""
    target = "model.estimator._target_"
    theirs, ours = (source.get(target) or source.get("model") for source in (study, given))
    if not theirs or not ours or shown(theirs) == shown(ours):
        return {}
    keys = [key for key in study if key.startswith("model.") and key not in given]
    return dict.fromkeys(keys, f"it is for {theirs}, and the model is {ours}")


def _groups_changed_by(keys: Iterable[str]) -> set[str]:
    """The groups in which setting these keys changes what else applies."""
    keys = set(keys)
    if "experiment" in keys:
        return set(GROUPS)
    deciding = ("._target_", ".test_path", ".time", "scoring")
    return {key.partition(".")[0] for key in keys if key in GROUPS or key.endswith(deciding)}


def _refuse_idle(draft: _Draft, used: set[str]) -> None:
    for key, reason in draft.idle.items():
        if key in draft.typed and key not in used:
            value = shown(draft.settings[key], brief=True)
            raise InputError(f"{key}={value} does not apply: {reason}. Leave it out.")


def _finish(draft: _Draft, request: Request) -> JobConfig:
    swept_groups = _groups_changed_by(request.axes)
    settings = {key: to for key, to in draft.settings.items() if key not in draft.idle}
    settings |= read_preset({key: to for key, to in defaults().items() if key in draft.idle})
    if settings.get("output_dir") == "auto":
        settings["output_dir"] = _new_folder()
    notices = [
        Notice("set_aside", f"{key}={shown(value, brief=True)} is set aside: {reason}.")
        for key, reason in draft.idle.items()
        if (value := draft.settings[key]) != settings.get(key)
        and (key != "split.test" or key in draft.typed)  # a test file replaces any preset's share
    ]
    # What only the data can rule out is not held against one job where the jobs differ in it.
    typed = {
        key for key in draft.typed - draft.idle.keys() if not swept_groups & deciding_groups(key)
    }
    _refuse_marks(settings)
    has_members = settings.get("model.members") and "model.estimator._target_" not in settings
    several = has_members or isinstance(settings["model.name"], list)
    derived = {
        "models": members(request.search_path, as_list(settings["model.name"])) if several else (),
        "typed": typed,
        "given": request.named,
        "notices": notices,
        "sweep_keys": tuple(request.axes | request.searches),
    }
    return validate(settings, derived)


def _objects_take_x_as_given(settings: Settings) -> Settings:
    """As in scikit-learn: an estimator that comes as an object brings its own preprocessing."""
    if isinstance(settings.get("model.estimator._target_"), Passed):
        return {"preprocess.name": "given"}
    entries = settings["model.name"]
    if not isinstance(entries, list):
        return {}
    named = [
        {"preprocess": "given"} | entry if isinstance(target_of(entry), Passed) else entry
        for entry in entries
    ]
    return {"model.name": named}


def _refuse_marks(settings: Settings) -> None:
    if keywords := to_pass_again(settings):
        call = ", ".join(f"{keyword}=..." for keyword in keywords)
        raise InputError(
            "This study ran with Python objects, which it does not hold. Pass them again: "
            f"runner.run(STUDY, {call})."
        )


def _new_folder() -> Path:
    return Path.cwd() / "outputs" / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{os.urandom(3).hex()}"
