"""What one case's bouts have shown so far, and what the next should measure."""

from collections.abc import Collection
from dataclasses import dataclass, field

from boostwatch.errors import Exit
from boostwatch.judge.changes import is_evidence, is_open, judge_metric, limits_of
from boostwatch.judge.intervals import LOOKS
from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Bout, Finding
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import SHARED_GPU, Phase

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
        problems = [bout.base_problem for bout in self.bouts if bout.base_problem]
        is_chronic = len(problems) > max(len(self.bouts) // 2, 1)
        return is_chronic or any(problem.outcome == "skipped" for problem in problems)

    @property
    def last_failure(self) -> Bout:
        """Or the last bout, if nothing has failed."""
        failures = [bout for bout in self.bouts if bout.base_problem or bout.head.problem]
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
            for name in self.evidence or self._untried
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
    def _untried(self) -> Collection[str]:
        has_been_tried = any(not (bout.base_problem or bout.head.problem) for bout in self.bouts)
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

    @property
    def looks_slower(self) -> bool:
        """Whether a time in doubt is nearer the change that must be caught than its threshold."""
        for name, finding in self.verdicts.items():
            if finding.verdict == "inconclusive" and self.rules[name].group == "time":
                limits = limits_of(self.rules[name], finding.base or 1, None)
                # A verdict dates from the last look, and the report will have every bout.
                latest = judge_metric(name, self.evidence, self.rules, 1)
                change = max(finding.ratio or 0, latest.ratio or 0) - 1
                if change > (limits.tolerated + limits.excluded) / 2:
                    return True
        return False

    @property
    def is_unmeasured(self) -> bool:
        """Whether stopping now would leave a metric with too few bouts, or far too wide a doubt."""
        return any(
            name not in self.verdicts or self.verdicts[name].exit_code == Exit.NOT_MEASURED
            for name in self.doubts
        )

    @property
    def alarms(self) -> list[str]:
        """The metrics in doubt that are over their thresholds by half of their intervals' reach."""
        return [
            name
            for name, finding in self.verdicts.items()
            if finding.verdict == "inconclusive" and finding.interval and finding.ratio
            if (finding.interval[0] + finding.ratio) / 2 > 1 + self.rules[name].threshold
        ]

    def can_continue_with(self, bout: Bout) -> bool:
        """Whether a stored bout has the next seed, and says something of the builds."""
        is_spared = self.planned.spares_base and not bout.base_problem
        sides = [bout.head] if is_spared else [bout.base, bout.head]
        return (
            not self.has_failed
            and bout.head.case == self.planned.reseeded(len(self.bouts)).case
            and all(side.stands_under(self.planned.limits) for side in sides)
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
