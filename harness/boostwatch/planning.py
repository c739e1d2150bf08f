"""Decides, without running anything, what each bench will do here and whether it can."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from msgspec import Struct, structs

from boostwatch.data.downloads import NotFetchedError, find
from boostwatch.data.files import Fetch
from boostwatch.data.sources import describe, describe_absent
from boostwatch.resolving import Describe, Resolver
from boostwatch.spec.cases import Case, ClusterShape, Work
from boostwatch.spec.datasets import Dataset, FileSource, Origin
from boostwatch.spec.known import KnownFailure
from boostwatch.spec.memory import Need, least_need, likely_need, room_for
from boostwatch.spec.metrics import Rule, rules_for
from boostwatch.spec.records import Build, Gpu, Machine, Problem
from boostwatch.spec.sizes import size_of
from boostwatch.spec.suite import Bench
from boostwatch.units import format_bytes
from boostwatch.worker.needs import packages_for

MAX_COLS = 2**31 - 1
_WORKER_BYTES = 2**27


class PlannedCase(Struct, frozen=True):
    case: Case
    need: Need
    skip: Problem | None
    samples: int | None
    timeout: float
    memory_limit: int | None
    where: str
    rules: dict[str, Rule]
    known: tuple[KnownFailure, ...]
    is_optional: bool = False
    spares_base: bool = False
    """Whether a comparison leaves out BASE where HEAD passes."""

    @property
    def is_timed(self) -> bool:
        return self.samples != 0

    @property
    def can_share_a_worker(self) -> bool:
        """Whether nothing that it measures or sets up belongs to the whole process."""
        work = self.case.work
        is_measured = self.is_timed or work.checks_memory or work.probe
        sets_up = work.allocator != "default" or work.device_budget or self.memory_limit
        needs_its_own = is_measured or sets_up or work.workload or self.need.device > 2**31
        return work.engine == "local" and not needs_its_own

    @property
    def limits(self) -> tuple[float, int | None]:
        return self.timeout, self.memory_limit

    @property
    def turn(self) -> tuple[ClusterShape, ...]:
        """Sorted by this, cases that can share a cluster follow one another."""
        work = self.case.work
        return (work.cluster_shape,) if work.engine != "local" else ()

    def gpus_in(self, machine: Machine) -> tuple[Gpu, ...]:
        """Those of this machine that it uses."""
        work = self.case.work
        is_here = machine.places_for(work.engine) == (machine,)
        return machine.gpus[: work.devices] if work.device == "cuda" and is_here else ()

    def reseeded(self, step: int) -> "PlannedCase":
        """The same case, under the same id."""
        work = self.case.work.reseeded(step)
        return structs.replace(self, case=structs.replace(self.case, work=work))


def describer(fetch: Fetch, tell: Callable[[Dataset], None] = lambda _: None) -> Describe:
    """Each source is looked at once. Files that cannot be had skip only their own cases."""

    @cache
    def describe_once(name: str, source: Origin) -> Dataset:
        try:
            dataset = describe(name, source, fetch)
        except NotFetchedError as error:
            assert isinstance(source, FileSource)
            return describe_absent(name, source, str(error))
        tell(dataset)
        return dataset

    return describe_once


def plan_cases(
    benches: Sequence[Bench],
    machine: Machine,
    prefer_gpu: bool = True,
    describe: Describe | None = None,
) -> list[PlannedCase]:
    resolver = Resolver(machine, prefer_gpu, describe or describer(find))
    planned = []
    for bench in filter(resolver.belongs_here, benches):
        settings, (work, axes) = bench.settings, resolver.work_of(bench)
        samples = None if settings.samples == "auto" else settings.samples
        samples = 0 if work.probe or work.invariant else samples
        rules = rules_for(work.device, work.engine, bench.thresholds)
        if samples == 0:
            rules = {"loss": rules["loss"]} if "loss" in bench.thresholds else {}
        planned.append(
            PlannedCase(
                case=Case.of(settings.name, axes, work),
                need=likely_need(work),
                skip=_obstacle(work, machine),
                samples=samples,
                timeout=settings.timeout,
                memory_limit=size_of(bench, "memory_limit", work, least=2**20),
                where=bench.where,
                rules=rules,
                known=bench.known,
                is_optional=settings.optional,
            )
        )
    return planned


def _obstacle(work: Work, machine: Machine) -> Problem | None:
    places = machine.places_for(work.engine)
    gpus, is_remote = [gpu for place in places for gpu in place.gpus], places != (machine,)
    if work.device == "cuda" and not gpus:
        return Problem.skip("machine", "it needs a GPU, and none is visible; see boostwatch doctor")
    for is_counted, noun, present in [
        (work.device == "cuda", "GPUs", len(gpus)),
        (is_remote, f"{work.engine.title()} workers", len(places)),
    ]:
        if is_counted and work.devices > present:
            return Problem.skip("nobody", f"it needs {work.devices} {noun}, and finds {present}")
    if is_remote and (work.device_memory_limit or work.allocator == "rmm"):
        return Problem.skip("nobody", "its spilling and RMM pool are set as a cluster starts")
    if work.device_budget and work.device_budget > gpus[0].memory:
        return Problem.skip(
            "nobody", f"its `device_budget` is more than the GPU's {format_bytes(gpus[0].memory)}"
        )
    need, room = least_need(work), room_for(work, machine)
    if work.engine != "local" and not is_remote:
        need = Need(need.host + work.devices * _WORKER_BYTES, need.device)
    for place, needed, present in [
        ("host", need.host, room.host),
        ("device", need.device, room.device),
    ]:
        if needed > present:
            return Problem.skip(
                "nobody",
                f"it needs at least {needed:,} bytes ({format_bytes(needed)}) of {place} memory, "
                f"and there are {format_bytes(present)}",
            )
    if work.cols > MAX_COLS and not work.probe:
        return Problem.skip("nobody", f"it has more than {MAX_COLS:,} columns")
    return Problem.skip("machine", work.dataset.absent) if work.dataset.absent else None


def missing_software(
    work: Work, machine: Machine, build: Build, is_optional: bool = False
) -> Problem | None:
    present = {re.sub(r"-cu\d+$", "", name) for name in build.packages}
    for package, remedy in packages_for(work).items():
        if package not in present:
            reason = f"{package} is not installed: {remedy}"
            return Problem.skip("nobody" if is_optional else "machine", reason)
    place = machine.places_for(work.engine)[0]
    if work.device == "cuda" and (problem := gpu_problem(place, build)):
        return Problem.skip("machine", problem)
    return None


def gpu_problem(machine: Machine, build: Build) -> str | None:
    """Why this build cannot be measured on the machine's GPU."""
    driver = (machine.cuda or "0").partition(".")[0]
    remedy = f"install boostwatch's cuda{min(int(driver), 13)} extra"
    if not build.cuda:
        return f"XGBoost {build.version} was built without CUDA"
    built = build.cuda.partition(".")[0]
    if built.isdecimal() and int(built) > int(driver):
        return f"the build needs CUDA {built}, and the driver has {machine.cuda}: {remedy}"
    if not any(name.startswith("cupy") for name in build.packages):
        return f"CuPy is not installed: {remedy}"
    return None
