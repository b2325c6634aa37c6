"""The steps between a table's source columns and a model."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

from runner.data.columns.matrices import number_names, of_kind
from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.learners import convert
from runner.learners.as_given import to_given
from runner.learners.inner import INNER_FOLDS
from runner.learners.traits import Traits

Scaler = Literal["standard", "minmax", "robust", "none"]
Steps = list[tuple[str, Any]]

SCALERS: dict[Scaler, Any] = {
    "standard": StandardScaler,
    "minmax": MinMaxScaler,
    "robust": RobustScaler,
}
_MIN_ROWS_FOR_SELECTION = 1000


@dataclass(frozen=True)
class Preprocessing:
    """How a learner gets the table.

    Attributes
    ----------
    form
        A "matrix" of numbers, then categories, then words; the typed "frame"; or X as "given".
        The other attributes are for a matrix.
    imputes
        Missing numbers become the training rows' median, or else stay missing.
    categories
        For columns of up to `MAX_CATEGORIES` values. "native" is pandas' category dtype.
    many_categories
        For the others: one-hot with the rare values "pooled", or "target" encoded.
    """

    scaler: Scaler = "standard"
    form: Literal["matrix", "frame", "given"] = "matrix"
    imputes: bool = True
    categories: Literal["one_hot", "native"] = "one_hot"
    many_categories: Literal["pooled", "target"] = "pooled"
    text: Literal["auto", "counts", "tfidf"] = "auto"

    def suited_to(self, traits: Traits, dataset: Dataset) -> "Preprocessing":
        """With what the estimator does better by itself left to it."""
        if self.form != "matrix":
            return replace(
                self, form="frame" if dataset.given is None else self.form, scaler="none"
            )
        dense = not dataset.has_text
        negative = self.scaler != "none" or (dataset.numbers < 0).any()
        rescales = not traits.takes_negative and dataset.numbers.size and negative
        # Target encoding makes a column for each class.
        few_classes = dataset.classes is None or len(dataset.classes) <= MAX_CATEGORIES
        automatic: Literal["counts", "tfidf"] = "counts" if traits.wants_counts else "tfidf"
        return Preprocessing(
            scaler="minmax" if rescales else self.scaler,
            imputes=not (traits.takes_missing and dense),
            categories="native" if traits.takes_categories and dense else "one_hot",
            many_categories="target" if traits.is_tree and few_classes else "pooled",
            text=automatic if self.text == "auto" else self.text,
        )


@dataclass(frozen=True, eq=False)
class Branch:
    """Some columns on their way to the matrix."""

    names: list[str]
    values: np.ndarray  # of all the Dataset's rows
    convert: Callable[[Any], Any]  # makes such values of new rows
    steps: Steps  # unfitted


def branches(dataset: Dataset, preprocessing: Preprocessing) -> list[Branch]:
    types = dataset.reading["features"]
    return [
        *([_numbers(dataset, preprocessing)] if dataset.numbers.size else []),
        *_categories(dataset, preprocessing),
        *(_words(dataset, name, preprocessing) for name in of_kind(types, "text")),
    ]


def make_preprocessor(dataset: Dataset, preprocessing: Preprocessing) -> Any:
    """The unfitted first step of a final model. It takes the source columns."""
    if preprocessing.form == "frame":
        return _converting(convert.to_frame(dataset), list(dataset.reading["features"]))
    if preprocessing.form == "given":
        return FunctionTransformer(to_given(dataset), feature_names_out=None)
    parts = [
        (f"part{number}", Pipeline([("read", _converting(part.convert, part.names)), *part.steps]))
        for number, part in enumerate(branches(dataset, preprocessing))
    ]
    columns = (
        parts[0][1] if len(parts) == 1 else FeatureUnion(parts, verbose_feature_names_out=False)
    )
    if typing := category_typing(dataset, preprocessing):
        typed = FunctionTransformer(typing, feature_names_out="one-to-one")
        return Pipeline([("columns", columns), ("categories", typed)])
    return columns


def _converting(converter: Callable[[Any], Any], names: list[str]) -> FunctionTransformer:
    return FunctionTransformer(converter, feature_names_out=partial(_constant, names))


def _constant(names: list[str], *_: Any) -> list[str]:
    return names


def _numbers(dataset: Dataset, preprocessing: Preprocessing) -> Branch:
    """The steps work in place, since they are always handed a copy."""
    numbers, steps = dataset.numbers, Steps()
    if preprocessing.imputes:
        # scikit-learn sorts all columns at once, which is the quicker way only for short ones.
        strategy = _median if len(numbers) >= _MIN_ROWS_FOR_SELECTION else "median"
        imputer = SimpleImputer(strategy=strategy, keep_empty_features=True, copy=False)
        steps.append(("impute", imputer))
    if preprocessing.scaler != "none":
        steps.append(("scale", SCALERS[preprocessing.scaler](copy=False)))
    names = []
    for name, width in Counter(number_names(dataset.reading["features"])).items():
        names += [name] if width == 1 else [f"{name}_{place}" for place in range(width)]
    return Branch(names, numbers, convert.to_numbers(dataset), steps)


def _median(values: np.ndarray) -> float:
    """As `np.median`, in a fifth of its time. It is 0 for a column that is empty in one fold."""
    if not len(values):
        return 0.0
    half = len(values) // 2
    values = np.partition(values, half)
    return values[half] if len(values) % 2 else (values[:half].max() + values[half]) / 2


def _categories(dataset: Dataset, preprocessing: Preprocessing) -> list[Branch]:
    """The columns with few values, then those with many."""
    names = of_kind(dataset.reading["features"], "category")
    levels = dict(zip(names, dataset.levels, strict=True))
    found = []
    for many, encoding in enumerate((preprocessing.categories, preprocessing.many_categories)):
        places = [n for n, name in enumerate(names) if (len(levels[name]) > MAX_CATEGORIES) == many]
        if chosen := [names[place] for place in places]:
            steps = _encoder(encoding, dataset, {name: levels[name] for name in chosen})
            codes = dataset.categories[:, places]
            found.append(Branch(chosen, codes, convert.to_codes(dataset, chosen), steps))
    return found


def _encoder(encoding: str, dataset: Dataset, levels: dict[str, Sequence[str]]) -> Steps:
    if encoding == "native":
        return []
    if encoding == "target":
        kind = "continuous" if dataset.classes is None else "auto"
        folds = KFold(INNER_FOLDS, shuffle=True, random_state=0)
        return [("encode", TargetEncoder(target_type=kind, cv=folds))]
    encoder = OneHotEncoder(
        handle_unknown="ignore",
        max_categories=MAX_CATEGORIES if encoding == "pooled" else None,
        sparse_output=dataset.has_text,
        feature_name_combiner=partial(_level_name, levels),
    )
    return [("encode", encoder)]


def _level_name(levels: dict[str, Sequence[str]], column: str, code: Any) -> str:
    level = "(rare)" if isinstance(code, str) else levels[column][int(code)] or "(missing)"
    return f"{column}={level}"


def _words(dataset: Dataset, name: str, preprocessing: Preprocessing) -> Branch:
    steps: Steps = [("words", CountVectorizer(dtype=np.float64))]
    if preprocessing.text != "counts":
        steps.append(("weigh", TfidfTransformer()))
    steps.append(("name", FunctionTransformer(feature_names_out=partial(_word_names, name))))
    texts = convert.to_texts(dataset, name)
    return Branch([name], texts(dataset.features), texts, steps)


def _word_names(column: str, _: Any, words: Sequence[str]) -> list[str]:
    return [f"{column}:{word}" for word in words]


def category_typing(
    dataset: Dataset, preprocessing: Preprocessing
) -> Callable[[np.ndarray], pd.DataFrame] | None:
    """For native categories: from the matrix, which holds their codes, to a typed frame."""
    sizes = [len(levels) for levels in dataset.levels if len(levels) <= MAX_CATEGORIES]
    if preprocessing.categories != "native" or not sizes:
        return None
    dtypes = (pd.CategoricalDtype(pd.RangeIndex(size)) for size in sizes)
    return partial(_with_categories, dict(enumerate(dtypes, dataset.numbers.shape[1])))


def _with_categories(dtypes: dict[int, Any], matrix: np.ndarray) -> pd.DataFrame:
    """The columns go by position, since the boosters refuse many characters in a name."""
    columns = {
        f"x{place}": pd.Categorical.from_codes(column.astype(int), dtype=dtypes[place])
        if place in dtypes
        else column
        for place, column in enumerate(matrix.T)
    }
    return pd.DataFrame(columns)
