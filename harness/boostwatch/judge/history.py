"""Picks what a new result is held against, and judges it where that build cannot be rerun."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from boostwatch.errors import Exit
from boostwatch.judge.changes import Limits
from boostwatch.spec.findings import Finding
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Run
from boostwatch.units import format_change, format_metric

_EARLY_BUILDS = 5
_DEVIATIONS = 4
# What two runs of one build may differ by, as a standard deviation, until history says more.
_SAME_HOST_NOISE = 0.04
_OTHER_HOST_NOISE = 0.2


class Point(NamedTuple):
    run: Run
    value: float


class Baseline(NamedTuple):
    run: Run
    level: float
    spread: float
    """Between runs, as a share of the level."""
    is_same_host: bool


def find_baseline(points: Sequence[Point], rule: Rule, host: str) -> Baseline:
    """The start of the best level that the metric has held.

    Later, worse levels never become the baseline, so a step stays red and a creep adds up.
    """
    builds = [list(runs) for _, runs in itertools.groupby(points, lambda p: p.run.build.identity)]
    levels = [math.log(max(statistics.median(p.value for p in b), rule.floor)) for b in builds]
    start, stop = _best_segment(levels, rule.threshold + rule.margin)
    early = builds[start : min(stop, start + _EARLY_BUILDS)]
    here = [[p for p in build if p.run.machine.host == host] for build in early]
    return summarise(here if any(here) else early, rule, host, early[0][-1].run)


def summarise(builds: Sequence[Sequence[Point]], rule: Rule, host: str, run: Run) -> Baseline:
    medians = [statistics.median(p.value for p in build) for build in builds if build]
    # An unlucky first run must not hide a regression.
    level = min(medians[0], statistics.median(medians))
    points = [point for build in builds for point in build]
    spread = statistics.pstdev(point.value for point in points) / rule.unit(level)
    return Baseline(run, level, spread, points[0].run.machine.host == host)


def _best_segment(levels: list[float], least_step: float) -> tuple[int, int]:
    count = len(levels)
    if count == 1 or max(levels) - min(levels) < least_step:
        return 0, count
    import numpy as np
    import ruptures

    noise = least_step
    if count >= 8:
        noise = max(noise, float(np.median(np.abs(np.diff(levels)))))
    search = ruptures.KernelCPD(kernel="linear", min_size=1).fit(np.array(levels) - levels[0])
    edges = [0, *map(int, search.predict(pen=2 * noise**2 * max(math.log(count), 1)))]
    best, best_level = (0, count), math.inf
    for start, stop in itertools.pairwise(edges):
        if (level := statistics.median(levels[start:stop])) < best_level - least_step:
            best, best_level = (start, stop), level
    return best


def is_suspect(value: float, baseline: Baseline, rule: Rule, limits: Limits) -> bool:
    """Times from another host say nothing either way, so they are always checked."""
    if rule.group == "time" and not baseline.is_same_host:
        return True
    return (value - baseline.level) / rule.unit(baseline.level) > limits.tolerated


def judge_alone(
    case: str, name: str, values: Sequence[float], baseline: Baseline, rule: Rule, limits: Limits
) -> Finding:
    """From stored figures, and `values` of fresh processes with different seeds."""
    scale, level = rule.unit(baseline.level), statistics.median(values)
    estimate = (level - baseline.level) / scale
    noise = math.hypot(baseline.spread, statistics.pstdev(values) / rule.unit(level))
    if rule.group == "time":
        noise = math.hypot(noise, _SAME_HOST_NOISE if baseline.is_same_host else _OTHER_HOST_NOISE)
    factor = math.exp(min(_DEVIATIONS * noise, 50))
    low, high = (1 + estimate) / factor, (1 + estimate) * factor
    said = f"{format_metric(name, baseline.level)} to {format_metric(name, level)}"
    figures = 1 + estimate, (low, high), baseline.level, level
    if low - 1 > limits.tolerated:
        reason = f"{said}: at least {format_change(low - 1)}, by stored figures alone"
        return Finding(case, name, "regressed", reason, Exit.FAILED, *figures)
    if high - 1 < limits.excluded:
        reason = f"{said}: at most {format_change(high - 1)}, by stored figures alone"
        return Finding(case, name, "unchanged", reason, Exit.PASSED, *figures)
    reason = f"{said}: stored figures alone could not rule out {format_change(high - 1)}"
    # No slower host explains a higher loss.
    bound = limits.excluded if rule.group == "loss" else limits.hopeless
    code = Exit.NOT_MEASURED if estimate > bound else Exit.PASSED
    return Finding(case, name, "inconclusive", reason, code, *figures)
