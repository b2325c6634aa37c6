"""A job's tables on their way to and from disk."""

from pathlib import Path

import numpy as np
import pandas as pd

from runner.output.results.schema import Summary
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
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types={"actual": kind, "predicted": kind}),
    ).to_pandas()
    if not numeric:
        written = pd.Index([inert(str(label)) for label in labels])
        for name in ("actual", "predicted"):
            table[name] = labels.take(written.get_indexer(table[name]))
    return table.astype({"fold": "Int32"} | dict.fromkeys(table.columns[5:], float))
