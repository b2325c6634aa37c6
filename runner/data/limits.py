"""How large a table may be."""

from runner.messages import InputError

MAX_CATEGORIES = 100  # one-hot columns for one source column; rarer values share the last
MAX_DENSE_CELLS = 1_000_000_000  # 8 GB of float64


def check_dense_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_DENSE_CELLS:
        raise InputError(
            f"{name} makes a dense table of {rows:,} rows and {columns:,} columns, past the limit "
            f"of {MAX_DENSE_CELLS:,} cells. Use fewer rows, or fewer columns (dataset.features, "
            "dataset.drop)."
        )
