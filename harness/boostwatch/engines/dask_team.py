"""Leads stations on Dask workers. This process is the driver, and holds no rows."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import distributed

from boostwatch.engines.cluster_team import ClusterTeam
from boostwatch.engines.dask_station import DaskStation, is_idle, renew_threads
from boostwatch.engines.user_cluster import SCHEDULER_LOST, in_order
from boostwatch.spec.records import Blame, Outcome, Problem
from boostwatch.worker.protocol import Beacon, ProblemError, Profile

_IDLE_SECONDS = 5.0
_POLL_SECONDS = 0.5

T = TypeVar("T")
Step = Callable[[DaskStation], T]


class DaskTeam(ClusterTeam):
    """The stations run their own steps, in one collective, as streamed data needs."""

    def __init__(self, request: Profile, beacon: Beacon) -> None:
        super().__init__(request, beacon)
        access, work = request.cluster, request.work
        assert access
        self._client = client = distributed.Client(access.address)
        self._workers = _choose_workers(client, work.devices)
        self._end_when_a_member_is_lost(watch_scheduler=not access.is_own)
        if access.is_own and work.device == "cuda":
            client.run(renew_threads)
        stations = [
            client.submit(
                DaskStation, work, rank, request.timeout, access, actor=True, workers=[worker]
            )
            for rank, worker in enumerate(self._workers)
        ]
        self._stations = client.gather(stations)

    def each(self, step: Step[T]) -> list[T]:
        futures = [station.do(step) for station in self._stations]
        # After an error on one worker, the others may wait for it for ever.
        while pending := [future for future in futures if not future.done()]:
            for future in futures:
                if future.done():
                    future.result()
            with contextlib.suppress(TimeoutError):
                pending[0].result(_POLL_SECONDS)
        return [future.result() for future in futures]

    def first(self, step: Step[T]) -> T:
        result: T = self._stations[0].do(step).result()
        return result

    def make_matrix(self) -> None:
        self.announce("matrix")
        count = self._work.devices
        tracker = self.first(lambda station: station.start_tracker(count))
        self.each(lambda station: station.join(tracker))
        super().make_matrix()

    def train(self) -> bool:
        self._check_world_sizes(self._in_phase("train", DaskStation.train_in_collective))
        return True

    def free_matrix(self) -> None:
        super().free_matrix()
        self.each(DaskStation.leave)

    def stop_watching(self) -> dict[str, float]:
        watched = super().stop_watching()
        return watched | {"spilled_bytes": sum(self.each(lambda station: station.most_spilled))}

    def _end_when_a_member_is_lost(self, watch_scheduler: bool) -> None:
        """Dask would wait for it, or quietly give a worker's tasks to another."""
        problems: list[Problem] = []

        def end(outcome: Outcome, blame: Blame, cause: str) -> None:
            problems.append(Problem(outcome, blame, cause, self._beacon.phase))
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)

        def interrupt(*_: object) -> None:
            signal.signal(signal.SIGUSR2, signal.SIG_IGN)
            raise ProblemError(problems[0])

        def on_event(event: tuple[float, dict[str, Any]]) -> None:
            action, worker = event[1].get("action"), event[1].get("worker")
            if action == "remove-worker" and worker in self._workers:
                cause = f"Dask worker {self._workers.index(worker)} ({worker}) was lost"
                end("crash", Problem.blame_in(self._beacon.phase), cause)

        def outlive_scheduler() -> None:
            while self._client.status == "running":
                time.sleep(_POLL_SECONDS)
            end("error", "machine", SCHEDULER_LOST)

        signal.signal(signal.SIGUSR2, interrupt)
        self._client.subscribe_topic("all", on_event)
        if watch_scheduler:
            threading.Thread(target=outlive_scheduler, daemon=True).start()


def _choose_workers(client: distributed.Client, count: int) -> list[str]:
    """Idle ones. On a user's cluster, some may be stuck in an earlier case's collective."""
    deadline = time.monotonic() + _IDLE_SECONDS
    while True:
        idle = list(filter(client.run(is_idle).get, in_order(client)))
        if len(idle) >= count:
            return idle[:count]
        if time.monotonic() > deadline:
            cause = f"it needs {count} idle Dask workers, and there are {len(idle)}: restart them"
            raise ProblemError(Problem.skip("machine", cause))
        time.sleep(0.05)
