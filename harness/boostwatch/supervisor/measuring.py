"""Measures cases on one build, each in a worker of its own."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import msgspec
import psutil

from boostwatch.builds.installing import Installation
from boostwatch.machine import joules_used, processes_on
from boostwatch.planning import PlannedCase, missing_software
from boostwatch.spec.records import Build, Machine, Metric, Problem, Record, Samples
from boostwatch.supervisor.processes import Template, Worker
from boostwatch.supervisor.turns import sole_use
from boostwatch.worker.protocol import ProblemError, Profile, Time

DEFAULT_SAMPLING = Time(fewest=5, most=100, seconds=0.5)
SHARED_GPU = "another process was using the GPU"
_MEMORY_SHARE = 0.95


class Supervisor:
    def __init__(
        self, installation: Installation, machine: Machine, say: Callable[[str], None]
    ) -> None:
        """Starts importing the build at once, so that the caller can plan meanwhile."""
        self.installation, self.machine, self._say = installation, machine, say
        self._template = Template(installation)
        self._expected: Sequence[PlannedCase] = ()

    def close(self) -> None:
        self._template.close()

    @cached_property
    def import_result(self) -> Build | Problem:
        """The build's identity, or why it cannot be imported."""
        try:
            return self._template.build()
        except ProblemError as error:
            return error.problem

    @cached_property
    def build(self) -> Build:
        """A build that cannot be imported has no fingerprint."""
        found, spec = self.import_result, self.installation.spec
        found = found if isinstance(found, Build) else Build("unknown", "", "", {})
        return msgspec.structs.replace(found, spec=spec.text, origin=spec.origin)

    def obstacle(self, planned: PlannedCase) -> Problem | None:
        """What stops the case before any worker is started."""
        if planned.skip or isinstance(self.import_result, Build):
            return planned.skip or missing_software(planned.case.work, self.machine, self.build)
        return self.import_result

    def expect(self, cases: Sequence[PlannedCase]) -> None:
        """Loads once what each of these cases' workers would otherwise load for itself."""
        self._expected = cases
        works = (planned.case.work for planned in cases if not self.obstacle(planned))
        if kinds := {(work.dataset.fingerprint, work.device, work.input): work for work in works}:
            try:
                self._template.preload(list(kinds.values()))
            except ProblemError:
                self._template.close()  # the first case starts another, and meets the same problem

    def turn(self, planned: PlannedCase) -> contextlib.AbstractContextManager[None]:
        """Keeps other runs off the case's device."""
        if self.obstacle(planned):
            return contextlib.nullcontext()
        return sole_use(planned.gpu_in(self.machine), self._say)

    def measure(self, planned: PlannedCase) -> Record:
        count = planned.samples
        with self.turn(planned), contextlib.closing(Sitting(self, planned)) as sitting:
            sitting.profile()
            with sitting.counting_energy():
                sitting.time(Time(count, count) if count else DEFAULT_SAMPLING)
        return sitting.record()

    def fork(self, planned: PlannedCase) -> Worker:
        if not self._template.is_alive:
            self._template.close()
            self._template = Template(self.installation)
            try:
                if self._template.build() != self.import_result:
                    raise ProblemError(Problem.skip("machine", "the build changed during the run"))
            except ProblemError:
                self._template.close()
                raise
        # Stopping a runaway early spares the machine the kernel's own choice of victim.
        available = min(psutil.virtual_memory().available, self.machine.memory)
        return self._template.fork(planned.memory_limit or int(available * _MEMORY_SHARE))


class Sitting:
    """One worker's measurements of one case. After a problem, its steps do nothing."""

    def __init__(self, supervisor: Supervisor, planned: PlannedCase) -> None:
        self.problem = supervisor.obstacle(planned)
        self.has_partner = False
        """Whether the other build of a comparison has a worker on the same GPU."""
        self._supervisor, self._planned = supervisor, planned
        self._gpu = None if self.problem else planned.gpu_in(supervisor.machine)
        self._worker: Worker | None = None
        self._samples: Samples = {}
        self._had_company = False
        self._started = self._ended = time.monotonic()

    def profile(self) -> None:
        uuid = self._gpu.uuid if self._gpu else None
        self._look_for_company()
        self._ask(Profile(self._planned.case.work, uuid, self._planned.timeout))
        self._look_for_company()

    def time(self, request: Time) -> None:
        self._ask(request)

    def pause(self) -> None:
        """Until the next step, so that none of its threads can slow another worker."""
        if self._worker:
            self._worker.pause()

    @contextlib.contextmanager
    def counting_energy(self) -> Iterator[None]:
        before = joules_used(self._gpu) if self._gpu else None
        yield
        after = joules_used(self._gpu) if self._gpu else None
        if before and after and after > before and not self.problem:
            self._samples["energy"] = [(after - before) / len(self._samples["train_time"])]

    def close(self) -> None:
        if self._worker:
            self._look_for_company()
            self._worker.close()
            self._worker, self._ended = None, time.monotonic()

    def record(self) -> Record:
        # Part of a failed case's figures would pass for a measurement.
        samples = {} if self.problem else self._samples
        return Record(
            case=self._planned.case,
            seconds=round(self._ended - self._started, 3),
            metrics={name: Metric.of(samples[name]) for name in sorted(samples)},
            problem=self.problem and self._located(self.problem),
            disturbances=(SHARED_GPU,) if self._had_company else (),
        )

    def _ask(self, request: Profile | Time) -> None:
        if self.problem:
            return
        try:
            self._worker = self._worker or self._supervisor.fork(self._planned)
            for name, values in self._worker.measure(request).items():
                self._samples.setdefault(name, []).extend(values)
        except ProblemError as error:
            self.problem = error.problem
            self.close()

    def _look_for_company(self) -> None:
        ours = (self._worker is not None) + self.has_partner
        self._had_company |= self._gpu is not None and processes_on(self._gpu) > ours

    def _located(self, problem: Problem) -> Problem:
        """Names the file and the bench, where XGBoost has found a mistake in them."""
        if problem.blame != "suite":
            return problem
        return msgspec.structs.replace(problem, cause=f"{self._planned.where}: {problem.cause}")
