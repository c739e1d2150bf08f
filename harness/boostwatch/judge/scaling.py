"""How well a case uses more devices."""

from collections.abc import Iterable

from msgspec import structs

from boostwatch.spec.cases import Work
from boostwatch.spec.records import Metric, Record


def with_efficiency(record: Record, others: Iterable[Record]) -> Record:
    """Against the same work on the fewest devices. 1 is ideal.

    Strong scaling keeps the rows, and weak scaling the rows for each device.
    """
    work = record.case.work
    if work.devices == 1 or "train_time" not in record.metrics:
        return record
    peers = [
        other
        for other in others
        if other.case.work.devices < work.devices
        and "train_time" in other.metrics
        and _unsized(other.case.work) == _unsized(work)
    ]
    metrics = dict(record.metrics)
    # The last counts. Without one of as many threads, the devices share the same cores.
    peers.sort(key=lambda peer: (peer.case.work.threads == work.threads, -peer.case.work.devices))
    for peer in peers:
        fewer, speed_up = peer.case.work, _seconds(peer) / _seconds(record)
        if fewer.rows == work.rows:
            metrics["strong_efficiency"] = Metric.of([speed_up * fewer.devices / work.devices])
        elif fewer.rows * work.devices == work.rows * fewer.devices:
            metrics["weak_efficiency"] = Metric.of([speed_up])
    return structs.replace(record, metrics=metrics)


def _unsized(work: Work) -> Work:
    sizes = {"rows": 0, "holdout_rows": 0, "batch_rows": work.batch_rows and 1}
    return structs.replace(work, devices=1, partitions=None, threads=1, engine="dask", **sizes)


def _seconds(record: Record) -> float:
    """Both phases, as `xgboost.dask` builds its matrix while it trains."""
    return record.metrics["matrix_time"].value + record.metrics["train_time"].value
