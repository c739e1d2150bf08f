"""boostwatch hunt"""

import contextlib
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import hypothesis.configuration
from msgspec import structs

from boostwatch.builds.installing import install
from boostwatch.builds.specs import INSTALLED
from boostwatch.commands.calling import (
    Completed,
    Place,
    Words,
    check_number,
    texts,
)
from boostwatch.commands.finishing import Finish
from boostwatch.commands.shared import build_named
from boostwatch.errors import BadInputError, CannotMeasureError, Exit
from boostwatch.hunting.faults import Fault
from boostwatch.hunting.saving import suite_text
from boostwatch.hunting.search import Hunt
from boostwatch.hunting.space import Ground, inputs_on
from boostwatch.hunting.trying import NAME, Trier
from boostwatch.judge.outcomes import combined, describe, exit_code, judge_outcome
from boostwatch.machine import describe_machine
from boostwatch.planning import gpu_problem
from boostwatch.reporting import document, terminal, verdicts
from boostwatch.reporting.console import make_console, tell
from boostwatch.scratch import scratch_folder
from boostwatch.spec.cases import Device
from boostwatch.spec.findings import Exhibit, Ruling
from boostwatch.spec.records import Build, Problem, Record, release_numbers
from boostwatch.store import Store
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.units import format_count

_CLUSTER_SHARE = 0.25
_LEAST_CLUSTER_SECONDS = 15.0
"""A cluster takes a few to start, and again after each fault."""


def hunt(
    *,
    xgboost: Place | None = None,
    base: Place | None = None,
    budget: float = 110,
    seed: int = 0,
    faults: int | None = None,
    device: str = "auto",
    only: Words = None,
    results: Place = "results",
    summary: TextIO | None = None,
) -> Completed:
    """Searches for a broken invariant, a crash or a hang, and shrinks each."""
    check_number("budget", budget, least=1)
    check_number("seed", seed, least=0, is_whole=True)
    check_number("faults", faults, least=1, is_whole=True)
    console, machine, results = make_console(summary), describe_machine(), Path(results)
    if device not in ("auto", "cpu", "cuda"):
        raise BadInputError(f"--device cannot be {device!r}. Use cpu, cuda or auto.")
    specs = [build_named(build) for build in (xgboost or INSTALLED, base) if build]
    installations = [install(spec, machine.gpus * (device != "cpu"), tell) for spec in specs]
    deadline = time.monotonic() + budget
    with Finish() as finish, contextlib.ExitStack() as stack:
        stack.callback(hypothesis.configuration.set_hypothesis_home_dir, None)
        hypothesis.configuration.set_hypothesis_home_dir(stack.enter_context(scratch_folder()))
        sides = [Supervisor(installation, machine, tell) for installation in installations]
        pairs = [(side, side.twin()) for side in sides]
        for supervisor in (supervisor for pair in pairs for supervisor in pair):
            stack.callback(supervisor.close)
        grounds, builds = _grounds(sides, device, budget, seed), [side.build for side in sides]
        ruling = Ruling(datetime.now(UTC), NAME, machine, *builds)
        journal = stack.enter_context(contextlib.closing(Store(results, tell).create(ruling)))
        place = terminal.describe_devices(machine, {grounds[0].device})
        tell(f"Hunting in {builds[0].name} on {place}, with the seed {seed}")
        trier = Trier(pairs, texts(only))
        search = Hunt(trier, seed, tell, faults or math.inf)
        with finish.working():
            for ground in grounds:
                if len(search.faults) >= search.enough:
                    break
                kept = _CLUSTER_SHARE * budget * (ground is not grounds[-1])
                earlier = len(search.records)
                with trier.on(ground):
                    search.search(ground, deadline - kept)
                if gap := _why_nothing_ran(search.records[earlier:]):
                    tell(f"No case could run on {format_count(ground.devices, 'device')}: {gap}")
                    finish.codes.append(Exit.NOT_MEASURED)
            if only and not search.records:
                raise BadInputError(
                    "--only matches no case that came up. Write a setting, such as input=pandas. "
                    "Several devices need Dask, and a --budget of "
                    f"{_LEAST_CLUSTER_SECONDS / _CLUSTER_SHARE:g} or more."
                )
        found = {f"{NAME}-{n}": fault for n, fault in enumerate(search.faults.values(), start=1)}
        exhibits = [_exhibit(name, fault, trier, builds) for name, fault in found.items()]
        journal.add(*exhibits)
        stack.close()  # while Ctrl-C still has to wait
        suite = results / f"{NAME}-{ruling.started:%Y%m%dT%H%M%S}.toml"
        if found:
            suite.write_text(suite_text(found, search.shrunk))
        findings = [exhibit.finding for exhibit in exhibits]
        code = combined([*finish.codes, exit_code(findings, search.records)])
        verdicts.print_findings(console, findings)
        saved = f". The smallest case of each fault: {suite}" if found else ""
        verdicts.print_verdict(
            console, code, findings, format_count(len(search.records), "case") + saved
        )
        cases = [
            document.record_document(exhibit.head, builds[0])
            | {"bench": fault.table, "shrunk": fault.signature in search.shrunk}
            for exhibit, fault in zip(exhibits, found.values(), strict=True)
        ]
        extent = {
            "tried": len(search.records),
            "seed": seed,
            "suite": str(suite) if found else None,
        }
        return finish.completed(code, {"cases": cases, "findings": findings} | extent)


