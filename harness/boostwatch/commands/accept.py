"""boostwatch accept"""

import contextlib
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from boostwatch.errors import BadInputError, Exit
from boostwatch.judge.ledger import open_streaks
from boostwatch.reporting.console import make_console, say
from boostwatch.reporting.document import print_document
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.metrics import choose_metrics
from boostwatch.spec.patterns import select
from boostwatch.store import Store


def accept(
    suite: str | None,
    reason: str,
    only: list[str],
    metrics: list[str],
    results: Path,
    as_json: bool,
) -> Exit:
    """Runs nothing, so it works on any machine that has the results."""
    if not reason.strip():
        raise BadInputError("--reason cannot be empty: say why the change is accepted")
    wanted, errors = choose_metrics(metrics), make_console(stderr=True)
    store = Store(results, lambda message: say(errors, message, "yellow"))
    streaks = open_streaks(list(store.read(Judgement, Finding, lambda _: True)))
    standing = [
        (judgement, finding)
        for *_, (judgement, finding) in streaks
        if finding.metric in wanted and (suite is None or judgement.suite == Path(suite).stem)
    ]
    if not standing:
        raise BadInputError(f"{results} has no such regression to accept")
    labels = select([label_in(finding.case) for _, finding in standing], only, "--only")
    accepted: defaultdict[Judgement, list[Finding]] = defaultdict(list)
    for judgement, finding in standing:
        if label_in(finding.case) in labels:
            accepted[judgement].append(finding)
    for judgement, findings in accepted.items():
        header = msgspec.structs.replace(
            judgement, started=datetime.now(UTC), accepted_because=reason
        )
        with contextlib.closing(store.create(header)) as journal:
            journal.add(*findings)
    findings = [finding for findings in accepted.values() for finding in findings]
    console = errors if as_json else make_console()
    for finding in findings:
        say(console, f"Accepted {label_in(finding.case)} {finding.metric}: {finding.reason}")
    if as_json:
        print_document({"cases": [], "findings": findings})
    return Exit.PASSED
