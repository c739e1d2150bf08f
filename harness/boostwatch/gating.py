"""Holds a new run against the stored history, and confirms what looks worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from boostwatch.builds.again import keep
from boostwatch.comparing import Comparer
from boostwatch.context import Context
from boostwatch.errors import BoostwatchError, Exit
from boostwatch.judge.changes import Limits, limits_of
from boostwatch.judge.history import Baseline, is_suspect, judge_alone
from boostwatch.judge.intervals import LOOKS
from boostwatch.judge.ledger import Key, forerunners
from boostwatch.judge.outcomes import describe, judge_outcome
from boostwatch.judge.summary import Summary
from boostwatch.matches import Match
from boostwatch.planning import PlannedCase
from boostwatch.recalling import ledger_of
from boostwatch.spec.cases import Case, label_in
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Build, Record, Run
from boostwatch.store import StoredRun
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.supervisor.stand_ins import standing_in_for
from boostwatch.units import format_change, format_count

_BASELINE_LOST = " (that run is damaged or gone: restore it, or accept)"
_NOT_TIMED = " (not measured again)"


@dataclass(frozen=True)
class _Suspect:
    planned: PlannedCase
    metric: str
    value: float
    baseline: Baseline
    limits: Limits


def _carried(finding: Finding, doubt: str) -> Finding:
    """Its figures are not this run's, so only the reason keeps them."""
    reason = finding.reason.removesuffix(_BASELINE_LOST).removesuffix(_NOT_TIMED) + doubt
    figures = dict.fromkeys(("ratio", "interval", "base", "head"))
    return msgspec.structs.replace(finding, reason=reason, **figures)


