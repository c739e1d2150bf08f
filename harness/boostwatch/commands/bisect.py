"""boostwatch bisect"""

import contextlib
from typing import TextIO

from boostwatch.bisecting import Search, narrow
from boostwatch.builds.between import builds_between, name_of
from boostwatch.builds.specs import BuildSpec
from boostwatch.commands.calling import (
    Completed,
    Place,
    Places,
    SuiteOrBench,
    Words,
    texts,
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
    contest, builds, searches = Contest(frame), list[BuildSpec](), list[Search]()
    with frame:
        with frame.working(), frame.measuring(contest.matches), contextlib.ExitStack() as stack:
            builds += [*builds_between(first, last), last]
            comparer = contest.open(stack, first, last)
            for match in contest.matches:
                match.rules = {name: rule for name, rule in match.rules.items() if name in wanted}
                match.least_bouts = LOOKS[0] if match.planned.is_timed else 1
            comparer.recall(contest.matches)
            comparer.play(contest.matches)
            comparer.head.close()
            if OUTCOME not in wanted and not any(match.evidence for match in contest.matches):
                frame.context.listener.say(
                    f"No case has measured {', '.join(metrics)} on both builds"
                )
                frame.codes.append(Exit.NOT_MEASURED)
            searches += (
                Search(finding, match, first_bad=len(builds) - 1)
                for match in contest.matches
                for finding in comparer.findings(match)
                if finding.verdict == "regressed" and finding.metric in wanted
            )
            narrow(frame.context, comparer.base, builds, searches)
        return _conclude(frame, contest, [name_of(build, first) for build in builds], searches)


def _conclude(
    frame: Frame, contest: Contest, names: list[str], searches: list[Search]
) -> Completed:
    searches = sorted(searches, key=lambda search: search.first_bad)
    culprits = [
        Culprit(
            s.finding.case,
            s.finding.metric,
            names[s.first_bad],
            names[s.last_good + 1 : s.first_bad],
        )
        for s in searches
    ]
    # A search that was cut short knows only the first bad build of those that it has tried.
    found = [culprit for culprit, s in zip(culprits, searches, strict=True) if not s.candidates]
    code, report = contest.report(found)
    verdicts.print_culprits(frame.console, culprits, code)
    first_bad = found[0].first_bad if found and found == culprits else None
    return frame.completed(code, report | {"first_bad": first_bad, "culprits": culprits})
