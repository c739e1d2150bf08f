"""Pure functions from records to findings and to the exit code."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from boostwatch.errors import Exit
from boostwatch.spec.records import Outcome, Record

Verdict = Literal["regressed", "improved", "unchanged", "inconclusive"]


class Finding(Struct, frozen=True):
    case: str
    metric: str
    verdict: Verdict
    reason: str
    outcome: Outcome
    ratio: float | None = None


def findings_of(records: Sequence[Record]) -> list[Finding]:
    """One for each case that should have been measured and was not."""
    return [
        Finding(
            case=record.case.id,
            metric="outcome",
            verdict="regressed" if problem.blame == "xgboost" else "inconclusive",
            reason=problem.cause,
            outcome=problem.outcome,
        )
        for record in records
        if (problem := record.problem) and problem.blame != "nobody"
    ]


def exit_code(records: Sequence[Record]) -> Exit:
    blames = {record.problem.blame if record.problem else None for record in records}
    if "xgboost" in blames:
        return Exit.FAILED
    if "suite" in blames:
        return Exit.BAD_INPUT
    if "machine" in blames or None not in blames:
        return Exit.NOT_MEASURED
    return Exit.PASSED


def combined(codes: Sequence[Exit]) -> Exit:
    """A real fault outranks a mistake, which outranks a gap."""
    if Exit.INTERRUPTED in codes:
        return Exit.INTERRUPTED
    return min((code for code in codes if code != Exit.PASSED), default=Exit.PASSED)
