"""The final model, and kNN on the refit engine, where scikit-learn's defaults mislead."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.support import means, quick


def test_the_model_takes_source_columns_and_reproduces_the_test_score():
    random = np.random.default_rng(0)
    size = random.normal(size=120)
    frame = pd.DataFrame({"size": size, "colour": random.choice(["red", "blue"], 120)})
    frame["kind"] = np.where(size + random.normal(size=120) > 0, "big", "small")
    result = quick("dataset.target=kind", data=frame)
    test = frame.iloc[result.test_rows]
    hits = result.model.predict(test[["size", "colour"]]) == test.kind
    assert result.summary["test"]["accuracy"]["value"] == pytest.approx(hits.mean())


def test_true_neighbours_beside_unscaled_unix_seconds():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 19))).add_prefix("x")
    frame["stamp"] = 1.7e9 + random.normal(size=300)
    x, y = frame.to_numpy(), random.normal(size=300)
    job = ["dataset.target=y", "preprocess=none", "k_grid=1", "engine=refit", "scoring=mae"]
    result = quick(*job, "cv=holdout", data=frame.assign(y=y))

    def nearest(train, rows):
        return y[train][cdist(x[rows], x[train]).argmin(axis=1)]

    [(train, held_out)], test = result.splits(), result.test_rows
    assert means(result, "mae") == pytest.approx(
        [abs(nearest(train, held_out) - y[held_out]).mean()]
    )
    expected = nearest(np.concatenate([train, held_out]), test)
    assert result.model.predict(frame.iloc[test]) == pytest.approx(expected)


@pytest.mark.parametrize("test", [0, 0.2])
def test_binary_columns_in_a_file_sorted_by_label(test):
    random = np.random.default_rng(0)
    y = np.arange(2000) // 1000
    frame = pd.DataFrame(random.integers(2, size=(2000, 3)), columns=["a", "b", "c"])
    frame["a"] = np.where(random.random(2000) < 0.85, y, 1 - y)
    job = ["dataset.target=y", "k_grid=15", "engine=refit", f"split.test={test}"]
    result = quick(*job, data=frame.assign(y=y))
    assert means(result)[0] == pytest.approx(0.85, abs=0.03)
    assert (result.model.predict(frame) == y).mean() == pytest.approx(0.85, abs=0.03)
