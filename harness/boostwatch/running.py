"""Takes one build through a suite: plan, resume, measure, store, gate."""

import contextlib
import itertools
import math
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from boostwatch.builds.specs import BuildSpec
from boostwatch.context import Context
from boostwatch.gating import Gate
from boostwatch.interrupts import uninterrupted
from boostwatch.judge.scaling import with_efficiency
from boostwatch.planning import PlannedCase
from boostwatch.recalling import recall
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.records import Build, Record, Run
from boostwatch.store import Journal, StoredRun
from boostwatch.supervisor.lanes import CASES_TO_REPAY_A_LANE, open_lanes, suits_lanes
from boostwatch.supervisor.measuring import Supervisor


@dataclass
class Result:
    """It grows case by case, so that an interrupted run can still be reported."""

    stored: StoredRun
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @uninterrupted()
    def add(self, record: Record, journal: Journal) -> None:
        journal.add(record)
        self.stored.records[record.case.id] = record


@dataclass
class Runner:
    context: Context
    resume: bool = False
    shard: tuple[int, int] = (1, 1)
    deadline: float = math.inf
    """On the monotonic clock. No case but the first is started that would end after it."""
    results: list[Result] = field(default_factory=list)

    def run(self, spec: BuildSpec) -> None:
        context, listener = self.context, self.context.listener
        with context.supervising(spec) as supervisor:
            suite = context.cases_for(supervisor)
            cases = [planned for planned in suite if _is_in(self.shard, planned)]
            history = recall(context.store, self._is_comparable)
            stored = self._start(supervisor.build, cases, [run for run, _ in history])
            pending = [planned for planned in cases if planned.case.id not in stored.records]
            pending.sort(key=lambda planned: planned.turn)
            if sum(suits_lanes(p, supervisor) for p in pending) >= CASES_TO_REPAY_A_LANE:
                pending.sort(key=lambda planned: not suits_lanes(planned, supervisor))
            seconds = {
                case.id: taken
                for _, past in history
                for case, taken in zip(past.cases, past.seconds, strict=True)
            }
            if self.deadline < math.inf:  # those that have waited longest go first
                last = {case.id: n for n, (_, past) in enumerate(history) for case in past.cases}
                pending.sort(key=lambda planned: last.get(planned.case.id, -1))
            with contextlib.closing(context.store.create(stored.run)) as journal:
                self.results.append(result := Result(stored))
                listener.run_started(stored.run, pending, seconds)

                def keep(record: Record) -> None:
                    record = with_efficiency(record, stored.records.values())
                    result.add(record, journal)
                    listener.case_finished(record)

                self._measure(supervisor, pending, seconds, keep)
            if cut := tuple(key for key in stored.run.planned if key not in stored.records):
                # A further sitting's header replaces the first.
                stored.run = msgspec.structs.replace(stored.run, cut=cut)
                context.store.create(stored.run).close()
            earlier = [(run, past) for run, past in history if run.id != stored.run.id]
            gate = Gate(context, supervisor, stored, earlier)
            result.findings, result.notes = gate.judge(suite)
            context.store.save(Judgement.of(stored.run), result.findings)
            gate.keep_baseline()

    def _is_comparable(self, run: Run) -> bool:
        return run.machine.kind == self.context.machine.kind

    def _measure(
        self,
        supervisor: Supervisor,
        cases: list[PlannedCase],
        seconds: dict[str, float],
        keep: Callable[[Record], None],
    ) -> None:
        listener, has_begun = self.context.listener, False

        def finished(planned: PlannedCase, records: list[Record]) -> None:
            keep(*records)
            listener.case_started(planned)

        for is_light, group in itertools.groupby(cases, lambda p: suits_lanes(p, supervisor)):
            stretch = list(group)
            is_in_time = not has_begun or time.monotonic() < self.deadline
            if is_light and len(stretch) >= CASES_TO_REPAY_A_LANE and is_in_time:
                with open_lanes([supervisor], stretch) as lanes:
                    lanes.measure(stretch, finished, self.deadline)
                has_begun = True
                continue
            supervisor.expect(stretch)
            for planned in stretch:
                if not supervisor.obstacle(planned):
                    ends = time.monotonic() + seconds.get(planned.case.id, 0)
                    if has_begun and ends > self.deadline:
                        continue
                    has_begun = True
                listener.case_started(planned)
                keep(supervisor.measure(planned))

    def _start(self, build: Build, cases: list[PlannedCase], history: Sequence[Run]) -> StoredRun:
        context = self.context
        run = context.new_run(build, cases)
        run = msgspec.structs.replace(run, shard=self.shard, awaits_judgement=True)
        if not self.resume:
            return StoredRun(run)
        earlier = next((past for past in reversed(history) if _continues(run, past)), None)
        if earlier is None:
            context.listener.say("No run of this suite and build to resume: running every case")
            return StoredRun(run)
        sittings = context.store.runs(lambda past: past.id == earlier.id)
        records = {key: record for past in sittings for key, record in past.records.items()}
        finished = {
            planned.case.id: record
            for planned in cases
            if (record := records.get(planned.case.id))
            and record.stands_under(planned.limits)
            and (record.problem or record.is_timed or not planned.is_timed)
        }
        context.listener.say(f"Resuming: {len(finished)} of {len(cases)} cases are already done")
        return StoredRun(msgspec.structs.replace(run, id=earlier.id), finished)


def _is_in(shard: tuple[int, int], planned: PlannedCase) -> bool:
    """By its label alone, so that a case stays on its runner as the suite changes."""
    return zlib.crc32(planned.case.label.encode()) % shard[1] == shard[0] - 1


def _continues(run: Run, other: Run) -> bool:
    def key(run: Run) -> tuple[object, ...]:
        return run.suite, run.only, run.shard, run.build.identity

    return bool(run.build.fingerprint) and key(run) == key(other)
