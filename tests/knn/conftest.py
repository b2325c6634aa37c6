import pytest

from runner.engines.knn import kernels


@pytest.fixture(params=[False, True], ids=["numpy", "numba"])
def kernel_mode(request, monkeypatch):
    monkeypatch.setattr(kernels, "worth_compiling", lambda seconds: request.param)
