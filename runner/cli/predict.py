"""Applying a finished job's model to the rows of another file."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from runner.data.columns.cells import as_floats, cell_text
from runner.data.new_rows import read_new_rows
from runner.data.table import listing
from runner.learners.convert import unknown_cells
from runner.learners.fitting import predict, watched
from runner.messages import InputError, Message, Private
from runner.output.results.schema import Summary
from runner.output.results.text import counted
from runner.output.store.files import write_atomically, write_csv
from runner.output.store.folder import load
from runner.output.terminal.console import warn

Location = str | PathLike[str]

_BLOCK = 50_000  # rows whose encoded features are in memory at once
_PARQUET = (".parquet", ".pq")


def predict_file(
    directory: Location, file: Location, out: Location, probabilities: bool = False
) -> int:
    """Write each row's ids and prediction to `out`, in the order of `file`, and count the rows."""
    folder, source, target = (Path(path).expanduser() for path in (directory, file, out))
    result = load(folder)
    dataset = result.info.dataset
    _check_target(target, source, folder, result.info.study["dataset"])
    if probabilities:
        _check_probabilities(result.model, result.info)
    features, ids = read_new_rows(source, dataset.reading)
    for name, known in getattr(result.model[0], "category_codes_", {}).items():
        _check_categories(features[name], known, source)
    classes = None if dataset.classes is None else pd.Index(dataset.classes).to_numpy()
    blocks = (features[rows] for rows in gen_batches(len(ids), _BLOCK))
    with watched(f"Predicting the rows of {source}", []):
        parts = [_predictions(result.model, block, classes, probabilities) for block in blocks]
    predictions = pd.concat(parts, ignore_index=True)
    ids = ids.rename(columns={name: f"{name}_input" for name in predictions.columns})
    table = pd.concat([ids, predictions], axis=1)
    if target.suffix.lower() in _PARQUET:
        write_atomically(target, partial(table.to_parquet, index=False))
    else:
        write_csv(target, table)
    return len(table)


def _check_target(target: Path, source: Path, folder: Path, dataset: dict[str, Any]) -> None:
    if target.is_dir() or target.suffix.lower() not in (".csv", *_PARQUET):
        raise InputError(f"Cannot write to {target}. Name a file that ends in .csv or .parquet.")
    if not target.parent.is_dir():
        raise InputError(f"There is no folder {target.parent}. Make it, or choose another --out.")
    of_the_job = [Path(dataset[key]) for key in ("path", "test_path") if key in dataset]
    of_the_job += [folder / name for name in ("predictions.csv", "candidates.csv", "folds.parquet")]
    for path in (source, *of_the_job):
        if target.exists() and path.exists() and target.samefile(path):
            what = "the input" if path is source else "part of the job"
            raise InputError(f"{target} is {what}, and would be lost. Choose another --out.")


def _check_probabilities(model: Any, summary: Summary) -> None:
    if summary.task == "regression":
        raise InputError("This job is a regression, which has no classes. Drop --probabilities.")
    if not hasattr(model, "predict_proba"):
        raise InputError(
            f"This job's {summary.model.estimator} gives no probabilities. Drop "
            "--probabilities, or run the job with scoring=log_loss, which calibrates the model."
        )


def _check_categories(column: pd.Series, known: dict[str, int], source: Path) -> None:
    """A new site is to be expected. Only codes, where training had only labels, are a mistake."""
    unknown = unknown_cells(known, column)
    if unknown.empty:
        return
    cells, where = list(map(cell_text, unknown.unique())), f"{source.name}, column {column.name!r}"
    all_codes = len(unknown) == column.count() and len(as_floats(cells)) == len(cells)
    if all_codes and not as_floats(label for label, code in known.items() if code != known[""]):
        raise InputError(
            Message(
                f"{where} holds numbers (",
                Private(listing(cells)),
                "), but the model was trained on labels. Put the labels in their place.",
            )
        )
    warn(
        f"{where}: the model has not seen the value in {counted(len(unknown), 'row')} "
        f"({listing(cells)}), and predicts without it."
    )


def _predictions(
    model: Any, features: Any, classes: np.ndarray | None, probabilities: bool
) -> pd.DataFrame:
    values, scores = predict(model[-1], model[0].transform(features), classes, probabilities)
    columns = {"predicted": values if classes is None else classes[values]}
    if classes is not None and scores is not None:
        columns |= {f"probability_{c}": column for c, column in zip(classes, scores.T, strict=True)}
    return pd.DataFrame(columns)
