"""Spends a time budget on bouts between two builds, most of it on the doubtful cases."""

import contextlib
import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from boostwatch import __version__
from boostwatch.context import Context
from boostwatch.errors import Exit
from boostwatch.judge.changes import is_evidence, is_open, judge_metric
from boostwatch.judge.intervals import LOOKS
from boostwatch.judge.outcomes import judge_bout_outcome
from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Bout, Comparison, Finding
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Phase, Record
from boostwatch.supervisor.bouts import hold_bout
from boostwatch.supervisor.lanes import CASES_TO_REPAY_A_LANE, open_lanes, suits_lanes
from boostwatch.supervisor.measuring import SHARED_GPU, Supervisor

LEAST_BUDGET, LONG_BUDGET = 120.0, 420.0
BUDGET_ROUNDS = 6, 12
"""Without a budget, a comparison takes up to so many times its first bout of every case: the first
number in any event, and the second within LONG_BUDGET."""
_MOST_ROUNDS_IN_LANES = LOOKS[6]
_SUSPECT_SHARE = 4
_BOUTS_FOR_A_NEIGHBOUR = LOOKS[2]
"""In which it may leave."""
_SHORT_PHASES: tuple[Phase, ...] = ("matrix", "predict")
"""These can be repeated alone, many times for the price of one training."""
_NEED_PASSES = {"etl_time", "train_time", "host_leak", "device_leak"}


