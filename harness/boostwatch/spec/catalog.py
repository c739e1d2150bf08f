"""The suites and datasets that ship with boostwatch."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import FileSource, Recipe
from boostwatch.spec.strict import convert, read_toml, refuse_unknown_keys, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the two folders inside the package; a checkout has them at its top.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]


@cache
def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_ROOT / "benches").glob("*.toml"))}


@cache
def shipped_datasets() -> dict[str, Recipe | FileSource]:
    return {
        path.stem: _source(read_toml(path), path.parent, str(path))
        for path in sorted((_ROOT / "datasets").glob("*.toml"))
    }


def find_source(dataset: object, folder: Path, where: str) -> tuple[str, Recipe | FileSource]:
    """The name and source that a bench's `dataset` value stands for."""
    if isinstance(dataset, dict):
        source = _source(dataset, folder, f"{where}: `dataset`")
        if isinstance(source, FileSource):
            return Path(source.path).name, source
        return source.task, source
    if isinstance(dataset, str) and dataset in shipped_datasets():
        return dataset, shipped_datasets()[dataset]
    hint = suggest(dataset, shipped_datasets())
    if isinstance(dataset, str) and Path(dataset).suffix:
        hint = f'Name a file as {{ path = "{dataset}", label = "COLUMN" }}.'
    raise BadInputError(f"{where}: `dataset` cannot be {dataset!r}. {hint}")


def _source(table: Mapping[str, Any], folder: Path, where: str) -> Recipe | FileSource:
    if "path" not in table and "label" not in table:
        refuse_unknown_keys(table, [*Recipe.__struct_fields__, "path", "label"], where)
        return convert(table, Recipe, where)
    source = convert(table, FileSource, where)
    if source.package:
        return source
    return msgspec.structs.replace(source, path=str(folder / Path(source.path).expanduser()))
