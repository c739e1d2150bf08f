"""boostwatch accept"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

import msgspec

from boostwatch.commands.calling import (
    Completed,
    Place,
    SuiteOrBench,
    Words,
    text_of,
    texts,
)
from boostwatch.errors import BadInputError, Exit
from boostwatch.judge.ledger import open_streaks
from boostwatch.reporting.console import make_console, say, tell
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.metrics import choose_metrics
from boostwatch.spec.patterns import select
from boostwatch.spec.suite import file_of_bench
from boostwatch.store import Store


def accept(
    suite: SuiteOrBench | None = None,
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
    if isinstance(suite, Mapping):
        suite = file_of_bench(suite)
    name, console = None if suite is None else Path(text_of(suite)).stem, make_console(summary)
    wanted = choose_metrics(texts(metrics))
    store = Store(Path(results), lambda message: tell(message, "yellow"))
    streaks = open_streaks(list(store.read(Judgement, Finding, lambda _: True)))
    standing = [
        (judgement, finding)
        for *_, (judgement, finding) in streaks
        if finding.metric in wanted and name in (None, judgement.suite)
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
    for finding in findings:
        say(console, f"Accepted {label_in(finding.case)} {finding.metric}: {finding.reason}")
    return Completed(Exit.PASSED, {"cases": [], "findings": findings})
