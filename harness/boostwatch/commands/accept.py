"""boostwatch accept"""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import msgspec

from boostwatch.commands.calling import (
    Completed,
    Place,
    Words,
    texts,
)
from boostwatch.errors import BadInputError, Exit
from boostwatch.judge.ledger import open_streaks
from boostwatch.reporting.console import make_console, say, tell
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.metrics import choose_metrics
from boostwatch.spec.patterns import select
from boostwatch.store import Store


def accept(
    suite: Place | None = None,
    *,
    reason: str,
    only: Words = None,
    metrics: Words = None,
    results: Place = "results",
    summary: TextIO | None = None,
) -> Completed:
    """Makes the open regressions the new baseline. It works on any machine that has the results."""
    if not reason.strip():
        raise BadInputError("--reason cannot be empty: say why the change is accepted")
    wanted = choose_metrics(texts(metrics))
    store = Store(Path(results), lambda message: tell(message, "yellow"))
    streaks = open_streaks(list(store.read(Judgement, Finding, lambda _: True)))
    standing = [
        (judgement, finding)
        for *_, (judgement, finding) in streaks
        if finding.metric in wanted and (suite is None or judgement.suite == Path(suite).stem)
    ]
    if not standing:
        raise BadInputError(f"{results} has no such regression to accept")
    labels = select([label_in(finding.case) for _, finding in standing], texts(only), "--only")
    accepted: defaultdict[Judgement, list[Finding]] = defaultdict(list)
    for judgement, finding in standing:
        if label_in(finding.case) in labels:
            accepted[judgement].append(finding)
    for judgement, findings in accepted.items():
        header = msgspec.structs.replace(
            judgement, started=datetime.now(UTC), accepted_because=reason
        )
        store.save(header, findings)
    findings = [finding for findings in accepted.values() for finding in findings]
    console = make_console(summary)
    for finding in findings:
        say(console, f"Accepted {label_in(finding.case)} {finding.metric}: {finding.reason}")
    return Completed(Exit.PASSED, {"cases": [], "findings": findings})
