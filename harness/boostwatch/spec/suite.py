"""Reads a suite and expands its axes into benches."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeGuard
from urllib.parse import quote

import msgspec
from msgspec import Struct

from boostwatch.errors import BadInputError
from boostwatch.redacting import without_credentials
from boostwatch.spec.cases import label_of
from boostwatch.spec.catalog import find_source, shipped_suites
from boostwatch.spec.datasets import Origin, is_taxi
from boostwatch.spec.known import KnownFailure
from boostwatch.spec.metrics import read_thresholds
from boostwatch.spec.pairwise import count_pairs, cover_pairs
from boostwatch.spec.patterns import select
from boostwatch.spec.settings import Settings, check_settings, for_taxi
from boostwatch.spec.strict import convert, read_toml, refuse_unknown_keys, suggest
from boostwatch.spec.workloads import Workload, read_workload

MAX_CASES = 20_000
MAX_EXPANDED_BYTES = 2**24
MAX_KNOWN_FAILURES = 1000

Sources = dict[str, tuple[str, Origin]]
"""What each `dataset` has stood for, so that the catalog is not read again for every case."""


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
    workload: Workload | None = None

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
    return _suite_in(read_toml(path), path, only, name_or_path)


def file_of_bench(table: Mapping[str, Any]) -> Path:
    """A lone bench counts as a file named after it, so that no other's history takes it in."""
    return Path(f"bench-{quote(str(table.get('name')), safe='')}.toml")


def suite_of_bench(table: dict[str, Any], only: Sequence[str]) -> Suite:
    return _suite_in({"bench": [table]}, file_of_bench(table), only, "")


def _suite_in(document: dict[str, Any], path: Path, only: Sequence[str], argument: str) -> Suite:
    refuse_unknown_keys(document, ["bench", "defaults", "known_failure"], str(path))
    tables = document.get("bench")
    if not (tables and _is_list_of_tables(tables)):
        raise BadInputError(f"{path}: a suite needs at least one [[bench]] table")
    defaults = document.get("defaults", {})
    if not isinstance(defaults, dict):
        raise BadInputError(f"{path}: write `defaults` as one [defaults] table")
    refuse_unknown_keys(defaults, Settings.__struct_fields__, f"{path}: [defaults]")
    tables = [defaults | table for table in tables]
    _check_expansion(tables, failures := document.get("known_failure", []), path)
    benches: dict[str, Bench] = {}
    sources: Sources = {}
    for number, table in enumerate(tables, start=1):
        name = table.get("name")
        where = f'{path}: bench "{name}"' if isinstance(name, str) else f"{path}: bench {number}"
        for bench in expand(table, path.parent.absolute(), where, sources):
            if benches.setdefault(bench.label, bench) is not bench:
                raise BadInputError(
                    f"{where}: the case {bench.label} appears twice. "
                    "Change a `name`, or remove the repeated value."
                )
    known = _known_failures(failures, benches, str(path))
    chosen = select(benches, only, "--only")
    return Suite(
        name=path.stem,
        only=tuple(only),
        argument=argument,
        benches=[
            msgspec.structs.replace(bench, known=tuple(known[label]))
            for label, bench in benches.items()
            if label in chosen
        ],
    )


def _check_expansion(tables: Sequence[dict[str, Any]], failures: object, path: Path) -> None:
    """Before any case is made."""

    def refuse(excess: str) -> BadInputError:
        return BadInputError(f"{path}: {excess}. Split the suite, or shorten its lists.")

    if isinstance(failures, list) and len(failures) > MAX_KNOWN_FAILURES:
        raise refuse(f"it has more known failures than the limit of {MAX_KNOWN_FAILURES:,}")
    cases, size = 0, 0.0
    for table in tables:
        count = max(_count_cases(table), 1)
        if (cases := cases + count) > MAX_CASES:
            raise refuse(f"its axes make more cases than the limit of {MAX_CASES:,}")
        # A case has one value of each axis.
        others = sum(
            len(repr(axis)) * (1 - 1 / len(axis)) for axis in _axes(table).values() if axis
        )
        if (size := size + count * (len(repr(table)) - others)) > MAX_EXPANDED_BYTES:
            raise refuse("written out one by one, its cases would pass the limit of 16 MiB")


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


def expand(
    table: dict[str, Any], folder: Path, where: str, sources: Sources | None = None
) -> Iterator[Bench]:
    sources = {} if sources is None else sources
    axes, workload_of = _axes(table), cache(partial(read_workload, folder=folder, where=where))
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
        if (written := repr(settings.dataset)) not in sources:
            sources[written] = find_source(settings.dataset, folder, where)
        name, source = sources[written]
        settings = for_taxi(settings, where) if is_taxi(source) else settings
        check_settings(settings, where)
        thresholds = read_thresholds(settings.thresholds, where)
        workload = None if settings.workload is None else workload_of(settings.workload)
        yield Bench(settings, shown, name, source, where, thresholds, workload=workload)


def _show(value: object) -> str:
    match value:
        case str():
            return without_credentials(value)
        case dict():
            return "{" + " ".join(f"{k}={_show(v)}" for k, v in value.items()) + "}"
        case list():
            return "(" + " ".join(map(_show, value)) + ")"
    return msgspec.json.encode(value).decode()
