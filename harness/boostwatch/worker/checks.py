"""What must hold in any correct build. A check that fails makes the outcome `wrong`."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from boostwatch.data.backend import Array
from boostwatch.data.partitions import cut, training_range
from boostwatch.spec.cases import Device, Work
from boostwatch.spec.records import Phase, Problem
from boostwatch.units import format_bytes
from boostwatch.worker import scoring
from boostwatch.worker.protocol import ProblemError

_TOLERANCE = 1e-4
_MOST_OVER_SHARE = 1.5
_MOST_GROWTH = 1.1
_SLACK = 2**24
_DRIVER_BYTES = 3 * 2**24
_DRIVER_BYTES_PER_PREDICTION = 32


def wrong(phase: Phase, cause: str) -> NoReturn:
    raise ProblemError(Problem("wrong", "xgboost", cause, phase))


def check_counts(work: Work, rows: int, counts: tuple[int, int, int]) -> None:
    """`counts` are a matrix's rows, columns and stored values."""
    if rows and counts[:2] != (rows, work.cols):
        wrong("matrix", f"the matrix has the shape {counts[:2]}, not {rows, work.cols}")
    if work.signal_from is not None and counts[2] != rows * work.cols:
        wrong("matrix", f"the matrix has {counts[2]:,} values, not {rows * work.cols:,}")


def check_model(work: Work, device: Device, rounds: int) -> None:
    if device != work.device:
        wrong("train", f"XGBoost fell back: it trained on {device}, not on {work.device}")
    if rounds != work.rounds:
        wrong("train", f"the model has {rounds} rounds, not {work.rounds}")


def check_collective(work: Work, world_sizes: Sequence[int]) -> None:
    """Each device's own view, which is 0 if it never trained."""
    if set(world_sizes) != {work.devices}:
        joined = sum(map(bool, world_sizes))
        wrong(
            "train",
            f"{joined} of {work.devices} workers trained, "
            f"and saw collectives of the sizes {list(world_sizes)}",
        )


def joined(work: Work, rows: int, parts: Sequence[Array]) -> Array:
    """The predictions of all partitions of `rows` held-out rows, as one array."""
    for partition, part in zip(cut(work, "holdout", rows), parts, strict=True):
        if part.shape != (shape := scoring.expected_shape(work, partition.rows)):
            wrong("predict", f"the predictions have the shape {part.shape}, not {shape}")
    predictions = np.concatenate(parts)
    if broken := np.count_nonzero(~np.isfinite(predictions)):
        wrong("predict", f"{broken} of {predictions.size} predictions are NaN or infinite")
    return predictions


def check_equal(phase: Phase, predictions: Array, expected: Array, others: str) -> None:
    differ = ~np.isclose(predictions, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
    if differ.any():
        wrong(
            phase,
            f"{differ.sum()} of {differ.size} predictions differ from {others}, "
            f"by up to {np.abs(predictions - expected).max():.3g}",
        )


def check_planted(work: Work, predictions: Array) -> None:
    first = work.signal_from
    if predictions.shape != (work.rows,):
        wrong("predict", f"there are {predictions.size:,} predictions for {work.rows:,} rows")
    lowest, highest = float(predictions[first:].min()), float(predictions[:first].max())
    if not lowest > highest:
        wrong(
            "predict",
            f"the signal in the rows from {first:,} on was lost: they are predicted as low as "
            f"{lowest:.3g}, and earlier rows as high as {highest:.3g}",
        )


def share_of(rank: int, work: Work) -> float:
    return max(len(training_range(rank, work)) / max(work.rows, 1), 1 / work.devices)


def most_for_a_share(share: float, total: int) -> float:
    return _MOST_OVER_SHARE * share * total + _SLACK


def most_for_a_second_run(first: int) -> float:
    return _MOST_GROWTH * first + _SLACK


def most_for_the_driver(work: Work) -> int:
    """It does not depend on the training rows."""
    predictions = int(np.prod(scoring.expected_shape(work, work.holdout_rows)))
    return _DRIVER_BYTES + _DRIVER_BYTES_PER_PREDICTION * predictions


def check_balance(work: Work, peaks: Sequence[int]) -> None:
    for rank, peak in enumerate(peaks):
        if peak > most_for_a_share(share := share_of(rank, work), sum(peaks)):
            wrong(
                "train",
                f"device {rank} held {format_bytes(peak)} of all {format_bytes(sum(peaks))}, "
                f"and its share is {share:.0%}",
            )


def check_second_run(place: str, first: int, second: int) -> None:
    if second > most_for_a_second_run(first):
        wrong(
            "train",
            f"a second run needed {format_bytes(second)} of {place} memory, "
            f"and the first {format_bytes(first)}",
        )


def check_driver(work: Work, peak: int) -> None:
    if peak > (bound := most_for_the_driver(work)):
        wrong(
            "train",
            f"the driver's memory grew by {format_bytes(peak)}, "
            f"and the model and predictions explain at most {format_bytes(bound)}",
        )
