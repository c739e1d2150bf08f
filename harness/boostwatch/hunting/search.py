"""Explores with Hypothesis, and has it shrink one case of each fault."""

import contextlib
import itertools
import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity

from boostwatch.hunting.faults import Fault, signature_of
from boostwatch.hunting.space import Ground, Table, forms_on, tables
from boostwatch.spec.records import Record

_BATCH = 50
"""Cases to a seed. To shrink one, its batch is replayed from memory."""
_LEAST_SHRINKING_SECONDS = 4.0

Attempt = Callable[[Table], tuple[Record, Record | None] | None]
"""A table's record, and the base's if that matters. None for a table that makes no case."""


class _Batch(NamedTuple):
    ground: Ground
    seed: str
    size: int
    """Hypothesis begins with the simplest case."""


class _FoundError(Exception):
    pass


class _Stop(BaseException):
    """Hypothesis would take an Exception for a failure."""


@dataclass
class Hunt:
    attempt: Attempt
    seed: int
    say: Callable[[str], None]
    enough: float = math.inf
    """Faults, after which it stops."""
    faults: dict[str, Fault] = field(default_factory=dict)
    shrunk: set[str] = field(default_factory=set)
    """Those that Hypothesis could make no smaller."""
    records: list[Record] = field(default_factory=list)
    _known: dict[str, Fault | None] = field(default_factory=dict)

    def search(self, ground: Ground, deadline: float) -> None:
        """Half of the time that is left goes to exploring, and the rest to what that has found."""
        batches = self._batches(ground)
        while (left := deadline - time.monotonic()) > 0 and len(self.faults) < self.enough:
            share = 1 if left < 2 * _LEAST_SHRINKING_SECONDS else 0.5
            found = self._explore(batches, time.monotonic() + share * left)
            for done, (signature, batch) in enumerate(found.items()):
                share = 1 / min(len(found) - done, 6)  # most need less than theirs
                seconds = max(share * (deadline - time.monotonic()), _LEAST_SHRINKING_SECONDS)
                self._shrink(batch, signature, min(time.monotonic() + seconds, deadline))

    def _batches(self, ground: Ground) -> Iterator[_Batch]:
        """Drawn cases take turns with the simplest case of each form."""
        forms = iter(forms_on(ground))
        for number in itertools.count():
            yield _Batch(ground, f"{self.seed} {ground.devices} {number}", _BATCH)
            yield from (_Batch(form, "", 1) for form in itertools.islice(forms, _BATCH))

    def _explore(self, batches: Iterator[_Batch], deadline: float) -> dict[str, _Batch]:
        """Each new fault's signature, with the batch that has it."""
        found: dict[str, _Batch] = {}

        def note(table: Table) -> None:
            fault = self._try(table, deadline)
            if fault and fault.signature not in self.faults:
                self.faults[fault.signature], found[fault.signature] = fault, batch
                assert fault.record.problem
                self.say(f"Found after {len(self.records):,} cases: {fault.record.problem.cause}")
            if len(self.faults) >= self.enough:
                raise _Stop

        with contextlib.suppress(_Stop):
            for batch in batches:
                _drive(batch, note)
        return found

    def _shrink(self, batch: _Batch, signature: str, deadline: float) -> None:
        def fail(table: Table) -> None:
            fault = self._try(table, deadline)
            if fault and fault.signature == signature:
                # Hypothesis tries only what is simpler than its best so far.
                self.faults[signature] = fault
                raise _FoundError

        try:
            _drive(batch, fail)
        except _FoundError:
            self.shrunk.add(signature)
        except _Stop:
            pass

    def _try(self, table: Table, deadline: float) -> Fault | None:
        if time.monotonic() > deadline:
            raise _Stop
        key = json.dumps(table, sort_keys=True)
        if key not in self._known:
            self._known[key] = None
            if pair := self.attempt(table):
                self.records.append(pair[0])
                if signature := signature_of(*pair):
                    self._known[key] = Fault(signature, table, *pair)
        return self._known[key]


def _drive(batch: _Batch, test: Callable[[Table], None]) -> None:
    """Any other exception is the harness's own, and is not for Hypothesis to shrink."""
    errors: list[Exception] = []

    @hypothesis.seed(batch.seed)
    @hypothesis.settings(
        max_examples=batch.size,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(tables(batch.ground))
    def driven(table: Table) -> None:
        try:
            test(table)
        except _FoundError:
            raise
        except Exception as error:
            errors.append(error)
            raise _Stop from error

    try:
        driven()
    finally:
        if errors:
            raise errors[0]
