"""The keys that a job takes, and the nested form in which Hydra and pydantic hold them."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from runner.config.limits import check_depth
from runner.config.schema import DERIVED, JobConfig, Section
from runner.messages import InputError

Settings = dict[str, Any]  # by dotted key; a group's own key holds the option picked

SECTIONS = {
    name: field.annotation
    for name, field in JobConfig.model_fields.items()
    if isinstance(field.annotation, type) and issubclass(field.annotation, Section)
}
GROUPS = (*(name for name, part in SECTIONS.items() if "name" in part.model_fields), "experiment")
KEYS = (
    *(name for name in JobConfig.model_fields if name not in {*DERIVED, *SECTIONS} - {*GROUPS}),
    *(f"{name}.{key}" for name, part in SECTIONS.items() for key in part.model_fields),
    "experiment",
)
# These take any parameter of the estimator or splitter.
OPEN_KEYS = ("model.estimator", "model.grid", "model.recipes", "model.simpler", "cv.splitter")

# What scikit-learn, caret and the textbooks call our keys.
_CALLED_ELSEWHERE = {
    **dict.fromkeys(("k", "n_neighbors", "neighbors", "neighbours"), "k_grid"),
    **dict.fromkeys(("cv.k", "folds", "n_folds", "nfolds", "number"), "cv.n_splits"),
    **dict.fromkeys(
        ("test_size", "train", "train_size"), "split.test, or a ratio as in split=70-30"
    ),
    **dict.fromkeys(("random_state", "random_seed"), "seed"),
    **dict.fromkeys(("metric", "metrics", "score"), "scoring"),
    **dict.fromkeys(("n_iter", "n_trials", "n_candidates"), "search.n"),
    "search": "search.n or search.race",
    **dict.fromkeys(("cutoff", "decision_threshold"), "threshold"),
    **dict.fromkeys(("cost", "costs"), "scoring=cost, with cost.fn and cost.fp"),
    "refit": "final",
    **dict.fromkeys(("n_permutations", "permutation_test"), "permutations"),
    **dict.fromkeys(("feature_importance", "permutation_importance"), "importance"),
    "train_sizes": "learning_curve=true",
    "n_repeats": "cv.repeats",
    "groups": "dataset.group",
    **dict.fromkeys(("x", "y"), "dataset.target, or in Python data=(X, y)"),
    "estimator": "model",
    "param_grid": "model.grid.NAME",
}

SEVERAL = "To try several, add -m, or list them under hydra.sweeper.params in a study file."


def known_key(typed: str) -> str:
    """The key that `typed` spells, whatever its letter case."""
    parts = [part.strip() for part in typed.strip().lstrip("+").split(".")]
    check_depth(len(parts), "A key")
    key = ".".join(parts[:2]).lower().replace("-", "_").replace(" ", "_")
    if key in OPEN_KEYS:
        return ".".join([key, *parts[2:]])
    if key in KEYS and len(parts) <= 2:
        return key.removesuffix(".name")
    raise InputError(f"There is no key {'.'.join(parts)!r}. {_key_hint(key, typed)}")


def _key_hint(key: str, typed: str) -> str:
    section, _, leaf = key.rpartition(".")
    meant = _CALLED_ELSEWHERE.get(key) or _CALLED_ELSEWHERE.get(leaf)
    if meant and (section != "model" or meant == "k_grid"):  # an estimator has its own `metric`
        return f"Did you mean {meant}?"
    elsewhere = [known for known in KEYS if known.rpartition(".")[2] == leaf]
    alike = [known for known in KEYS if known != section]
    if close := elsewhere or get_close_matches(key, alike, n=1, cutoff=0.8):
        return f"Did you mean {' or '.join(close)}?"
    if section == "model":
        name = typed.strip().rpartition(".")[2]
        return f"The estimator's parameters go in model.estimator.{name} or model.grid.{name}."
    if section in SECTIONS:
        return choices_hint(leaf, list(SECTIONS[section].model_fields))
    return choices_hint(key, [known for known in KEYS if "." not in known])


def choices_hint(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    guess = f"Did you mean {close[0]}? " if close else ""
    return f"{guess}The choices are {', '.join(choices)}."


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Settings:
    """Dotted keys, down to the estimator's parameters, whose values stay whole."""
    settings: Settings = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and key.count(".") < 2:
            settings |= flatten(value, f"{key}.")
        else:
            settings[key] = value
    return settings


def nest(settings: Settings) -> dict[str, Any]:
    """The inverse of `flatten`."""
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        *path, leaf = key.split(".")
        branch = tree
        for name in path:
            below = branch.get(name)
            branch[name] = dict(below) if isinstance(below, dict) else {}
            branch = branch[name]
        branch[leaf] = value
    return tree
