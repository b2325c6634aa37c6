"""From arguments to a validated Experiment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from runner.config.keys import GROUPS, Settings
from runner.config.presets import defaults
from runner.config.relevance import deciding_groups, idle_keys
from runner.config.request import Request, read_request
from runner.config.schema import Experiment
from runner.config.validate import validate
from runner.config.values import read_preset, shown
from runner.messages import InputError, Notice


@dataclass(frozen=True)
class _Draft:
    """One job's settings: the presets, then the study file, then the command line."""

    settings: Settings
    typed: frozenset[str]
    idle: dict[str, str]


def load_experiment(arguments: Sequence[str]) -> Experiment:
    """The one job that a study file and `key=value` pairs describe."""
    request = read_request(arguments)
    if swept := [*request.axes, *request.searches]:
        raise InputError(
            f"These settings sweep over {', '.join(swept)}, and `run` takes one job. "
            "Give each one value, or run the sweep from the command line."
        )
    return make_experiments(request, [{}])[0]


def make_experiments(request: Request, points: Sequence[Settings]) -> list[Experiment]:
    """A job for each set of swept values. A key that one of them uses is an error in none."""
    drafts = [_draft(request, point) for point in points]
    used = {key for draft in drafts for key in draft.typed - draft.idle.keys()}
    # What only the data or the estimator can rule out is let through where the jobs differ in it.
    mixed = {group for key in request.axes | request.searches for group in _decided_by(key)}
    return [_finish(draft, used, mixed) for draft in drafts]


def _draft(request: Request, point: Settings) -> _Draft:
    preset = read_preset(request.preset(point).settings)
    given = request.given | point
    settings = preset | {
        key: to for key, to in (request.study | given).items() if key not in GROUPS
    }
    # A saved study lists the defaults too. And when the command line picks another option, the
    # study's keys for the old one are no mistake.
    repicked = {
        group for key in given if given[key] != request.study.get(key) for group in _decided_by(key)
    }
    studied = {
        key
        for key, value in request.study.items()
        if (key not in preset or value != preset[key]) and not repicked & deciding_groups(key)
    }
    return _Draft(settings, frozenset(studied | given.keys()), idle_keys(settings))


def _decided_by(key: str) -> set[str]:
    """The groups in which setting this key changes what else applies."""
    if key == "experiment":
        return set(GROUPS)
    if key in GROUPS:
        return {key}
    return {key.partition(".")[0]} if key.endswith(("._target_", ".test_path", ".time")) else set()


def _finish(draft: _Draft, used: set[str], mixed: set[str]) -> Experiment:
    settings, notices = dict(draft.settings), []
    for key, reason in draft.idle.items():
        setting = f"{key}={shown(settings[key], brief=True)}"
        if key in draft.typed and key not in used:
            raise InputError(f"{setting} does not apply: {reason}. Remove it.")
        default = read_preset({key: defaults()[key]})[key]
        # Every job has a split preset, so a test file overrules one without a word.
        if settings[key] != default and (key != "split.test" or key in draft.typed):
            notices.append(Notice("set_aside", f"{setting} is set aside: {reason}."))
        settings[key] = default
    if settings["output_dir"] == "auto":
        settings["output_dir"] = _new_folder()
    typed = {key for key in draft.typed - draft.idle.keys() if not mixed & deciding_groups(key)}
    return validate(settings, frozenset(typed), tuple(notices))


def _new_folder() -> Path:
    return Path.cwd() / "outputs" / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{os.urandom(3).hex()}"
