"""Which rows each device holds."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from boostwatch.data.rows import Split
from boostwatch.spec.cases import Work


class Partition(NamedTuple):
    start: int
    stop: int
    rank: int
    """The device that holds it. A device's partitions are neighbours."""

    @property
    def rows(self) -> int:
        return self.stop - self.start


def cut(work: Work, split: Split, rows: int) -> list[Partition]:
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
        for number, (start, stop) in enumerate(pairwise(_between_queries(work, split, edges)))
    ]


def held_by(rank: int, work: Work, split: Split, rows: int) -> list[Partition]:
    return [partition for partition in cut(work, split, rows) if partition.rank == rank]


def training_range(rank: int, work: Work) -> range:
    own = held_by(rank, work, "train", work.rows)
    return range(own[0].start, own[-1].stop)


def batches_of(work: Work, rows: range) -> list[tuple[int, int]]:
    """Of a device's training rows. There is one even without rows."""
    edges = _between_queries(work, "train", [*rows[:: work.batch_rows], rows.stop])
    return list(pairwise(dict.fromkeys(edges))) or [(rows.start, rows.stop)]


def counts_to_reuse(work: Work) -> list[int]:
    """For the check `reuse`: held-out rows to predict in turn, around one for each partition."""
    count = work.partitions or work.devices
    counts = dict.fromkeys([count + 1, 0, count - 1, 1, count, work.holdout_rows])
    return [rows for rows in counts if rows <= work.holdout_rows]


def _between_queries(work: Work, split: Split, edges: Sequence[int]) -> Sequence[int]:
    """A recipe's queries have one size, so its edges are between them already."""
    if work.dataset.recipe or work.dataset.task != "ranking":
        return edges
    from boostwatch.data.loading import query_starts

    starts = query_starts(work.dataset, split, edges)
    return [edge if edge == edges[-1] else start for edge, start in zip(edges, starts, strict=True)]
