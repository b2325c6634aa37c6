"""How long errors persist in time, which bounds what a period of rows can show."""

import numpy as np

from runner.metrics import rowwise
from runner.metrics.held_out import HeldOut

FIRST_LAGS = 2


def persistence(held: HeldOut, y_pred: np.ndarray) -> np.ndarray:
    """For each candidate, the integrated autocorrelation time of its errors, in `time_bins`.

    It is 1 for independent errors, and for rows without a time. Errors can persist in their sign
    or in their size, so the longer of the two times is taken.
    """
    time_bins = held.clusters.time_bins
    if time_bins is None:
        return np.ones(y_pred.shape[1])
    of_classes = rowwise.error_sign, rowwise.miss
    terms = of_classes if held.n_classes else (np.subtract, rowwise.absolute_error)
    sums = (rowwise.sums_by(term, held.y, y_pred, (time_bins, None))[0] for term in terms)
    return np.maximum(*(_integrated_time(each / np.bincount(time_bins)[:, None]) for each in sums))


def _integrated_time(series: np.ndarray) -> np.ndarray:
    """Of each column, summed as far as Geyer's (1992) initial positive sequence goes."""
    count = len(series)
    spectrum = np.abs(np.fft.rfft(series - series.mean(axis=0), 2 * count, axis=0)) ** 2
    covariances = np.fft.irfft(spectrum, axis=0)[: count + count % 2]
    correlations = covariances / np.where(covariances[0] > 0, covariances[0], np.inf)
    pairs = correlations[0::2] + correlations[1::2]
    time = 2 * np.sum(pairs * np.minimum.accumulate(pairs > 0), axis=0) - 1
    # A short series sums much noise, so its first correlations must stand out from that.
    first = correlations[1 : 1 + FIRST_LAGS].sum(axis=0)
    return np.where(first > 2 * np.sqrt(FIRST_LAGS / count), np.maximum(time, 1), 1)
