import os

import matplotlib
import pytest
from matplotlib import pyplot
from threadpoolctl import threadpool_limits

matplotlib.use("agg")
if "PYTEST_XDIST_WORKER" in os.environ:
    import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that it is limited too)

    threadpool_limits(1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")
