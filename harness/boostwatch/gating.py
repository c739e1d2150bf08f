"""Holds a new run against the stored history, and confirms what looks worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from boostwatch.builds.again import keep
from boostwatch.comparing import Comparer, count_judged
from boostwatch.context import Context
from boostwatch.endings import Endings
from boostwatch.errors import BoostwatchError, Exit
from boostwatch.judge.changes import Limits, limits_of
from boostwatch.judge.history import Baseline, is_suspect, judge_alone
from boostwatch.judge.intervals import LOOKS
from boostwatch.judge.ledger import Key, forerunners
from boostwatch.judge.summary import Summary
from boostwatch.matches import Match
from boostwatch.planning import PlannedCase
from boostwatch.recalling import ledger_of
from boostwatch.spec.cases import Case, label_in
from boostwatch.spec.findings import OUTCOME, Finding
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
    return msgspec.structs.replace(finding, reason=reason, is_carried=True, **figures)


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
        self._ledger = ledger_of(context.store, history, ids, result.run, context.cases)
        self._has_run_before = any(run.build.identity == head.build.identity for run, _ in history)
        self._is_a_baseline = False
        self._endings = Endings(self._ledger, result.run)
        self._repeats: dict[str, list[Record]] = {}
        self._with_history: set[str] = set()
        self._without_baseline: set[Key] = set()
        self._unchecked: list[Key] = []

    def judge(self, suite: Sequence[PlannedCase]) -> tuple[list[Finding], list[str]]:
        """The findings, and notes on what could not be judged."""
        run, endings = self._result.run, self._endings
        cases = [planned for planned in suite if planned.case.id in self._result.records]
        ended = (endings.judge(planned, self._result.records[planned.case.id]) for planned in cases)
        findings = [*filter(None, ended), *endings.vanished(suite)]
        by_build: defaultdict[object, list[_Suspect]] = defaultdict(list)
        for suspect in (suspect for planned in cases for suspect in self._suspects(planned)):
            by_build[suspect.baseline.run.build.identity].append(suspect)
        for suspects in by_build.values():
            findings += self._confirm(suspects, count_judged(suite))
        for planned in cases:
            self._repeat_late_failure(planned)
        findings += endings.late.values()
        findings += self._left_standing({(f.case, f.metric) for f in findings}, cases)
        # A budget must not turn an open regression green.
        findings += [f for f in self._ledger.standing.values() if f.case in run.cut]
        findings += self._under_former_ids({(f.case, f.metric) for f in findings})
        return findings, self._notes()

    def keep_baseline(self) -> None:
        """Once judged, keeps the build if later ones will be held against it."""
        if self._is_a_baseline:
            try:
                keep(self._result.run.build, self._head.installation)
            except BoostwatchError as error:
                self._context.listener.say(str(error))

    def _suspects(self, planned: PlannedCase) -> Iterator[_Suspect]:
        case, host = planned.case, self._context.machine.host
        metrics, identity = self._result.records[case.id].metrics, self._head.build.identity
        for name, rule in planned.rules.items():
            # A resumed run may already be the baseline.
            if name not in metrics or self._ledger.is_accepted_in(
                self._result.run, (case.id, name)
            ):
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
            if self._endings.has_failed_late(key[0]):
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
            elif is_doubtful and key[0] in self._endings.late:
                reason = f"its failure cut the bouts short: {reason}"
                changes = {"exit_code": Exit.NOT_MEASURED, "reason": reason}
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
            self._endings.note_repeats(match.planned, [bout.head for bout in match.bouts])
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
        self._endings.note_repeats(planned, repeats)
        if self._endings.has_failed_late(case):
            return None
        values = [r.metrics[name].value for r in repeats if not r.problem] or [suspect.value]
        finding = judge_alone(case, name, values, suspect.baseline, rule, suspect.limits)
        # Between runs of one build, a doubt is only noise.
        return None if is_same_build and finding.verdict == "inconclusive" else finding

    def _repeat_late_failure(self, planned: PlannedCase) -> None:
        """The case's own seed says nothing of whether it has been mended."""
        standing = self._ledger.standing.get((planned.case.id, OUTCOME))
        has_passed = not self._result.records[planned.case.id].problem
        is_due = has_passed and not self._endings.has_failed_late(planned.case.id)
        if standing and standing.seed_step and is_due and self._could_show(planned, OUTCOME):
            repeat = self._head.measure(planned.reseeded(standing.seed_step))
            self._endings.note_repeats(planned, [repeat])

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
                if not (self._result.records[case].problem or self._endings.has_failed_late(case)):
                    yield Finding(
                        case, metric, "improved" if metric == OUTCOME else "unchanged", "mended"
                    )
            elif self._ledger.is_shown_by(self._result.run, key):
                yield _carried(finding, _NOT_TIMED)
            else:
                self._unchecked.append(key)

    def _under_former_ids(self, found: set[Key]) -> Iterator[Finding]:
        """Closes them, or `accept` and the dashboard would take them for open ones."""
        for (case, metric), former in self._ledger.former_ids.items():
            if (case, metric) in found:
                yield Finding(former, metric, "unchanged", f"renamed to {label_in(case)}")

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
