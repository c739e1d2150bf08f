"""Verdicts on how cases ended, and the exit code."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from boostwatch.errors import Exit
from boostwatch.spec.causes import gist_of
from boostwatch.spec.findings import OUTCOME, Bout, Finding, Verdict
from boostwatch.spec.known import KnownFailure
from boostwatch.spec.records import Blame, Problem, Record

_CODES: dict[Blame, Exit] = {
    "xgboost": Exit.FAILED,
    "suite": Exit.BAD_INPUT,
    "machine": Exit.NOT_MEASURED,
    "nobody": Exit.PASSED,
}


def describe(problem: Problem) -> str:
    return f"{problem.outcome}{f' in {problem.phase}' if problem.phase else ''}: {problem.cause}"


def fail_alike(one: Problem, other: Problem) -> bool:
    """One crash, hang or lack of memory can show in many words."""
    has_a_message = one.outcome in ("error", "wrong")
    is_in_one_place = (one.outcome, one.phase) == (other.outcome, other.phase)
    return is_in_one_place and not (has_a_message and gist_of(one.cause) != gist_of(other.cause))


def judge_outcome(
    record: Record, known: Sequence[KnownFailure], version: str, passed_on: str | None
) -> Finding | None:
    """`passed_on` names an earlier build on which the case was measured, if there is one."""
    problem = record.problem
    expected = [k for k in known if k.applies_to(version, record.case.work.device)]

    def finding(verdict: Verdict, reason: str, code: Exit = Exit.PASSED) -> Finding:
        case, gist = record.case.id, gist_of(describe(problem)) if problem else ""
        return Finding(case, OUTCOME, verdict, reason, code, outcome=record.outcome, gist=gist)

    if problem is None:
        if expected:
            stale = (
                f"a known failure passes on {version}: narrow its `versions` ({expected[0].link})"
            )
            return finding("improved", stale)
        return None
    for failure in (known for known in expected if known.cause in problem.cause):
        if failure.outcome == problem.outcome or (
            not failure.outcome and problem.blame == "xgboost"
        ):
            return finding("unchanged", f"known failure ({failure.link}): {describe(problem)}")
    is_harness_fault = problem.blame == "machine" and problem.outcome != "skipped"
    if passed_on and not is_harness_fault:
        return finding("regressed", f"{describe(problem)} (ok on {passed_on})", Exit.FAILED)
    if problem.blame == "nobody":
        return None
    verdict: Verdict = "regressed" if problem.blame == "xgboost" else "inconclusive"
    return finding(verdict, describe(problem), _CODES[problem.blame])


def judge_bout_outcome(
    bout: Bout, known: Sequence[KnownFailure], head_version: str, base_name: str
) -> Finding | None:
    before, after = bout.base_problem, bout.head.problem
    found = judge_outcome(bout.head, known, head_version, None if before else base_name)
    case = bout.head.case.id
    if before and after and found and found.verdict == "regressed":
        if fail_alike(before, after):
            return structs.replace(found, verdict="unchanged", reason=f"both fail: {found.reason}")
        return structs.replace(found, reason=f"{found.reason} (on {base_name}, {describe(before)})")
    if before and not after:
        if before.blame == "machine" or before.phase == "import":
            reason = f"{base_name} could not be measured: {describe(before)}"
            return Finding(case, OUTCOME, "inconclusive", reason, Exit.NOT_MEASURED)
        return found or Finding(case, OUTCOME, "improved", f"ok now; before, {describe(before)}")
    return found


def exit_code(findings: Iterable[Finding], records: Iterable[Record]) -> Exit:
    """A run in which nothing was measured never passes."""
    is_measured = any(record.problem is None for record in records)
    return combined(
        [*(f.exit_code for f in findings), Exit.PASSED if is_measured else Exit.NOT_MEASURED]
    )


def combined(codes: Sequence[Exit]) -> Exit:
    """A real fault outranks a mistake, which outranks a gap."""
    if Exit.INTERRUPTED in codes:
        return Exit.INTERRUPTED
    return min((code for code in codes if code != Exit.PASSED), default=Exit.PASSED)
