"""Picks what a new result is held against, and judges it where that build cannot be rerun."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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


class Series(NamedTuple):
    """One metric of one piece of work, oldest first."""

    values: NDArray[np.float64]
    runs: NDArray[np.object_]
    builds: NDArray[np.intp]
    """Equal numbers stand for equal builds."""
    is_here: NDArray[np.bool_]
    """Whether it was measured on the new run's host."""

    def part(self, chosen: NDArray[np.bool_] | slice) -> "Series":
        values, runs, builds, is_here = self
        return Series(values[chosen], runs[chosen], builds[chosen], is_here[chosen])


class Baseline(NamedTuple):
    run: Run
    level: float
    values: list[float]
    """Those of the runs that the level comes from."""
    is_same_host: bool


def find_baseline(series: Series, rule: Rule) -> Baseline:
    """The start of the best level that the metric has held.

    Later, worse levels never become the baseline, so a step stays red and a creep adds up.
    """
    # A build that comes back after another counts as a new one.
    turns = np.concatenate(([0], series.builds[1:] != series.builds[:-1])).cumsum()
    levels = np.log(np.maximum(_medians(series.values, turns), rule.floor))
    start, stop = _best_segment(levels, rule.threshold + rule.margin)
    first, second, end = turns.searchsorted([start, start + 1, min(stop, start + _EARLY_BUILDS)])
    early = series._replace(builds=turns).part(slice(first, end))
    return summarise(early, series.runs[second - 1])


def summarise(series: Series, run: Run) -> Baseline:
    """From this host's runs, if there are any. The builds' numbers must not fall."""
    is_same_host = bool(series.is_here.any())
    values, _, builds, _ = series.part(series.is_here) if is_same_host else series
    medians = _medians(values, builds).tolist()
    # An unlucky first run must not hide a regression.
    level = min(medians[0], statistics.median(medians))
    return Baseline(run, level, values.tolist(), is_same_host)


def _medians(values: NDArray[np.float64], groups: NDArray[np.intp]) -> NDArray[np.float64]:
    """Of each group, in order."""
    is_last = groups[1:] != groups[:-1]
    if is_last.all():
        return values
    edges = np.concatenate(([0], is_last.nonzero()[0] + 1, [len(values)]))
    ordered, twice_middle = values[np.lexsort((values, groups))], edges[:-1] + edges[1:] - 1
    low, high = ordered[twice_middle // 2], ordered[(twice_middle + 1) // 2]
    return np.asarray((low + high) / 2)


def _best_segment(levels: NDArray[np.float64], least_step: float) -> tuple[int, int]:
    count = len(levels)
    if count == 1 or levels.max() - levels.min() < least_step:
        return 0, count
    noise, jumps = least_step, np.abs(levels[1:] - levels[:-1])
    if count >= 8 and 2 * np.count_nonzero(jumps > noise) >= len(jumps):  # a median is slow
        noise = max(noise, float(np.median(jumps)))
    penalty = 2 * noise**2 * max(math.log(count), 1)
    if _is_flat(levels, penalty):
        return 0, count
    import ruptures

    search = ruptures.KernelCPD(kernel="linear", min_size=1).fit(levels - levels[0])
    edges = [0, *map(int, search.predict(pen=penalty))]
    best, best_level = (0, count), math.inf
    for start, stop in itertools.pairwise(edges):
        if (level := statistics.median(levels[start:stop].tolist())) < best_level - least_step:
            best, best_level = (start, stop), level
    return best


def _is_flat(levels: NDArray[np.float64], penalty: float) -> bool:
    """Proves, for most series, that the search would find no change. The search takes far longer.

    A stretch of n levels, whose distances from the mean add up to S, gains S^2 / n as a segment.
    No split pays if each gains under half the penalty, that is if |S| < bound * sqrt(n). Chords of
    that curve lie under it, and running sums hold all stretches against a chord at once.
    """
    bound = math.sqrt(penalty / 2)
    roots = 2.0 ** np.arange(math.ceil(math.log(len(levels), 4)))  # from n = root^2 to 4 root^2
    slopes, heights = bound / (3 * roots), bound * 2 * roots / 3
    sums = np.concatenate(([0], (levels - levels.mean()).cumsum()))
    excess = np.array([[sums], [-sums]]) - np.outer(slopes, np.arange(len(sums)))
    return bool(((excess - np.minimum.accumulate(excess, 2)).max((0, 2)) < heights).all())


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
    between_runs = float(np.std(baseline.values)) / scale
    noise = math.hypot(between_runs, float(np.std(values)) / rule.unit(level))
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
