"""From bouts to a verdict on each metric."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from boostwatch.errors import Exit
from boostwatch.judge.intervals import FALSE_ALARM_RATE, LOOKS, MISS_RATE, trimmed_interval
from boostwatch.spec.findings import Bout, Finding, Verdict
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Record
from boostwatch.units import format_change, format_metric

TOO_NOISY = 0.25
"""A case is not measured at all if a change of this much over its threshold is still possible."""
_NOISY_FLOORS = 10
_NOTABLE_GAIN = 0.05
_BOUTS_FOR_A_GAIN = LOOKS[2]
_MORE = {"time": "a slowdown", "memory": "a rise", "leak": "a leak", "loss": "a rise"}


class Limits(NamedTuple):
    """As shares of the base's value."""

    tolerated: float
    excluded: float
    hopeless: float


def limits_of(rule: Rule, base: float, whole: float | None) -> Limits:
    scale = base if whole is None else whole
    least = max(rule.floor, rule.least_change)
    tolerated = max(rule.threshold * scale, least)
    excluded = max((rule.threshold + rule.margin) * scale, 2 * least)
    hopeless = max(excluded + TOO_NOISY * scale, _NOISY_FLOORS * rule.floor)
    return Limits(*(amount / rule.unit(base) for amount in (tolerated, excluded, hopeless)))


def is_evidence(bout: Bout, name: str, rule: Rule) -> bool:
    # Times stay comparable beside a neighbour, as it meets both builds in turn.
    is_disturbed = bout.base.disturbances or bout.head.disturbances
    if is_disturbed and rule.feels_neighbours and rule.group != "time":
        return False
    return name in bout.base.metrics and name in bout.head.metrics


def judge_metric(
    name: str, evidence: Mapping[str, Sequence[Bout]], rules: Mapping[str, Rule], cases: int
) -> Finding:
    """For one case of a suite of `cases`. Times share one false alarm rate, the rest another."""
    is_time = rules[name].group == "time"
    peers = sum((rules[other].group == "time") == is_time for other in evidence)
    return _judge(evidence[name], name, rules[name], FALSE_ALARM_RATE / (cases * peers))


def _judge(bouts: Sequence[Bout], name: str, rule: Rule, alarm_rate: float) -> Finding:
    def typical(metric: str, records: Iterable[Record]) -> float:
        return statistics.median(record.metrics[metric].value for record in records)

    case, bases = bouts[0].head.case.id, [bout.base for bout in bouts]
    base, head = typical(name, bases), typical(name, (bout.head for bout in bouts))
    limits = limits_of(rule, base, typical(rule.whole, bases) if rule.whole else None)
    changes = [_change(bout, name, rule, rule.unit(base)) for bout in bouts]

    def share(change: float) -> float:
        return math.expm1(min(change, 50)) if rule.group == "time" else change

    if len(bouts) < LOOKS[0]:
        reason = f"it got only {len(bouts)} of the {LOOKS[0]} bouts that a verdict needs"
        ratio = 1 + share(statistics.median(changes))
        return Finding(
            case, name, "inconclusive", reason, Exit.NOT_MEASURED, ratio, None, base, head
        )
    interval = trimmed_interval(changes)
    # Claiming a change takes more evidence than ruling one out, as a suite has many chances to.
    sure_low, low, estimate, high, sure_high = (
        share(interval.estimate + sign * interval.reach(rate))
        for sign, rate in [
            (-1, alarm_rate),
            (-1, MISS_RATE),
            (0, 1),
            (1, MISS_RATE),
            (1, alarm_rate),
        ]
    )
    values = f"{format_metric(name, base)} to {format_metric(name, head)}"
    verdict: Verdict
    code = Exit.PASSED
    if sure_low > limits.tolerated:
        verdict, code, low = "regressed", Exit.FAILED, sure_low
        unit = rule.unit(base)
        least, tolerated = format_change(low), f"{limits.tolerated:.1%}"
        if rule.group == "leak" or unit > base:  # a share of next to nothing says little
            least, tolerated = (format_metric(name, s * unit) for s in (low, limits.tolerated))
            least += " more"
        reason = f"{values}: at least {least}, and {tolerated} is tolerated"
    elif sure_high < -min(limits.tolerated, 0.5):
        verdict, high = "improved", sure_high
        reason = f"{values}: at least {format_change(high)}"
    elif high < limits.excluded:
        verdict, reason = "unchanged", f"{values}: at most {format_change(high)}"
    else:
        verdict = "inconclusive"
        reason = f"{values}: could not rule out {_MORE[rule.group]} of {format_change(high)}"
        code = Exit.NOT_MEASURED if high > limits.hopeless else Exit.PASSED
    reason += f" ({len(bouts)} bouts)"
    return Finding(case, name, verdict, reason, code, 1 + estimate, (1 + low, 1 + high), base, head)


def _change(bout: Bout, name: str, rule: Rule, scale: float) -> float:
    base, head = bout.base.metrics[name], bout.head.metrics[name]
    if rule.group != "time":
        return (head.value - base.value) / scale
    # Neighbouring passes meet the same machine, so their ratio is free of its drift.
    return statistics.median(
        math.log(h / b) for b, h in zip(base.samples, head.samples, strict=True)
    )


def is_open(finding: Finding, rule: Rule, bouts: int) -> bool:
    """Whether more bouts could change the verdict to one that matters."""
    if finding.verdict == "unchanged" and finding.interval and rule.group == "time":
        # A likely improvement is worth a few more bouts, as it changes no exit code.
        gain = 1 - finding.interval[1]
        is_likely = gain > _NOTABLE_GAIN and gain * (finding.base or 0) > rule.floor
        return is_likely and bouts < _BOUTS_FOR_A_GAIN
    return finding.verdict == "inconclusive"
