"""How large a table may be."""

from runner.messages import InputError

MAX_CATEGORIES = 100  # one-hot columns for one source column; rarer values share the last
MAX_DENSE_CELLS = 1_000_000_000  # 8 GB of float64


def check_size(name: str, cells: float) -> None:
    if cells > MAX_DENSE_CELLS:
        raise InputError(
            f"{name} makes a dense table of about {cells:,.0f} cells, past the limit of "
            f"{MAX_DENSE_CELLS:,}. Give it fewer rows or fewer columns."
        )
