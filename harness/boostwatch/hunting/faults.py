"""Tells faults from refusals, and one fault from another."""

import re
from dataclasses import dataclass

from boostwatch.hunting.space import Table
from boostwatch.spec.records import Problem, Record

_REFUSAL = re.compile(
    r"not (yet |currently )?(implemented|supported)|(doesn't|does not|don't) support"
    r"|support\w* .*not (yet )?implemented|[Oo]nly .* (is|are) supported",
)
_PARTICULARS = re.compile(
    r"\(ok in a fresh process.*| differ in .*|(?<=shape).*|`[^`]*`(?=\.$)|'[^']*'|\"[^\"]*\""
    r"|\[[^\]]*\]|0x[0-9a-f]+|-?\b(nan|inf)\b|-?\d[\d.,e+-]*|/\S+"
)


@dataclass(frozen=True)
class Fault:
    signature: str
    table: Table
    record: Record
    base: Record | None = None


def signature_of(head: Record, base: Record | None) -> str | None:
    """None unless it is a fault of `head`'s that `base` does not have."""
    problem = head.problem
    if not (problem and problem.blame == "xgboost") or (base and base.problem):
        return None
    # What a build says that it cannot do is a fault only if another build can.
    if base is None and problem.outcome == "error" and _REFUSAL.search(problem.cause):
        return None
    return _without_particulars(problem)


def _without_particulars(problem: Problem) -> str:
    return f"{problem.outcome}: {_PARTICULARS.sub('', problem.cause)[:120]}"
