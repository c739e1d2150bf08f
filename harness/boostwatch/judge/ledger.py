"""What earlier runs, verdicts and acceptances mean for a new run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from boostwatch.errors import Exit
from boostwatch.judge.history import Baseline, Point, find_baseline, summarise
from boostwatch.spec.cases import Case
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Record, Run

Key = tuple[str, str]
"""A case's id and a metric."""


class Ledger:
    def __init__(
        self,
        runs: Iterable[tuple[Run, Iterable[Record]]],
        judgements: Iterable[tuple[Judgement, Sequence[Finding]]],
    ) -> None:
        """Both are oldest first, and from one kind of machine."""
        self._records: defaultdict[str, list[tuple[Run, Record]]] = defaultdict(list)
        for run, records in runs:
            for record in records:
                self._records[record.case.id].append((run, record))
        self._accepted: dict[Key, tuple[Judgement, Finding]] = {}
        self.standing: dict[Key, tuple[Judgement, Finding]] = {}
        """The findings that failed the gate last time, and have not been accepted."""
        for judgement, findings in judgements:
            for finding in findings:
                key = finding.case, finding.metric
                if judgement.accepted_because:
                    self._accepted[key] = judgement, finding
                if finding.exit_code == Exit.FAILED and not judgement.accepted_because:
                    self.standing[key] = judgement, finding
                else:
                    self.standing.pop(key, None)

    def baseline(self, case: Case, metric: str, rule: Rule, host: str) -> Baseline | None:
        points = [
            Point(run, record.metrics[metric].value)
            for run, record in self._since_acceptance(case.id, metric)
            if metric in record.metrics and not (record.disturbances and rule.feels_neighbours)
        ]
        standing = self.standing.get((case.id, metric))
        for point in points:
            # A standing regression keeps its baseline, whatever has been measured since.
            if standing and point.run.id == standing[1].baseline:
                same = [p for p in points if p.run.build.identity == point.run.build.identity]
                here = [p for p in same if p.run.machine.host == host]
                return summarise([here or same], rule, host, point.run)
        return find_baseline(points, rule, host) if points else None

    def passed_on(self, case_id: str) -> Run | None:
        """The last run that measured the case, unless its loss has been accepted."""
        passed = [run for run, r in self._since_acceptance(case_id, OUTCOME) if not r.problem]
        return passed[-1] if passed else None

    def excuse(self, record: Record) -> str | None:
        """Why this failure was accepted. It lapses once the case has passed again."""
        judgement, finding = self._accepted.get((record.case.id, OUTCOME), (None, None))
        is_same = finding and finding.outcome == record.outcome
        if judgement and is_same and not self.passed_on(record.case.id):
            return judgement.accepted_because
        return None

    def vanished(self, suite: str, cases: Sequence[Case]) -> Iterator[tuple[Case, Run]]:
        """Cases that the suite once measured. One that was only renamed or changed is not gone."""
        present = {part for case in cases for part in (case.label, case.id.rpartition("@")[2])}
        last: dict[str, tuple[Case, Run]] = {}
        for run, record in sorted(
            (pair for pairs in self._records.values() for pair in pairs), key=lambda p: p[0].started
        ):
            if run.suite == suite and not record.problem:
                last[record.case.label] = record.case, run
        for label, (case, run) in last.items():
            is_there = label in present or case.id.rpartition("@")[2] in present
            if not is_there and self.passed_on(case.id):
                yield case, run

    def _since_acceptance(self, case_id: str, metric: str) -> list[tuple[Run, Record]]:
        pairs = self._records.get(case_id, [])
        if accepted := self._accepted.get((case_id, metric)):
            judgement = accepted[0]
            return [
                p for p in pairs if p[0].id == judgement.run or p[0].started > judgement.measured
            ]
        return pairs
