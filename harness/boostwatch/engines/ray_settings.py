"""How Ray is set up in every process that the harness starts for it."""

import contextlib
import logging
import os
import tempfile

import ray
from ray._private import ray_constants

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working directory and install it again.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # A worker does not answer during a step, and a hang is for the supervisor to name.
    "RAY_TRAIN_WORKER_HEALTH_CHECK_TIMEOUT_S": "1e6",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "1e6",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",
}


def configure(token: str) -> None:
    """Only the harness's own cluster has its `token` from the harness."""
    os.environ.update(_ENVIRONMENT)
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    if token:
        os.environ.update(RAY_AUTH_TOKEN=token)
        # Otherwise Ray swaps 127.0.0.1 for the address of an outside route.
        os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
        ray_constants.ENABLE_RAY_CLUSTER = False


def connect(address: str, token: str = "") -> None:
    configure(token)
    # Ray puts the working directory on its workers' path, where it could hide the build.
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
