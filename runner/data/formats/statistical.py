"""Stata, SPSS and SAS files, with their value labels."""

from pathlib import Path
from typing import Any

import pandas as pd

from runner.data.formats.memory import as_table
from runner.data.options import DatasetOptions
from runner.data.table import Table

STATISTICAL_READERS = {  # of pyreadstat
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_statistical(path: Path, options: DatasetOptions) -> Table:
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL_READERS[path.suffix.lower()])
    # SAS keeps its value labels in a catalogue of their own.
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    try:
        frame, about = read(path, encoding=options.encoding)
        catalogue = next(filter(Path.is_file, catalogues), None)
        sets = pyreadstat.read_sas7bcat(catalogue)[1].value_labels if catalogue else {}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from None
    for name, label_set in about.variable_to_label.items():
        if labels := about.value_labels.get(label_set) or sets.get(label_set):
            frame[name] = _labelled(frame[name], labels)
    return as_table(path.name, frame)


def _labelled(column: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """Categories if every value has a label, and otherwise the numbers.

    A labelled code far from the other numbers, such as 99 for "refused", is no amount. It becomes
    its label, which is then missing or refused like any word among numbers.
    """
    others = column[~column.isin(list(labels))].dropna()
    if others.empty or column.dtype.kind not in "iuf":
        return column.map(lambda value: labels.get(value, value)).astype("category")
    low, high = others.min(), others.max()
    margin = max(2, (high - low) / 10)
    apart = {
        code: label
        for code, label in labels.items()
        if isinstance(code, str) or code < 0 <= low or not low - margin <= code <= high + margin
    }
    return column.astype(object).replace(apart) if column.isin(list(apart)).any() else column
