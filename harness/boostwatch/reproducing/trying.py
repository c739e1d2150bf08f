"""Runs a script on the builds, to see whether it shows the fault."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from boostwatch.builds.installing import Installation
from boostwatch.builds.tools import run_kept
from boostwatch.reproducing.sources import Subject
from boostwatch.spec.findings import OUTCOME
from boostwatch.spec.records import Problem
from boostwatch.worker.protocol import LOST_PEER

_TURNS = 3
_LEAST_SHARE = 0.33
"""Of the finding's change, for a script to have shown it."""
_TIMEOUT = 900
_BENCH = re.compile(r'^.*?: bench ".*?": ')


@dataclass(frozen=True)
class Trial:
    is_shown: bool
    outputs: list[str]
    """Of the subject's builds, as far as they could be had."""
    doubt: str = ""


def try_script(script: Path, subject: Subject, sides: Sequence[Installation | None]) -> Trial:
    finding, (head, *others) = subject.exhibit.finding, sides
    if head is None:
        return Trial(False, [], f"{subject.head.name} cannot be had here")
    workload = subject.exhibit.head.case.work.workload
    if changed := workload and workload.changed_files():
        return Trial(False, [], f"{changed[0]} has changed since it was measured")
    present = [head, *filter(None, others)]
    if problem := subject.exhibit.head.problem if finding.metric == OUTCOME else None:
        (code, output), *rest = ended = [_run(script, side) for side in present]
        outputs = [output for _, output in ended]
        if not (code and _tells_of(problem, code, output)):
            return Trial(False, outputs, "it does not fail in that way")
        is_alone = not any(code for code, _ in rest)
        return Trial(is_alone, outputs, "" if is_alone else "it fails on the other build too")
    turns = [[_run(script, side)[1] for side in present] for _ in range(_TURNS)]
    try:
        after, before = (statistics.median(map(_figure, side)) for side in zip(*turns, strict=True))
    except (ValueError, IndexError):
        return Trial(False, turns[-1], "it needs a figure from both builds")
    if finding.metric.endswith("_time"):
        change, found = after / before - 1, (finding.ratio or 1) - 1
    else:
        change, found = after - before, (finding.head or 0) - (finding.base or 0)
    is_shown = change > max(_LEAST_SHARE * found, 0)
    return Trial(is_shown, turns[-1], "" if is_shown else f"it gives {before:.4g} and {after:.4g}")


def _run(script: Path, side: Installation) -> tuple[int, str]:
    environment = {"PYTHONPATH": side.python_path, "PYTHONUNBUFFERED": "1"}
    environment |= {"PYTHONFAULTHANDLER": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = ["/usr/bin/env", "timeout", str(_TIMEOUT), str(side.python), str(script)]
    return run_kept(command, environment)


def _figure(output: str) -> float:
    return float(re.findall(r"^\w+: (\S+)$", output, re.MULTILINE)[-1])


def _tells_of(problem: Problem, code: int, output: str) -> bool:
    """So that a script that fails for a reason of its own is not taken for proof."""
    words = {
        "wrong": "AssertionError",
        "hang": "Timeout (",
        "crash": "Fatal Python error",
        "error": _BENCH.sub("", problem.cause).partition(":")[0],
    }
    # Dask raises whichever worker's error reaches it first.
    is_a_peer_s = LOST_PEER.search(output) is not None
    return words.get(problem.outcome, "") in output or code > 128 or is_a_peer_s
