import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="package")
def _one_library_thread():
    """On such small tables, scikit-learn's threads spend most of their time waiting."""
    with threadpool_limits(1):
        yield
