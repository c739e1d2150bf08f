"""What earlier runs, verdicts and acceptances mean for a new run."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec import structs

from boostwatch.errors import Exit
from boostwatch.judge.history import Baseline, find_baseline, summarise
from boostwatch.judge.outcomes import describe
from boostwatch.judge.summary import PastCase, Summary
from boostwatch.judge.table import Rows, Table
from boostwatch.spec.cases import Case, work_in
from boostwatch.spec.causes import gist_of
from boostwatch.spec.findings import OUTCOME, Finding, Judgement
from boostwatch.spec.metrics import Rule
from boostwatch.spec.records import Build, Record, Run

Key = tuple[str, str]
"""A case's id and a metric."""
Judgements = Sequence[tuple[Judgement, Sequence[Finding]]]
"""Oldest first."""
Streak = list[tuple[Judgement, Finding]]
"""The findings with which one metric of one case has failed the gate in a row, oldest first."""


def open_streaks(judgements: Judgements) -> list[Streak]:
    """Those that have been neither mended nor accepted, on each kind of machine."""
    streaks: dict[tuple[object, ...], Streak] = {}
    for judgement, findings in judgements:
        kind = judgement.machine.kind
        for finding in findings:
            streak = streaks.pop(key := (kind, finding.case, finding.metric), [])
            if finding.exit_code == Exit.FAILED and not judgement.accepted_because:
                streaks[key] = [*streak, (judgement, finding)]
    return list(streaks.values())


