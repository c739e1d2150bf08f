"""How long one comparison may go on with a case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from boostwatch.judge.intervals import LOOKS
from boostwatch.matches import Match
from boostwatch.planning import PlannedCase

LEAST_BUDGET, LONG_BUDGET = 120.0, 420.0
BUDGET_ROUNDS = 6, 12
"""Without a budget, the cases that one bout leaves open get up to so many times as long as it took
them: the first number in any event, and the second while the whole stays within LONG_BUDGET."""
GPU_BUDGET, GPU_OVERTIME = 480.0, 90.0
"""A GPU is dear, so untimed cases push the end past the first only for a case that would count as
not measured. Likely regressions get the second, once the other cases have stopped."""
_MOST_CHECKS_ON_BOTH = 200


def spared_among(cases: Sequence[PlannedCase]) -> set[str]:
    """The ids of GPU cases in which BASE could only show what HEAD has mended, if they are many."""
    checks = {
        planned.case.id
        for planned in cases
        if (work := planned.case.work).device == "cuda" and work.engine == "local"
        if not planned.rules
    }
    return checks if len(checks) > _MOST_CHECKS_ON_BOTH else set()


@dataclass
class Allowance:
    """Moments are on the monotonic clock."""

    started: float
    budget: float | None = None
    deadline: float = math.inf
    """Later comparisons have to end by it too."""
    spent_in_lanes: float = 0.0
    _default_end: float | None = None
    _gpu_end: float = math.inf
    _all_judged: float = math.inf

    def patience_for(self, match: Match) -> float:
        """With less time left, shorter bouts let every case have enough of them for a verdict."""
        if "train_time" in match.alarms:
            return 1
        return 1 - self.spent_in_lanes / (self.budget or GPU_BUDGET)

    def left_for(self, match: Match, pending: Sequence[Match], now: float) -> float | None:
        """In seconds. Without a budget, that is unknown until every case has had a bout."""
        if self.budget:
            return min(self.started + self.budget, self.deadline) - now
        if not match.bouts:
            return None
        longest = self.started + LONG_BUDGET
        if self._default_end is None:
            first_round = sum(other.seconds for other in pending)
            fewest, most = (now + (rounds - 1) * first_round for rounds in BUDGET_ROUNDS)
            self._default_end = max(now - first_round + LEAST_BUDGET, fewest, min(most, longest))
            if any(other.planned.case.work.device == "cuda" for other in pending):
                self._gpu_end = self.started + max(GPU_BUDGET, BUDGET_ROUNDS[0] * first_round)
        end = self._default_end
        if all(len(other.bouts) >= LOOKS[0] for other in pending):
            self._all_judged = min(self._all_judged, now)
        if not match.is_unmeasured:
            overtime = max(self._gpu_end, self._all_judged) + GPU_OVERTIME
            end = min(end, overtime if match.alarms else self._gpu_end)
        # On a noisy machine, a likely slowdown must not pass for want of more bouts.
        if match.looks_slower:
            end = max(end, min(longest, (self.started + self.deadline) / 2))
        return min(end, self.deadline) - now
