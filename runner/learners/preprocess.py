"""The unfitted steps between source columns and a model.

A saved pipeline has to load where this package is not installed. So no function defined here may
end up inside it: each conversion is a chain of pandas calls, written as data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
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
from runner.data.convert import to_codes, to_numbers, to_texts
from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.data.matrices import of_kind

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
        *([_scaled(to_numbers(dataset), median, preprocess.name)] if dataset.numbers.size else []),
        *_category_branches(dataset),
        *(_words(dataset, name, counts) for name in of_kind(rules, "text")),
    ]
    if len(branches) == 1:
        return Pipeline(branches[0])
    parts = [(f"part{number}", Pipeline(steps)) for number, steps in enumerate(branches)]
    return Pipeline([("columns", FeatureUnion(parts))])


def _read(call: Call) -> tuple[str, FunctionTransformer]:
    return "read", FunctionTransformer(call)


def _median(numbers: np.ndarray) -> str | Call:
    """scikit-learn sorts for a median. On a long table NumPy's is the same, and far cheaper,
    but it has no answer for a column that is empty in one fold."""
    long = len(numbers) > 10 * numbers.shape[1]
    return np.median if long and not np.isnan(numbers).any() else "median"


def _scaled(call: Call, median: str | Call, scaler: Scaler) -> Steps:
    steps: Steps = [
        _read(call),
        ("impute", SimpleImputer(strategy=median, keep_empty_features=True)),
    ]
    # The imputer's output is a copy already.
    return steps if scaler == "none" else [*steps, ("scale", _SCALERS[scaler](copy=False))]


def _category_branches(dataset: Dataset) -> list[Steps]:
    """One encoder for the ordinary columns, and one that pools for those with many values."""
    names = of_kind(dataset.reading["features"], "category")
    levels = dict(zip(names, dataset.levels, strict=True))
    branches = []
    for most in (None, MAX_CATEGORIES):
        chosen = [name for name in names if (len(levels[name]) > MAX_CATEGORIES) == bool(most)]
        if chosen:
            encoder = OneHotEncoder(
                handle_unknown="ignore", max_categories=most, sparse_output=dataset.has_text
            )
            read = _read(to_codes(dataset, chosen))
            branches.append([read, ("encode", encoder)])
    return branches


def _words(dataset: Dataset, name: str, counts: bool) -> Steps:
    vectorizer = CountVectorizer(dtype=np.float64) if counts else TfidfVectorizer()
    return [_read(to_texts(dataset, name)), ("words", vectorizer)]
