"""The estimate, corrected by what has been measured."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from boostwatch.sizing.estimate import Sizes, estimate
from boostwatch.spec.cases import Work, digest
from boostwatch.spec.records import XGBOOST_PHASES, Machine, Phase

MOST_ROWS = 2**40
PLACES = ("host", "device")
_REACH = 1.5
"""The distance, in natural logarithms of rows and columns, over which a run's weight falls by e."""
_ESTIMATE_WEIGHT = 0.05
_NEIGHBOURS = 32
"""Only so many runs correct an estimate, or a plan would take the square of its cases."""
_SLACK = 2**22
"""Added to both sides of a ratio, so that noise in a tiny peak is no large correction."""
_IDLE_PARAMS = ("seed", "random_state", "eta", "learning_rate")

Room = Mapping[str, int]
"""Bytes by place, for each device."""


class Peak(NamedTuple):
    """All that a phase occupies in one place, with the data and the process itself."""

    place: str
    phase: Phase
    size: float


class _Seen(NamedTuple):
    work: Work
    measured: Mapping[str, float]
    estimated: Sizes
    place: complex


class Model:
    def __init__(self, machine: Machine) -> None:
        gpus = machine.gpus
        self._estimate = partial(estimate, card=gpus[0].memory) if gpus else partial(estimate)
        self._runs: defaultdict[str, dict[tuple[int, int], tuple[Work, Mapping[str, float]]]]
        self._runs, self._seen = defaultdict(dict), cache(self._gather)

    def learn(self, work: Work, measured: Mapping[str, float]) -> None:
        """A later run of one shape replaces an earlier one."""
        self._runs[_kind(work)][work.rows, work.cols] = work, measured
        self._seen.cache_clear()

    def runs_like(self, work: Work) -> int:
        return len(self._runs[_kind(work)])

    def sizes(self, work: Work) -> Sizes:
        seen, places = self._seen(_kind(work))
        if len(seen) > _NEIGHBOURS:
            nearest = np.abs(places - _place(work)).argpartition(_NEIGHBOURS)[:_NEIGHBOURS]
            seen = [seen[at] for at in sorted(nearest.tolist())]
        return {
            name: _corrected(work, name, size, [s for s in seen if name in s.measured])
            for name, size in self._estimate(work).items()
        }

    def limit(self, work: Work, room: Room) -> int:
        """The most rows that it expects to fit."""

        def overflows(rows: int) -> bool:
            sizes = self.sizes(structs.replace(work, rows=rows))
            return any(peak.size > room[peak.place] for peak in peaks_of(sizes))

        return bisect_left(range(1, MOST_ROWS), True, key=overflows)

    def _gather(self, kind: str) -> tuple[list[_Seen], NDArray[np.complex128]]:
        runs = self._runs[kind].values()
        seen = [_Seen(work, sizes, self._estimate(work), _place(work)) for work, sizes in runs]
        return seen, np.array([s.place for s in seen])


def peaks_of(sizes: Mapping[str, float]) -> list[Peak]:
    """For each place, in the order of the phases."""
    peaks = []
    for place in PLACES:
        if (resting := sizes.get(f"resting_{place}")) is not None:
            peaks.append(Peak(place, "data", sizes[f"loading_{place}"]))
            peaks += [Peak(place, p, resting + sizes[f"{p}_{place}_peak"]) for p in XGBOOST_PHASES]
    return peaks


def _kind(work: Work) -> str:
    """Equal for cases whose memory differs only through their shapes."""
    params = {name: value for name, value in work.params.items() if name not in _IDLE_PARAMS}
    holding = work.input, work.matrix, work.batch_rows is None, work.evaluate, work.allocator
    where = work.device, work.engine, work.devices, work.partitions, work.layout
    return digest([work.dataset.fingerprint, params, holding, where])


def _place(work: Work) -> complex:
    """In the plane of the logarithms of rows and columns."""
    return complex(math.log(work.rows + 1), math.log(work.cols))


def _corrected(work: Work, name: str, size: float, seen: list[_Seen]) -> float:
    def distance(other: _Seen) -> float:
        return abs(other.place - place)

    place, width = _place(work), (work.cols, work.batch_rows)
    same = sorted((s for s in seen if (s.work.cols, s.work.batch_rows) == width), key=distance)
    if same and same[0].work.rows == work.rows:
        return same[0].measured[name]
    # Two runs of nearly one size would give a slope of pure noise.
    apart = [s for s in same if abs(s.work.rows - same[0].work.rows) > same[0].work.rows / 3]
    if apart:
        return _along_line(work.rows, name, size, same[0], apart[0])
    weights = [math.exp(-((distance(s) / _REACH) ** 2)) for s in seen]
    errors = [math.log((s.measured[name] + _SLACK) / (s.estimated[name] + _SLACK)) for s in seen]
    error = sum(map(math.prod, zip(weights, errors, strict=True)))
    return max((size + _SLACK) * math.exp(error / (sum(weights) + _ESTIMATE_WEIGHT)) - _SLACK, 0)


def _along_line(rows: int, name: str, size: float, near: _Seen, far: _Seen) -> float:
    """The estimate gives the bends, such as the sketch's. Its error is taken as linear in rows."""
    first, second = (seen.measured[name] - seen.estimated[name] for seen in (near, far))
    share = (rows - near.work.rows) / (far.work.rows - near.work.rows)
    least = near.measured[name] if rows > near.work.rows else 0
    return max(size + first + share * (second - first), least)
