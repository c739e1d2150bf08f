"""One worker's time with one case."""

import contextlib
import math
import time
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import msgspec

from boostwatch.engines import ray_nodes, user_cluster
from boostwatch.machine import joules_used, processes_on
from boostwatch.planning import PlannedCase
from boostwatch.spec.cases import Engine
from boostwatch.spec.records import (
    SHARED_GPU,
    Metric,
    Outcome,
    Problem,
    Record,
    Samples,
    Timeline,
)
from boostwatch.supervisor import outcomes
from boostwatch.supervisor.processes import Worker
from boostwatch.worker.protocol import ProblemError, Profile, Time

if TYPE_CHECKING:
    from boostwatch.supervisor.measuring import Supervisor


class Sitting:
    """One worker's measurements of one case. After a problem, its steps do nothing."""

    def __init__(
        self, supervisor: "Supervisor", planned: PlannedCase, survives: Collection[Outcome] = ()
    ) -> None:
        """The worker is ended by any problem but those that it `survives`."""
        self._survives = survives
        self.problem = supervisor.obstacle(planned)
        self.has_partner = False
        """Whether the other build of a comparison has a worker on the same GPU."""
        self._supervisor, self._planned = supervisor, planned
        self._gpus = () if self.problem else planned.gpus_in(supervisor.machine)
        self._worker: Worker | None = None
        self.samples: Samples = {}
        self._timelines: tuple[Timeline, ...] = ()
        self._had_company = False
        self._started = self._ended = time.monotonic()

    def profile(self, worker: Worker | None = None) -> None:
        if self.problem:
            return
        planned, uuid = self._planned, self._gpus[0].uuid if self._gpus else None
        with self._noting_problem():
            self._worker = worker or self._supervisor.fork(planned)
            cluster = self._supervisor.cluster_for(planned)
            self._look_for_company(has_started=False)
            self._ask(Profile(planned.case.work, uuid, planned.timeout, planned.is_timed, cluster))
            self._look_for_company()

    def time(self, request: Time) -> None:
        if self._planned.is_timed and not self.problem:
            with self._noting_problem():
                self._ask(request)

    def pause(self) -> None:
        """Until the next step, so that none of its threads can slow another worker."""
        if self._worker:
            self._worker.pause()

    @contextlib.contextmanager
    def counting_energy(self) -> Iterator[None]:
        before = sum(joules_used(gpu) or math.nan for gpu in self._gpus)
        yield
        after = sum(joules_used(gpu) or math.nan for gpu in self._gpus)
        if after > before and "train_time" in self.samples:
            self.samples["energy"] = [(after - before) / len(self.samples["train_time"])]

    def release(self) -> Worker | None:
        """Hands the worker over alive."""
        worker, self._worker, self._ended = self._worker, None, time.monotonic()
        return worker

    def close(self) -> None:
        if self._worker:
            self._look_for_company()
            self._worker.close()
            self._worker, self._ended = None, time.monotonic()

    def record(self) -> Record:
        # Part of a failed case's figures would pass for a measurement.
        samples = {} if self.problem else self.samples
        outcome = self.problem and self.problem.outcome
        return Record(
            case=self._planned.case,
            seconds=round(self._ended - self._started, 3),
            metrics={name: Metric.of(samples[name]) for name in sorted(samples)},
            problem=self.problem and self._located(self.problem),
            disturbances=(SHARED_GPU,) if self._had_company else (),
            limits=self._planned.limits if outcome in ("hang", "host_oom") else None,
            timelines=() if self.problem else self._timelines,
        )

    def _ask(self, request: Profile | Time) -> None:
        assert self._worker
        measured = self._worker.measure(request)
        self._timelines += measured.timelines
        for name, values in measured.samples.items():
            self.samples.setdefault(name, []).extend(values)

    @contextlib.contextmanager
    def _noting_problem(self) -> Iterator[None]:
        try:
            yield
        except ProblemError as error:
            self.problem, cluster = error.problem, self._supervisor.cluster
            engine = self._planned.case.work.engine
            if self._worker and cluster.is_running and self.problem.outcome != "skipped":
                self.problem = cluster.after_fault(self.problem, self._worker.read_log)
            elif self._supervisor.scheduler and engine != "local":
                self.problem = _on_a_user_s_cluster(
                    self.problem, self._supervisor.scheduler, engine
                )
            if self.problem.outcome not in self._survives:
                self.close()

    def _look_for_company(self, has_started: bool = True) -> None:
        ours = has_started + self.has_partner + self._supervisor.cluster.is_running
        if self._planned.is_timed:
            self._had_company |= any(processes_on(gpu) > ours for gpu in self._gpus)

    def _located(self, problem: Problem) -> Problem:
        """Names the file and the bench, where XGBoost has found a mistake in them."""
        if problem.blame != "suite":
            return problem
        return msgspec.structs.replace(problem, cause=f"{self._planned.where}: {problem.cause}")


def _on_a_user_s_cluster(problem: Problem, scheduler: str, engine: Engine) -> Problem:
    kind = ray_nodes if engine == "ray" else user_cluster
    if problem.outcome != "skipped" and kind.is_lost(scheduler):
        return Problem("error", "machine", kind.SCHEDULER_LOST, problem.phase)
    if problem.outcome == "hang":
        return outcomes.from_stuck_workers(problem, problem.log, engine)
    return problem
