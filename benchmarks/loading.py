"""Loading and checking a table, beside the pandas reader that only reads it."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.timing import process, seconds, table
from runner.data.load import load_dataset
from runner.data.options import DatasetOptions

IMPORTS = "import sys, clevercsv\nfrom benchmarks.loading import load\n"


def make_table(rows, mixed=False):
    """19 features and a label. A mixed table has counts, categories, gaps and a date."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 19))).add_prefix("x")
    if mixed:
        frame = frame.round(4)
        frame["x0"] = frame["x0"].mask(random.random(rows) < 0.1)
        frame[["x1", "x2", "x3"]] = random.integers(0, 1000, (rows, 3))
        frame[["x4", "x5", "x6"]] = random.choice(["north", "south", "east", "west"], (rows, 3))
        frame["x7"] = np.datetime64("2020-01-01") + random.integers(0, 1500, rows)
    return frame.assign(label=random.choice(["yes", "no"], rows))


def load(path):
    return load_dataset(DatasetOptions(path=Path(path), target=-1))


def against_pandas(path, read):
    ours, theirs = (seconds(partial(work, path)) for work in (load, read))
    return f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"


def large_csv(folder, kind, frame, decimal="."):
    path, read = folder / "large.csv", pd.read_csv
    write_csv(frame, path)
    if decimal == ",":
        path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        read = partial(pd.read_csv, sep=";", decimal=",")
    idle, peak = (process("-c", IMPORTS + code, path)[1] for code in ("", "load(sys.argv[1])"))
    name, size = f"{len(frame):,} x {frame.shape[1]:,}, {kind}", path.stat().st_size / 2**20
    return name, *against_pandas(path, read), f"{size:.0f}", f"{peak - idle:.0f}"


def write_csv(frame, path):
    """Many times quicker than `DataFrame.to_csv`."""
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), path, options)


def formats(folder, rows):
    frame, small = make_table(rows), make_table(rows // 20)
    numbers = frame.assign(label=frame["label"] == "yes").to_numpy(float)
    cases = {
        "table.tsv": (partial(frame.to_csv, sep="\t", index=False), pd.read_table),
        "table.csv.gz": (
            partial(frame.to_csv, index=False, compression={"method": "gzip", "compresslevel": 1}),
            pd.read_csv,
        ),
        "comma.csv": (
            partial(frame.to_csv, sep=";", decimal=",", index=False),
            partial(pd.read_csv, sep=";", decimal=","),
        ),
        "spaces.txt": (
            partial(np.savetxt, X=numbers, fmt="%9.4f"),
            partial(pd.read_csv, sep=r"\s+"),
        ),
        "table.parquet": (frame.to_parquet, pd.read_parquet),
        "table.npy": (partial(np.save, arr=numbers), lambda path: pd.DataFrame(np.load(path))),
        "table.xlsx": (partial(small.to_excel, index=False), pd.read_excel),
    }
    for name, (write, read) in cases.items():
        write(folder / name)
        count = len(small if name.endswith("xlsx") else frame)
        yield f"{name}, {count:,} x 20", *against_pandas(folder / name, read)


def main(rows=1_000_000):
    times = ["Loaded and checked (s)", "pandas (s)", "Ratio"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wide = pd.DataFrame(np.random.default_rng(0).normal(size=(200, rows // 100)).round(5))
        large = [
            large_csv(folder, "numbers", make_table(rows)),
            large_csv(folder, "mixed", make_table(rows, mixed=True)),
            large_csv(folder, "mixed, decimal commas", make_table(rows, mixed=True), ","),
            large_csv(folder, "numbers", wide.add_prefix("x")),
        ]
        table(["CSV", *times, "File (MB)", "Peak memory (MB)"], large)
        table(["File", *times], formats(folder, rows // 10))


if __name__ == "__main__":
    main()
