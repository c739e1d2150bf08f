"""Measures cases on one build, each in a worker of its own."""

import contextlib
import time
from collections.abc import Callable, Sequence
from functools import cached_property

import psutil

from boostwatch.builds import Installation
from boostwatch.machine import joules_used, processes_on
from boostwatch.planning import PlannedCase
from boostwatch.spec.cases import Work
from boostwatch.spec.records import Build, Gpu, Machine, Metric, Problem, Record, Samples
from boostwatch.supervisor.processes import Template, Worker
from boostwatch.supervisor.turns import sole_use
from boostwatch.worker.protocol import ProblemError, Profile, Time

DEFAULT_SAMPLING = Time(fewest=5, most=100, seconds=0.5)
SHARED_GPU = "another process was using the GPU"
_MEMORY_SHARE = 0.95


class Supervisor:
    def __init__(self, installation: Installation) -> None:
        """Starts importing the build at once, so that the caller can plan meanwhile."""
        self._installation = installation
        self._template = Template(installation)
        self._works: list[Work] = []

    def close(self) -> None:
        self._template.close()

    @cached_property
    def build(self) -> Build | Problem:
        """The build's identity, or why it cannot be imported."""
        try:
            return self._template.build()
        except ProblemError as error:
            return error.problem

    def expect(self, cases: Sequence[PlannedCase]) -> None:
        """Loads once what each of these cases' workers would otherwise load for itself."""
        works = (planned.case.work for planned in cases if not planned.skip)
        self._works = list({(w.dataset.fingerprint, w.device, w.input): w for w in works}.values())
        if isinstance(self.build, Build) and self._works:
            try:
                self._template.preload(self._works)
            except ProblemError:
                self._template.close()  # the first case starts another, and meets the same problem

    def measure(
        self, planned: PlannedCase, machine: Machine, on_wait: Callable[[str], None]
    ) -> Record:
        if planned.skip:
            return Record(planned.case, problem=planned.skip)
        if isinstance(self.build, Problem):
            return Record(planned.case, problem=self.build)
        gpu = machine.gpus[0] if planned.case.work.device == "cuda" else None
        with sole_use(gpu, on_wait):
            started = time.monotonic()
            sitting = _Sitting(planned, gpu)
            problem = None
            try:
                with contextlib.closing(self._fork(planned, machine)) as worker:
                    sitting.run(worker)
            except ProblemError as error:
                problem = error.problem
        # Part of a failed case's figures would pass for a measurement.
        samples = {} if problem else sitting.samples
        return Record(
            case=planned.case,
            seconds=round(time.monotonic() - started, 3),
            metrics={name: Metric.of(samples[name]) for name in sorted(samples)},
            problem=problem,
            disturbances=(SHARED_GPU,) if sitting.had_company else (),
        )

    def _fork(self, planned: PlannedCase, machine: Machine) -> Worker:
        if not self._template.is_alive:
            self._template.close()
            self._template = Template(self._installation)
            try:
                if self._template.build() != self.build:
                    raise ProblemError(Problem.skip("machine", "the build changed during the run"))
            except ProblemError:
                self._template.close()
                raise
        # Stopping a runaway early spares the machine the kernel's own choice of victim.
        available = min(psutil.virtual_memory().available, machine.memory)
        return self._template.fork(planned.memory_limit or int(available * _MEMORY_SHARE))


class _Sitting:
    """One worker's measurements of one case, with what can be seen of its GPU from outside."""

    def __init__(self, planned: PlannedCase, gpu: Gpu | None) -> None:
        self._planned, self._gpu = planned, gpu
        self.samples: Samples = {}
        self.had_company = False
        self._look_for_company(ours=0)

    def run(self, worker: Worker) -> None:
        planned, gpu = self._planned, self._gpu
        count = planned.samples
        self._add(
            worker.measure(Profile(planned.case.work, gpu.uuid if gpu else None, planned.timeout))
        )
        self._look_for_company(ours=1)
        before = joules_used(gpu) if gpu else None
        self._add(worker.measure(Time(count, count) if count else DEFAULT_SAMPLING))
        after = joules_used(gpu) if gpu else None
        if before is not None and after is not None and after > before:
            self._add({"energy": [(after - before) / len(self.samples["train_time"])]})
        self._look_for_company(ours=1)

    def _add(self, samples: Samples) -> None:
        for name, values in samples.items():
            self.samples.setdefault(name, []).extend(values)

    def _look_for_company(self, ours: int) -> None:
        self.had_company |= self._gpu is not None and processes_on(self._gpu) > ours
