"""Judges how a run's cases ended against the history, also when they are measured again."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from boostwatch.errors import Exit
from boostwatch.judge.ledger import Ledger
from boostwatch.judge.outcomes import describe, judge_outcome
from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import OUTCOME, Finding
from boostwatch.spec.records import Record, Run


class Endings:
    def __init__(self, ledger: Ledger, run: Run) -> None:
        self._ledger, self._run = ledger, run
        self.late: dict[str, Finding] = {}
        """By case, a failure that came when it was measured again."""

    def judge(self, planned: PlannedCase, record: Record) -> Finding | None:
        if not record.problem:
            return self._finding(planned, record, None)
        build, blame = self._run.build, record.problem.blame
        may_need_timing = planned.is_timed and blame in ("xgboost", "suite")
        passed = self._ledger.passed_on(record.case.id, may_need_timing)
        # What the machine lacks today is no fault of a build that has not changed.
        if blame == "machine" and passed and passed.build.fingerprint == build.fingerprint:
            passed = None
        # Nor is a workload's failure, such as for a file that it reads.
        if blame == "suite" and passed and passed.build.identity == build.identity:
            passed = None
        return self._finding(planned, record, passed)

    def note_repeats(self, planned: PlannedCase, records: Iterable[Record]) -> None:
        for failed in (record for record in records if record.problem):
            finding = self._finding(planned, failed, None, is_repeat=True)
            if finding and not self.has_failed_late(finding.case):
                self.late[finding.case] = structs.replace(
                    finding,
                    reason=f"when it was measured again, {finding.reason}",
                    seed_step=failed.case.work.seed - planned.case.work.seed,
                )

    def has_failed_late(self, case: str) -> bool:
        """A known or an accepted failure does not count."""
        return case in self.late and self.late[case].exit_code != Exit.PASSED

    def vanished(self, suite: Sequence[PlannedCase]) -> Iterator[Finding]:
        labels = {planned.case.label for planned in suite}
        for case, last in self._ledger.vanished(self._run, [planned.case for planned in suite]):
            reason = "the case has vanished from the suite"
            if case.label in labels:
                reason = "the case has left the GPU, as the build has no CUDA"
            reason += f" (ok on {last.build.name})"
            yield Finding(case.id, OUTCOME, "regressed", reason, Exit.FAILED)

    def _finding(
        self, planned: PlannedCase, record: Record, passed: Run | None, is_repeat: bool = False
    ) -> Finding | None:
        case = record.case.id
        if record.problem and (excuse := self._ledger.excuse(record, is_repeat)):
            reason = f"accepted ({excuse}): {describe(record.problem)}"
            return Finding(case, OUTCOME, "unchanged", reason, outcome=record.outcome)
        version, passed_on = self._run.build.version, passed.build.name if passed else None
        finding = judge_outcome(record, planned.known, version, passed_on)
        if not (finding and finding.shows_a_fault):
            return finding
        # A resumed run keeps its failures, whatever its options are now.
        streak = self._ledger.streaks.get((case, OUTCOME), [])
        was_timed = any(past.run == self._run.id and found.in_timed_run for past, found in streak)
        return structs.replace(finding, in_timed_run=planned.is_timed or was_timed)
