"""What earlier runs, verdicts and acceptances mean for a new run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from boostwatch.errors import Exit
from boostwatch.judge.history import Baseline, Point, find_baseline, summarise
from boostwatch.spec.cases import Case, work_in
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Build, Record, Run

Key = tuple[str, str]
"""A case's id and a metric."""


def forerunners(build: Build, runs: Sequence[Run]) -> set[str]:
    """The ids of the runs that `build` answers to: not later releases that were tried after it."""
    first = next((n for n, run in enumerate(runs) if run.build.identity == build.identity), None)
    return {
        run.id
        for number, run in enumerate(runs)
        if first is None or number < first or run.build.release <= build.release
    }


class Ledger:
    """History follows a case's work, so it survives a new name."""

    def __init__(
        self,
        runs: Iterable[tuple[Run, Iterable[Record]]],
        judgements: Iterable[tuple[Judgement, Sequence[Finding]]],
    ) -> None:
        """Both are oldest first, and from one kind of machine."""
        self._records: defaultdict[str, list[tuple[Run, Record]]] = defaultdict(list)
        for run, records in runs:
            for record in records:
                self._records[work_in(record.case.id)].append((run, record))
        self._accepted: dict[tuple[str, str], tuple[Judgement, Finding]] = {}
        self._rejected: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """By run and work, the metrics that failed the gate."""
        self.standing: dict[Key, tuple[Judgement, Finding]] = {}
        """The findings that failed the gate last time, and have not been accepted."""
        for judgement, findings in judgements:
            for finding in findings:
                key, work = (finding.case, finding.metric), work_in(finding.case)
                self.standing.pop(key, None)
                if judgement.accepted_because:
                    self._accepted[work, finding.metric] = judgement, finding
                    self._rejected[judgement.run, work].discard(finding.metric)
                elif finding.exit_code == Exit.FAILED:
                    self.standing[key] = judgement, finding
                    self._rejected[judgement.run, work].add(finding.metric)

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
        # A build that bought its speed with accuracy must not make its own revert a regression.
        sound = [p for p in points if not self._rejected.get((p.run.id, work_in(case.id)))]
        return find_baseline(sound or points, rule, host) if points else None

    def passed_on(self, case_id: str) -> Run | None:
        """The last run that measured the case, unless its loss has been accepted."""
        passed = [run for run, r in self._since_acceptance(case_id, OUTCOME) if not r.problem]
        return passed[-1] if passed else None

    def excuse(self, record: Record) -> str | None:
        """Why this failure was accepted. It lapses once the case has passed again."""
        judgement, finding = self._accepted.get((work_in(record.case.id), OUTCOME), (None, None))
        is_same = finding and finding.outcome == record.outcome
        if judgement and is_same and not self.passed_on(record.case.id):
            return judgement.accepted_because
        return None

    def vanished(self, run: Run, cases: Sequence[Case]) -> Iterator[tuple[Case, Run]]:
        """Cases that the suite once measured. One that was only renamed or changed is not gone.

        One that a build of the same source has moved from the GPU to the CPU is.
        """
        works, present = {work_in(case.id) for case in cases}, {c.label: c for c in cases}
        last: dict[tuple[str, str], tuple[Case, Run]] = {}
        for past, record in sorted(
            (pair for pairs in self._records.values() for pair in pairs), key=lambda p: p[0].started
        ):
            if past.suite == run.suite and not record.problem:
                last[record.case.label, record.case.work.device] = record.case, past
        for (label, device), (case, past) in last.items():
            is_gone = label not in present and not run.only
            has_lost_gpu = (
                label in present
                and device == "cuda"
                and present[label].work.device == "cpu"
                and not run.build.cuda
                and run.build.source == past.build.source
            )
            if (
                (is_gone or has_lost_gpu)
                and work_in(case.id) not in works
                and self.passed_on(case.id)
            ):
                yield case, past

    def _since_acceptance(self, case_id: str, metric: str) -> list[tuple[Run, Record]]:
        """Builds from before an acceptance stay out of it, even if they are run again."""
        pairs = self._records.get(work_in(case_id), [])
        if (accepted := self._accepted.get((work_in(case_id), metric))) is None:
            return pairs
        judgement = accepted[0]
        earlier = {run.build.identity for run, _ in pairs if run.started < judgement.measured}
        earlier -= {run.build.identity for run, _ in pairs if run.id == judgement.run}
        return [
            (run, record)
            for run, record in pairs
            if run.id == judgement.run
            or (
                run.started > judgement.measured
                and (metric == OUTCOME or run.build.identity not in earlier)
            )
        ]
