"""A case: one piece of work, with nothing left to decide."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct

from boostwatch.spec.datasets import Dataset
from boostwatch.spec.variants import Oddity, Way
from boostwatch.spec.workloads import Workload

Device = Literal["cpu", "cuda"]
Engine = Literal["local", "dask", "ray"]
Input = Literal["numpy", "pandas", "arrow", "polars", "scipy", "cupy", "cudf"]
Matrix = Literal["plain", "quantile", "external"]
Layout = Literal["even", "skewed", "first", "last", "evaluation"]
Allocator = Literal["default", "async", "rmm"]
Check = Literal["agreement", "reuse", "second_run", "balance", "driver"]
Probe = Literal["broadcast", "sparse"]

DEVICE_INPUTS = ("cupy", "cudf")
SEED_PARAMS = ("seed", "random_state")
REHEARSAL_ROWS = 512
_REHEARSAL_ROUNDS = 2


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def label_of(name: str, axes: Mapping[str, str]) -> str:
    return f"{name}[{','.join(f'{k}={v}' for k, v in axes.items())}]" if axes else name


def label_in(case_id: str) -> str:
    return re.sub(r"\[@[0-9a-f]+\]$|,@[0-9a-f]+(?=\]$)", "", case_id)


def work_in(case_id: str) -> str:
    return case_id.rpartition("@")[2]


class ClusterShape(Struct, frozen=True, order=True):
    """Cases of one shape can share a cluster."""

    engine: Engine
    device: Device
    allocator: Allocator
    memory_limit: int
    devices: int


class Work(Struct, frozen=True, omit_defaults=True):
    """All that defines what XGBoost is asked to do.

    A new field needs a default that means the old behaviour, so that identities stay the same.
    """

    dataset: Dataset
    rows: int
    cols: int
    holdout_rows: int
    device: Device
    input: Input
    matrix: Matrix
    rounds: int
    params: dict[str, Any]
    seed: int
    batch_rows: int | None
    """None when the training rows are made whole."""
    devices: int
    engine: Engine
    threads: int
    partitions: int | None = None
    """None for one on each device."""
    layout: Layout = "even"
    evaluate: bool = False
    allocator: Allocator = "default"
    device_memory_limit: int | None = None
    device_budget: int | None = None
    signal_from: int | None = None
    """The first row of a planted signal."""
    checks: tuple[Check, ...] = ()
    probe: Probe | None = None
    capacity: int | None = None
    """Bytes over all devices, if the task is to find the most rows that fit in them."""
    dtype: str | None = None
    storage: str | None = None
    oddity: Oddity | None = None
    predict: Way | None = None
    invariant: str | None = None
    workload: Workload | None = None

    @property
    def uses_collections(self) -> bool:
        """Whether `xgboost.dask` takes this data. It has no streaming, Arrow or Polars."""
        is_held = self.batch_rows is None and self.input not in ("arrow", "polars")
        return self.engine == "dask" and is_held

    @property
    def checks_memory(self) -> bool:
        return not {"balance", "driver", "second_run"}.isdisjoint(self.checks)

    def reseeded(self, step: int) -> "Work":
        """With other rows and other random numbers."""
        seeds = {key: int(self.params[key]) + step for key in SEED_PARAMS if key in self.params}
        return msgspec.structs.replace(self, seed=self.seed + step, params=self.params | seeds)

    @property
    def rehearsal(self) -> "Work":
        """A tiny pass through the same code."""
        if self.workload:  # the user's code may need all of its rows
            return self
        return msgspec.structs.replace(
            self,
            rows=min(self.rows, REHEARSAL_ROWS),
            holdout_rows=min(self.holdout_rows, REHEARSAL_ROWS),
            rounds=min(self.rounds, _REHEARSAL_ROUNDS),
            signal_from=None,
        )

    @property
    def cluster_shape(self) -> ClusterShape:
        limit = self.device_memory_limit or 0
        return ClusterShape(self.engine, self.device, self.allocator, limit, self.devices)

    def identity(self) -> str:
        # A dataset's name and description may change without changing its rows.
        fields = msgspec.to_builtins(self) | {"dataset": self.dataset.fingerprint}
        if self.workload:
            del fields["workload"]["folder"]
        return digest(fields)[:10]


class Case(Struct, frozen=True):
    id: str
    """The label with the work's identity, such as `wide[rows=1000,@3fa9c1d2e0]`."""
    name: str
    axes: dict[str, str]
    work: Work

    @classmethod
    def of(cls, name: str, axes: dict[str, str], work: Work) -> "Case":
        parts = [*(f"{k}={v}" for k, v in axes.items()), f"@{work.identity()}"]
        return cls(f"{name}[{','.join(parts)}]", name, axes, work)

    @property
    def label(self) -> str:
        return label_of(self.name, self.axes)
