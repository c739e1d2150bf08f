import importlib.util
import os
import signal

import pytest

from boostwatch.machine import describe_machine


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Tests neither touch the user's cache nor wait for each other's locks."""
    os.environ["BOOSTWATCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["BOOSTWATCH_LOCKS"] = str(tmp_path_factory.mktemp("locks"))
    # Nor do they reach a publisher, or read the user's catalog.
    os.environ["BOOSTWATCH_MIRROR"] = str(tmp_path_factory.mktemp("mirror"))
    os.environ["BOOSTWATCH_CATALOG"] = str(tmp_path_factory.mktemp("catalog"))
    # Spinning threads make tests that share cores many times slower.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    # A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not (
        describe_machine().gpus and importlib.util.find_spec("cupy")
    ):
        pytest.skip("needs a GPU and CuPy")
