"""The model that the stored results give for this hardware."""

import contextlib
from importlib import metadata

from msgspec import structs

from boostwatch.sizing.model import Model
from boostwatch.spec.records import Machine, Record, Run
from boostwatch.store import Store, explaining_read_errors

_LATEST_FILES = 20


def recall_model(store: Store, machine: Machine) -> tuple[Model, str | None]:
    """With the one version that it is of: the installed one, or else the last that was run."""
    files = list(store.files(Run, lambda run: run.machine.kind == machine.kind))
    versions = [run.build.version for _, run in files]
    version = next((v for v in [*_installed(), *reversed(versions)] if v in versions), None)
    model = Model(machine)
    for path in [path for path, run in files if run.build.version == version][-_LATEST_FILES:]:
        with explaining_read_errors(path):
            text = path.read_bytes()
        for record in filter(None, store.entries(path, text, Record)):
            work = record.case.work
            if "host_peak" in record.metrics and not work.workload:
                model.learn(work, {name: m.value for name, m in record.metrics.items()})
            for attempt in record.attempts:
                if attempt.sizes:
                    model.learn(structs.replace(work, rows=attempt.rows), attempt.sizes)
    return model, version


def _installed() -> list[str]:
    for name in ("xgboost", "xgboost-cpu", "xgboost-cu13", "xgboost-cu12"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return [metadata.version(name)]
    return []
