"""Reads a suite and expands its axes into benches."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeGuard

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
    label_of,
)
from boostwatch.spec.catalog import find_source, shipped_suites
from boostwatch.spec.datasets import Origin, is_taxi
from boostwatch.spec.known import KnownFailure
from boostwatch.spec.metrics import read_thresholds
from boostwatch.spec.pairwise import count_pairs, cover_pairs
from boostwatch.spec.patterns import select
from boostwatch.spec.strict import convert, read_toml, refuse_unknown_keys, suggest
from boostwatch.spec.variants import Oddity, Way

MAX_CASES = 20_000
MAX_PARTITIONS = 4096

Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Size = int | float | str

# Parameters that would contradict a key of the bench, and the key to use.
_RESERVED_PARAMS = {"device": "device", "gpu_id": "device"}
_BLURS_ONE_ROW = re.compile(r"min_child_weight|min_split_loss|gamma|(col|sub)sample|(reg_)?alpha")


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
    only_on: Device | None = None
    optional: bool = False
    combine: Literal["all", "pairwise"] = "all"
    checks: tuple[Check, ...] = ()
    params: dict[str, Any] = {}
    thresholds: dict[str, float | str] = {}

    @property
    def chosen_engine(self) -> Engine:
        return self.engine or ("local" if self.devices == 1 else "dask")


class Bench(Struct, frozen=True):
    """One combination of a [[bench]] table's axes."""

    settings: Settings
    axes: dict[str, str]
    dataset_name: str
    source: Origin
    where: str
    """The file and table, for messages."""
    thresholds: dict[str, float]
    known: tuple[KnownFailure, ...] = ()

    @property
    def label(self) -> str:
        return label_of(self.settings.name, self.axes)


class Suite(Struct, frozen=True):
    name: str
    only: tuple[str, ...]
    benches: list[Bench]
    argument: str
    """As the user wrote it."""


def load_suite(name_or_path: str, only: Sequence[str] = ()) -> Suite:
    path = _locate(name_or_path)
    document = read_toml(path)
    refuse_unknown_keys(document, ["bench", "defaults", "known_failure"], str(path))
    tables = document.get("bench")
    if not (tables and _is_list_of_tables(tables)):
        raise BadInputError(f"{path}: a suite needs at least one [[bench]] table")
    defaults = document.get("defaults", {})
    if not isinstance(defaults, dict):
        raise BadInputError(f"{path}: write `defaults` as one [defaults] table")
    refuse_unknown_keys(defaults, Settings.__struct_fields__, f"{path}: [defaults]")
    tables = [defaults | table for table in tables]
    if sum(map(_count_cases, tables)) > MAX_CASES:
        raise BadInputError(f"{path}: its axes make more cases than the limit of {MAX_CASES:,}")
    benches: dict[str, Bench] = {}
    for number, table in enumerate(tables, start=1):
        name = table.get("name")
        where = f'{path}: bench "{name}"' if isinstance(name, str) else f"{path}: bench {number}"
        for bench in expand(table, path.parent.absolute(), where):
            if benches.setdefault(bench.label, bench) is not bench:
                raise BadInputError(
                    f"{where}: the case {bench.label} appears twice. "
                    "Change a `name`, or remove the repeated value."
                )
    known = _known_failures(document.get("known_failure", []), benches, str(path))
    chosen = select(benches, only, "--only")
    return Suite(
        name=path.stem,
        only=tuple(only),
        argument=name_or_path,
        benches=[
            msgspec.structs.replace(bench, known=tuple(known[label]))
            for label, bench in benches.items()
            if label in chosen
        ],
    )


def _known_failures(
    tables: object, labels: Collection[str], file: str
) -> defaultdict[str, list[KnownFailure]]:
    if not _is_list_of_tables(tables):
        raise BadInputError(f"{file}: write each `known_failure` as a [[known_failure]] table")
    known = defaultdict(list)
    for number, table in enumerate(tables, start=1):
        failure = convert(table, KnownFailure, where := f"{file}: known_failure {number}")
        for label in select(labels, [failure.case], f"{where}: `case`"):
            known[label].append(failure)
    return known


def _is_list_of_tables(value: object) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _locate(name_or_path: str) -> Path:
    if name_or_path in shipped_suites():
        return shipped_suites()[name_or_path]
    path = Path(name_or_path)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return path
    raise BadInputError(
        f"{name_or_path!r} is neither a file nor a shipped suite. "
        + suggest(name_or_path, shipped_suites())
    )


def _axes(table: dict[str, Any]) -> dict[tuple[str, ...], list[Any]]:
    """Every list in the table, by its path. `checks` is a list by nature."""
    axes: dict[tuple[str, ...], list[Any]] = {}
    for key, value in table.items():
        if isinstance(value, list) and key != "checks":
            axes[(key,)] = value
        elif key == "params" and isinstance(value, dict):
            axes |= {(key, k): v for k, v in value.items() if isinstance(v, list)}
    return axes


def _count_cases(table: dict[str, Any]) -> int:
    """For a pairwise table, its pairs: they bound both its cases and the work of finding them."""
    sizes = [*map(len, _axes(table).values())]
    is_pairwise = table.get("combine") == "pairwise" and len(sizes) > 2
    return count_pairs(sizes) if is_pairwise else math.prod(sizes)


def _combinations(table: dict[str, Any], axes: Sequence[list[Any]]) -> Iterable[Sequence[Any]]:
    if table.get("combine") != "pairwise":
        return itertools.product(*axes)
    rows = cover_pairs([*map(len, axes)])
    return ([axis[position] for axis, position in zip(axes, row, strict=True)] for row in rows)


def expand(table: dict[str, Any], folder: Path, where: str) -> Iterator[Bench]:
    axes = _axes(table)
    for path, values in axes.items():
        if not values:
            raise BadInputError(f"{where}: `{'.'.join(path)}` is an empty list, so no case is made")
    for combination in _combinations(table, [*axes.values()]):
        point, shown = dict(table), {}
        for path, value in zip(axes, combination, strict=True):
            point[path[0]] = value if len(path) == 1 else point[path[0]] | {path[1]: value}
            # A parameter may share its name with a key, as `seed` does.
            clashes = len(path) > 1 and path[1] in Settings.__struct_fields__
            shown[".".join(path) if clashes else path[-1]] = _show(value)
        shown.pop("name", None)
        settings = convert(point, Settings, where)
        name, source = find_source(settings.dataset, folder, where)
        settings = _for_taxi(settings, where) if is_taxi(source) else settings
        _check(settings, where)
        yield Bench(
            settings, shown, name, source, where, read_thresholds(settings.thresholds, where)
        )


def _for_taxi(settings: Settings, where: str) -> Settings:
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


def _show(value: object) -> str:
    match value:
        case str():
            return value
        case dict():
            return "{" + " ".join(f"{k}={_show(v)}" for k, v in value.items()) + "}"
        case list():
            return "(" + " ".join(map(_show, value)) + ")"
    return msgspec.json.encode(value).decode()


def _check(settings: Settings, where: str) -> None:
    def refuse(problem: str) -> BadInputError:
        return BadInputError(f"{where}: {problem}")

    params = settings.params
    if not settings.name.isprintable():
        raise refuse(f"`name` cannot be {settings.name!r}. Remove the control characters.")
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
    if settings.capacity and (settings.probe or settings.signal_from or settings.fallback_rows):
        raise refuse(
            "`capacity` chooses the rows: remove `probe`, `signal_from` and `fallback_rows`"
        )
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