def _grounds(sides: Sequence[Supervisor], asked: str, seconds: float, seed: int) -> list[Ground]:
    """One device, and then a cluster if there is time and the builds can use one."""
    for side in sides:
        if isinstance(problem := side.import_result, Problem):
            raise CannotMeasureError(f"Cannot import {side.build.spec}: {problem.cause}")
    machine, builds = sides[0].machine, [side.build for side in sides]
    lacks = [gpu_problem(machine, b) if machine.gpus else "no GPU is visible" for b in builds]
    if asked == "cuda" and any(lacks):
        raise CannotMeasureError(f"Cannot hunt on the GPU: {next(filter(None, lacks))}")
    device: Device = "cpu" if asked == "cpu" or any(lacks) else "cuda"
    packages = set.intersection(*(set(build.packages) for build in builds))
    grounds = [Ground(device, inputs_on(device, packages))]
    if _CLUSTER_SHARE * seconds >= _LEAST_CLUSTER_SECONDS and all(map(_can_use_dask, builds)):
        if device == "cuda" and len(machine.gpus) > 1 and "dask-cuda" in packages:
            return [*grounds, Ground("cuda", inputs_on("cuda", packages), len(machine.gpus))]
        grounds.append(Ground("cpu", ["numpy", "pandas", "scipy"], 2 + seed % 3))
    return grounds


def _can_use_dask(build: Build) -> bool:
    dask = release_numbers(build.packages.get("distributed", ""))
    return bool(dask) and (build.release >= (3, 0, 2) or dask < (2024, 12))


def _why_nothing_ran(records: Sequence[Record]) -> str | None:
    problems = [record.problem for record in records if record.problem]
    if len(problems) < len(records) or any(problem.blame == "xgboost" for problem in problems):
        return None
    return next((describe(problem) for problem in problems if problem.blame == "machine"), None)


def _exhibit(name: str, fault: Fault, trier: Trier, builds: Sequence[Build]) -> Exhibit:
    planned = trier.plan(fault.table, name)
    assert planned
    record = structs.replace(fault.record, case=planned.case)
    passed_on = builds[1].name if fault.base and not fault.base.problem else None
    finding = judge_outcome(record, (), builds[0].version, passed_on)
    assert finding
    return Exhibit(finding, record, base_has_a_problem=bool(fault.base and fault.base.problem))
