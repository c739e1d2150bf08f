"""Turns a hunt's tables into cases, and runs them on the builds."""

import contextlib
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from boostwatch.errors import BadInputError
from boostwatch.hunting.space import Ground, Table
from boostwatch.planning import PlannedCase, plan_cases
from boostwatch.spec.patterns import regex_of
from boostwatch.spec.records import Record
from boostwatch.spec.suite import expand
from boostwatch.supervisor.measuring import Supervisor

NAME = "hunt"
_DRAWS_TO_MEET_ANY_SETTING = 2000
_AGREEING = ("agreement", "reuse")
_AVERAGED = ("reg:absoluteerror", "reg:quantileerror")
"""Before 3.4, their leaves are the mean of each worker's own."""


class _NoMatchError(Exception):
    pass


class Trier:
    """`sides` are the build, and any base. Each has a twin, so that its cluster can stay up."""

    def __init__(self, sides: Sequence[tuple[Supervisor, Supervisor]], only: Sequence[str]) -> None:
        self._sides, self._machine = sides, sides[0][0].machine
        self._only = [regex_of(pattern) for pattern in only]
        self._draws_left = math.inf

    def __call__(self, table: Table) -> tuple[Record, Record | None] | None:
        settings = list(_settings(table))
        is_wanted = all(any(map(pattern.fullmatch, settings)) for pattern in self._only)
        planned = self.plan(table) if is_wanted else None
        if planned is None or self._sides[0][0].obstacle(planned):
            self._draws_left -= 1
            if not self._draws_left:
                raise _NoMatchError
            return None
        self._draws_left = math.inf
        head, *bases = (pair["devices" in table] for pair in self._sides)
        record = head.check(planned)
        is_faulty = record.problem and record.problem.blame == "xgboost"
        return record, bases[0].check(planned) if bases and is_faulty else None

    def plan(self, table: Table, name: str = NAME) -> PlannedCase | None:
        """With all the checks that it can have. They are added to `table`."""
        choices = [_AGREEING, _AGREEING[1:]] if "devices" in table else [()]
        objective = table.get("params", {}).get("objective")
        for checks in choices[-1:] if objective in _AVERAGED else choices:
            table |= {"checks": list(checks)} if checks else {}
            with contextlib.suppress(BadInputError):
                benches = list(expand({"name": name} | table, Path(), name))
                return plan_cases(benches, self._machine)[0]
        return None

    @contextlib.contextmanager
    def on(self, ground: Ground) -> Iterator[None]:
        """Takes the machine's turn, and loads what is needed. It gives up if no case comes up."""
        self._draws_left = _DRAWS_TO_MEET_ANY_SETTING
        plain = {"dataset": "mixed", "device": ground.device, "rows": 1, "samples": 0}
        plain |= {"devices": ground.devices} if ground.devices > 1 else {}
        plans = [self.plan(plain | {"input": name}) for name in dict.fromkeys(ground.inputs)]
        cases = [planned for planned in plans if planned]
        with self._sides[0][0].turn(cases[0]), contextlib.ExitStack() as stack:
            for pair in self._sides:
                pair[ground.devices > 1].expect(cases)
                for supervisor in pair:
                    stack.callback(supervisor.dismiss)
            with contextlib.suppress(_NoMatchError):
                yield


def _settings(table: Table) -> Iterator[str]:
    """Each as `key=value`, and a list for each of its items."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value)
            continue
        for item in value if isinstance(value, list) else [value]:
            yield f"{key}={item if isinstance(item, str) else json.dumps(item)}"
