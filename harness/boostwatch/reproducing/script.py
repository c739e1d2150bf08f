"""Writes the script for a finding."""

import re
import sys
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import structs

from boostwatch.reproducing.arrays import arrays_of
from boostwatch.reproducing.calls import containing
from boostwatch.reproducing.excerpts import Excerpts
from boostwatch.reproducing.failures import failing, probing
from boostwatch.reproducing.figures import measuring
from boostwatch.sizing.search import bounds_of
from boostwatch.spec.cases import Work
from boostwatch.spec.findings import OUTCOME, Exhibit
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.spec.memory import RMM_POOL_BYTES
from boostwatch.spec.records import Build, Problem, Record
from boostwatch.units import printable
from boostwatch.worker import arguments

_MODULES = [
    "reproducing.pieces",
    "data.forms",
    "invariants.setup",
    "invariants.ways",
    "worker.scoring",
    "worker.checks",
]
_OWN_IMPORTS = ("cupy", "faulthandler", "resource", "scipy.sparse", "tempfile")
_HANG_SECONDS = 30
_REPEATS = 20
_FEW_VALUES = 2**18


class Script(NamedTuple):
    text: str
    saved: dict[str, Any]
    """For the data file, if it has one."""


def script_for(exhibit: Exhibit, builds: Sequence[Build]) -> Script:
    (work, problem), saved, helpers = what_to_repeat(exhibit), {}, []
    if work.probe:
        body = probing(work)
    else:
        arrays, metric = arrays_of(work), exhibit.finding.metric
        saved, helpers = arrays.saved, [containing(work, arrays)]
        body = [*arrays.lines, *_parameters(work, builds)]
        body += failing(work, problem, arrays) if problem else measuring(work, metric, arrays)
    start = [*_preparing(work, exhibit.head), *_starting(work, problem)]
    own = [*helpers, _block("def main():", body), _block("if __name__ == '__main__':", start)]
    modules = [f"invariants.{INVARIANTS[work.invariant].module}"] if work.invariant else []
    modules += [*_MODULES, *["worker.workloads"] * bool(work.workload)]
    code, excerpts = "\n".join(own), Excerpts(work.params["objective"])
    excerpts.imports |= {f"import {name}" for name in _OWN_IMPORTS if f"{name}." in code}
    copied = excerpts.take_for(code, [f"boostwatch.{module}" for module in modules])
    remark = textwrap.fill(printable(exhibit.finding.reason), 98, max_lines=6)
    opening = textwrap.indent(remark, "# ") + "\n\n" + _sorted_imports(excerpts.imports)
    return Script("\n\n\n".join([opening, *copied, *own]) + "\n", saved)


def what_to_repeat(exhibit: Exhibit) -> tuple[Work, Problem | None]:
    """With no problem, if the finding is about a metric."""
    finding, work, problem = exhibit.finding, exhibit.head.case.work, exhibit.head.problem
    passed, failed = bounds_of(exhibit.head.attempts)  # of a search for capacity
    if finding.metric != OUTCOME:
        return structs.replace(work, rows=-(-passed.rows // 8)) if passed else work, None
    if failed:
        return structs.replace(work, rows=failed.rows), failed.problem
    # A case can also fail while it is measured again, and then its record does not say so.
    cause = finding.reason.partition(": ")[2]
    work = work.reseeded(finding.seed_step or 0)
    return work, problem or Problem(finding.outcome or "error", "xgboost", cause)


def _block(opening: str, lines: list[str]) -> str:
    return opening + "\n" + textwrap.indent("\n".join(lines), "    ")


def _sorted_imports(lines: set[str]) -> str:
    def is_standard(line: str) -> bool:
        return re.split(r"[ .]", line)[1] in sys.stdlib_module_names

    ordered = sorted(lines, key=lambda line: (line.startswith("from"), line))
    groups = ([line for line in ordered if is_standard(line) == kind] for kind in (True, False))
    return "\n\n".join("\n".join(group) for group in groups if group)


def _parameters(work: Work, builds: Sequence[Build]) -> list[str]:
    lines = [f"params = {arguments.training_params(work, (2, 0))}"]
    if any(build.fingerprint and build.release < (2, 0) for build in builds):
        older = arguments.training_params(work, (1, 7))
        lines += ["if xgb.__version__.startswith('1.'):", f"    params = {older}"]
    return lines


def _preparing(work: Work, record: Record) -> list[str]:
    """The process's limits and allocator. A cluster's workers get theirs as it starts."""
    seconds, memory = record.limits or (0, None)
    lines = ["print('XGBoost', xgb.__version__)"]
    if record.outcome == "hang":
        lines.append(
            f"faulthandler.dump_traceback_later({max(seconds, _HANG_SECONDS):g}, exit=True)"
        )
    if record.outcome == "host_oom" and memory:
        lines.append(f"limit_host_memory({memory})")
    if work.engine == "local":
        lines += [f"pool_with_rmm({RMM_POOL_BYTES})"] * (work.allocator == "rmm")
        lines += [f"limit_device_memory({work.device_budget})"] * bool(work.device_budget)
    lines += ["xgb.set_config(use_rmm=xgb.build_info()['USE_RMM'])"] * (work.allocator == "rmm")
    return lines + ["xgb.set_config(use_cuda_async_pool=True)"] * (work.allocator == "async")


def _starting(work: Work, problem: Problem | None) -> list[str]:
    is_quick = work.engine == "local" and work.rows * work.cols <= _FEW_VALUES and not work.probe
    if problem and problem.outcome == "crash" and is_quick:
        return [f"for _ in range({_REPEATS}):  # damage to the heap can show late", "    main()"]
    return ["main()"]
