"""The documents that --json prints."""

import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from boostwatch.errors import Exit
from boostwatch.judge import Finding
from boostwatch.planning import PlannedCase
from boostwatch.spec.cases import Case
from boostwatch.spec.records import Problem
from boostwatch.store import StoredRun

Document = dict[str, Any]


def print_document(document: Document) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.flush()


def run_document(results: Sequence[StoredRun], findings: Sequence[Finding], code: Exit) -> Document:
    cases = [
        _case(record.case, record.problem)
        | {
            "outcome": record.outcome,
            "build": result.run.build.spec,
            "run": result.run.id,
            "metrics": record.metrics,
            "disturbances": record.disturbances,
            "seconds": record.seconds,
        }
        for result in results
        for record in result.in_order()
    ]
    runs = [result.run for result in results]
    return {"exit_code": code, "cases": cases, "findings": findings, "runs": runs}


def plan_document(cases: Sequence[PlannedCase]) -> Document:
    return {
        "cases": [
            _case(planned.case, planned.skip)
            | {"outcome": "skipped" if planned.skip else None, "metrics": {}, "need": planned.need}
            for planned in cases
        ],
        "findings": [],
    }


def error_document(message: str, code: Exit) -> Document:
    return {"exit_code": code, "cases": [], "findings": [], "error": message}


def _case(case: Case, problem: Problem | None) -> Document:
    failure: Document = msgspec.to_builtins(problem or {})
    described = {"id": case.id, "name": case.name, "axes": case.axes}
    return described | msgspec.structs.asdict(case.work) | failure
