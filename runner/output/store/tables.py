"""A job's tables on their way to and from disk."""

from pathlib import Path

import numpy as np
import pandas as pd

from runner.output.results.schema import Carried, Summary
from runner.output.results.tables import BLOCK, FoldScores, score_blocks
from runner.output.store.files import inert


def write_scores(path: Path, scores: FoldScores) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    metric = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(
        {"fold": pa.int32(), "candidate": pa.int32(), "metric": metric, "value": pa.float64()}
    )
    with path.open("wb") as file, parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for block in score_blocks(scores):
            writer.write_table(pa.table([block[name] for name in schema.names], schema=schema))


def read_scores(path: Path, summary: Summary) -> FoldScores:
    from pyarrow import parquet

    with path.open("rb") as file:
        table = parquet.ParquetFile(file)
        values, filled = np.empty(table.metadata.num_rows), 0
        for batch in table.iter_batches(BLOCK, columns=["value"]):
            values[filled : filled + len(batch)] = batch[0].to_numpy(zero_copy_only=False)
            filled += len(batch)
    names = [metric.name for metric in summary.metrics]
    return dict(zip(names, values.reshape(len(names), -1, len(summary.candidates)), strict=True))


def read_predictions(path: Path, summary: Summary) -> pd.DataFrame:
    """The table as it was before `write_csv`: labels have their own type and no apostrophe."""
    import pyarrow as pa
    from pyarrow import csv

    classes = summary.dataset.classes
    labels = pd.Index(classes or [0.0])
    numeric = labels.dtype.kind in "iuf"
    kind = pa.from_numpy_dtype(labels.dtype) if numeric else pa.string()
    carried = {inert(column.name): column for column in summary.carried}
    types = dict.fromkeys(carried, pa.string()) | {"actual": kind, "predicted": kind}
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(
            column_types=types, strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    ).to_pandas()
    sources = {
        column.name: _as_carried(table.pop(name), column) for name, column in carried.items()
    }
    if not numeric:
        written = pd.Index([inert(str(label)) for label in labels])
        for name in ("actual", "predicted"):
            table[name] = labels.take(written.get_indexer(table[name]))
    table = table.astype({"fold": "Int32"} | dict.fromkeys(table.columns[5:], float))
    return pd.concat([table, pd.DataFrame(sources, table.index)], axis="columns")


def _as_carried(cells: pd.Series, column: Carried) -> pd.Series:
    marked = cells[cells.str.startswith("'")].unique()
    cells = cells.replace({cell: cell[1:] for cell in marked if inert(cell[1:]) == cell})
    return cells.astype("Int64") if column.whole_numbers else cells
