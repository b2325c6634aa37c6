"""Distributions as grid values, in the form in which they are typed: `loguniform(1e-3,1e2)`."""

import math
import re
from typing import Any, NamedTuple

from runner.config.syntax import literal, word

_CALL = re.compile(r"\s*(loguniform|uniform|randint)\s*(\(.*?)\s*", re.I)


class Distribution(NamedTuple):
    name: str
    low: float
    high: float


def read_distribution(value: Any) -> Distribution | None:
    """None for any other value.

    Raises
    ------
    ValueError
        If its ends are wrong. The text goes on from "key=value".
    """
    if not (isinstance(value, str) and (call := _CALL.fullmatch(value))):
        return None
    name, ends = call[1].lower(), literal(word(call[2]))
    if not isinstance(ends, list):
        raise ValueError("lacks its closing bracket. Inside YAML's [] or {}, put it in quotes.")
    kinds = (int,) if name == "randint" else (int, float)
    if len(ends) != 2 or not all(type(end) in kinds and abs(end) < math.inf for end in ends):
        numbers = "whole numbers" if name == "randint" else "numbers"
        raise ValueError(f"needs two {numbers}, the lower and the upper end, as in {name}(1,10).")
    if ends[0] >= ends[1]:
        raise ValueError("needs its lower end first, and an upper end above it.")
    if name == "loguniform" and ends[0] <= 0:
        raise ValueError("needs ends above 0: the values themselves, as in loguniform(1e-3,1e2).")
    if name == "randint" and max(map(abs, ends)) >= 2**63:
        raise ValueError("has an end that is too large to draw below.")
    return Distribution(name, *ends)
