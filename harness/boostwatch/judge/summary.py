"""The little that the gate needs of a stored run, in columns."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from boostwatch.spec.cases import Device, Engine, label_of
from boostwatch.spec.records import Problem, Record


class _Work(Struct, gc=False):
    device: Device
    engine: Engine


class BareCase(Struct, gc=False):
    id: str
    name: str
    axes: dict[str, str]
    work: _Work

    @property
    def label(self) -> str:
        return label_of(self.name, self.axes)


class _Metric(Struct, gc=False):
    value: float


class BareRecord(Struct, gc=False):
    """A record without its samples and timelines, which take most of the time to decode."""

    case: BareCase
    seconds: float = 0.0
    metrics: dict[str, _Metric] = {}
    problem: Problem | None = None
    disturbances: tuple[str, ...] = ()


class PastCase(Struct, frozen=True, array_like=True, gc=False):
    id: str
    label: str
    device: Device


class Summary(Struct, frozen=True):
    """Each column has an entry for each case."""

    cases: list[PastCase]
    seconds: list[float]
    is_ok: list[bool]
    is_disturbed: list[bool]
    metrics: dict[str, bytes]
    """Doubles, with NaN where a case lacks the metric. No stored value is NaN."""

    @classmethod
    def of(cls, written: Iterable[BareRecord | Record]) -> "Summary":
        records = {record.case.id: record for record in written}.values()
        cases, metrics = [r.case for r in records], [r.metrics for r in records]
        absent = _Metric(math.nan)
        return cls(
            [PastCase(c.id, c.label, c.work.device) for c in cases],
            [record.seconds for record in records],
            [not record.problem for record in records],
            [bool(record.disturbances) for record in records],
            {
                name: np.array([of.get(name, absent).value for of in metrics], "<f8").tobytes()
                for name in set().union(*metrics)
            },
        )

    def continued_by(self, later: "Summary") -> "Summary":
        """With a further sitting of the run, whose records replace those of the same cases."""
        cases = self.cases + later.cases
        rows = list({case.id: row for row, case in enumerate(cases)}.values())
        return Summary(
            [cases[row] for row in rows],
            np.take(self.seconds + later.seconds, rows).tolist(),
            np.take(self.is_ok + later.is_ok, rows).tolist(),
            np.take(self.is_disturbed + later.is_disturbed, rows).tolist(),
            {
                name: values_of(name, [self, later])[rows].tobytes()
                for name in self.metrics | later.metrics
            },
        )


def values_of(metric: str, summaries: Sequence[Summary]) -> NDArray[np.float64]:
    """The cases of one summary after those of another."""
    absent = np.array(math.nan, "<f8").tobytes()
    columns = (summary.metrics.get(metric) or absent * len(summary.cases) for summary in summaries)
    return np.frombuffer(b"".join(columns), "<f8")
