"""Turns a hunt's tables into cases, and runs them on the builds."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from boostwatch.errors import BadInputError
from boostwatch.hunting.space import Ground, Table
from boostwatch.planning import PlannedCase, plan_cases
from boostwatch.spec.records import Record
from boostwatch.spec.suite import expand
from boostwatch.supervisor.measuring import Supervisor

NAME = "hunt"
_DRAWS_TO_MEET_ANY_SETTING = 2000
_AGREEING = ("agreement", "reuse")


class Trier:
    """`sides` are the build, and any base. Each has a twin, so that its cluster can stay up."""

    def __init__(self, sides: Sequence[tuple[Supervisor, Supervisor]], only: Sequence[str]) -> None:
        self._sides, self._machine = sides, sides[0][0].machine
        self._only = [re.compile(re.escape(p).replace(r"\*", ".*")) for p in only]
        self._unmatched, self._drawn = self._only, itertools.count()

    def __call__(self, table: Table) -> tuple[Record, Record | None] | None:
        handles = [f"{key}={value}" for key, value in _flat(table)]
        self._unmatched = [p for p in self._unmatched if not any(map(p.fullmatch, handles))]
        if self._unmatched and next(self._drawn) > _DRAWS_TO_MEET_ANY_SETTING:
            raise BadInputError("--only matches no case. Write a setting, such as input=pandas.")
        if not all(any(map(pattern.fullmatch, handles)) for pattern in self._only):
            return None
        planned = self.plan(table)
        if planned is None or self._sides[0][0].obstacle(planned):
            return None
        head, *bases = (pair["devices" in table] for pair in self._sides)
        record = head.check(planned)
        is_faulty = record.problem and record.problem.blame == "xgboost"
        return record, bases[0].check(planned) if bases and is_faulty else None

    def plan(self, table: Table, name: str = NAME) -> PlannedCase | None:
        """With all the checks that it can have. They are added to `table`."""
        choices = [_AGREEING, _AGREEING[1:]] if "devices" in table else [()]
        for checks in choices:
            table |= {"checks": list(checks)} if checks else {}
            with contextlib.suppress(BadInputError):
                benches = list(expand({"name": name} | table, Path(), name))
                return plan_cases(benches, self._machine)[0]
        return None

    @contextlib.contextmanager
    def on(self, ground: Ground) -> Iterator[None]:
        """Takes the machine's turn, and loads what the ground's cases need."""
        plain = {"dataset": "mixed", "device": ground.device, "rows": 1, "samples": 0}
        plain |= {"devices": ground.devices} if ground.devices > 1 else {}
        plans = [self.plan(plain | {"input": name}) for name in dict.fromkeys(ground.inputs)]
        cases = [planned for planned in plans if planned]
        with self._sides[0][0].turn(cases[0]), contextlib.ExitStack() as stack:
            for pair in self._sides:
                pair[ground.devices > 1].expect(cases)
                for supervisor in pair:
                    stack.callback(supervisor.dismiss)
            yield


def _flat(table: Table) -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        yield from value.items() if isinstance(value, dict) else [(key, value)]
