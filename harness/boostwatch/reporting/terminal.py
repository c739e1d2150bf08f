"""Tables that read well at 80 columns."""

from collections import Counter
from collections.abc import Collection, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boostwatch.judge.outcomes import describe
from boostwatch.reporting.console import say, text
from boostwatch.spec.cases import Case, label_in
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
        console.print(_results_table(timed))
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


def _results_table(records: Sequence[Record]) -> Table:
    has_gpu = any("device_peak" in record.metrics for record in records)
    phases = [p for p in JUDGED_PHASES if any(f"{p}_time" in r.metrics for r in records)]
    table = case_table(*phases, "host", *["GPU"] * has_gpu, "loss", "score")
    for record in records:
        values = {name: metric.value for name, metric in record.metrics.items()}
        peaks = [values["host_peak"], *[values.get("device_peak")] * has_gpu]
        familiar = [
            f"{short} {values[name]:.3f}" for name, short in _SCORES.items() if name in values
        ]
        times = (values.get(f"{phase}_time") for phase in phases)
        table.add_row(
            case_cell(record.case),
            *("" if seconds is None else _figure(seconds * 1000) for seconds in times),
            *("" if peak is None else _figure(peak / 2**20) for peak in peaks),
            f"{values['loss']:#.4g}".removesuffix(".") if "loss" in values else "",
            "".join(familiar[:1]),
        )
    return table


def case_table(*headings: str) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, padding=0, caption_justify="left", caption_style="dim"
    )
    table.add_column("case", overflow="fold")
    for heading in headings:
        table.add_column(f" {heading}", justify="right", no_wrap=True)
    return table


def case_cell(case: Case) -> Text:
    """With spaces between its axes, so that it wraps between them."""
    cell = text(case.name)
    for key, value in case.axes.items():
        cell.append(text(f" {key}={value}", "cyan"))
    return cell


def _figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
