"""Small tables and ways to load them."""

from pathlib import Path

import numpy as np
import pandas as pd

from runner.config.compose import load_config
from runner.prepare.job import read_dataset


def load(*arguments, data=None):
    return read_dataset(load_config(arguments), data)


def load_file(path, *arguments, target="y"):
    return load(f"dataset.path={path}", f"dataset.target={target}", *arguments)


def load_text(text, *arguments, target="y", name="t.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_file(name, *arguments, target=target)


def load_frame(frame, *arguments):
    return load("dataset.target=y", *arguments, data=frame)


def load_columns(*arguments, **columns):
    """A CSV file of these columns, with their cells written as they are."""
    return load_text(pd.DataFrame(columns).to_csv(index=False), *arguments)


def noise(rows=200, columns=3, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    return frame.assign(y=random.choice(["a", "b"], rows))


def orders(rows=60):
    """One column of every kind."""
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "order_id": [f"A{1000 + row}" for row in range(rows)],
            "placed": pd.date_range("2024-01-03", periods=rows, freq="3D"),
            "city": random.choice(["Zürich", "São Paulo", "New York"], rows),
            "amount": np.where(np.arange(rows) % 9 == 4, np.nan, random.uniform(5, 9000, rows)),
            "units": random.integers(1, 9, rows),
            "member": random.choice([True, False], rows),
            "y": random.choice(["won", "lost"], rows),
        }
    ).round({"amount": 2})


def roles(dataset):
    return {column.name: column.role for column in dataset.columns}


def notices(dataset):
    return {notice.code: notice.message for notice in dataset.notices}


def assert_same(dataset, expected):
    np.testing.assert_array_equal(dataset.numbers, expected.numbers)
    np.testing.assert_array_equal(dataset.categories, expected.categories)
    np.testing.assert_array_equal(dataset.labels, expected.labels)
    assert dataset.levels == expected.levels
