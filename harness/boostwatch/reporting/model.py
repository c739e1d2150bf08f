"""What a report says, whatever its format."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from boostwatch.errors import Exit
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import OUTCOME, Finding
from boostwatch.spec.metrics import RULES
from boostwatch.spec.records import Build, Machine, Record
from boostwatch.units import format_change, format_count, format_metric

VERDICTS = {
    Exit.PASSED: "Passed",
    Exit.FAILED: "Failed",
    Exit.BAD_INPUT: "Bad input",
    Exit.NOT_MEASURED: "Could not measure",
    Exit.INTERRUPTED: "Interrupted",
}
CUT, UNFINISHED, VANISHED = "cut", "unfinished", "vanished"
"""The outcomes of cases that have no record."""

_HEADLINE_METRICS = (
    *("etl_time", "matrix_time", "train_time", "predict_time"),
    *("host_peak", "device_peak", "loss"),
    *("capacity", "capacity_row_bytes"),
)
_VERDICT_ORDER = ("regressed", "inconclusive", "improved", "unchanged")
_PHASE_PEAKS = {name for name, rule in RULES["cuda"].items() if rule.whole}


def is_news(finding: Finding) -> bool:
    """An unchanged metric is none, nor is a phase's lower peak."""
    is_lower_part = finding.verdict == "improved" and finding.metric in _PHASE_PEAKS
    return finding.metric == OUTCOME or not (finding.verdict == "unchanged" or is_lower_part)


@dataclass(frozen=True)
class Item:
    """A finding, with the command that shows it again."""

    finding: Finding
    build: Build
    command: str

    @property
    def label(self) -> str:
        return label_in(self.finding.case)

    @property
    def verdict(self) -> str:
        is_accepted = self.finding.verdict == "regressed" and not self.finding.exit_code
        return "accepted" if is_accepted else self.finding.verdict

    @property
    def summary(self) -> str:
        """It holds none of the user's text."""
        finding = self.finding
        if finding.metric == OUTCOME:
            is_broken = finding.outcome and finding.exit_code
            return str(finding.outcome) if is_broken else f"{OUTCOME} {self.verdict}"
        words = f"{finding.metric} {self.verdict}"
        rule = RULES["cuda"].get(finding.metric)
        if rule and finding.base is not None and rule.unit(finding.base) > finding.base:
            return words  # the ratio is of the metric's floor; the reason has the amounts
        if finding.ratio is not None:
            words += f" {format_change(finding.ratio - 1)}"
        if finding.interval:
            low, high = (format_change(end - 1) for end in finding.interval)
            words += f" (interval {low} to {high})"
        return words

    @property
    def is_news(self) -> bool:
        return is_news(self.finding)

    @property
    def rank(self) -> tuple[float, ...]:
        """The worst has the lowest."""
        finding = self.finding
        return (
            finding.exit_code or math.inf,
            _VERDICT_ORDER.index(finding.verdict),
            finding.metric != OUTCOME,
            finding.metric in _PHASE_PEAKS,
            (finding.ratio or 0) * (1 if finding.verdict == "improved" else -1),
        )


@dataclass(frozen=True)
class Entry:
    """One case on one build that is judged."""

    id: str
    build: Build
    outcome: str
    items: list[Item]
    """The worst first."""
    record: Record | None = None
    before: Record | None = None
    """In a comparison, the base's."""

    @property
    def label(self) -> str:
        return label_in(self.id)

    @property
    def code(self) -> Exit:
        return self.items[0].finding.exit_code if self.items else Exit.PASSED

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return {item.finding.metric: item.finding for item in self.items}

    def verdict(self, name: str) -> str:
        return next((item.verdict for item in self.items if item.finding.metric == name), "")

    def figure(self, name: str) -> str:
        """A metric's value, and its change if it was judged."""
        if not (self.record and name in self.record.metrics):
            return ""
        value, finding = self.record.metrics[name].value, self.findings.get(name)
        change = f" ({format_change(finding.ratio - 1)})" if finding and finding.ratio else ""
        return format_metric(name, value) + change


@dataclass(frozen=True)
class Report:
    code: Exit
    suite: str
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    builds: list[Build] = field(default_factory=list)
    base: Build | None = None
    machines: list[Machine] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What went wrong that no finding tells of, such as a missing shard."""
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return VERDICTS[self.code]

    @property
    def subject(self) -> str:
        against = f" against {self.base.name}" if self.base else ""
        return ", ".join(build.name for build in self.builds) + against

    @property
    def tally(self) -> str:
        """It holds none of the user's text."""
        outcomes = Counter(entry.outcome for entry in self.entries)
        verdicts = Counter(i.verdict for i in self.news if i.finding.metric != OUTCOME)
        changes = [f"{format_count(n, 'metric')} {verdict}" for verdict, n in verdicts.items()]
        cases = ", ".join(f"{n:,} {outcome}" for outcome, n in outcomes.most_common())
        whole = f"{format_count(len(self.entries), 'case')} ({cases})" if cases else "nothing ran"
        return ", ".join([*changes, whole])

    @cached_property
    def news(self) -> list[Item]:
        """The worst first."""
        items = (item for entry in self.entries for item in entry.items if item.is_news)
        return sorted(items, key=lambda item: item.rank)

    @property
    def cut(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.outcome == CUT]

    @property
    def worst_first(self) -> list[Entry]:
        return sorted(self.entries, key=lambda e: e.items[0].rank if e.code else (math.inf,))

    @cached_property
    def metrics(self) -> list[str]:
        """Those that a table of cases has room for."""
        measured = {name for e in self.entries if e.record for name in e.record.metrics}
        return [name for name in _HEADLINE_METRICS if name in measured]


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
