"""The stored runs as reports see them: shards joined, and findings as they now stand."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from msgspec import structs

from boostwatch.errors import Exit
from boostwatch.judge.outcomes import combined, exit_code
from boostwatch.reporting.gathering import report_of_runs
from boostwatch.reporting.model import Report
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.records import Run
from boostwatch.store import Store, StoredRun
from boostwatch.units import format_count

NIGHT = timedelta(hours=12)
"""Shards that start further apart than this are of different runs."""


@dataclass(frozen=True)
class Night:
    """One run, which may have come in shards. It is known without reading a record."""

    shards: list[Run]
    """The latest first."""
    findings: dict[str, list[Finding]]
    """By the id of the shard."""
    is_judged: bool

    @property
    def run(self) -> Run:
        return self.shards[0]

    @property
    def all_findings(self) -> list[Finding]:
        return [finding for findings in self.findings.values() for finding in findings]

    @property
    def missing(self) -> list[str]:
        count, present = self.run.shard[1], {run.shard[0] for run in self.shards}
        return [f"Shard {n}/{count} is missing." for n in range(1, count + 1) if n not in present]

    @property
    def least_code(self) -> Exit:
        """Only the records tell whether it was also unfinished, or measured nothing."""
        gap = Exit.NOT_MEASURED if self.missing or not self.is_judged else Exit.PASSED
        return combined([gap, *(finding.exit_code for finding in self.all_findings)])


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs = read_headers(store)
        self._judgements = defaultdict(list)
        for judgement, findings in store.read(Judgement, Finding, lambda _: True):
            self._judgements[judgement.run].append((judgement, findings))
        self.nights = [self._night(shards) for shards in _joined(list(self._runs.values()))]
        """The newest first."""

    def records(self, nights: Sequence[Night]) -> list[list[StoredRun]]:
        """For each night, its shards in order."""
        ids = {run.id for night in nights for run in night.shards}
        stored = {past.run.id: past for past in self._store.runs(lambda run: run.id in ids)}
        return [
            [stored[run.id] for run in sorted(night.shards, key=lambda run: run.shard)]
            for night in nights
        ]

    def report(self, night: Night, shards: Sequence[StoredRun]) -> Report:
        gaps = night.missing
        if left := sum(len({*s.run.planned} - {*s.records, *s.run.cut}) for s in shards):
            gaps.append(f"The run is unfinished: {format_count(left, 'case')} left for --resume.")
        elif not night.is_judged:
            gaps.append(
                "The run was stopped before its verdict, or has lost it: repeat with --resume."
            )
        if night is self.nights[0]:
            later = sorted(self._store.headless_since(night.run))
            gaps += [f"A later file cannot be read: restore or delete {path}." for path in later]
        records = (record for shard in shards for record in shard.in_order())
        gap = Exit.NOT_MEASURED if gaps else Exit.PASSED
        code = combined([gap, exit_code(night.all_findings, records)])
        results = [(shard, night.findings[shard.run.id]) for shard in shards]
        return report_of_runs(code, results, self._runs, self._store.folder, gaps)

    def _night(self, shards: list[Run]) -> Night:
        # Every shard finds a case that has vanished, but only one of those is accepted.
        standing: dict[tuple[str, str], tuple[str, Finding]] = {}
        judged = [(run, *pair) for run in shards for pair in self._judgements[run.id]]
        for run, judgement, findings in sorted(judged, key=lambda triple: triple[1].started):
            for finding in findings:
                # A resumed run is judged anew, and withdraws only its regressions by name.
                if judgement.measured < run.started and finding.exit_code != Exit.FAILED:
                    continue
                if why := judgement.accepted_because:
                    reason = f"accepted ({why}): {finding.reason}"
                    finding = structs.replace(finding, reason=reason, exit_code=Exit.PASSED)
                standing[finding.case, finding.metric] = run.id, finding
        by_run = {run.id: [f for key, f in standing.values() if key == run.id] for run in shards}
        done = {run.id for run, judgement, _ in judged if judgement.measured == run.started}
        done -= {run.id for run, judgement, findings in judged if len(findings) < judgement.count}
        return Night(shards, by_run, all(r.id in done for r in shards if r.awaits_judgement))


def read_headers(store: Store) -> dict[str, Run]:
    """By id. No record is read."""
    return {run.id: run for _, run in store.files(Run, lambda _: True)}


def _joined(runs: Sequence[Run]) -> list[list[Run]]:
    """A shard that was run again is joined with the others twice."""

    def key(run: Run) -> tuple[object, ...]:
        return run.suite, run.build.fingerprint, run.shard[1]

    runs = sorted(runs, key=lambda run: run.started, reverse=True)
    alike = defaultdict(list)
    for run in runs:
        if run.shard[1] > 1:
            alike[key(run)].append(run)
    nights, taken = [], set[str]()
    for run in runs:
        if run.id in taken:
            continue
        earliest, latest = run.started - NIGHT, run.started + NIGHT
        near = [other for other in alike[key(run)] if earliest < other.started < latest]
        shards = {run.shard[0]: run}
        for other in sorted(near, key=lambda other: other.id in taken):
            shards.setdefault(other.shard[0], other)
        taken.update(shard.id for shard in shards.values())
        nights.append(list(shards.values()))
    return nights
