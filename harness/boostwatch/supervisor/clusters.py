"""Keeps a healthy cluster for one build between cases, and replaces it after a fault."""

import contextlib
import signal
import time
from collections.abc import Callable

import msgspec
import psutil

from boostwatch import machine
from boostwatch.engines import ray_nodes
from boostwatch.spec.cases import ClusterShape, Work
from boostwatch.spec.records import Gpu, Problem
from boostwatch.supervisor import outcomes
from boostwatch.supervisor.processes import Template
from boostwatch.supervisor.ray_processes import RayProcesses, explain_loss
from boostwatch.worker.protocol import (
    LOST_PEER,
    ClusterAccess,
    ClusterStarted,
    ClusterStopped,
    ProblemError,
    StartCluster,
    StopCluster,
)

_LAST_WORDS_SECONDS = 0.2


class OwnCluster:
    """Its host is a process of its own, as all of a case's descendants end with the case."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._host: Template | None = None
        self._running: tuple[ClusterShape, ClusterAccess] | None = None
        self._workers: dict[psutil.Process, int] = {}
        """With the resident memory that each started with, which is mostly shared."""
        self._ray: RayProcesses | None = None
        self._oom_kills = 0
        self.modules: list[str] = []
        """What its Dask workers are going to need."""

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def access(self, work: Work, gpus: tuple[Gpu, ...]) -> ClusterAccess:
        is_healthy = all(worker.is_running() for worker in self._workers)
        is_healthy &= not self._ray or self._ray.is_alive
        if self._running and self._running[0] == work.cluster_shape and is_healthy:
            if self._ray:
                self._ray.end_trainers()
            return self._running[1]
        self.stop()
        used = {gpu.uuid: machine.bytes_used(gpu) for gpu in gpus}
        self._oom_kills = machine.oom_kills()
        try:
            request = StartCluster(work.cluster_shape, list(used), self.modules)
            self._host = self._host or self._template.sibling()
            started = self._host.ask(request, ClusterStarted)
        except ProblemError:
            self.close()
            raise
        with contextlib.suppress(psutil.Error):
            self._workers = {p: p.memory_info().rss for p in map(psutil.Process, started.pids)}
        if work.engine == "ray":
            self._ray = RayProcesses([*self._workers])
        access = ClusterAccess(started.address, True, used_by_others=used, token=started.token)
        self._running = work.cluster_shape, access
        return access

    def resident_bytes(self) -> int:
        if self._ray:
            return self._ray.private_bytes()
        with contextlib.suppress(psutil.Error):
            return sum(worker.memory_info().rss - first for worker, first in self._workers.items())
        return 0

    def after_fault(self, problem: Problem, read_log: Callable[[], str]) -> Problem:
        """Ends the cluster. A worker's death is the cause, whatever the driver made of it."""
        is_ray = self._ray is not None
        if problem.outcome == "hang":
            workers = self._ray.trainers() if self._ray else [*self._workers]
            for worker in workers:
                with contextlib.suppress(psutil.Error):
                    worker.send_signal(signal.SIGUSR1)  # it prints its Python stack
                time.sleep(_LAST_WORDS_SECONDS / len(workers))
        time.sleep(_LAST_WORDS_SECONDS)
        log, kernel_ran_out = read_log(), machine.oom_kills() > self._oom_kills
        if self._ray and not (self._ray.is_alive or kernel_ran_out):
            self.stop()
            return Problem("error", "machine", ray_nodes.SCHEDULER_LOST, problem.phase)
        deaths = [(code, rank) for rank, code in enumerate(self.stop()) if code is not None]
        if problem.outcome == "hang" and not deaths:
            return outcomes.from_stuck_workers(problem, log, "ray" if is_ray else "dask")
        if is_ray:
            return explain_loss(problem, log, kernel_ran_out)
        # XGBoost has the other workers exit when one of them raises.
        is_symptom = problem.outcome in ("crash", "hang") or LOST_PEER.search(problem.cause)
        if not deaths or (min(deaths)[0] >= 0 and not is_symptom):
            return problem
        code, rank = min(deaths)
        death = outcomes.from_exit(code, log, problem.phase or "setup", kernel_ran_out)
        return msgspec.structs.replace(death, cause=f"Dask worker {rank} was lost: {death.cause}")

    def stop(self) -> list[int | None]:
        """The exit codes of the Dask workers that had already ended."""
        if self._ray:
            self.close()
        running, self._running, self._workers = self._running, None, {}
        if running and self._host:
            try:
                return self._host.ask(StopCluster(), ClusterStopped).codes
            except ProblemError:
                self.close()
        return []

    def close(self) -> None:
        host, self._host, self._running, self._workers = self._host, None, None, {}
        self._ray = None
        if host:
            host.close()
