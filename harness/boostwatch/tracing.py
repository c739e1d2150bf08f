"""Traces each of a run's regressions to the first build that has it."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from boostwatch.bisecting import Search, narrow
from boostwatch.builds.again import ways_to_get
from boostwatch.builds.between import builds_between, name_of
from boostwatch.builds.specs import BuildSpec, parse_build
from boostwatch.context import Context
from boostwatch.errors import BadInputError, BoostwatchError
from boostwatch.judge.ledger import Streak, forerunners
from boostwatch.matches import Match
from boostwatch.recalling import ledger_of, recall
from boostwatch.running import Result
from boostwatch.spec.findings import OUTCOME, Bout, Finding, Judgement
from boostwatch.spec.records import Build, Record


class Tracer:
    def __init__(self, context: Context, result: Result) -> None:
        self._context, self._result, self._run = context, result, result.stored.run
        history = recall(context.store, lambda past: past.machine.kind == context.machine.kind)
        ids = forerunners(self._run.build, [past for past, _ in history]) - {self._run.id}
        self._earlier = {past.id: past for past, _ in history}
        self._ledger = ledger_of(context.store, history, ids, self._run, context.cases)

    def trace(self, head: BuildSpec) -> None:
        """Sets and stores `first_bad`. What the deadline leaves unset is tried again next time."""
        names: dict[Finding, str] = {}
        by_good: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in self._result.findings:
            if finding.verdict != "regressed" or finding.case not in self._result.stored.records:
                continue
            if traces := [past.first_bad for _, past in self._streak(finding) if past.first_bad]:
                names[finding] = traces[-1]
            elif finding.baseline:
                by_good[finding.baseline].append(finding)
            elif passed := self._ledger.passed_on(finding.case, finding.in_timed_run):
                by_good[passed.id].append(finding)
        for good, findings in by_good.items():
            if good not in self._earlier:  # the run is damaged or gone
                names |= self._first_reds(findings)
                continue
            try:
                names |= self._bisect(self._earlier[good].build, head, findings)
            except BoostwatchError as error:
                self._context.listener.say(f"Cannot bisect: {error}")
        if names:
            traced = {old: structs.replace(old, first_bad=name) for old, name in names.items()}
            self._result.findings = [traced.get(old, old) for old in self._result.findings]
            self._context.store.save(Judgement.of(self._run), [*traced.values()])

    def _streak(self, finding: Finding) -> Streak:
        """The nights on which it failed in this way. One fault can crash in many."""
        return [
            (judgement, past)
            for judgement, past in self._ledger.streaks.get((finding.case, finding.metric), [])
            if past.gist == finding.gist or past.outcome == finding.outcome == "crash"
        ]

    def _bisect(
        self, good: Build, head: BuildSpec, findings: Sequence[Finding]
    ) -> dict[Finding, str]:
        if good.identity == self._run.build.identity:
            return {}  # the machine or the suite has changed, not the build
        try:
            first = parse_build(good.origin)
            builds = [*builds_between(first, head), head]
        except BadInputError:  # such as folders, or a wheel that is written over each night
            return self._first_reds(findings)
        planned, records = {p.case.id: p for p in self._context.cases}, self._result.stored.records
        # The good build passed.
        bouts = {key: Bout(Record(record.case), record) for key, record in records.items()}
        searches = [
            Search(f, Match(planned[f.case], {}, [bouts[f.case]]), len(builds) - 1)
            for f in findings
            # A failure that came only on repeating the case has no record to hold a build against.
            if f.case in planned and (f.metric != OUTCOME or records[f.case].problem)
        ]
        for spec in ways_to_get(good) if builds[1:] and searches else ():
            with self._context.supervising(spec) as base:
                if base.build.can_stand_for(good):
                    narrow(self._context, base, builds, searches)
                    break
        names = [name_of(build, first) for build in builds]
        return {
            s.finding: " or ".join(names[s.last_good + 1 : s.first_bad + 1])
            for s in searches
            if not s.candidates
        }

    def _first_reds(self, findings: Sequence[Finding]) -> dict[Finding, str]:
        """Nightly builds often share a version and a path, so the hash tells them apart."""
        names = {}
        for finding in findings:
            streak = self._streak(finding)
            build = (self._earlier[streak[0][0].run] if streak else self._run).build
            names[finding] = f"{build.name}, hash {build.fingerprint[:10] or 'unknown'}"
        return names
