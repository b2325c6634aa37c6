"""The values that a swept key takes: `a,b`, a YAML list, or one of Hydra's sweep functions."""

import math
import re
from pathlib import Path
from typing import Any

from runner.config.presets import BUILT_IN
from runner.config.syntax import Bare, split_commas, word
from runner.messages import InputError

MAX_JOBS = 10_000
MAX_CALL_LENGTH = 2000  # Hydra parses some 20,000 characters a second

# It goes to Hydra as it is, so it may hold no quote and no interpolation.
_SEARCH = re.compile(r"(?=.*(interval|range)\()\w+\([\w\s(),.=+-]*\)")
_FUNCTION = re.compile(r"(range|choice|glob|sort|shuffle|tag|int|float)\(.*\)")


def is_search(value: Any) -> bool:
    """Whether this is a range of numbers, which a sweeper plugin should get as a range."""
    return isinstance(value, str) and _SEARCH.fullmatch(value) is not None


def axis_values(key: str, value: Any) -> list[Any]:
    if isinstance(value, list):
        if not value:
            raise InputError(f"The sweep gives {key} no value.")
        return value
    if not isinstance(value, str):
        return [value]
    items = split_commas(value)
    if _FUNCTION.fullmatch(value):
        return _from_function(key, value)
    if len(items) == 1 or not all(items) or _is_whole(key, value):
        return [value]
    return [word(item) for item in items]


def _is_whole(key: str, value: str) -> bool:
    """Whether the commas belong to the one value."""
    if key.endswith("path"):
        return Path(value).exists()
    free_text = key.startswith(("dataset.", "tracking.", "output_dir"))
    return key == "tracking.uri" or (free_text and not isinstance(value, Bare))


def _from_function(key: str, call: str) -> list[Any]:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import RangeSweep
    from hydra.errors import HydraException

    if len(call) > MAX_CALL_LENGTH:
        raise InputError(f"{key} is given too long a function. List its values instead.")
    try:
        override = OverridesParser.create().parse_override(f"key={call}")
    except HydraException as error:
        raise InputError(f"{key}={call} is no sweep: {str(error).splitlines()[0]}") from None
    if not override.is_sweep_override():
        return [override.value()]
    if call.startswith("glob"):
        found = override.value().filter(BUILT_IN.options(key))  # type: ignore[union-attr]
        return axis_values(key, found)
    if isinstance(span := override.value(), RangeSweep):  # a shuffled one is listed at once
        _check_range(f"{key}={call}", *(float(str(n)) for n in (span.start, span.stop, span.step)))
    values = list(override.sweep_string_iterator())
    return axis_values(key, [word(value) for value in values])


def _check_range(typed: str, start: float, stop: float, step: float) -> None:
    if not step or not all(map(math.isfinite, (start, stop, step))):
        raise InputError(f"{typed} never ends. Use finite numbers, and a step other than 0.")
    if (stop - start) / step > MAX_JOBS or start + step == start:
        raise InputError(f"{typed} has too many values: the limit is {MAX_JOBS:,}.")
