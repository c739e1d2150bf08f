"""boostwatch doctor"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TextIO

import psutil
from msgspec import Struct

from boostwatch.builds.installing import install
from boostwatch.builds.specs import INSTALLED
from boostwatch.commands.calling import (
    Completed,
    Place,
)
from boostwatch.commands.shared import build_named
from boostwatch.errors import Exit
from boostwatch.folders import cache_folder
from boostwatch.machine import describe_machine, nvml_problem, processes_on
from boostwatch.planning import gpu_problem, plan_cases
from boostwatch.reporting.console import make_console, say, tell
from boostwatch.spec.records import Build, Machine, Problem
from boostwatch.spec.suite import load_suite
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.units import format_bytes

_STYLES = {"ok": "", "warning": "yellow", "problem": "red"}
_LITTLE_DISK = 2**28


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str


def doctor(
    *, xgboost: Place | None = None, results: Place = "results", summary: TextIO | None = None
) -> Completed:
    """Checks that this machine can measure, and says what to mend."""
    machine, results = describe_machine(), Path(results)
    checks = [*_hardware(machine), _folder("results", results), _folder("cache", cache_folder())]
    installation = install(build_named(xgboost or INSTALLED), machine.gpus, tell)
    with contextlib.closing(Supervisor(installation, machine, tell)) as supervisor:
        build = supervisor.import_result
        if isinstance(build, Problem):
            checks.append(Check("xgboost", "problem", build.cause))
        else:
            checks += _software(supervisor, supervisor.build, machine)
    console = make_console(summary)
    for check in checks:
        say(console, f"{check.status:8}{check.name:9}{check.detail}", _STYLES[check.status])
    known = supervisor.build if isinstance(build, Build) else None
    code = Exit.NOT_MEASURED if any(c.status == "problem" for c in checks) else Exit.PASSED
    return Completed(code, {"checks": checks, "machine": machine, "build": known})


def _hardware(machine: Machine) -> Iterator[Check]:
    memory = format_bytes(machine.memory)
    yield Check("cpu", "ok", f"{machine.cpu}, {machine.cores} cores, {memory} of memory")
    if (busy := psutil.cpu_percent(interval=0.2)) > 25:
        yield Check(
            "load", "warning", f"the CPU is {busy:.0f}% busy: stop other work, for steady times"
        )
    if not machine.gpus:
        why = nvml_problem() or "see CUDA_VISIBLE_DEVICES"
        yield Check("gpu", "warning", f"no GPU found ({why}), so suites run on the CPU")
    for gpu in machine.gpus:
        driver = f"driver {machine.driver}, CUDA {machine.cuda}"
        yield Check("gpu", "ok", f"{gpu.name}, {format_bytes(gpu.memory)}, {driver}")
        if count := processes_on(gpu):
            yield Check("gpu", "warning", f"other processes using it: {count}; see nvidia-smi")


def _folder(name: str, folder: Path) -> Check:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Check(name, "problem", f"cannot write to {folder}")
    free = shutil.disk_usage(existing).free
    return Check(
        name, "ok" if free > _LITTLE_DISK else "warning", f"{folder}, {format_bytes(free)} free"
    )


def _software(supervisor: Supervisor, build: Build, machine: Machine) -> Iterator[Check]:
    flavour = f"CUDA {build.cuda}" if build.cuda else "CPU only"
    yield Check(
        "xgboost", "ok", f"{build.version} ({build.spec}), {flavour}, Python {build.python}"
    )
    yield Check("packages", "ok", ", ".join(f"{k} {v}" for k, v in build.packages.items()))
    if machine.gpus and (problem := gpu_problem(machine, build)):
        yield Check("gpu", "problem", problem)
    for planned in plan_cases(load_suite("smoke").benches, machine, bool(build.cuda)):
        record = supervisor.measure(planned)
        if record.problem:
            yield Check("training", "problem", f"{record.outcome}: {record.problem.cause}")
        else:
            yield Check(
                "training", "ok", f"a small case was measured on {planned.case.work.device}"
            )
