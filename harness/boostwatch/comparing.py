"""Spends a time budget on bouts between two builds, most of it on the doubtful cases."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from boostwatch import __version__
from boostwatch.allowance import Allowance
from boostwatch.context import Context
from boostwatch.interrupts import uninterrupted
from boostwatch.judge.intervals import LOOKS
from boostwatch.judge.outcomes import judge_bout_outcome
from boostwatch.matches import Match
from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Bout, Comparison, Finding
from boostwatch.spec.records import Record
from boostwatch.supervisor.bouts import hold_bout
from boostwatch.supervisor.lanes import CASES_TO_REPAY_A_LANE, open_lanes, suits_lanes
from boostwatch.supervisor.measuring import Supervisor

_MOST_ROUNDS_IN_LANES = LOOKS[6]


def count_judged(cases: Iterable[PlannedCase]) -> int:
    """Only a case with a metric can raise a false alarm."""
    return sum(bool(planned.rules) for planned in cases)


class Comparer:
    def __init__(self, context: Context, base: Supervisor, head: Supervisor) -> None:
        self._context, self.base, self.head = context, base, head

    def play(self, matches: Sequence[Match], cases: int | None = None) -> None:
        """`cases` share the false alarm rate, if they are more than these."""
        context, cases = self._context, cases or count_judged(m.planned for m in matches)
        pending = sorted((m for m in matches if not m.is_settled), key=lambda m: m.planned.turn)
        if not pending:
            return
        header = Comparison(
            datetime.now(UTC),
            __version__,
            context.suite.name,
            self.base.build,
            self.head.build,
            self.base.machine,
        )
        play = _Play(context, self.base, self.head, len(matches), cases, len(pending))
        light = [match for match in pending if suits_lanes(match.planned, self.base)]
        rest = [match for match in pending if not suits_lanes(match.planned, self.base)]
        try:
            with contextlib.closing(context.store.create(header)) as journal:
                if len(light) >= CASES_TO_REPAY_A_LANE:
                    play.in_lanes(light, journal.add)
                    play.in_turns(rest, journal.add)
                else:
                    play.in_turns(pending, journal.add)
        finally:
            for match in pending:
                match.look(cases, match.doubts if match.is_settled else match.evidence)

    def recall(self, matches: Sequence[Match]) -> None:
        """Replays the newest stored bouts of these two builds on such a machine."""
        wanted = self.base.build.identity, self.head.build.identity, self.base.machine.kind
        stored = self._context.store.read(
            Comparison, Bout, lambda c: (c.base.identity, c.head.identity, c.machine.kind) == wanted
        )
        by_id = {match.planned.case.id: match for match in matches}
        cases = count_judged(match.planned for match in matches)
        for _, bouts in reversed(list(stored)):
            for bout in bouts:
                if (match := by_id.get(bout.head.case.id)) and match.can_continue_with(bout):
                    match.add(bout, cases)

    def findings(self, match: Match) -> list[Finding]:
        if not match.bouts:
            return []
        known, base = match.planned.known, self.base.build
        outcome = judge_bout_outcome(match.last_failure, known, self.head.build.version, base.name)
        metrics = [] if match.bouts[-1].head.problem else match.findings
        return [outcome, *metrics] if outcome else metrics


@dataclass
class _Play:
    """One budget's bouts."""

    context: Context
    base: Supervisor
    head: Supervisor
    matches: int
    cases: int
    open_matches: int
    started: float = field(default_factory=time.monotonic)

    def in_lanes(self, matches: list[Match], keep: Callable[[Bout], None]) -> None:
        """Round by round. Beyond the first, they may take half of a budget."""
        by_id, budget = {match.planned.case.id: match for match in matches}, self.context.budget
        deadline = min(self.context.deadline, self.started + (budget or math.inf) / 2)

        def finished(planned: PlannedCase, records: list[Record]) -> None:
            self._add(by_id[planned.case.id], Bout(*records), keep)
            self.context.listener.bout_started(planned, self.open_matches, self.matches, None)

        with open_lanes([self.base, self.head], [match.planned for match in matches]) as lanes:
            for number in range(_MOST_ROUNDS_IN_LANES):
                cases = [m.planned.reseeded(len(m.bouts)) for m in matches if not m.is_settled]
                if not cases or (number and time.monotonic() > deadline):
                    break
                lanes.measure(cases, finished, deadline if number else math.inf)

    def in_turns(self, pending: list[Match], keep: Callable[[Bout], None]) -> None:
        context, pending = self.context, list(pending)
        spent_in_lanes = time.monotonic() - self.started
        allowance = Allowance(self.started, context.budget, context.deadline, spent_in_lanes)
        for side in (self.base, self.head):
            side.expect([match.planned for match in pending])
        while pending:
            match, now = min(pending, key=lambda match: match.claim), time.monotonic()
            left = allowance.left_for(match, pending, now)
            if match.bouts and left is not None and left <= 0:
                pending.remove(match)
                continue
            context.listener.bout_started(match.planned, self.open_matches, self.matches, left)
            planned = match.planned.reseeded(len(match.bouts))
            patience = allowance.patience_for(match)
            bout = hold_bout(self.base, self.head, planned, match.timings, patience)
            self._add(match, bout, keep)
            match.seconds += time.monotonic() - now
            if match.is_settled:
                pending.remove(match)

    @uninterrupted()
    def _add(self, match: Match, bout: Bout, keep: Callable[[Bout], None]) -> None:
        keep(bout)
        match.add(bout, self.cases)
        self.open_matches -= match.is_settled
