"""What all tests share: the engines, outside data, and seeded property-based tests."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "nnc",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("nnc")

# A background job starts out deaf to Ctrl-C, and the tests of that would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Left to itself nnc would fall back, and a failed build would pass every test.
os.environ.setdefault("NNC_BACKEND", "native")

import nnc  # noqa: E402, F401


@pytest.fixture(params=["native", "reference"])
def backend(request):
    """Runs a test on each engine."""
    return request.param


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    """Runs a test in each type."""
    return request.param


@pytest.fixture(scope="session")
def data_dir():
    """The folder of data sets that may not be redistributed."""
    if not os.environ.get("NNC_TEST_DATA"):
        pytest.skip("NNC_TEST_DATA does not name a folder of test data")
    return Path(os.environ["NNC_TEST_DATA"])


@pytest.fixture(scope="session")
def torch():
    """PyTorch, as an oracle."""
    module = pytest.importorskip("torch", reason="PyTorch is not installed")
    module.set_num_threads(1)  # on tiny tensors its threads only spin
    return module
