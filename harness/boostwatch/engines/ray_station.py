"""What runs inside a worker of Ray Train."""

import faulthandler
import gc
import os
import queue
import signal
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

import ray
import ray.train

from boostwatch.engines.ray_rows import Block, StoredRows
from boostwatch.machine import describe_machine
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Problem
from boostwatch.worker import bridge_dask, linux
from boostwatch.worker.identity import identify_build
from boostwatch.worker.protocol import Beacon, ProblemError, Profile
from boostwatch.worker.station import Station

T = TypeVar("T")
Step = Callable[["RayStation"], T]

_STATION: "Future[RayStation]" = Future()
_STEPS: "queue.SimpleQueue[tuple[Step[Any], Future[Any]]]" = queue.SimpleQueue()


class RayStation(Station):
    """Its process is new, and ends with the case."""

    def __init__(self, request: Profile) -> None:
        work, access, gpu = request.work, request.cluster, None
        assert access
        if not access.is_own and identify_build(Beacon()).fingerprint != access.fingerprint:
            cause = f"the Ray node {ray.util.get_node_ip_address()} has another build of XGBoost"
            raise ProblemError(Problem.skip("machine", cause))
        if work.device == "cuda":
            from boostwatch.worker.gpu import open_alone

            gpu = open_alone(describe_machine().gpus[0].uuid, work)
        # The worker is killed, so this is left for whoever clears Ray's files.
        session = ray._private.worker.global_worker.node.get_session_dir_path()
        scratch = Path(tempfile.mkdtemp(prefix="boostwatch-", dir=session))
        rank = ray.train.get_context().get_world_rank()
        super().__init__(work, rank, gpu, Beacon(), request.timeout, scratch)

    def load_blocks(self, work: Work, blocks: Sequence[Block]) -> None:
        self.load(work, StoredRows(work, blocks, self.source))

    def train_in_collective(self) -> int:
        """Returns the collective's size."""
        self.steps.train()
        return bridge_dask.world_size()


def serve(config: dict[str, Any]) -> None:
    """Ray Train's loop. It runs the driver's steps, as only its thread is in the collective."""
    rank = ray.train.get_context().get_world_rank()
    config["roll"].put((rank, ray.get_runtime_context().current_actor))
    while True:
        step, result = _STEPS.get()
        try:
            result.set_result(step(_STATION.result()))
        except BaseException as error:
            result.set_exception(error)
        del step, result  # they would keep blocks and predictions


def open_station(_: object, request: Profile, log: str | None) -> None:
    """`log` is where the supervisor reads a worker's last words."""
    if log:
        os.dup2(os.open(log, os.O_WRONLY), 2)
        faulthandler.enable(2)
        faulthandler.register(signal.SIGUSR1, 2)
        linux.volunteer_for_oom_kill()
    _STATION.set_result(RayStation(request))
    gc.freeze()


def in_collective(_: object, step: Step[T]) -> T:
    result: Future[T] = Future()
    _STEPS.put((step, result))
    return result.result()


def alone(_: object, step: Step[T]) -> T:
    """On the actor's own thread, which is in no collective."""
    return step(_STATION.result())
