"""The unfitted steps between source columns and a model.

A saved pipeline has to load where this package is not installed. So no function defined here may
end up inside it: each conversion is a chain of pandas calls, written as data.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import itemgetter, methodcaller
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from runner.config.schema import PreprocessConfig, Scaler
from runner.data.cells import BLANKS, NUMBER_GAPS, as_floats, gap_pattern, plain_edits
from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.data.matrices import DAY, EPOCH, Rules, of_kind
from runner.data.spellings import other_spellings

__all__ = ["MAX_CATEGORIES", "make_preprocessor"]

Call = Callable[[Any], Any]
Steps = list[tuple[str, Any]]

_SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "robust": RobustScaler}


def make_preprocessor(dataset: Dataset, preprocess: PreprocessConfig, counts: bool) -> Pipeline:
    """From source columns to a matrix: numbers, then one-hot columns, then words.

    `counts` is what ``preprocess.text=auto`` means: word counts if true, else tf-idf.
    """
    rules = dataset.reading["features"]
    counts = counts if preprocess.text == "auto" else preprocess.text == "counts"
    median = _median(dataset.numbers)
    branches = [
        *(_scaled(calls, median, preprocess.name) for calls in _number_calls(dataset.reading)),
        *_category_branches(dataset),
        *(_words(name, counts) for name in of_kind(rules, "text")),
    ]
    rename = methodcaller("rename", columns=dict(dataset.reading["aliases"]))
    source = [
        ("frame", FunctionTransformer(partial(pd.DataFrame, copy=False))),
        ("names", FunctionTransformer(rename)),
    ]
    if len(branches) == 1:
        return Pipeline([*source, *branches[0]])
    parts = [(f"part{number}", Pipeline(steps)) for number, steps in enumerate(branches)]
    return Pipeline([*source, ("columns", FeatureUnion(parts))])


def _chain(*calls: Call) -> Call:
    """The function that puts a frame or a series through each call in turn."""
    return partial(reduce, pd.DataFrame.pipe, calls)


def _read(*calls: Call) -> tuple[str, FunctionTransformer]:
    return "read", FunctionTransformer(_chain(*calls))


def _median(numbers: np.ndarray) -> str | Call:
    """scikit-learn sorts for a median. On a long table NumPy's is the same, and far cheaper,
    but it has no answer for a column that is empty in one fold."""
    long = len(numbers) > 10 * numbers.shape[1]
    return np.median if long and not np.isnan(numbers).any() else "median"


def _scaled(calls: Sequence[Call], median: str | Call, scaler: Scaler) -> Steps:
    steps: Steps = [
        _read(*calls),
        ("impute", SimpleImputer(strategy=median, keep_empty_features=True)),
    ]
    # The imputer's output is a copy already.
    return steps if scaler == "none" else [*steps, ("scale", _SCALERS[scaler](copy=False))]


def _number_calls(reading: dict[str, Any]) -> list[list[Call]]:
    """A chain that ends in float64 for each block of `Dataset.numbers`, in the same order."""
    rules: Rules = reading["features"]
    plain = of_kind(rules, "number")
    return [
        *([_plain_calls(plain, reading)] if plain else []),
        *(_date_calls(name, rules[name]) for name in of_kind(rules, "date")),
        *(_vector_calls(name) for name in of_kind(rules, "vector")),
    ]


def _plain_calls(names: list[str], reading: dict[str, Any]) -> list[Call]:
    na_values, rules = reading["options"]["na_values"], reading["features"]
    calls: list[Call] = [itemgetter(names)]
    spelled = {name: rules[name] for name in names if "decimal" in rules[name]}
    if any("gaps" in rules[name] for name in names):
        gaps = gap_pattern([*NUMBER_GAPS, *na_values])
        calls.append(methodcaller("replace", gaps, np.nan, regex=True))
    if spelled:
        edits = {name: plain_edits(rule["decimal"], rule["unit"]) for name, rule in spelled.items()}
        calls.append(methodcaller("replace", edits, regex=True))
    calls.append(methodcaller("astype", np.float64))
    if sentinels := as_floats(na_values):
        calls.append(methodcaller("replace", sentinels, np.nan))
    return [*calls, methodcaller("to_numpy")]


def _date_calls(name: str, rule: dict[str, Any]) -> list[Call]:
    gaps = dict.fromkeys(rule.get("gaps", ()), np.nan)
    parse = partial(pd.to_datetime, utc=True, **rule.get("spelling", {}))
    return [
        itemgetter(name),
        *([methodcaller("replace", gaps)] if gaps else []),
        parse,
        methodcaller("sub", EPOCH.tz_localize("UTC")),
        methodcaller("div", DAY),
        methodcaller("to_frame"),
        methodcaller("to_numpy"),
    ]


def _vector_calls(name: str) -> list[Call]:
    return [itemgetter(name), partial(np.stack, dtype=np.float64)]


def _category_branches(dataset: Dataset) -> list[Steps]:
    """One encoder for the ordinary columns, and one that pools for those with many values."""
    names = of_kind(dataset.reading["features"], "category")
    levels = dict(zip(names, dataset.levels, strict=True))
    gaps = [*BLANKS, *dataset.reading["options"]["na_values"], *dataset.reading["gaps"]]
    branches = []
    for most in (None, MAX_CATEGORIES):
        chosen = [name for name in names if (len(levels[name]) > MAX_CATEGORIES) == bool(most)]
        if chosen:
            coders = {name: _coder(levels[name], gaps) for name in chosen}
            encoder = OneHotEncoder(
                handle_unknown="ignore", max_categories=most, sparse_output=dataset.has_text
            )
            read = _read(itemgetter(chosen), methodcaller("agg", coders), methodcaller("to_numpy"))
            branches.append([read, ("encode", encoder)])
    return branches


def _coder(levels: Sequence[str], gaps: Sequence[str]) -> Call:
    """From cells of any dtype to the codes of `Dataset.categories`; -1 for a new value."""
    codes = {level: code for code, level in enumerate(levels)}
    # pandas reads a region called NA as a gap, so a gap is that region where there are no others.
    lost = [codes[level] for level in ("", "NA", "None", "N/A", "n/a", "null") if level in codes]
    gap = lost[0] if lost else -1
    respelled = {other: code for level, code in codes.items() for other in other_spellings(level)}
    known = respelled | dict.fromkeys(gaps, gap) | codes
    tidy: list[Call] = [
        str,
        partial(normalize, "NFKC"),
        partial(re.sub, r"[\s\0]+", " "),
        str.strip,
    ]
    for call in tidy:
        known = {call(text): code for text, code in known.items()}
    each = [*tidy, defaultdict(partial(int, -1), known)]
    return _chain(
        methodcaller("astype", "category"),  # so that each call below sees a value only once
        *(methodcaller("map", call, na_action="ignore") for call in each),
        methodcaller("astype", np.float64),
        methodcaller("fillna", gap),
    )


def _words(name: str, counts: bool) -> Steps:
    calls = (methodcaller("astype", object), methodcaller("fillna", ""), methodcaller("map", str))
    vectorizer = CountVectorizer(dtype=np.float64) if counts else TfidfVectorizer()
    return [_read(itemgetter(name), *calls), ("words", vectorizer)]
