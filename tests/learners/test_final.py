import numpy as np
import pytest

from tests.support import quick


@pytest.mark.parametrize("rows", [1200, 1201])
def test_a_long_tables_missing_cells_become_the_medians(rows):
    x = np.random.default_rng(0).lognormal(size=(rows, 3))
    x[::7, 1] = np.nan
    given, y = x.copy(), x[:, 0] + x[:, 2] ** 2
    result = quick("model=ridge", "preprocess=none", "split.test=0", "cv=holdout", data=(given, y))
    filled = result.model[0].transform(np.full((1, 3), np.nan))
    assert filled[0].tolist() == np.nanmedian(x, axis=0).tolist()
    np.testing.assert_array_equal(given, x)
