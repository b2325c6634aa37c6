"""Each fold's statistics by subtraction equal those that scikit-learn fits on its rows."""

import numpy as np
import pytest
from sklearn.impute import SimpleImputer

from runner.engines import moments
from runner.learners.preprocess import SCALERS
from runner.splits.plan import EXCLUDED, Splits

ROWS = 41


def hard_columns():
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 9))
    x[:, 1] += 1e8
    x[:, 2] = 7.3
    x[3, 3] = 1e14
    x[:, 4] = np.arange(ROWS) == 5
    x[:, 5] = np.where(random.random(ROWS) < 0.6, np.nan, x[:, 5] + 5)
    x[:, 6] = np.where(np.arange(ROWS) == 7, 2.0, np.nan)
    x[:, 7] = np.nan
    x[:, 8] = np.where(random.random(ROWS) < 0.2, np.nan, x[:, 8].round())
    return x


def plans():
    rows = np.arange(ROWS, dtype=np.int32)
    nested = np.stack([rows % 3, np.where(rows % 3 == 0, EXCLUDED, 3 + rows % 2), 5 + rows // 21])
    forward = np.where(rows < 20, -1, rows // 10 - 2).clip(max=1)
    return {
        "leave-one-out": Splits(rows[None]),
        "nested and repeated": Splits(nested),
        "forward": Splits(forward[None], np.array([[0, 18], [5, 28]])),
    }


@pytest.mark.parametrize("scaler", SCALERS)
@pytest.mark.parametrize("plan", plans())
def test_imputer_and_scaler(plan, scaler):
    x, splits = hard_columns(), plans()[plan]
    chosen = np.arange(len(splits))[::-1]
    bases = moments.bases(splits, chosen)
    medians = moments.fit_medians(x, bases)
    centres, scales = moments.fit_scaler(x, bases, scaler)
    for place, split in enumerate(chosen):
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        filled = imputer.fit_transform(x[splits.train(split)])
        np.testing.assert_allclose(medians[place], imputer.statistics_, rtol=1e-15)
        scaled = (filled - centres[place]) / scales[place]
        np.testing.assert_allclose(scaled, SCALERS[scaler]().fit_transform(filled), 1e-9, 1e-7)


@pytest.mark.parametrize("plan", plans())
def test_some_of_the_rows_a_block_at_a_time(plan, monkeypatch):
    monkeypatch.setattr(moments, "_MIN_BLOCK_ROWS", 7)
    monkeypatch.setattr(moments, "_CACHED_CELLS", 24)
    x, splits, wanted = hard_columns()[:, :6], plans()[plan], np.arange(ROWS) % 4 > 0
    bases = [base.within(wanted) for base in moments.bases(splits)]
    found, seen = moments.fit_moments(x, bases), moments.seen(x[:, 4:5], bases)
    for split in range(len(splits)):
        own = x[[row for row in splits.train(split) if wanted[row]]]
        np.testing.assert_array_equal(found.counts[split], (~np.isnan(own)).sum(axis=0))
        np.testing.assert_allclose(found.means[split], np.nanmean(own, axis=0), 1e-12, 1e-15)
        np.testing.assert_allclose(found.variances[split], np.nanvar(own, axis=0), 1e-7, 1e-25)
        assert seen[split, 0] == own[:, 4].any()
