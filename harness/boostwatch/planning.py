"""Decides, without running anything, what each bench will do here and whether it can."""

from collections.abc import Sequence

from msgspec import Struct, structs

from boostwatch.machine import default_threads
from boostwatch.resolving import SEED_PARAMS, Resolver, size_of
from boostwatch.spec.cases import Case, Device, Work
from boostwatch.spec.known import KnownFailure
from boostwatch.spec.memory import Need, least_need, likely_need
from boostwatch.spec.metrics import Rule, rules_for
from boostwatch.spec.records import Build, Gpu, Machine, Problem
from boostwatch.spec.suite import Bench
from boostwatch.units import format_bytes

MAX_COLS = 2**31 - 1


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

    def gpu_in(self, machine: Machine) -> Gpu | None:
        return machine.gpus[0] if self.case.work.device == "cuda" else None

    def reseeded(self, step: int) -> "PlannedCase":
        """The same case, under the same id, with other rows and other random numbers."""
        work = self.case.work
        seeds = {key: int(work.params[key]) + step for key in SEED_PARAMS if key in work.params}
        work = structs.replace(work, seed=work.seed + step, params=work.params | seeds)
        return structs.replace(self, case=structs.replace(self.case, work=work))


def plan_cases(
    benches: Sequence[Bench], machine: Machine, prefer_gpu: bool = True
) -> list[PlannedCase]:
    device: Device = "cuda" if machine.gpus and prefer_gpu else "cpu"
    resolver = Resolver(machine, device, default_threads(machine))
    planned = []
    for bench in benches:
        settings, work = bench.settings, resolver.work_of(bench)
        planned.append(
            PlannedCase(
                case=Case.of(settings.name, bench.axes, work),
                need=likely_need(work),
                skip=_obstacle(work, machine),
                samples=settings.samples,
                timeout=settings.timeout,
                memory_limit=size_of(bench, "memory_limit", work, least=2**20),
                where=bench.where,
                rules=rules_for(work.device, bench.thresholds),
                known=bench.known,
            )
        )
    return planned


def _obstacle(work: Work, machine: Machine) -> Problem | None:
    gpus = machine.gpus
    if work.device == "cuda" and not gpus:
        return Problem.skip("machine", "it needs a GPU, and none is visible; see boostwatch doctor")
    if work.device == "cuda" and work.devices > len(gpus):
        return Problem.skip("nobody", f"it needs {work.devices} GPUs, and there are {len(gpus)}")
    if work.engine != "local":
        return Problem.skip("machine", f"this boostwatch has no {work.engine} engine")
    if work.input == "cudf":
        return Problem.skip("machine", "this boostwatch cannot make cuDF input")
    need = least_need(work)
    for place, needed, present in [
        ("host", need.host, machine.memory),
        ("device", need.device, gpus[0].memory if gpus else 0),
    ]:
        if needed > present:
            return Problem.skip(
                "nobody",
                f"it needs at least {needed:,} bytes ({format_bytes(needed)}) of {place} memory, "
                f"and there are {format_bytes(present)}",
            )
    if work.cols > MAX_COLS:
        return Problem.skip("nobody", f"it has more than {MAX_COLS:,} columns")
    return None


def missing_software(work: Work, machine: Machine, build: Build) -> Problem | None:
    if work.input == "polars" and "polars" not in build.packages:
        return Problem.skip("machine", "Polars is not installed: pip install polars")
    if work.device == "cuda" and (problem := gpu_problem(machine, build)):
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
