"""Finds the first build that has each of BAD's regressions."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import msgspec

from boostwatch.builds.specs import BuildSpec
from boostwatch.comparing import Comparer
from boostwatch.context import Context
from boostwatch.errors import BoostwatchError
from boostwatch.judge.outcomes import fail_alike
from boostwatch.matches import Match
from boostwatch.spec.findings import OUTCOME, Finding
from boostwatch.spec.records import Phase, Problem
from boostwatch.supervisor.measuring import Supervisor

_SHARE_OF_FAULT = 0.25
"""A build is bad once it has this much of a regression. Less is taken for another cause."""


@dataclass
class Search:
    """Positions count the builds after GOOD, of which BAD is the last."""

    finding: Finding
    match: Match
    first_bad: int
    last_good: int = -1
    untestable: set[int] = field(default_factory=set)

    @property
    def candidates(self) -> list[int]:
        return [p for p in range(self.last_good + 1, self.first_bad) if p not in self.untestable]

    @property
    def next_position(self) -> int:
        middle = (self.last_good + self.first_bad) / 2
        return min(self.candidates, key=lambda position: abs(position - middle))

    def learn(self, position: int, is_bad: bool | None) -> None:
        if is_bad is None:
            self.untestable.add(position)
        elif is_bad:
            self.first_bad = position
        else:
            self.last_good = position


def narrow(
    context: Context, good: Supervisor, builds: Sequence[BuildSpec], searches: Sequence[Search]
) -> None:
    """Each build that is made serves every search that still has it in range."""
    while unfinished := [search for search in searches if search.candidates]:
        if time.monotonic() >= context.deadline:
            return
        position = unfinished[0].next_position
        served = [search for search in unfinished if position in search.candidates]
        answers = _test(context, good, builds[position], served)
        if time.monotonic() >= context.deadline and None in answers:
            return  # the build was not untestable; there was no time to test it
        for search, is_bad in zip(served, answers, strict=True):
            search.learn(position, is_bad)
        words = {True: "bad", False: "good", None: "untestable"}
        context.listener.say(f"{builds[position].text}: {', '.join(words[a] for a in answers)}")


def _test(
    context: Context, good: Supervisor, spec: BuildSpec, searches: Sequence[Search]
) -> list[bool | None]:
    matches: dict[str, Match] = {}
    for search in searches:
        finding, planned = search.finding, search.match.planned
        match = matches.setdefault(finding.case, Match(planned, {}))
        if finding.metric != OUTCOME:
            size = ((finding.head or 0) - (finding.base or 0)) * _SHARE_OF_FAULT
            rule = planned.rules[finding.metric]
            match.rules[finding.metric] = msgspec.structs.replace(rule, least_change=size)
        else:
            # A failure may need a later seed, or come only now and then.
            match.least_bouts = max(len(search.match.bouts), search.match.least_bouts)
    try:
        supervising = context.supervising(spec)
    except BoostwatchError as error:
        context.listener.say(str(error))
        return [None] * len(searches)
    with supervising as candidate:
        comparer = Comparer(context, good, candidate)
        comparer.recall(list(matches.values()))
        comparer.play(list(matches.values()))
    return [_is_bad(search, matches[search.finding.case]) for search in searches]


def _is_bad(search: Search, match: Match) -> bool | None:
    """None where something else is wrong with the build, or the noise hides the answer."""
    last, ends, metric = match.bouts[-1], search.match.bouts[-1], search.finding.metric
    if metric == OUTCOME and (ends.base_problem or not last.base_problem):
        seen, sought, older = last.head.problem, ends.head.problem, ends.base_problem
        if seen is None or sought is None:
            return False
        if older and fail_alike(seen, older) and not _may_hide(seen, sought):
            return False
        return True if fail_alike(seen, sought) else None
    if match.has_failed or metric not in match.verdicts:
        return None
    verdict = match.verdicts[metric].verdict
    return None if verdict == "inconclusive" else verdict == "regressed"


def _may_hide(seen: Problem, sought: Problem) -> bool:
    """A build that is skipped lacks the feature, and so its fault."""
    if not (seen.phase and sought.phase):
        return seen.outcome != "skipped"
    return get_args(Phase).index(seen.phase) <= get_args(Phase).index(sought.phase)
