"""A fold's tables equal those of the whole preprocessor, fitted on the fold's training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from runner.config.compose import load_config
from runner.experiment import read_dataset
from runner.learners.blocks import make_blocks, split_blocks
from runner.learners.preprocess import make_preprocessor

ROWS = 400


def mixed():
    """Every kind of column, with categories and words that only the last rows have."""
    random, late = np.random.default_rng(0), np.arange(ROWS) >= 380
    days = pd.to_timedelta(random.integers(999, size=ROWS), "D")
    return pd.DataFrame(
        {
            "size": random.normal(size=ROWS) + 50 * late,
            "gappy": np.where(random.random(ROWS) < 0.2, np.nan, random.normal(size=ROWS)),
            "day": pd.Timestamp("2024-01-01") + days,
            "colour": np.where(late, "mauve", random.choice(["red", "blue"], ROWS)),
            "town": [f"town {n}" for n in random.integers(150, size=ROWS)],
            "note": [f"word{random.integers(20)} row{n // 10} and and" for n in range(ROWS)],
            "y": random.integers(2, size=ROWS),
        }
    )


@pytest.mark.parametrize(
    ("columns", "arguments"),
    [
        ("size", "preprocess=none"),
        ("size", "preprocess=minmax"),
        ("colour", "preprocess=standard"),
        ("size,gappy,day,colour,town", "preprocess=robust"),
        ("note", "dataset.text=note"),
        ("size,gappy,colour,town,note", "dataset.text=note preprocess.text=counts"),
    ],
)
def test_equal_to_the_whole_preprocessor(columns, arguments):
    job = ["dataset.target=y", f"dataset.features=[{columns}]", "dataset.duplicates=keep"]
    config = load_config([*job, *arguments.split()])
    dataset = read_dataset(config, mixed())
    whole, spare = (make_preprocessor(dataset, config.preprocess, False) for _ in range(2))
    blocks = make_blocks(spare, dataset.features)
    for train, held_out in [
        np.split(np.arange(ROWS), [300]),
        np.split(np.arange(ROWS)[::-1], [350]),
    ]:
        found = split_blocks(blocks, train, held_out, dense=not dataset.has_text)
        whole.fit(dataset.features.take(train))
        for table, rows in zip(found, (train, held_out), strict=True):
            expected = whole.transform(dataset.features.take(rows))
            assert sparse.issparse(table) == sparse.issparse(expected)
            assert table.shape == expected.shape
            assert abs(table - expected).max() < 1e-12
