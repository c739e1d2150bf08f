"""Finds the stored faults that a user asks about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from boostwatch.errors import BadInputError
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import Exhibit, Finding, Judgement, Ruling
from boostwatch.spec.metrics import choose_metrics
from boostwatch.spec.patterns import select
from boostwatch.spec.records import Build, Machine, Run
from boostwatch.store import Store


@dataclass(frozen=True)
class Subject:
    exhibit: Exhibit
    machine: Machine
    head: Build
    base: Build | None
    """One that does not have the fault."""

    @property
    def builds(self) -> list[Build]:
        return [self.head, *filter(None, [self.base])]


def latest_faults(store: Store, only: Sequence[str], metrics: Sequence[str]) -> list[Subject]:
    """Those of the latest command that has any that match."""
    wanted, mismatch = choose_metrics(metrics), None
    for subjects in _newest_first(store):
        subjects = [s for s in subjects if s.exhibit.finding.metric in wanted]
        try:
            labels = select([label_in(s.exhibit.finding.case) for s in subjects], only, "--only")
        except BadInputError as error:
            mismatch = mismatch or (error if subjects else None)
            continue
        if labels:
            return [s for s in subjects if label_in(s.exhibit.finding.case) in labels]
    raise mismatch or BadInputError(
        f"{store.folder} has no such failure or regression. They come from run, compare and hunt."
    )


def _newest_first(store: Store) -> Iterator[list[Subject]]:
    sources: list[tuple[datetime, Ruling | Judgement, list[Exhibit] | list[Finding]]] = [
        *((head.started, head, found) for head, found in store.read(Ruling, Exhibit, bool)),
        *(
            (head.started, head, found)
            for head, found in store.read(Judgement, Finding, lambda j: not j.accepted_because)
        ),
    ]
    for _, header, entries in sorted(sources, key=lambda source: source[0], reverse=True):
        if isinstance(header, Ruling):
            yield [
                Subject(e, header.machine, header.head, _if_better(header.base, e.finding))
                for e in entries
                if isinstance(e, Exhibit)
            ]
        elif faults := [f for f in entries if isinstance(f, Finding) and f.shows_a_fault]:
            yield list(_of_a_run(store, header, faults))


def _of_a_run(store: Store, judgement: Judgement, faults: list[Finding]) -> Iterator[Subject]:
    builds = {run.id: run.build for _, run in store.files(Run, bool)}
    for stored in store.runs(lambda run: run.id == judgement.run):
        for finding in filter(lambda finding: finding.case in stored.records, faults):
            exhibit = Exhibit(finding, stored.records[finding.case])
            base = _if_better(builds.get(finding.baseline or ""), finding)
            yield Subject(exhibit, stored.run.machine, stored.run.build, base)


def _if_better(base: Build | None, finding: Finding) -> Build | None:
    return base if finding.verdict == "regressed" else None
