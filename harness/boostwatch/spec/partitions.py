"""Which rows each device holds."""

from itertools import accumulate, pairwise
from typing import NamedTuple

from boostwatch.spec.cases import Work


class Partition(NamedTuple):
    start: int
    stop: int
    rank: int
    """The device that holds it. A device's partitions are neighbours."""

    @property
    def rows(self) -> int:
        return self.stop - self.start


def cut(work: Work, rows: int) -> list[Partition]:
    """Partitions may be empty, and a query is never split."""
    count, group = work.partitions or work.devices, work.dataset.group
    shares = {
        "skewed": [2**place for place in reversed(range(count))],
        "first": [1] + [0] * (count - 1),
        "last": [0] * (count - 1) + [1],
    }.get(work.layout, [1] * count)
    groups, total = -(-rows // group), sum(shares)
    edges = [min(groups * share // total * group, rows) for share in accumulate(shares, initial=0)]
    return [
        Partition(start, stop, number * work.devices // count)
        for number, (start, stop) in enumerate(pairwise(edges))
    ]


def held_by(rank: int, work: Work, rows: int) -> list[Partition]:
    return [partition for partition in cut(work, rows) if partition.rank == rank]


def training_range(rank: int, work: Work) -> range:
    own = held_by(rank, work, work.rows)
    return range(own[0].start, own[-1].stop)
