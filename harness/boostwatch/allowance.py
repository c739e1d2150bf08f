"""How long one comparison may go on with a case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from boostwatch.matches import Match

LEAST_BUDGET, LONG_BUDGET = 120.0, 420.0
BUDGET_ROUNDS = 6, 12
"""Without a budget, the cases that one bout leaves open get up to so many times as long as it took
them: the first number in any event, and the second while the whole stays within LONG_BUDGET."""
GPU_BUDGET = 540.0
"""A GPU is dear, so untimed cases push the end past this only for a case's fewest rounds, and for
a likely regression."""


@dataclass
class Allowance:
    """Moments are on the monotonic clock."""

    started: float
    budget: float | None = None
    deadline: float = math.inf
    """Later comparisons have to end by it too."""
    _default_end: float | None = None
    _gpu_end: float = math.inf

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
        end, worse = self._default_end, match.looks_worse
        if len(match.bouts) >= BUDGET_ROUNDS[0] and not worse:
            end = min(end, self._gpu_end)
        # On a noisy machine, a likely slowdown must not pass for want of more bouts.
        if "time" in worse:
            end = max(end, min(longest, (self.started + self.deadline) / 2))
        return min(end, self.deadline) - now
