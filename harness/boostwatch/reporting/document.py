"""The documents that --json prints."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from boostwatch.interrupts import uninterrupted
from boostwatch.spec.cases import Case
from boostwatch.spec.findings import Finding
from boostwatch.spec.records import Build, Problem, Record, pooled

if TYPE_CHECKING:
    from boostwatch.matches import Match
    from boostwatch.planning import PlannedCase
    from boostwatch.running import Result

Document = dict[str, Any]


@uninterrupted()
def print_json(encoded: bytes) -> None:
    sys.stdout.buffer.write(msgspec.json.format(encoded) + b"\n")
    sys.stdout.flush()


def run_document(results: Sequence["Result"]) -> Document:
    return {
        "cases": [
            record_document(record, result.stored.run.build) | {"run": result.stored.run.id}
            for result in results
            for record in result.stored.in_order()
        ],
        "findings": [
            msgspec.structs.asdict(finding) | {"build": result.stored.run.build.spec}
            for result in results
            for finding in result.findings
        ],
        "notes": [note for result in results for note in result.notes],
        "runs": [result.stored.run for result in results],
    }


def comparison_document(
    matches: Sequence["Match"], builds: Mapping[str, Build], findings: Sequence[Finding]
) -> Document:
    cases = [
        record_document(pooled([getattr(bout, side) for bout in match.bouts]), build)
        | {"side": side, "bouts": len(match.bouts)}
        for side, build in builds.items()
        for match in matches
    ]
    return {"cases": cases, "findings": findings, **builds}


def plan_document(cases: Sequence["PlannedCase"]) -> Document:
    return {
        "cases": [
            _case(planned.case, planned.skip)
            | {"outcome": "skipped" if planned.skip else None, "metrics": {}, "need": planned.need}
            for planned in cases
        ],
        "findings": [],
    }


def record_document(record: Record, build: Build) -> Document:
    return _case(record.case, record.problem) | {
        "outcome": record.outcome,
        "build": build.spec,
        "metrics": record.metrics,
        "disturbances": record.disturbances,
        "seconds": record.seconds,
    }


def _case(case: Case, problem: Problem | None) -> Document:
    failure: Document = msgspec.to_builtins(problem or {})
    described = {"id": case.id, "name": case.name, "axes": case.axes}
    return described | msgspec.structs.asdict(case.work) | failure
