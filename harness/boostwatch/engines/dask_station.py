"""What runs inside a Dask worker."""

import contextlib
import faulthandler
import functools
import gc
import signal
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import distributed
from distributed.comm import get_address_host
from distributed.threadpoolexecutor import ThreadPoolExecutor

from boostwatch.machine import describe_machine
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Phase, Problem
from boostwatch.worker import bridge, bridge_dask, checks, linux
from boostwatch.worker.identity import identify_build
from boostwatch.worker.protocol import LOST_PEER, Beacon, ClusterAccess, ProblemError
from boostwatch.worker.station import Station

Witnessed = tuple[int, tuple[int, int, int] | None]
"""The size of the collective, and the counts of the matrix. A worker that never trained has 0."""
_WITNESSED: list[Witnessed] = []
"""`xgboost.dask` trains in a task of its own, which has no way to reach the station."""
_IN_A_STEP = threading.Lock()

T = TypeVar("T")


class DaskStation(Station):
    """An actor, so it has a thread of its own and goes when its driver does."""

    def __init__(self, work: Work, rank: int, timeout: float, access: ClusterAccess) -> None:
        self._worker = distributed.get_worker()
        if not access.is_own and _fingerprint() != access.fingerprint:
            cause = f"the Dask worker {self._worker.address} has another build of XGBoost"
            raise ProblemError(Problem.skip("machine", cause))
        gpu = None
        if work.device == "cuda":
            from boostwatch.worker.gpu import OpenGpu

            gc.collect()  # an earlier case's ballast
            uuid = _gpu_uuid()
            gpu = OpenGpu(uuid, work, access.used_by_others.get(uuid, 0))
        self._folder = tempfile.TemporaryDirectory(dir=self._worker.local_directory)
        super().__init__(work, rank, gpu, Beacon(), timeout, Path(self._folder.name))
        self._collective = contextlib.ExitStack()
        self.most_spilled = 0
        _WITNESSED.clear()
        bridge_dask.errors_in_collectives().clear()

    def do(self, step: Callable[[Station], T]) -> T:
        with _IN_A_STEP:
            return step(self)

    def scheduler_host(self) -> str:
        """As this worker reaches it, which may not be as the driver does."""
        return str(get_address_host(self._worker.scheduler.address))

    def start_tracker(self, workers: int) -> dict[str, Any]:
        return bridge_dask.start_tracker(get_address_host(self._worker.address), workers)

    def join(self, tracker: dict[str, Any]) -> None:
        self._collective.enter_context(bridge_dask.collective(tracker, self._rank))

    def leave(self) -> None:
        self._collective.close()

    def train_in_collective(self) -> int:
        """Returns the collective's size."""
        self.steps.train()
        return bridge_dask.world_size()

    def take_witnessed(self) -> Witnessed:
        return _WITNESSED.pop() if _WITNESSED else (0, None)

    def raise_own_error(self) -> None:
        """Not one that only says that another worker has left."""
        for error in bridge_dask.errors_in_collectives():
            if not LOST_PEER.search(str(error)):
                raise error

    def begin_tasks(self) -> None:
        self.phases.start()

    def end_tasks(self, phase: Phase) -> None:
        """Books to `phase` what Dask's tasks have done in this process since `begin_tasks`."""
        self.phases.stop(phase)
        data, tasks = self._worker.data, self._worker.state.tasks
        if hasattr(data, "device_keys"):  # Dask-CUDA spills to the host, and Dask to disk
            spilled = data.device_keys - set(data.device)
        else:
            spilled = set(getattr(data, "slow", ()))
        sizes = (task.get_nbytes() for key in spilled if (task := tasks.get(key)))
        self.most_spilled = max(self.most_spilled, sum(sizes))


def witness_training(work: Work, model: bridge.Booster, matrix: bridge.Matrix) -> None:
    _WITNESSED.append((bridge_dask.world_size(), bridge.counts_of(matrix)))
    checks.check_model(work, *bridge.facts_of(model))


def is_idle(dask_worker: distributed.Worker) -> bool:
    """Dask does not count what an actor is doing."""
    return not (dask_worker.state.executing_count or _IN_A_STEP.locked())


def renew_threads(dask_worker: distributed.Worker) -> None:
    """XGBoost caches device blocks by thread, and an earlier case's would hide this one's need."""
    for name in ("default", "actor"):
        used, dask_worker.executors[name] = dask_worker.executors[name], ThreadPoolExecutor(1)
        used.shutdown()


def prepare_worker() -> None:
    """For a new worker of the harness's own cluster."""
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    linux.volunteer_for_oom_kill()
    gc.freeze()


@functools.cache
def _fingerprint() -> str:
    return identify_build(Beacon()).fingerprint


@functools.cache
def _gpu_uuid() -> str:
    return describe_machine().gpus[0].uuid
