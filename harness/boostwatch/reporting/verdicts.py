"""Findings and verdicts on the terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from boostwatch.errors import Exit
from boostwatch.matches import Match
from boostwatch.reporting.console import say
from boostwatch.reporting.model import VERDICTS, is_news
from boostwatch.reporting.tables import Cells, print_cases
from boostwatch.reporting.terminal import print_problem
from boostwatch.spec.cases import Case, label_in
from boostwatch.spec.findings import OUTCOME, Culprit, Finding
from boostwatch.spec.metrics import RULES
from boostwatch.units import format_change

_RULES = RULES["cuda"]
_MOST_UNTIMED_ROWS = 20
_MARKS = {
    "regressed": ("!", "bold red"),
    "inconclusive": ("?", "yellow"),
    "improved": ("*", "green"),
    "unchanged": (" ", ""),
}
_COLUMNS = {
    "matrix_time": "matrix",
    "train_time": "train",
    "predict_time": "predict",
    "host_peak": "host",
    "device_peak": "GPU",
    "loss": "loss",
    "capacity_row_bytes": "bytes/row",
}
_COLOURS = {Exit.PASSED: "green", Exit.FAILED: "red", Exit.BAD_INPUT: "red"}


def print_comparison(console: Console, matches: Sequence[Match]) -> None:
    judged = [match for match in matches if match.verdicts and not match.bouts[-1].head.problem]
    untimed = [match for match in judged if not match.planned.is_timed]
    if len(untimed) > _MOST_UNTIMED_ROWS:
        say(console, f"The loss of {len(untimed)} untimed cases was judged; its changes follow")
        judged = [match for match in judged if match.planned.is_timed]
    shown = [name for name in _COLUMNS if any(name in match.verdicts for match in judged)]
    rows: list[tuple[Case, Cells]] = [
        (m.planned.case, [*(_change_cell(m.verdicts.get(n)) for n in shown), str(len(m.bouts))])
        for m in judged
    ]
    if rows:
        print_cases(console, [*(_COLUMNS[name] for name in shown), "bouts"], rows)
        say(console, "! regressed  * improved  ? inconclusive", "dim")
    for match in matches:
        last = match.bouts[-1]
        if last.base.problem and last.head.problem and last.head.problem.blame == "nobody":
            print_problem(console, last.head)
        for why in {w for b in match.bouts for w in (*b.base.disturbances, *b.head.disturbances)}:
            say(console, f"{match.planned.case.label}: doubtful: {why}", "yellow")


def print_findings(
    console: Console, findings: Sequence[Finding], notes: Sequence[str] = ()
) -> None:
    """The worst first. An unchanged metric has no line, nor has a phase's lower peak."""
    order = list(_MARKS)
    for finding in sorted(findings, key=lambda f: (order.index(f.verdict), -(f.ratio or 1e99))):
        label = label_in(finding.case)
        style = "bold red" if finding.exit_code == Exit.FAILED else _MARKS[finding.verdict][1]
        if finding.metric == OUTCOME:
            say(console, f"{label}: {finding.reason}", style)
        elif is_news(finding):
            subject = f"{label}: {finding.metric} {finding.verdict}"
            if finding.ratio is not None and _RULES[finding.metric].group in ("time", "loss"):
                subject += f" {format_change(finding.ratio - 1)}"
            say(console, f"{subject}: {finding.reason}", style)
        if finding.first_bad:
            say(console, f"First bad for {label} {finding.metric}: {finding.first_bad}", "bold")
    for note in notes:
        say(console, note)


def print_verdict(console: Console, code: Exit, findings: Sequence[Finding], detail: str) -> None:
    counts = Counter(f.verdict for f in findings if f.metric != OUTCOME and is_news(f))
    changes = "".join(f"{count} {verdict}; " for verdict, count in counts.items())
    say(console, f"{VERDICTS[code]}: {changes}{detail}", f"bold {_COLOURS.get(code, 'yellow')}")


def print_culprits(console: Console, culprits: Sequence[Culprit], code: Exit) -> None:
    for culprit in culprits:
        doubt = (
            f", or one of the untested {', '.join(culprit.untested)}" if culprit.untested else ""
        )
        subject = f"{label_in(culprit.case)} {culprit.metric}"
        say(console, f"First bad for {subject}: {culprit.first_bad}{doubt}", "bold")
    if not culprits:
        why = {
            Exit.PASSED: "no regression was found between GOOD and BAD",
            Exit.FAILED: "what fails is not what --metric asks for, or fails on GOOD too",
            Exit.INTERRUPTED: "the command was interrupted",
        }.get(code, "the comparison of GOOD and BAD is incomplete")
        say(console, f"Nothing was bisected: {why}.")


def _change_cell(finding: Finding | None) -> Text:
    if finding is None or finding.ratio is None:
        return Text()
    mark, style = _MARKS[finding.verdict]
    return Text(f" {mark.strip()}{format_change(finding.ratio - 1)}", style)