@dataclass
class Match:
    """One case's bouts, and the verdicts so far."""

    planned: PlannedCase
    rules: dict[str, Rule]
    bouts: list[Bout] = field(default_factory=list)
    verdicts: dict[str, Finding] = field(default_factory=dict)
    seconds: float = 0.0
    least_bouts: int = 1
    evidence: dict[str, list[Bout]] = field(default_factory=dict)
    """By metric. A bout may leave out the times that are already clear."""

    @classmethod
    def of(cls, planned: PlannedCase, metrics: Collection[str] | None = None) -> "Match":
        rules = {k: rule for k, rule in planned.rules.items() if metrics is None or k in metrics}
        return cls(planned, rules)

    @property
    def has_failed(self) -> bool:
        """BASE may fail now and then without ending the match."""
        if not self.bouts or self.bouts[-1].head.problem:
            return bool(self.bouts)
        problems = [bout.base.problem for bout in self.bouts if bout.base.problem]
        is_chronic = len(problems) > max(len(self.bouts) // 2, 1)
        return is_chronic or any(problem.outcome == "skipped" for problem in problems)

    @property
    def last_failure(self) -> Bout:
        """Or the last bout, if nothing has failed."""
        failures = [bout for bout in self.bouts if bout.base.problem or bout.head.problem]
        return (failures or self.bouts)[-1]

    @property
    def is_settled(self) -> bool:
        if self.has_failed or len(self.bouts) >= LOOKS[-1]:
            return True
        return len(self.bouts) >= self.least_bouts and not self.doubts

    @property
    def doubts(self) -> list[str]:
        """The metrics that need more bouts."""
        awaited = self.spoiled if len(self.bouts) < _BOUTS_FOR_A_NEIGHBOUR else []
        return awaited + [
            name
            for name in self.evidence or self._unmeasured
            if name not in self.verdicts
            or is_open(self.verdicts[name], self.rules[name], len(self.bouts))
        ]

    @property
    def spoiled(self) -> list[str]:
        """The metrics that a neighbour on the GPU has made worthless in every bout."""
        both = [bout.base.metrics.keys() & bout.head.metrics for bout in self.bouts[:1]]
        return [n for n in self.rules if both and n in both[0] and n not in self.evidence]

    @property
    def findings(self) -> list[Finding]:
        case, reason = self.planned.case.id, f"{SHARED_GPU} in every bout"
        spoiled = (
            Finding(case, n, "inconclusive", reason, Exit.NOT_MEASURED) for n in self.spoiled
        )
        return [*self.verdicts.values(), *spoiled]

    @property
    def _unmeasured(self) -> Collection[str]:
        has_been_tried = any(not (bout.base.problem or bout.head.problem) for bout in self.bouts)
        return () if has_been_tried else self.rules

    @property
    def timings(self) -> list[Phase | None]:
        """What the next bout has to time: whole passes (None), and phases alone."""
        doubts = self.doubts
        needs_passes = len(self.bouts) < self.least_bouts or _NEED_PASSES.intersection(doubts)
        alone = [phase for phase in _SHORT_PHASES if f"{phase}_time" in doubts]
        return [None, *alone] if needs_passes else [*alone]

    @property
    def claim(self) -> tuple[int, float]:
        """The match with the lowest goes next."""
        is_suspect = any(
            finding.verdict == "inconclusive"
            and (finding.ratio or 0) > 1 + self.rules[name].threshold
            for name, finding in self.verdicts.items()
        )
        return min(len(self.bouts), LOOKS[0]), self.seconds / (_SUSPECT_SHARE if is_suspect else 1)

    def can_continue_with(self, bout: Bout) -> bool:
        """Whether a stored bout has the next seed, and says something of the builds."""
        return (
            not self.has_failed
            and bout.head.case == self.planned.reseeded(len(self.bouts)).case
            and all(side.stands_under(self.planned.limits) for side in (bout.base, bout.head))
        )

    def add(self, bout: Bout, cases: int) -> None:
        self.bouts.append(bout)
        measured = [name for name, rule in self.rules.items() if is_evidence(bout, name, rule)]
        for name in measured:
            self.evidence.setdefault(name, []).append(bout)
        self.look(cases, [name for name in measured if len(self.evidence[name]) in LOOKS])

    def look(self, cases: int, names: Collection[str]) -> None:
        """A metric's first clear verdict stands, unless a later look proves a change."""
        for name in filter(self.evidence.__contains__, names):
            finding = judge_metric(name, self.evidence, self.rules, cases)
            earlier = self.verdicts.get(finding.metric)
            rank = ("inconclusive", "unchanged", "improved", "regressed").index
            if earlier is None or rank(finding.verdict) >= rank(earlier.verdict):
                self.verdicts[finding.metric] = finding


class Comparer:
    def __init__(self, context: Context, base: Supervisor, head: Supervisor) -> None:
        self._context, self.base, self.head = context, base, head

    def play(self, matches: Sequence[Match], cases: int | None = None) -> None:
        """`cases` is the size of the suite that shares the false alarm rate, if it is larger."""
        context, cases = self._context, cases or len(matches)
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
        for _, bouts in reversed(list(stored)):
            for bout in bouts:
                if (match := by_id.get(bout.head.case.id)) and match.can_continue_with(bout):
                    match.add(bout, len(matches))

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
        for side in (self.base, self.head):
            side.expect([match.planned for match in pending])
        began = time.monotonic()
        end = self.started + context.budget if context.budget else None
        while pending:
            match, now = min(pending, key=lambda match: match.claim), time.monotonic()
            if match.bouts:
                end = end or began + _default_budget(now - began)
                if now >= min(end, context.deadline):
                    break
            left = end and end - now
            context.listener.bout_started(match.planned, self.open_matches, self.matches, left)
            planned = match.planned.reseeded(len(match.bouts))
            self._add(match, hold_bout(self.base, self.head, planned, match.timings), keep)
            match.seconds += time.monotonic() - now
            if match.is_settled:
                pending.remove(match)

    def _add(self, match: Match, bout: Bout, keep: Callable[[Bout], None]) -> None:
        keep(bout)
        match.add(bout, self.cases)
        self.open_matches -= match.is_settled


def _default_budget(first_round: float) -> float:
    fewest, most = (rounds * first_round for rounds in BUDGET_ROUNDS)
    return max(LEAST_BUDGET, fewest, min(most, LONG_BUDGET))
