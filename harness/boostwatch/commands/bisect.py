"""boostwatch bisect"""

import contextlib
from typing import TextIO

from boostwatch.bisecting import Search, narrow
from boostwatch.builds.between import builds_between, name_of
from boostwatch.commands.calling import (
    Completed,
    Place,
    Places,
    SuiteOrBench,
    Words,
    texts,
    unless_interrupted,
)
from boostwatch.commands.compare import Contest
from boostwatch.commands.shared import Frame, build_named
from boostwatch.errors import Exit
from boostwatch.judge.intervals import LOOKS
from boostwatch.reporting import verdicts
from boostwatch.spec.findings import OUTCOME, Culprit
from boostwatch.spec.metrics import choose_metrics


def bisect(
    good: Place,
    bad: Place,
    *,
    suite: SuiteOrBench = "default",
    only: Words = None,
    metrics: Words = None,
    results: Place = "results",
    budget: float | None = None,
    reports: Places = None,
    summary: TextIO | None = None,
) -> Completed:
    """Names the first bad release or commit, as `first_bad` in the document."""
    frame, metrics = Frame(suite, only, results, reports, summary, budget), texts(metrics)
    wanted, first, last = choose_metrics(metrics), build_named(good), build_named(bad)
    builds = [*builds_between(first, last), last]
    contest, searches = Contest(frame), list[Search]()
    with frame.measuring(contest.matches), contextlib.ExitStack() as stack:
        comparer = contest.open(stack, first, last)
        for match in contest.matches:
            match.rules = {name: rule for name, rule in match.rules.items() if name in wanted}
            match.least_bouts = LOOKS[0] if match.planned.is_timed else 1
        comparer.recall(contest.matches)
        comparer.play(contest.matches)
        comparer.head.close()
        if OUTCOME not in wanted and not any(match.evidence for match in contest.matches):
            frame.context.listener.say(f"No case has measured {', '.join(metrics)} on both builds")
            frame.codes.append(Exit.NOT_MEASURED)
        searches += (
            Search(finding, match, first_bad=len(builds) - 1)
            for match in contest.matches
            for finding in comparer.findings(match)
            if finding.verdict == "regressed" and finding.metric in wanted
        )
        narrow(frame.context, comparer.base, builds, searches)
    names = [name_of(build, first) for build in builds]
    culprits = [
        Culprit(
            s.finding.case,
            s.finding.metric,
            names[s.first_bad],
            names[s.last_good + 1 : s.first_bad],
        )
        for s in sorted(searches, key=lambda search: search.first_bad)
    ]
    code, report = contest.report(culprits)
    verdicts.print_culprits(frame.console, culprits, code)
    first_bad = culprits[0].first_bad if culprits else None
    return unless_interrupted(code, report | {"first_bad": first_bad, "culprits": culprits})
