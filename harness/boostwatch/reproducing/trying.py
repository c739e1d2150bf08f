"""Runs a script on the builds, to see whether it shows the fault."""

import re
import signal
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from boostwatch.builds.installing import Installation
from boostwatch.builds.tools import run_kept
from boostwatch.reproducing.failures import is_of_its_invariant
from boostwatch.reproducing.script import what_to_repeat
from boostwatch.reproducing.sources import Subject
from boostwatch.spec.cases import Work
from boostwatch.spec.causes import gist_of
from boostwatch.spec.records import Problem
from boostwatch.supervisor.outcomes import memory_outcome, without_padding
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
    """Of the subject's builds, if they could be had."""
    doubt: str = ""


def try_script(script: Path, subject: Subject, sides: Sequence[Installation | None]) -> Trial:
    finding, (work, problem) = subject.exhibit.finding, what_to_repeat(subject.exhibit)
    if changed := work.workload and work.workload.changed_files():
        return Trial(False, [], f"{changed[0]} has changed since it was measured")
    if None in sides:
        return Trial(False, [], f"{subject.builds[sides.index(None)].name} cannot be had here")
    present = list(filter(None, sides))
    if problem:
        ended = [_run(script, side) for side in present]
        outputs = [output for _, output in ended]
        fails, *others = (_tells_of(work, problem, *ending) for ending in ended)
        if not fails or any(others):
            doubt = "it fails on the other build too" if fails else "it does not fail in that way"
            return Trial(False, outputs, doubt)
        return Trial(True, outputs)
    turns = [[_run(script, side)[1] for side in present] for _ in range(_TURNS)]
    try:
        after, before = (_figure(finding.metric, side) for side in zip(*turns, strict=True))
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
    code, output = run_kept(command, environment)
    return code, without_padding(output)


def _figure(metric: str, outputs: Sequence[str]) -> float:
    figures = (re.findall(rf"^{metric}: (\S+)$", output, re.MULTILINE)[-1] for output in outputs)
    return statistics.median(map(float, figures))


def _tells_of(work: Work, problem: Problem, code: int, output: str) -> bool:
    """So that a script that fails for a reason of its own is not taken for proof."""
    if code == 128 + signal.SIGKILL:
        return problem.outcome == "host_oom" or "SIGKILL" in problem.cause
    # Damaged memory can show in any way, and Dask raises whichever error reaches it first.
    if code > 128 or (code and work.engine != "local" and LOST_PEER.search(output)):
        return True
    # The last word may have been cut short.
    words = re.findall("[A-Za-z]+", gist_of(_BENCH.sub("", problem.cause)))
    has_words = set(words[:-1] or words) <= set(re.findall("[A-Za-z]+", output))
    signs = {
        "error": has_words,
        "wrong": has_words if is_of_its_invariant(work, problem) else "AssertionError" in output,
        "hang": "Timeout (" in output,
        "crash": "Fatal Python error" in output or f"exited with code {code}" in problem.cause,
    }
    return code != 0 and signs.get(problem.outcome, memory_outcome(output) is not None)