class Gate:
    def __init__(
        self,
        context: Context,
        head: Supervisor,
        result: StoredRun,
        history: Sequence[tuple[Run, Summary]],
    ) -> None:
        self._context, self._head, self._result = context, head, result
        ids = forerunners(head.build, [run for run, _ in history]) | {result.run.id}
        self._ledger = ledger_of(context.store, history, ids)
        self._has_run_before = any(run.build.identity == head.build.identity for run, _ in history)
        self._is_a_baseline = False
        self._late_failures: dict[str, Finding] = {}
        """Those that came while a suspect was being confirmed."""
        self._repeats: dict[str, list[Record]] = {}
        self._with_history: set[str] = set()
        self._without_baseline: set[Key] = set()
        self._unchecked: list[Key] = []

    def judge(self, suite: Sequence[PlannedCase]) -> tuple[list[Finding], list[str]]:
        """The findings, which are also stored, and notes on what could not be judged."""
        run, context = self._result.run, self._context
        cases = [planned for planned in suite if planned.case.id in self._result.records]
        findings = [finding for planned in cases if (finding := self._outcome(planned))]
        labels = {planned.case.label for planned in suite}
        for case, last in self._ledger.vanished(run, [planned.case for planned in suite]):
            reason = "the case has vanished from the suite"
            if case.label in labels:
                reason = "the case has left the GPU, as the build has no CUDA"
            reason += f" (ok on {last.build.name})"
            findings.append(Finding(case.id, OUTCOME, "regressed", reason, Exit.FAILED))
        by_build: defaultdict[object, list[_Suspect]] = defaultdict(list)
        for suspect in (suspect for planned in cases for suspect in self._suspects(planned)):
            by_build[suspect.baseline.run.build.identity].append(suspect)
        for suspects in by_build.values():
            findings += self._confirm(suspects, len(suite))
        findings += self._late_failures.values()
        findings += self._left_standing({(f.case, f.metric) for f in findings}, cases)
        # A budget must not turn an open regression green.
        findings += [f for f in self._ledger.standing.values() if f.case in run.cut]
        header = Judgement(datetime.now(UTC), run.id, run.started, run.suite, context.machine)
        context.store.save(header, findings)
        if self._is_a_baseline:
            try:
                keep(run.build, self._head.installation)
            except BoostwatchError as error:
                context.listener.say(str(error))
        return findings, self._notes()

    def _outcome(self, planned: PlannedCase) -> Finding | None:
        record = self._result.records[planned.case.id]
        passed = self._ledger.passed_on(record.case.id)
        # What the machine lacks today is no fault of a build that has not changed.
        if record.problem and record.problem.blame == "machine" and passed:
            passed = None if passed.build.fingerprint == self._head.build.fingerprint else passed
        # Nor is a workload's failure, such as for a file that it reads.
        if record.problem and record.problem.blame == "suite" and passed:
            passed = None if passed.build.identity == self._head.build.identity else passed
        return self._ending(planned, record, passed)

    def _ending(
        self, planned: PlannedCase, record: Record, passed: Run | None, is_repeat: bool = False
    ) -> Finding | None:
        if record.problem and (excuse := self._ledger.excuse(record, is_repeat)):
            reason = f"accepted ({excuse}): {describe(record.problem)}"
            return Finding(record.case.id, OUTCOME, "unchanged", reason, outcome=record.outcome)
        version, passed_on = self._head.build.version, passed.build.name if passed else None
        finding = judge_outcome(record, planned.known, version, passed_on)
        if finding and finding.shows_a_fault:
            return msgspec.structs.replace(finding, in_timed_run=planned.is_timed)
        return finding

    def _suspects(self, planned: PlannedCase) -> Iterator[_Suspect]:
        case, host = planned.case, self._context.machine.host
        metrics, identity = self._result.records[case.id].metrics, self._head.build.identity
        for name, rule in planned.rules.items():
            if name not in metrics:
                continue
            value, whole = metrics[name].value, metrics[rule.whole].value if rule.whole else None
            is_standing = (case.id, name) in self._ledger.standing
            if not is_standing and self._is_plainly_fine(case, name, rule, value, whole):
                self._with_history.add(case.id)
                continue
            baseline = self._ledger.baseline(case, name, rule, host)
            if is_standing and baseline is None:
                self._without_baseline.add((case.id, name))
                continue
            self._is_a_baseline |= baseline is None or baseline.run.build.identity == identity
            if baseline:
                self._with_history.add(case.id)
                limits = limits_of(rule, baseline.level, whole)
                if is_standing or is_suspect(value, baseline, rule, limits):
                    yield _Suspect(planned, name, value, baseline, limits)

    def _is_plainly_fine(
        self, case: Case, name: str, rule: Rule, value: float, whole: float | None
    ) -> bool:
        """Spares most searches for a baseline, where its host and its build do not matter."""
        if rule.group == "time" or (self._has_run_before and not self._is_a_baseline):
            return False
        if (lowest := self._ledger.lowest(case, name, rule)) is None:
            return False
        return (value - lowest) / rule.unit(lowest) <= limits_of(rule, lowest, whole).tolerated

    def _confirm(self, suspects: list[_Suspect], cases: int) -> Iterator[Finding]:
        build = suspects[0].baseline.run.build
        is_same = build.identity == self._head.build.identity
        # The build on a user's cluster is not the harness's to swap.
        swappable = [s for s in suspects if not (self._context.scheduler and s.planned.turn)]
        verdicts = self._in_turns(build, swappable, cases) if swappable and not is_same else {}

        for suspect in suspects:
            key, past = (suspect.planned.case.id, suspect.metric), suspect.baseline.run
            if self._has_failed_late(key[0]):
                continue
            finding = verdicts.get(key) or self._alone(suspect, is_same)
            if finding is None:
                continue
            reason = f"{finding.reason}, against {build.name} of {past.started:%Y-%m-%d}"
            finding = msgspec.structs.replace(finding, reason=reason, baseline=past.id)
            # Only evidence clears a regression. Stored figures give it by being back to normal.
            is_doubtful = finding.verdict == "inconclusive" and (
                key in verdicts or (finding.ratio or 0) - 1 > suspect.limits.tolerated
            )
            if is_doubtful and key in self._ledger.standing and not is_same:
                reason = f"not shown to be mended: {reason}"
                changes = {"verdict": "regressed", "exit_code": Exit.FAILED, "reason": reason}
                finding = msgspec.structs.replace(finding, **changes)
            yield finding

    def _in_turns(
        self, build: Build, suspects: list[_Suspect], cases: int
    ) -> dict[tuple[str, str], Finding]:
        """Nothing, for a baseline that can no longer be had or can no longer run a case."""
        context = self._context
        metrics: defaultdict[str, list[str]] = defaultdict(list)
        for suspect in suspects:
            metrics[suspect.planned.case.id].append(suspect.metric)
        planned = {suspect.planned.case.id: suspect.planned for suspect in suspects}
        matches = [Match.of(planned[key], names) for key, names in metrics.items()]
        say = context.listener.say
        with standing_in_for(build, context.supervising, say) as base:
            if base is None:
                say(f"{build.name} cannot be had again: judging by stored figures")
                return {}
            say(f"Checking {format_count(len(matches), 'case')} in turns with {build.name}")
            Comparer(context, base, self._head).play(matches, cases)
        for match in matches:
            self._note_failure(match.planned, [bout.head for bout in match.bouts])
        settled = (match for match in matches if not match.has_failed)
        return {(f.case, f.metric): f for m in settled for f in m.verdicts.values()}

    def _alone(self, suspect: _Suspect, is_same_build: bool) -> Finding | None:
        planned, name = suspect.planned, suspect.metric
        case, rule = planned.case.id, planned.rules[name]
        ratio = suspect.value / rule.unit(suspect.baseline.level)
        # How threads and the allocator happen to meet moves a host peak by a few MiB.
        may_be_luck = rule.feels_neighbours or name.endswith("host_peak")
        if is_same_build and may_be_luck and ratio - 1 <= suspect.limits.hopeless:
            return None
        if is_same_build and rule.feels_neighbours:
            reason = f"{format_change(ratio - 1)} with the same build, so the machine has changed"
            return Finding(case, name, "inconclusive", reason, ratio=ratio)
        if case not in self._repeats:
            self._repeats[case] = [self._head.measure(planned.reseeded(n)) for n in range(LOOKS[0])]
        repeats = self._repeats[case]
        self._note_failure(planned, repeats)
        if self._has_failed_late(case):
            return None
        values = [r.metrics[name].value for r in repeats if not r.problem] or [suspect.value]
        finding = judge_alone(case, name, values, suspect.baseline, rule, suspect.limits)
        # Between runs of one build, a doubt is only noise.
        return None if is_same_build and finding.verdict == "inconclusive" else finding

    def _note_failure(self, planned: PlannedCase, records: Sequence[Record]) -> None:
        for failed in (record for record in records if record.problem):
            finding = self._ending(planned, failed, None, is_repeat=True)
            if finding and not self._has_failed_late(finding.case):
                reason = f"when it was measured again, {finding.reason}"
                self._late_failures[finding.case] = msgspec.structs.replace(finding, reason=reason)

    def _has_failed_late(self, case: str) -> bool:
        """A known or an accepted failure does not spare a suspect its verdict."""
        finding = self._late_failures.get(case)
        return finding is not None and finding.exit_code != Exit.PASSED

    def _left_standing(self, found: set[Key], cases: Sequence[PlannedCase]) -> Iterator[Finding]:
        """Closes the standing findings that gave no new one, if this run could have shown them."""
        by_id = {planned.case.id: planned for planned in cases}
        for key, finding in self._ledger.standing.items():
            case, metric = key
            if key in found or case not in by_id:
                continue
            if key in self._without_baseline:
                yield _carried(finding, _BASELINE_LOST)
            elif self._could_show(by_id[case], metric):
                if not (self._result.records[case].problem or self._has_failed_late(case)):
                    yield Finding(
                        case, metric, "improved" if metric == OUTCOME else "unchanged", "mended"
                    )
            elif self._ledger.is_shown_by(self._head.build, key):
                yield _carried(finding, _NOT_TIMED)
            else:
                self._unchecked.append(key)

    def _could_show(self, planned: PlannedCase, metric: str) -> bool:
        if planned.is_timed or metric in planned.rules:
            return True
        streak = self._ledger.streaks[planned.case.id, metric]
        return metric == OUTCOME and not all(finding.in_timed_run for _, finding in streak)

    def _notes(self) -> list[str]:
        records = self._result.records
        timed = {key for key, record in records.items() if record.is_timed}
        timed -= {case for case, _ in self._without_baseline}
        measured, known, notes = len(timed), len(self._with_history & timed), []
        cases = format_count(measured, "case")
        if known:
            notes.append(f"Held against their history: {known} of {cases}.")
        if measured > known:
            new = measured - known
            notes.append(f"No comparable history for {new} of {cases}: this run is the baseline.")
        for case, metric in self._unchecked:
            notes.append(f"{label_in(case)} has an open regression in {metric}: it was not timed.")
        labels = {record.case.label for record in records.values()}
        return notes + [
            f"{label_in(case)} had an open regression in {metric}, and has changed since."
            for case, metric in self._ledger.standing
            if case not in records and metric != OUTCOME and label_in(case) in labels
        ]
