"""Starts the harness's own Ray cluster: one node, on loopback. It ends with this process."""

import os
import secrets
from pathlib import Path

from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.ray_constants import OBJECT_STORE_MINIMUM_MEMORY_BYTES, PROCESS_TYPE_RAYLET

from boostwatch.engines.ray_settings import configure
from boostwatch.machine import default_threads, describe_machine
from boostwatch.worker.protocol import ClusterStarted, StartCluster

_SETTINGS = {
    # Running out of memory is for the supervisor to name.
    "memory_monitor_refresh_ms": 0,
    # Ray's watch over itself would take the time that is being measured.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    # So would starting and ending spare workers.
    "enable_worker_prestart": False,
    "idle_worker_killing_time_threshold_ms": 2**31 - 1,
}


class _QuietNode(Node):  # type: ignore[misc]
    def start_api_server(self, **_: object) -> None:
        """With usage reporting and the dashboard off, it would still ask cloud metadata servers."""


def start(request: StartCluster, scratch: Path) -> ClusterStarted:
    """The one process id is the raylet's, whose children the workers will be."""
    configure(token := secrets.token_hex(32))
    # Ray would set it to 1, the CPUs that a worker reserves.
    os.environ.setdefault("OMP_NUM_THREADS", str(default_threads(describe_machine())))
    if request.gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(request.gpus)
    shape = request.shape
    store = max(shape.memory_limit * shape.devices, OBJECT_STORE_MINIMUM_MEMORY_BYTES)
    scratch.mkdir(mode=0o700, exist_ok=True)
    params = RayParams(
        node_ip_address="127.0.0.1",
        num_cpus=shape.devices + 1,  # Ray Data waits for a free one
        num_gpus=len(request.gpus),
        object_store_memory=store if shape.memory_limit else None,
        temp_dir=str(scratch),
        # Ray's own names would pass the limit on a socket's path.
        plasma_store_socket_name=str(scratch / "store"),
        raylet_socket_name=str(scratch / "raylet"),
        include_dashboard=False,
        include_log_monitor=False,
        dashboard_agent_listen_port=0,
        no_monitor=True,
        _system_config=_SETTINGS,
    )
    node = _QuietNode(params, head=True, spawn_reaper=False)
    (raylet,) = node.all_processes[PROCESS_TYPE_RAYLET]
    return ClusterStarted(node.gcs_address, [raylet.process.pid], token)
