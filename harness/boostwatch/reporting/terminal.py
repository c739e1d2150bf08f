"""Runs on the terminal."""

from collections import Counter
from collections.abc import Collection, Sequence

from rich.console import Console

from boostwatch.judge.outcomes import describe
from boostwatch.reporting.console import say
from boostwatch.reporting.tables import print_cases
from boostwatch.spec.cases import label_in
from boostwatch.spec.datasets import Dataset
from boostwatch.spec.findings import OUTCOME, Finding
from boostwatch.spec.metrics import CAPACITY
from boostwatch.spec.records import JUDGED_PHASES, Machine, Record, Run
from boostwatch.store import StoredRun
from boostwatch.units import format_bytes, format_count

OUTCOME_STYLES = {"ok": "", "skipped": "yellow"}
_SCORES = {"strong_efficiency": "strong", "weak_efficiency": "weak"}
_SCORES |= {"auc": "auc", "accuracy": "acc", "ndcg": "ndcg", "r2": "r2"}
"""A case shows the first that it has."""


def describe_devices(machine: Machine, devices: Collection[str]) -> str:
    places = []
    if "cuda" in devices and machine.gpus:
        places.append(f"the GPU (cuda: {machine.gpus[0].name})")
    if "cpu" in devices:
        why = "" if machine.gpus else "; no GPU found"
        places.append(f"the CPU (cpu: {machine.cpu}, {machine.cores} cores{why})")
    return " and ".join(places) or "no device"


def dataset_line(dataset: Dataset) -> str:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in dataset.kinds.items())
    columns = format_count(dataset.cols, "feature") + (f" ({kinds})" if kinds else "")
    rows = format_count(dataset.rows, "training row")
    rows += f", {dataset.holdout_rows:,} held out" if dataset.holdout_rows else ""
    rows += f", {dataset.dropped:,} cleaned away" if dataset.dropped else ""
    traits = [f"{dataset.classes:,} classes"] * (dataset.task == "multiclass")
    traits += ["weighted"] * dataset.weighted + ["sparse"] * dataset.is_sparse
    return f"{dataset.name}: {rows}; {columns}; {', '.join([dataset.task, *traits])}"


def describe_run(run: Run, devices: Collection[str]) -> str:
    build = run.build
    lacks_cuda = run.machine.gpus and build.fingerprint and not build.cuda
    name = build.name + (", built without CUDA," if lacks_cuda and devices else "")
    return f"{name} on {describe_devices(run.machine, devices)}" if devices else name


def print_run(console: Console, result: StoredRun, findings: Sequence[Finding]) -> None:
    """A problem that has a finding is left to that."""
    records, judged = result.in_order(), {f.case for f in findings if f.metric == OUTCOME}
    measured = [record for record in records if not record.problem]
    console.print()
    say(console, describe_run(result.run, {r.case.work.device for r in measured}), "bold")
    if timed := [record for record in measured if "train_time" in record.metrics]:
        _print_results(console, timed)
        say(console, "Median times in ms, XGBoost's peak memory in MiB, held-out loss", "dim")
    for record in (record for record in measured if CAPACITY in record.metrics):
        rows, memory = record.metrics[CAPACITY].value, record.case.work.capacity or 0
        say(console, f"{record.case.label}: {rows:,.0f} rows fit in {format_bytes(memory)}")
    untimed = Counter(r.case.name for r in measured if not {"train_time", CAPACITY} & {*r.metrics})
    for name, count in untimed.items():
        say(console, f"{name}: {format_count(count, 'untimed case')} ok")
    for record in records:
        if record.case.id not in judged:
            print_problem(console, record)
        for disturbance in record.disturbances:
            say(console, f"{record.case.label}: doubtful: {disturbance}", "yellow")
    for case in result.run.cut:
        say(console, f"{label_in(case)}: cut by the budget; it goes first next time", "yellow")


def print_problem(console: Console, record: Record) -> None:
    if record.problem:
        style = OUTCOME_STYLES.get(record.outcome, "red")
        say(console, f"{record.case.label}: {describe(record.problem)}", style)


def count_outcomes(results: Sequence[StoredRun]) -> str:
    counts = Counter(r.outcome for result in results for r in result.records.values())
    summary = [f"{count} {outcome}" for outcome, count in counts.items()]
    if cut := sum(len(result.run.cut) for result in results):
        summary.append(f"{cut} cut by the budget")
    if unfinished := sum(len(r.run.planned) - len(r.in_order()) for r in results) - cut:
        summary.append(f"{unfinished} left for --resume")
    return ", ".join(summary) or "nothing ran"


def _print_results(console: Console, records: Sequence[Record]) -> None:
    has_gpu = any("device_peak" in record.metrics for record in records)
    phases = [p for p in JUDGED_PHASES if any(f"{p}_time" in r.metrics for r in records)]
    rows = []
    for record in records:
        values = {name: metric.value for name, metric in record.metrics.items()}
        peaks = [values["host_peak"], *[values.get("device_peak")] * has_gpu]
        familiar = [
            f"{short} {values[name]:.3f}" for name, short in _SCORES.items() if name in values
        ]
        times = (values.get(f"{phase}_time") for phase in phases)
        cells = [
            *("" if seconds is None else _figure(seconds * 1000) for seconds in times),
            *("" if peak is None else _figure(peak / 2**20) for peak in peaks),
            f"{values['loss']:#.4g}".removesuffix(".") if "loss" in values else "",
            "".join(familiar[:1]),
        ]
        rows.append((record.case, cells))
    print_cases(console, [*phases, "host", *["GPU"] * has_gpu, "loss", "score"], rows)


def _figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
