"""Loading and checking a table, beside the pandas reader that only reads it."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.timing import process, seconds, table
from runner.config.compose import load_config
from runner.prepare.job import read_dataset

IMPORTS = (
    "import sys, pandas, pyarrow.csv, clevercsv\n"
    "from runner.config.compose import load_config\n"
    "from runner.experiment import read_dataset\n"
    "experiment = load_config(sys.argv[1:])\n"
)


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


def arguments(path):
    return [f"dataset.path={path}", "dataset.target=-1"]


def against_pandas(path, read):
    experiment = load_config(arguments(path))
    ours, theirs = seconds(partial(read_dataset, experiment)), seconds(partial(read, path))
    return f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"


def large_csv(folder, rows, mixed):
    path, frame = folder / "large.csv", make_table(rows, mixed)
    write_csv(frame, path)
    size = frame.memory_usage(deep=True).sum() / 2**20
    idle, peak = (
        process("-c", IMPORTS + code, *arguments(path))[1]
        for code in ("", "read_dataset(experiment)")
    )
    name = f"{rows:,} x 20, {'mixed' if mixed else 'numbers'}"
    return name, *against_pandas(path, pd.read_csv), f"{size:.0f}", f"{(peak - idle) / size:.1f}"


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
        large = (large_csv(folder, rows, mixed) for mixed in (False, True))
        table(["CSV", *times, "Table (MB)", "Peak memory, in tables"], large)
        table(["File", *times], formats(folder, rows // 10))


if __name__ == "__main__":
    main()
