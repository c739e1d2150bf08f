"""Tells faults from refusals, and one fault from another."""

import re
from dataclasses import dataclass

from boostwatch.hunting.space import Table
from boostwatch.spec.causes import gist_of
from boostwatch.spec.records import Problem, Record

_REFUSAL = re.compile(
    r"not (yet |currently )?(implemented|supported)|(doesn't|does not|don't) support"
    r"|support\w* .*not (yet )?implemented|[Oo]nly .* (is|are) supported",
)
_OF_DAMAGED_MEMORY = "crash", "host_oom", "overflow"
"""One such fault can show in any way."""


@dataclass(frozen=True)
class Fault:
    signature: str
    table: Table
    record: Record
    base: Record | None = None


def signature_of(head: Record, base: Record | None) -> str | None:
    """None unless it is a fault of `head`'s that `base` does not have."""
    problem, before = head.problem, base and base.problem
    if not (problem and problem.blame == "xgboost"):
        return None
    if before and (
        before.outcome in _OF_DAMAGED_MEMORY or _signature(before) == _signature(problem)
    ):
        return None
    # What a build says that it cannot do is a fault only if another build can.
    if _is_a_fault(problem) or (base and not before):
        return _signature(problem)
    return None


def _signature(problem: Problem) -> str:
    return f"{problem.outcome}: {gist_of(problem.cause)}"


def _is_a_fault(problem: Problem) -> bool:
    is_refusal = problem.outcome == "error" and _REFUSAL.search(problem.cause)
    return problem.blame == "xgboost" and not is_refusal
