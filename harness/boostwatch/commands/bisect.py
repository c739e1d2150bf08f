"""boostwatch bisect"""

import contextlib

from boostwatch.bisecting import Search, narrow
from boostwatch.builds.between import builds_between, name_of
from boostwatch.builds.specs import parse_build
from boostwatch.commands.compare import Contest
from boostwatch.commands.shared import Frame
from boostwatch.errors import Exit
from boostwatch.judge.intervals import LOOKS
from boostwatch.reporting import document, verdicts
from boostwatch.spec.findings import OUTCOME, Culprit
from boostwatch.spec.metrics import choose_metrics


def bisect(frame: Frame, good_text: str, bad_text: str, metrics: list[str]) -> Exit:
    wanted = choose_metrics(metrics)
    good, bad = parse_build(good_text), parse_build(bad_text)
    builds = [*builds_between(good, bad), bad]
    contest, searches = Contest(frame), list[Search]()
    with frame.measuring(contest.matches), contextlib.ExitStack() as stack:
        comparer = contest.open(stack, good, bad)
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
    names = [name_of(build, good) for build in builds]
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
    if frame.as_json:
        first_bad = culprits[0].first_bad if culprits else None
        document.print_document(report | {"first_bad": first_bad, "culprits": culprits})
    return code
