"""A fold's tables equal those of the whole preprocessor, fitted on the fold's training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from runner.config.compose import load_config
from runner.learners.blocks import fold_tables
from runner.learners.preprocess import Preprocessing, make_preprocessor
from runner.prepare.job import read_dataset
from runner.splits.rows import Rows

ROWS = 400
FOR_TREES = {"imputes": False, "many_categories": "target"}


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
@pytest.mark.parametrize("traits", [{}, FOR_TREES], ids=["plain", "trees"])
def test_equal_to_the_whole_preprocessor(columns, arguments, traits):
    job = ["dataset.target=y", f"dataset.features=[{columns}]", "dataset.duplicates=keep"]
    config = load_config([*job, *arguments.split()])
    dataset = read_dataset(config, mixed())
    preprocessing = Preprocessing(config.preprocess.name, text=config.preprocess.text, **traits)
    whole = make_preprocessor(dataset, preprocessing)
    tables = fold_tables(dataset, Rows.of(dataset, False), preprocessing)
    for train, held_out in [
        np.split(np.arange(ROWS), [300]),
        np.split(np.arange(ROWS)[::-1], [350]),
    ]:
        found = tables.split(train, held_out)
        fitted = whole.fit_transform(dataset.features.take(train), dataset.labels[train])
        unseen = whole.transform(dataset.features.take(held_out))
        for table, expected in zip(found, (fitted, unseen), strict=True):
            assert sparse.issparse(table) == sparse.issparse(expected)
            assert table.shape == expected.shape
            dense = [
                t.toarray() if sparse.issparse(t) else np.array(t, float) for t in (table, expected)
            ]
            np.testing.assert_allclose(*dense, atol=1e-12)


def test_words_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    letters = [
        *"aAb1_ '.-\t\n\x1c",
        *"\u00e9\u00df\u0130\u03a3\u00a0\u0301\u4e2d\uff21\U0001d400",
        " ",
        " ",
    ]
    notes = ["".join(random.choice(letters, random.integers(30))) for _ in range(ROWS)]
    job = ["dataset.target=y", "dataset.text=note", "dataset.duplicates=keep"]
    dataset = read_dataset(load_config(job), mixed()[["y"]].assign(note=notes))
    preprocessing = Preprocessing(text="counts")
    [block] = fold_tables(dataset, Rows.of(dataset, False), preprocessing).blocks
    expected = make_preprocessor(dataset, preprocessing).fit_transform(dataset.features)
    np.testing.assert_array_equal(block.table.toarray(), expected.toarray())
