"""Measures cases on one build, each in a worker of its own."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import msgspec
import psutil

from boostwatch.builds.installing import Installation
from boostwatch.planning import PlannedCase, missing_software
from boostwatch.sizing.room import free_host_memory, room_now
from boostwatch.sizing.search import find_capacity
from boostwatch.spec.cases import Device, Work
from boostwatch.spec.causes import only_after_others
from boostwatch.spec.records import (
    Attempt,
    Build,
    Gpu,
    Machine,
    Outcome,
    Problem,
    Record,
)
from boostwatch.supervisor.clusters import OwnCluster
from boostwatch.supervisor.processes import Template, Worker
from boostwatch.supervisor.sitting import Sitting
from boostwatch.supervisor.turns import sole_use
from boostwatch.worker.needs import modules_for
from boostwatch.worker.protocol import ClusterAccess, ProblemError, Time

DEFAULT_SAMPLING = Time(fewest=5, most=100, seconds=0.5)
_MEMORY_SHARE = 0.95


class Supervisor:
    def __init__(
        self,
        installation: Installation,
        machine: Machine,
        say: Callable[[str], None],
        scheduler: str | None = None,
    ) -> None:
        """Starts importing the build at once, so that the caller can plan meanwhile."""
        self.installation, self.machine, self._say = installation, machine, say
        self._template = Template(installation)
        self.scheduler, self.cluster = scheduler, OwnCluster(self._template)
        self._is_aborted = False
        self._idle: tuple[Worker, Device] | None = None
        self._preloaded: set[tuple[str, ...]] = set()
        self._has_just_raised = False

    def twin(self) -> "Supervisor":
        return Supervisor(self.installation, self.machine, self._say, self.scheduler)

    def abort(self) -> None:
        """Ends the case that another thread is measuring."""
        self._is_aborted = True
        self._template.keeper.terminate()

    def dismiss(self) -> None:
        """Ends the worker that `check` has kept."""
        if self._idle:
            (worker, _), self._idle = self._idle, None
            worker.close()

    def close(self) -> None:
        self.dismiss()
        self.cluster.close()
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
            work, is_optional = planned.case.work, planned.is_optional
            return planned.skip or missing_software(work, self.machine, self.build, is_optional)
        return self.import_result

    def expect(self, cases: Sequence[PlannedCase]) -> None:
        """Loads once what each of these cases' workers would otherwise load for itself."""
        self.dismiss()
        works = [planned.case.work for planned in cases if not self.obstacle(planned)]
        if modules := {m for work in works if work.engine == "dask" for m in modules_for(work)}:
            self.cluster.modules = sorted(modules)
        if kinds := {_needs(work): work for work in works}:
            self._preloaded |= kinds.keys()
            try:
                self._template.preload(list(kinds.values()))
            except ProblemError:
                self._template.close()  # the first case starts another, and meets the same problem

    @contextlib.contextmanager
    def turn(self, planned: PlannedCase) -> Iterator[None]:
        """Keeps other runs off the case's devices."""
        with contextlib.ExitStack() as locks:
            if not self.obstacle(planned):
                # In one order for all runs, or two could wait for each other.
                gpus: list[Gpu | None] = [*sorted(planned.gpus_in(self.machine), key=str)]
                for gpu in gpus or [None]:
                    locks.enter_context(sole_use(gpu, self._say))
            yield

    def measure(self, planned: PlannedCase) -> Record:
        with self.turn(planned):
            return self.measure_now(planned)

    def measure_now(self, planned: PlannedCase) -> Record:
        """For a caller that already has its turn."""
        if planned.case.work.capacity and planned.is_timed and not self.obstacle(planned):
            return self._find_capacity(planned)
        count = planned.samples
        with contextlib.closing(Sitting(self, planned)) as sitting:
            sitting.profile()
            with sitting.counting_energy():
                sitting.time(Time(count, count) if count else DEFAULT_SAMPLING)
        return sitting.record()

    def check(self, planned: PlannedCase) -> Record:
        """As `measure_now`, but a worker serves many cases. A fresh one confirms a fault."""
        if not planned.can_share_a_worker or self.obstacle(planned):
            return self.measure_now(planned)
        device, used = planned.case.work.device, None
        if self._idle and self._idle[1] == device:
            (used, _), self._idle = self._idle, None
        # A worker that has raised gets the next case, as opening CUDA takes long, but on trial.
        is_on_trial = bool(used) and self._has_just_raised
        survives: list[Outcome] = ["skipped"] if used else ["skipped", "wrong", "error"]
        sitting = Sitting(self, planned, survives)
        try:
            sitting.profile(used)
            worker = sitting.release()
        finally:
            sitting.close()
        self._idle, record = (worker, device) if worker else None, sitting.record()
        if record.outcome != "skipped":
            self._has_just_raised = record.outcome == "error"
        if worker or not used or not record.problem:
            return record
        again = self.check(planned)
        if again.problem or is_on_trial or record.outcome.endswith("_oom"):
            return again
        cause = only_after_others(record.problem.cause)
        return msgspec.structs.replace(
            record, problem=msgspec.structs.replace(record.problem, cause=cause)
        )

    def _find_capacity(self, planned: PlannedCase) -> Record:
        case, replace = planned.case, msgspec.structs.replace
        self.cluster.stop()
        if self._preloaded - {_needs(case.work)}:
            # What other cases have loaded would take this one's memory.
            with contextlib.closing(self.twin()) as alone:
                return alone.measure_now(planned)
        self.expect([planned])
        host = planned.memory_limit or free_host_memory(self.machine)

        def measure(work: Work) -> Record:
            sized = replace(planned, case=replace(case, work=work), memory_limit=host)
            with contextlib.closing(Sitting(self, sized)) as sitting:
                sitting.profile()
            self.cluster.stop()  # what its workers keep would count against the next size
            return sitting.record()

        def tell(attempt: Attempt) -> None:
            ending = attempt.problem.outcome if attempt.problem else "ok"
            self._say(f"{case.label}: {attempt.rows:,} rows: {ending} in {attempt.seconds:.1f} s")

        room = room_now(planned, self.machine, host)
        return find_capacity(case, self.machine, room, measure, tell)

    def cluster_for(self, planned: PlannedCase) -> ClusterAccess | None:
        if planned.case.work.engine == "local":
            self.cluster.stop()  # even idle, it would hold memory and take time
            return None
        if self.scheduler:
            return ClusterAccess(self.scheduler, False, self.build.fingerprint)
        return self.cluster.access(planned.case.work, planned.gpus_in(self.machine))

    def fork(self, planned: PlannedCase) -> Worker:
        self.dismiss()
        if self._is_aborted:
            raise ProblemError(Problem.skip("machine", "the run was stopped"))
        if not self._template.is_alive:
            self.close()
            self._template = Template(self.installation)
            self.cluster = OwnCluster(self._template)
            try:
                if self._template.build() != self.import_result:
                    raise ProblemError(Problem.skip("machine", "the build changed during the run"))
            except ProblemError:
                self._template.close()
                raise
        # Stopping a runaway early spares the machine the kernel's own choice of victim.
        available = min(psutil.virtual_memory().available, self.machine.memory)
        limit = planned.memory_limit or int(available * _MEMORY_SHARE)
        return self._template.fork(limit, self.cluster.resident_bytes)


def _needs(work: Work) -> tuple[str, ...]:
    """Equal for cases whose workers load the same."""
    return work.dataset.fingerprint, work.input, *modules_for(work)
