"""The keys of a bench, and the combinations of them that make no sense."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from boostwatch.errors import BadInputError
from boostwatch.spec.cases import (
    DEVICE_INPUTS,
    Allocator,
    Check,
    Device,
    Engine,
    Input,
    Layout,
    Matrix,
    Probe,
)
from boostwatch.spec.variants import Oddity, Way

MAX_PARTITIONS = 4096

Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Size = int | float | str

# Parameters that would contradict a key of the bench, and the key to use.
_RESERVED_PARAMS = {"device": "device", "gpu_id": "device"}
_BLURS_ONE_ROW = re.compile(r"min_child_weight|min_split_loss|gamma|(col|sub)sample|(reg_)?alpha")
_NOT_WITH_A_WORKLOAD = (
    *("devices", "partitions", "layout", "matrix", "batch_rows", "evaluate", "predict"),
    *("checks", "invariant", "probe", "signal_from", "capacity"),
)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The keys of a [[bench]] table, with one value for each axis."""

    name: Annotated[str, Meta(min_length=1, max_length=200)]
    dataset: Any
    rows: Size | None = None
    cols: Size | None = None
    holdout_rows: Size | None = None
    batch_rows: Size | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    devices: Annotated[int, Meta(ge=1, le=MAX_PARTITIONS)] = 1
    engine: Engine | None = None
    input: Input | Literal["array", "frame"] | None = None
    matrix: Matrix | None = None
    threads: Annotated[int, Meta(ge=1, le=4096)] | None = None
    rounds: Count = 10
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)] = 0
    samples: Annotated[int, Meta(ge=0, le=2**31 - 1)] | Literal["auto"] = "auto"
    timeout: Annotated[float, Meta(gt=0, le=1e7)] = 300.0
    memory_limit: Size | None = None
    fallback_rows: Size | None = None
    partitions: Annotated[int, Meta(ge=1, le=MAX_PARTITIONS)] | None = None
    layout: Layout = "even"
    evaluate: bool = False
    allocator: Allocator = "default"
    device_memory_limit: Size | None = None
    device_budget: Size | None = None
    signal_from: Size | None = None
    probe: Probe | None = None
    capacity: bool = False
    dtype: str = "default"
    storage: str = "default"
    oddity: Oddity | Literal["none"] = "none"
    predict: Way | Literal["in_place"] = "in_place"
    invariant: str | None = None
    workload: str | None = None
    only_on: Device | None = None
    optional: bool = False
    combine: Literal["all", "pairwise"] = "all"
    checks: tuple[Check, ...] = ()
    params: dict[str, Any] = {}
    thresholds: dict[str, float | str] = {}

    @property
    def chosen_engine(self) -> Engine:
        return self.engine or ("local" if self.devices == 1 else "dask")

    def chosen_device(self, has_gpu: bool) -> Device:
        if self.device != "auto":
            return self.device
        is_exact = self.params.get("tree_method") == "exact"  # XGBoost has none for a GPU
        takes_gpu = has_gpu and not (self.probe or is_exact)
        return "cuda" if takes_gpu or self.input in DEVICE_INPUTS else "cpu"


def for_taxi(settings: Settings, where: str) -> Settings:
    for key, is_unfit in [
        ("engine", settings.engine not in (None, "dask")),
        ("input", settings.input not in (None, "frame", "pandas", "cudf")),
        ("matrix", settings.matrix == "external"),
        ("batch_rows", settings.batch_rows is not None),
    ]:
        if is_unfit:
            raise BadInputError(
                f"{where}: `{key}` cannot be {getattr(settings, key)!r}. "
                "The taxi pipeline runs on whole Dask data frames."
            )
    return msgspec.structs.replace(settings, engine="dask", input=settings.input or "frame")


def check_settings(settings: Settings, where: str) -> None:
    def refuse(problem: str) -> BadInputError:
        return BadInputError(f"{where}: {problem}")

    params = settings.params
    if not settings.name.isprintable():
        raise refuse(f"`name` cannot be {settings.name!r}. Remove the control characters.")
    if settings.workload is not None:
        plain = Settings(settings.name, settings.dataset)
        unfit = [k for k in _NOT_WITH_A_WORKLOAD if getattr(settings, k) != getattr(plain, k)]
        if unfit or settings.chosen_engine != "local":
            raise refuse(
                f"`{[*unfit, 'engine'][0]}` cannot be set with a `workload`, which gets whole data "
                "in one process, and makes its own matrix and checks"
            )
    if settings.engine == "local" and settings.devices > 1:
        raise refuse('`engine` cannot be "local" with several `devices`. Did you mean "dask"?')
    if settings.device == "cpu" and settings.input in DEVICE_INPUTS:
        raise refuse(f'`input` cannot be "{settings.input}" with device = "cpu". Use "cuda".')
    if settings.matrix == "plain" and settings.batch_rows is not None:
        raise refuse('`batch_rows` needs `matrix` to be "quantile" or "external"')
    if settings.device == "cpu" and (settings.allocator != "default" or settings.device_budget):
        raise refuse('`allocator` and `device_budget` are for a GPU, not for device = "cpu"')
    if (settings.partitions or settings.devices) < settings.devices:
        raise refuse('`partitions` cannot be fewer than `devices`. Try layout = "first".')
    needs_dask = {"balance", "driver"}.intersection(settings.checks) or settings.device_memory_limit
    if needs_dask and settings.chosen_engine == "local":
        raise refuse('`device_memory_limit` and the checks balance and driver need engine = "dask"')
    is_single = params.get("booster") == "gblinear" or params.get("tree_method") == "exact"
    if is_single and settings.chosen_engine != "local":
        raise refuse(
            'XGBoost has "gblinear" and "exact" only for one device, with engine = "local"'
        )
    if settings.signal_from and (blurring := sorted(filter(_BLURS_ONE_ROW.match, params))):
        raise refuse(f"`params.{blurring[0]}` would hide the planted rows of `signal_from`")
    if (settings.probe or settings.signal_from) and settings.chosen_engine != "local":
        raise refuse('`probe` and `signal_from` need one device, and engine = "local"')
    for key in ("probe", "signal_from", "fallback_rows", "invariant"):
        if settings.capacity and getattr(settings, key):
            raise refuse(f"`capacity` chooses the rows: remove `{key}`")
    is_special = (
        settings.invariant or settings.storage != "default" or settings.predict != "in_place"
    )
    if is_special and settings.chosen_engine != "local":
        raise refuse('`invariant`, `storage` and `predict` need one device, and engine = "local"')
    if settings.probe and (settings.device == "cuda" or settings.matrix == "external"):
        raise refuse('`probe` runs on the CPU, with a "plain" or "quantile" `matrix`')
    for param, key in _RESERVED_PARAMS.items():
        if param in params:
            raise refuse(f"`params.{param}` is set by the bench. Use the key `{key}`.")
    if params.get("tree_method") == "gpu_hist":
        raise refuse('`params.tree_method` cannot be "gpu_hist". Use device = "cuda".')
    if settings.threads and params.keys() & {"nthread", "n_jobs"}:
        raise refuse("`threads` and `params` both set the thread count. Keep `threads`.")
    for param, value in params.items():
        if msgspec.json.decode(msgspec.json.encode(value)) != value:
            raise refuse(f"`params.{param}` cannot be {value}. Use a finite number or text.")
