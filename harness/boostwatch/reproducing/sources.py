"""Finds the stored faults that a user asks about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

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
    for findings, subjects_of in _newest_first(store):
        findings = [finding for finding in findings if finding.metric in wanted]
        try:
            labels = select([label_in(finding.case) for finding in findings], only, "--only")
        except BadInputError as error:
            mismatch = mismatch or (error if findings else None)
            continue
        chosen = [finding for finding in findings if label_in(finding.case) in labels]
        if chosen and (subjects := list(subjects_of(chosen))):
            return subjects
    raise mismatch or BadInputError(
        f"{store.folder} has no such failure or regression. They come from run, compare and hunt."
    )


def _newest_first(
    store: Store,
) -> Iterator[tuple[list[Finding], Callable[[list[Finding]], Iterator[Subject]]]]:
    """Each command's faults, with the way to their records, which take far longer to read."""
    sources: list[tuple[datetime, Ruling | Judgement, list[Exhibit] | list[Finding]]] = [
        *((head.started, head, found) for head, found in store.read(Ruling, Exhibit, bool)),
        *(
            (head.started, head, found)
            for head, found in store.read(Judgement, Finding, lambda j: not j.accepted_because)
        ),
    ]
    for _, header, entries in sorted(sources, key=lambda source: source[0], reverse=True):
        if isinstance(header, Ruling):
            exhibits = {e.finding: e for e in entries if isinstance(e, Exhibit)}
            yield list(exhibits), partial(_of_a_ruling, header, exhibits)
        else:
            seen = (f for f in entries if isinstance(f, Finding) and not f.is_carried)
            faults = [finding for finding in seen if finding.shows_a_fault]
            yield faults, partial(_of_a_run, store, header)


def _of_a_ruling(
    ruling: Ruling, exhibits: dict[Finding, Exhibit], faults: list[Finding]
) -> Iterator[Subject]:
    for fault in faults:
        base = None if exhibits[fault].base_has_a_problem else _if_better(ruling.base, fault)
        yield Subject(exhibits[fault], ruling.machine, ruling.head, base)


def _of_a_run(store: Store, judgement: Judgement, faults: list[Finding]) -> Iterator[Subject]:
    builds = {run.id: run.build for _, run in store.files(Run, bool)}
    for stored in store.runs(lambda run: run.id == judgement.run):
        for finding in filter(lambda finding: finding.case in stored.records, faults):
            exhibit = Exhibit(finding, stored.records[finding.case])
            base = _if_better(builds.get(finding.baseline or ""), finding)
            yield Subject(exhibit, stored.run.machine, stored.run.build, base)


def _if_better(base: Build | None, finding: Finding) -> Build | None:
    return base if finding.verdict == "regressed" else None
