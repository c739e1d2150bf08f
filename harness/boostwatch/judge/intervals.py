"""An interval for a change that stays valid however long sampling goes on."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

LOOKS = (4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128, 180, 256)
"""The numbers of bouts after which a verdict may be reached. The budget's end is one more look."""
FALSE_ALARM_RATE = 0.01
MISS_RATE = 0.05
_TRIMMED = 0.2


class Interval(NamedTuple):
    estimate: float
    error: float
    freedom: int

    def reach(self, chance: float) -> float:
        """How far the truth may be on one side, wrong with `chance` over all looks together."""
        return self.error * _quantile(self.freedom, chance / (len(LOOKS) + 1))


def trimmed_interval(changes: Sequence[float]) -> Interval:
    """Tukey and McLaughlin's trimmed mean, so that a few disturbed bouts do not blur the rest."""
    # One fewer than the share, as a few bouts have no degrees of freedom to spare.
    ordered, cut = sorted(changes), max(int(len(changes) * _TRIMMED) - 1, 0)
    kept = ordered[cut : len(ordered) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = statistics.fmean(winsorized)
    squares = math.fsum((change - centre) ** 2 for change in winsorized)
    error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Interval(statistics.fmean(kept), error, len(kept) - 1)


@cache
def _quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
