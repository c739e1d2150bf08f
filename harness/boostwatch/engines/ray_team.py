"""Leads stations on the workers of Ray Train's XGBoostTrainer. This process holds no rows."""

import contextlib
import importlib.util
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import ray
import ray.train
import ray.util.queue
from ray.train.xgboost import XGBoostTrainer

from boostwatch.engines import ray_rows, ray_station
from boostwatch.engines.cluster_team import ClusterTeam
from boostwatch.engines.ray_settings import connect
from boostwatch.engines.ray_station import RayStation
from boostwatch.engines.ray_store import StoreMeter
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Outcome, Phase, Problem
from boostwatch.worker import releases
from boostwatch.worker.meters import Stopwatch
from boostwatch.worker.needs import INSTALL_RAY
from boostwatch.worker.protocol import LOST_PEER, Beacon, ProblemError, Profile

_FREE_SECONDS = 10.0
_CAUSE_SECONDS = 3.0

T = TypeVar("T")
Step = Callable[[RayStation], T]


class RayTeam(ClusterTeam):
    def __init__(self, request: Profile, beacon: Beacon, scratch: Path) -> None:
        super().__init__(request, beacon)
        access, work = request.cluster, request.work
        assert access
        if reason := releases.lacks(work, ()):
            raise ProblemError(Problem.skip("nobody", reason))
        if not importlib.util.find_spec("grpc"):
            raise ProblemError(Problem.skip("machine", f"grpcio is not installed: {INSTALL_RAY}"))
        logging.disable(logging.WARNING)  # Ray Data's would pass for a worker's last words
        connect(access.address, access.token)
        needs = {"CPU": 1 if access.is_own else work.threads, "GPU": int(work.device == "cuda")}
        _wait_for_room(work.devices, needs)
        self._workers = _start_workers(work.devices, needs, scratch)
        log = f"/proc/{os.getpid()}/fd/2" if access.is_own else None
        self._call(self._workers, ray_station.open_station, request, log)
        self._blocks: list[ray_rows.Block] = []
        self._tasks = work.devices * work.threads
        if access.is_own:  # each task is a process, and workers may outnumber cores
            self._tasks = min(self._tasks, len(os.sched_getaffinity(0)))
        self._stopwatch = Stopwatch()
        self._store: StoreMeter | None = None

    def each(self, step: Step[T]) -> list[T]:
        return self._call(self._workers, ray_station.in_collective, step)

    def first(self, step: Step[T]) -> T:
        result: T = self._call(self._workers[:1], ray_station.alone, step)[0]
        return result

    def load(self, work: Work) -> None:
        self.unload()
        self._work = work
        with self._driving("data"):
            self._stopwatch.start()
            with _unwrapped():
                blocks = self._blocks = ray_rows.make_blocks(work, self._tasks)
            self._stopwatch.stop("data")
            self.each(lambda station: station.load_blocks(work, blocks))

    def unload(self) -> None:
        self._blocks = []
        super().unload()

    def train(self) -> bool:
        self._check_world_sizes(self._in_phase("train", RayStation.train_in_collective))
        return True

    def take_seconds(self) -> dict[Phase, float]:
        seconds = super().take_seconds()
        for phase, making_blocks in self._stopwatch.take().items():
            seconds[phase] += making_blocks
        return seconds

    def watch_host(self) -> None:
        self._store = StoreMeter()  # first, as what it imports is not the driver's growth
        super().watch_host()

    def stop_watching(self) -> dict[str, float]:
        store, self._store = self._store, None
        assert store
        return super().stop_watching() | store.look()

    @contextlib.contextmanager
    def _driving(self, phase: Phase) -> Iterator[None]:
        with super()._driving(phase):
            yield
        if self._store:
            self._store.look()

    def _call(self, workers: Sequence[Any], call: Callable[..., Any], *arguments: Any) -> list[Any]:
        futures = [worker.__ray_call__.remote(call, *arguments) for worker in workers]
        pending, symptom = futures, None
        # After an error on one worker, the others may wait for it for ever, or report only that.
        while pending:
            done, pending = ray.wait(pending, timeout=_CAUSE_SECONDS if symptom else None)
            if not done:
                break
            try:
                self._result(done[0], futures.index(done[0]))
            except Exception as error:
                if not LOST_PEER.search(str(error)):
                    raise
                symptom = symptom or error
        if symptom:
            raise symptom
        return list(ray.get(futures))

    def _result(self, future: Any, rank: int) -> None:
        """Raises what the worker raised, or names its loss."""
        phase = self._beacon.phase
        try:
            with _unwrapped():
                ray.get(future)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            is_full = "low on memory" in str(error)
            cause = f"Ray worker {rank} was lost" + ": Ray ended it for lack of memory" * is_full
            outcome: Outcome = "host_oom" if is_full else "crash"
            problem = Problem(outcome, Problem.blame_in(phase), cause, phase, str(error))
            raise ProblemError(problem) from None


class _Trainer(XGBoostTrainer):  # type: ignore[misc]
    def _create_default_callbacks(self) -> list[Any]:
        """Without two that each start a process. The cleaner's would outlive the case."""
        unused = ("PlacementGroupCleanerCallback", "DatasetsCallback")
        return [c for c in super()._create_default_callbacks() if type(c).__name__ not in unused]


@contextlib.contextmanager
def _unwrapped() -> Iterator[None]:
    """An error's own type and first line are what names the outcome."""
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        error.cause.add_note(str(error))
        raise error.cause from None


def _wait_for_room(count: int, needs: dict[str, int]) -> None:
    """Ray Train would wait for ever. An earlier case's workers take a moment to go."""
    deadline = time.monotonic() + _FREE_SECONDS
    while True:
        nodes = ray._private.state.available_resources_per_node().values()
        room = sum(int(min(node.get(k, 0) // n for k, n in needs.items() if n)) for node in nodes)
        if room >= count:
            return
        if time.monotonic() > deadline:
            cause = f"it needs {count} Ray workers, and the cluster has room for {room}"
            raise ProblemError(Problem.skip("machine", cause))
        time.sleep(0.05)


def _start_workers(count: int, needs: dict[str, int], scratch: Path) -> list[Any]:
    """Their actors, by rank. The trainer runs until this process ends."""
    roll = ray.util.queue.Queue(actor_options={"num_cpus": 0})
    trainer = _Trainer(
        ray_station.serve,
        train_loop_config={"roll": roll},
        scaling_config=ray.train.ScalingConfig(
            num_workers=count, use_gpu=bool(needs["GPU"]), resources_per_worker=needs
        ),
        run_config=ray.train.RunConfig(storage_path=str(scratch)),
    )

    def fit() -> None:
        try:
            trainer.fit()
        except Exception as error:
            roll.put((None, str(error)))

    threading.Thread(target=fit, daemon=True).start()
    workers: dict[int, Any] = {}
    while len(workers) < count:
        rank, worker = roll.get()
        if rank is None:
            raise RuntimeError(f"Ray Train could not start: {worker}")
        workers[rank] = worker
    return [workers[rank] for rank in range(count)]
