"""A job's models: the one that `model` names, or each of a list."""

from typing import Any

from runner.config.keys import Settings, choices_hint, flatten, nest
from runner.config.passed import as_entry
from runner.config.presets import SearchPath
from runner.config.syntax import literal
from runner.config.values import read_preset
from runner.messages import InputError

_ENTRY_KEYS = ("name", "estimator", "grid", "simpler", "preprocess", "max_rows")
MAX_MODELS = 100


def members(
    search_path: SearchPath, entries: list[Any], within: tuple[str, ...] = ()
) -> list[dict[str, Any]]:
    """Each name or mapping of a list of models, with what its model file holds."""
    found: list[dict[str, Any]] = []
    for entry in entries:
        found += _members(search_path, entry, within)
        if len(found) > MAX_MODELS:
            raise InputError(f"The job has too many models: the limit is {MAX_MODELS}.")
    return found


def _members(search_path: SearchPath, entry: Any, within: tuple[str, ...]) -> list[dict[str, Any]]:
    entry = literal(entry) if isinstance(entry, dict) else {"name": entry}
    for key in entry.keys() - _ENTRY_KEYS:
        raise InputError(f"A model in a list has no key {key!r}. {choices_hint(key, _ENTRY_KEYS)}")
    settings: Settings = {}
    if target_of(entry) is None:
        if "name" not in entry:
            raise InputError("A model in a list needs a name, or an estimator with a _target_.")
        if (name := str(entry.pop("name"))) in within:
            raise InputError(f"model={name} lists itself among its members. Take it out.")
        preset, within = search_path.preset({"model": name}).settings, (*within, name)
        settings = {key: to for key, to in preset.items() if key.startswith("model.")}
    model = nest_model(read_preset(settings | flatten(entry, "model.")))
    if listed := model.pop("members", None):
        for key in entry:
            raise InputError(f"{name} is several models, so give {key} to one of them by name.")
        return [member | {"optional": True} for member in members(search_path, listed, within)]
    return [model]


def target_of(entry: Any) -> Any:
    """The estimator of one's own that an entry of the list names or holds, if it has one."""
    estimator = as_entry(entry).get("estimator", {})
    if not isinstance(estimator, dict):
        raise InputError(
            "In a list of models, estimator takes parameters by name, as in "
            "estimator: {_target_: sklearn.svm.SVC, C: 10}."
        )
    return estimator.get("_target_")


def nest_model(settings: Settings) -> dict[str, Any]:
    """The `model` section. Axes that were set by name are laid over each grid of a list."""
    grids = settings.get("model.grid")
    model = nest({key: to for key, to in settings.items() if key != "model.grid"}).get("model", {})
    if grids:
        model["grid"] = [grid | model.get("grid", {}) for grid in grids]
    return model
