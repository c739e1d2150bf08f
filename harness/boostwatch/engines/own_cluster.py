"""Starts and ends the harness's own Dask clusters, on loopback."""

import contextlib
import logging
import multiprocessing.forkserver
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import dask
import distributed

from boostwatch.engines.dask_station import prepare_worker
from boostwatch.spec.memory import RMM_POOL_BYTES
from boostwatch.worker.protocol import ClusterStarted, ClusterStopped, StartCluster

LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "scheduler.work-stealing": False,
    "scheduler.active-memory-manager.start": False,
    # Workers are forked from a server that has imported XGBoost once.
    "worker.multiprocessing-method": "forkserver",
    # Dask's watch over itself would take the time that is being measured.
    "worker.profile.enabled": False,
    "admin.system-monitor.gil.enabled": False,
    "admin.system-monitor.interval": "1h",
    "admin.tick.interval": "1s",
    "admin.tick.limit": "1h",
    # `device_memory_limit` spills. Running out of memory is for the supervisor to name.
    "worker.memory.target": 1.0,
    "worker.memory.spill": False,
    "worker.memory.pause": False,
    "worker.memory.terminate": False,
    "nanny.pre-spawn-environ": {},
}


class ClusterHost:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._cluster: Any = None
        self._processes: list[Any] = []
        # The fork server's socket goes there, and a socket's path must be short.
        tempfile.tempdir = f"/proc/{os.getpid()}/fd/{os.open(tempfile.gettempdir(), os.O_RDONLY)}"
        dask.config.set({f"distributed.{key}": value for key, value in _SETTINGS.items()})

    def start(self, request: StartCluster) -> ClusterStarted:
        modules = [prepare_worker.__module__, *request.modules]
        multiprocessing.set_forkserver_preload(modules)
        multiprocessing.forkserver.ensure_running()
        shape, kind = request.shape, distributed.LocalCluster
        options: dict[str, Any] = {"memory_limit": shape.memory_limit or 0}
        if request.gpus:
            import dask_cuda

            kind = dask_cuda.LocalCUDACluster
            options = {
                "CUDA_VISIBLE_DEVICES": request.gpus,
                "memory_limit": 0,
                "device_memory_limit": shape.memory_limit or "default",
                "rmm_pool_size": RMM_POOL_BYTES if shape.allocator == "rmm" else None,
            }
        self._cluster = kind(
            n_workers=shape.devices,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False},
            local_directory=str(self._scratch),
            silence_logs=logging.CRITICAL + 1,  # it would bury a worker's last words
            **options,
        )
        nannies = sorted(self._cluster.workers.items(), key=lambda item: str(item[0]))
        self._processes = [nanny.process.process for _, nanny in nannies]
        for _, nanny in nannies:
            nanny.close_gracefully()  # a lost worker stays lost
        with distributed.Client(self._cluster.scheduler_address) as client:
            client.run(prepare_worker)
        return ClusterStarted(self._cluster.scheduler_address, [p.pid for p in self._processes])

    def stop(self) -> ClusterStopped:
        """Workers are killed, as one that is stuck in a collective would not leave."""
        codes = [process.exitcode for process in self._processes]
        for process, code in zip(self._processes, codes, strict=True):
            with contextlib.suppress(ProcessLookupError):
                if code is None:
                    os.kill(process.pid, signal.SIGKILL)
        self._cluster.close()
        return ClusterStopped(codes)