def _last_judged_as(judgements: Judgements, suite: str, work: str, metric: str) -> list[str]:
    """The ids under which the suite last judged that metric of the work."""
    for judgement, findings in reversed(judgements):
        cases = [f.case for f in findings if f.metric == metric and work_in(f.case) == work]
        if cases and judgement.suite == suite:
            return cases
    return []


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
        runs: Sequence[tuple[Run, Summary]],
        judgements: Judgements,
        suite: str = "",
        cases: Collection[str] = (),
    ) -> None:
        """Oldest first, and from one kind of machine. `cases` are all of the suite's ids now."""
        self._table = Table(runs)
        self._accepted: dict[tuple[str, str], Judgement] = {}
        self._excuses: dict[tuple[str, str], tuple[Judgement, Finding]] = {}
        """The accepted failures, by work and gist."""
        failed: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self.streaks = {(s[0][1].case, s[0][1].metric): s for s in open_streaks(judgements)}
        self.former_ids: dict[Key, str] = {}
        """Of the renamed cases that have taken over a streak."""
        present, heirs = set(cases), {work_in(case): case for case in cases}
        for old, metric in [key for key in self.streaks if key[0] not in present]:
            new = heirs.get(work := work_in(old))
            if new and old in _last_judged_as(judgements, suite, work, metric):
                streak = self.streaks.pop((old, metric))
                self.streaks[new, metric] = [(j, structs.replace(f, case=new)) for j, f in streak]
                self.former_ids[new, metric] = old
        self.standing: dict[Key, Finding] = {key: s[-1][1] for key, s in self.streaks.items()}
        """The findings that failed the gate last time, and have not been accepted."""
        for judgement, findings in judgements:
            for finding in findings:
                work = work_in(finding.case)
                if judgement.accepted_because:
                    self._accepted[work, finding.metric] = judgement
                    if finding.metric == OUTCOME:
                        self._excuses[work, finding.gist] = judgement, finding
                    failed[judgement.run, work].discard(finding.metric)
                elif finding.exit_code == Exit.FAILED:
                    failed[judgement.run, work].add(finding.metric)
        self._rejected: defaultdict[str, set[str]] = defaultdict(set)
        """By work, the runs in which a metric failed the gate and has not been accepted."""
        for (run, work), metrics in failed.items():
            if metrics:
                self._rejected[work].add(run)

    def baseline(self, case: Case, metric: str, rule: Rule, host: str) -> Baseline | None:
        table, rows = self._table, self._usable(case, metric, rule)
        standing = self.standing.get((case.id, metric))
        # A standing regression keeps its baseline, whatever has been measured since.
        if standing and (is_held := table.is_from(rows, [standing.baseline])).any():
            series, held = table.series(rows, metric, host), is_held.argmax()
            return summarise(series.part(series.builds == series.builds[held]), series.runs[held])
        # If that run is lost, no build that has the regression, or may have, takes its place.
        if standing:
            first_red, _ = self.streaks[case.id, metric][0]
            rows = rows[table.started[rows] < first_red.measured.timestamp()]
            rows = rows[~np.isin(table.builds[rows], table.builds[self._showing(case.id, metric)])]
        if not len(rows):
            return None
        series = table.series(rows, metric, host)
        # A build that bought its speed with accuracy must not make its own revert a regression.
        rejected = self._rejected.get(work_in(case.id))
        if rejected and (is_sound := ~table.is_from(rows, rejected)).any():
            series = series.part(is_sound)
        return find_baseline(series, rule)

    def is_shown_by(self, run: Run, key: Key) -> bool:
        """Whether the standing finding was made on this very build, or before the run resumed."""
        shown = map(self._table.run_in, self._showing(*key))
        is_resumed = any(judgement.run == run.id for judgement, _ in self.streaks[key])
        return is_resumed or any(past.build.identity == run.build.identity for past in shown)

    def is_accepted_in(self, run: Run, key: Key) -> bool:
        accepted = self._accepted.get((work_in(key[0]), key[1]))
        return accepted is not None and accepted.run == run.id

    def lowest(self, case: Case, metric: str, rule: Rule) -> float | None:
        """The baseline is no lower than this, and takes far longer to find."""
        values = self._table.values(metric)[self._usable(case, metric, rule)]
        return float(values.min()) if len(values) else None

    def passed_on(self, case_id: str, prefer_timed: bool = False) -> Run | None:
        """The last run that measured the case, unless its loss has been accepted."""
        passes = self._passes(case_id, self._accepted.get((work_in(case_id), OUTCOME)))
        if prefer_timed and (is_timed := self._table.is_timed(passes)).any():
            passes = passes[is_timed]
        return self._table.run_in(passes[-1]) if len(passes) else None

    def excuse(self, record: Record, is_repeat: bool = False) -> str | None:
        """Why this failure was accepted. It lapses once a run that could have shown it passes."""
        assert record.problem
        key = work_in(record.case.id), gist_of(describe(record.problem))
        if key not in self._excuses:
            return None
        judgement, finding = self._excuses[key]
        if is_repeat and finding.seed_step is not None:
            return judgement.accepted_because
        passes = self._passes(record.case.id, judgement)
        has_lapsed = self._table.is_timed(passes).any() if finding.in_timed_run else len(passes)
        return None if has_lapsed else judgement.accepted_because

    def vanished(self, run: Run, cases: Sequence[Case]) -> Iterator[tuple[PastCase, Run]]:
        """Cases that the suite once measured. One that was only renamed or changed is not gone.

        One that a build of the same source has moved from the GPU to the CPU is.
        """
        works, present = {work_in(case.id) for case in cases}, {c.label: c for c in cases}
        for case, past in self._table.last_passes(run.suite):
            label = case.label
            is_gone = label not in present and not run.only
            has_lost_gpu = (
                label in present
                and case.device == "cuda"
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

    def _passes(self, case_id: str, since: Judgement | None) -> Rows:
        table, rows = self._table, self._table.rows_of(work_in(case_id))
        if since:
            is_later = table.started[rows] > since.measured.timestamp()
            rows = rows[is_later | table.is_from(rows, [since.run])]
        return rows.compress(table.is_ok[rows])

    def _showing(self, case_id: str, metric: str) -> Rows:
        rows, streak = self._table.rows_of(work_in(case_id)), self.streaks[case_id, metric]
        return rows[self._table.is_from(rows, (judgement.run for judgement, _ in streak))]

    def _usable(self, case: Case, metric: str, rule: Rule) -> Rows:
        table, rows = self._table, self._since_acceptance(case.id, metric)
        return rows[~table.is_disturbed[rows]] if rule.feels_neighbours else rows

    def _since_acceptance(self, case_id: str, metric: str) -> Rows:
        """Builds from before an acceptance stay out of it, even if they are run again."""
        table, work = self._table, work_in(case_id)
        rows = table.rows_of(work)
        rows = rows[~np.isnan(table.values(metric)[rows])]
        if (accepted := self._accepted.get((work, metric))) is None:
            return rows
        started, measured = table.started[rows], accepted.measured.timestamp()
        is_accepted, is_later = table.is_from(rows, [accepted.run]), started > measured
        if not is_accepted.any():  # it was cut or untimed, so an earlier run stands for it
            is_accepted[np.flatnonzero(~is_later)[-1:]] = True
        builds = table.builds[rows]
        is_earlier_build = np.isin(builds, builds[started < measured])
        is_later &= ~is_earlier_build | np.isin(builds, builds[is_accepted])
        return rows[is_accepted | is_later]
