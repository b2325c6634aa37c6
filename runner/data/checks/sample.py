"""Some of a table's rows, which is all that a check for a strong pattern needs."""

from dataclasses import dataclass

import numpy as np

from runner.data.dataset import Dataset
from runner.data.matrices import number_names, of_kind

_ROWS = (300, 2000)  # the least and the most
_CELLS = 30_000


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
    size = min(len(dataset), int(np.clip(_CELLS // max(1, len(names)), *_ROWS)))
    rows = np.random.default_rng(0).choice(len(dataset), size, replace=False)
    values = np.vstack([dataset.numbers[rows].T, dataset.categories[rows].T], dtype=np.float64)
    return Sample(names, np.ascontiguousarray(values), dataset.numbers.shape[1], dataset.y[rows])
