"""What `plan` prints: the cases, and the memory that each is expected to take."""

from collections.abc import Sequence

from rich.console import Console

from boostwatch.planning import PlannedCase
from boostwatch.reporting.console import say
from boostwatch.reporting.document import Document
from boostwatch.reporting.tables import print_cases
from boostwatch.reporting.terminal import dataset_line, describe_devices
from boostwatch.sizing.model import Model, Peak, peaks_of
from boostwatch.spec.cases import Work
from boostwatch.spec.records import XGBOOST_PHASES, Machine
from boostwatch.units import format_bytes


def prediction_for(work: Work, model: Model) -> Document | None:
    """Under the names of the metrics. Like those, it is for the fullest device."""
    if work.probe or work.capacity or work.workload:
        return None
    sizes = model.sizes(work)
    predicted: Document = {name: int(size) for name, size in sizes.items() if "_peak" in name}
    tops: dict[str, Peak] = {p.place: p for p in sorted(peaks_of(sizes), key=lambda p: p.size)}
    for place, top in tops.items():
        predicted[f"{place}_peak"] = max(predicted[f"{p}_{place}_peak"] for p in XGBOOST_PHASES)
        predicted[f"{place}_footprint"] = int(top.size)
    phase = tops.get("device", tops["host"]).phase
    return dict(sorted(predicted.items())) | {"phase": phase, "runs": model.runs_like(work)}


def print_plan(
    console: Console,
    cases: Sequence[PlannedCase],
    predictions: Sequence[Document | None],
    machine: Machine,
    version: str | None,
) -> None:
    has_gpu = any(planned.case.work.device == "cuda" for planned in cases)
    places = {"host": "host"} | ({"device": "GPU"} if has_gpu else {})
    rows = []
    for planned, predicted in zip(cases, predictions, strict=True):
        work, sizes = planned.case.work, predicted or {}
        peak = sizes.get("device_peak", sizes.get("host_peak"))
        totals = (sizes.get(f"{place}_footprint") for place in places)
        cells = [
            _shape(work),
            "skipped" if planned.skip else work.device,
            "" if peak is None else f" {format_bytes(peak)}",
            *("" if total is None else f" {format_bytes(total)}" for total in totals),
            f" {sizes.get('phase', '')}",
        ]
        rows.append((planned.case, cells))
    print_cases(console, ["rows x cols", "device", "peak", *places.values(), "in"], rows)
    say(console, "Per device: XGBoost's own peak, the most with the data, and its phase", "dim")
    datasets = (planned.case.work.dataset for planned in cases)
    for line in dict.fromkeys(dataset_line(d) for d in datasets if not (d.recipe or d.absent)):
        say(console, line)
    for planned in cases:
        if planned.skip:
            say(console, f"{planned.case.label}: skipped: {planned.skip.cause}", "yellow")
    devices = [planned.case.work.device for planned in cases if not planned.skip]
    where = f" on {describe_devices(machine, set(devices))}" if devices else ""
    refined = sum(bool(predicted and predicted["runs"]) for predicted in predictions)
    basis = f", for {refined} of them from stored runs of XGBoost {version}" if refined else ""
    count = f"{len(devices)} of {len(cases)} cases"
    say(console, f"{count} would run{where}. Memory is an estimate{basis}.")


def _shape(work: Work) -> str:
    rows = "the most" if work.capacity else _count(work.rows)
    is_tiled = work.rows > work.dataset.rows and not work.dataset.recipe
    notes = ["in batches"] * bool(work.batch_rows) + ["tiled"] * is_tiled
    return "\n".join([f"{rows} x {_count(work.cols)}", *notes])


def _count(value: int) -> str:
    return f"{value:,}" if value < 10**12 else f"{value:.3g}"
