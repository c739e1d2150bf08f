"""boostwatch nightly"""

import re
import time
from pathlib import Path
from typing import TextIO

from boostwatch.builds.specs import INSTALLED
from boostwatch.commands.calling import (
    Completed,
    Place,
    Places,
    SuiteOrBench,
    Words,
    check_number,
)
from boostwatch.commands.run import conclude
from boostwatch.commands.shared import Frame, build_named
from boostwatch.dashboard.site import check_destination, publish_site
from boostwatch.errors import BadInputError
from boostwatch.running import Runner
from boostwatch.tracing import Tracer

_MEASURED_BY, _CONFIRMED_BY = 0.6, 0.85
"""Shares of the time. Without the second, noisy suspects could leave none for bisecting."""


def nightly(
    suite: SuiteOrBench = "default",
    *,
    xgboost: Place | None = None,
    only: Words = None,
    results: Place = "results",
    html: Place = "html",
    minutes: float = 120,
    shard: str = "1/1",
    reports: Places = None,
    summary: TextIO | None = None,
) -> Completed:
    """Measures within a time budget, gates, traces each regression to a build, and publishes."""
    check_number("minutes", minutes, least=0)
    frame, html, seconds = Frame(suite, only, results, reports, summary), Path(html), minutes * 60
    spec, context, started = build_named(xgboost or INSTALLED), frame.context, time.monotonic()
    check_destination(html, frame.results)  # now, and not after hours of measuring
    context.deadline = started + seconds * _CONFIRMED_BY
    runner = Runner(context, shard=_parse_shard(shard), deadline=started + seconds * _MEASURED_BY)
    with frame:
        with frame.working():
            with frame.measuring(runner.results):
                runner.run(spec)
                context.deadline = started + seconds
                if any(finding.verdict == "regressed" for finding in runner.results[0].findings):
                    Tracer(context, runner.results[0]).trace(spec)
            with frame.measuring(runner.results):
                publish_site(frame.results, html, context.listener.say)
                context.listener.say(f"Dashboard: {html}")
        traced = (f.first_bad for result in runner.results for f in result.findings if f.first_bad)
        if first_bad := next(traced, None):
            frame.extra["first_bad"] = first_bad
        return conclude(frame, runner.results)


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise BadInputError(
            f"--shard cannot be {text!r}. Write I/N, such as 1/4, with I from 1 to N."
        )
    return int(found[1]), int(found[2])
