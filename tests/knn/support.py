from unittest import mock

from runner.engines.knn import kernels


def with_kernels(work, *arguments, compiled=(False, True)):
    """What `work` gives with NumPy's kernels, and with Numba's."""
    results = []
    for each in compiled:
        with mock.patch.object(kernels, "worth_compiling", return_value=each):
            results.append(work(*arguments))
    return results
