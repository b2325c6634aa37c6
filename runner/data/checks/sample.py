"""Some of a table's rows, which is all that a check for a strong pattern needs."""

from dataclasses import dataclass

import numpy as np

from runner.data.columns.matrices import number_names, of_kind
from runner.data.dataset import Dataset

_ROWS = (300, 2000)  # the least and the most
_CELLS, _MOST_CELLS = 30_000, 5_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in random order, so that equal values never line up by the file's own order."""

    names: list[str]  # the source column behind each row of `values`
    values: np.ndarray  # (columns, rows): numbers, then the codes of categories
    numbers: int  # how many of the columns are numbers
    y: np.ndarray


def draw(dataset: Dataset) -> Sample:
    types = dataset.reading["features"]
    names = [*number_names(types), *of_kind(types, "category")]
    width = max(1, len(names))
    size = min(len(dataset), int(np.clip(_CELLS // width, *_ROWS)), max(100, _MOST_CELLS // width))
    rows = np.random.default_rng(0).choice(len(dataset), size, replace=False)
    values = np.empty((len(names), size))
    np.concatenate([dataset.numbers[rows].T, dataset.categories[rows].T], out=values)
    return Sample(names, values, dataset.numbers.shape[1], dataset.y[rows])
