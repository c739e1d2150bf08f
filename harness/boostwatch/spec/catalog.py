"""Suites and datasets by name: those that ship with boostwatch, and the user's own."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from boostwatch.errors import BadInputError
from boostwatch.folders import catalog_folders
from boostwatch.spec.datasets import Download, FileSource, Origin, Recipe, Trips
from boostwatch.spec.strict import convert, read_toml, refuse_unknown_keys, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the two folders inside the package; a checkout has them at its top.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]

_FILE_KEYS = set(FileSource.__struct_fields__) - set(Recipe.__struct_fields__)
_ALL_KEYS = dict.fromkeys(
    Recipe.__struct_fields__ + FileSource.__struct_fields__ + Trips.__struct_fields__
)
_DOWNLOAD_FORMS = {
    "url": (r"https?://\S+", "It must start with http:// or https://, and have no spaces."),
    "sha256": ("[0-9a-fA-F]{64}", "It must be the 64 hexadecimal digits that sha256sum prints."),
    "name": (r"[^./\\\x00][^/\\\x00]*", "It must be a file's name, with no folder or first dot."),
}


@cache
def shipped_suites() -> dict[str, Path]:
    return _toml_files(_ROOT / "benches")


@cache
def shipped_entries() -> dict[str, Path]:
    return _toml_files(_ROOT / "datasets")


def catalog_entries() -> dict[str, Path]:
    """The file that each name stands for. None is read, so a broken one harms only its users."""
    entries = dict(shipped_entries())
    for folder in reversed(catalog_folders()):
        entries |= _toml_files(folder)
    return dict(sorted(entries.items()))


def read_entry(path: Path) -> Origin:
    return _source(read_toml(path), path.parent.absolute(), str(path))


def find_source(dataset: object, folder: Path, where: str) -> tuple[str, Origin]:
    """The name and source that a bench's `dataset` value stands for."""
    if isinstance(dataset, dict):
        source = _source(dataset, folder, f"{where}: `dataset`")
        if isinstance(source, FileSource):
            return Path(source.path).name, source
        return source.task if isinstance(source, Recipe) else "trips", source
    entries = catalog_entries()
    if isinstance(dataset, str) and dataset in entries:
        return dataset, read_entry(entries[dataset])
    hint = suggest(dataset, entries)
    if isinstance(dataset, str) and Path(dataset).suffix:
        hint = f'Name a file as {{ path = "{dataset}", label = "COLUMN" }}.'
    raise BadInputError(f"{where}: `dataset` cannot be {dataset!r}. {hint}")


def downloads_of(source: Origin) -> tuple[Download, ...]:
    return source.download if isinstance(source, FileSource) else ()


def file_name(download: Download) -> str:
    url_path = re.split("[?#]", download.url)[0].split("/", 3)[3:]
    return download.name or unquote("".join(url_path).rpartition("/")[2])


def _toml_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("[!.]*.toml"))}


def _source(table: Mapping[str, Any], folder: Path, where: str) -> Origin:
    if "trips" in table:
        return convert(table, Trips, where)
    if not _FILE_KEYS.intersection(table):
        refuse_unknown_keys(table, _ALL_KEYS, where)
        return convert(table, Recipe, where)
    if "path" in table and (misplaced := table.keys() & {"rows", "cols"}):
        raise BadInputError(f"{where}: with a file, `{min(misplaced)}` is a key of the bench")
    _check_downloads(table.get("download", []), where)
    source = convert(table, FileSource, where)
    if source.download:
        _check_names(source, where)
    if source.package or source.download:
        return source
    try:
        path = str(folder / Path(source.path).expanduser())
        test = source.test and str(folder / Path(source.test).expanduser())
    except RuntimeError as error:
        raise BadInputError(f"{where}: a path starts with ~ and an unknown user") from error
    return msgspec.structs.replace(source, path=path, test=test)


def _check_downloads(tables: object, where: str) -> None:
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise BadInputError(f"{where}: write each `download` as a [[download]] table with a `url`")
    for number, table in enumerate(tables, start=1):
        here = f"{where}: download {number}"
        if late := sorted(table.keys() & set(FileSource.__struct_fields__)):
            raise BadInputError(f"{here}: move `{late[0]}` above the first [[download]] line")
        for key, (form, rule) in _DOWNLOAD_FORMS.items():
            if isinstance(value := table.get(key), str) and not re.fullmatch(form, value):
                raise BadInputError(f"{here}: `{key}` cannot be {value!r}. {rule}")
        if not re.fullmatch(_DOWNLOAD_FORMS["name"][0], file_name(convert(table, Download, here))):
            raise BadInputError(f"{here}: `url` does not end in a file's name, so give a `name`")


def _check_names(source: FileSource, where: str) -> None:
    """A slip should show before gigabytes are fetched."""
    names = [file_name(download) for download in source.download]
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise BadInputError(f"{where}: two downloads are called {twice}. Give one another `name`.")
    if any(download.unpack for download in source.download):
        return
    for key, pattern in [("path", source.path), ("test", source.test)]:
        if pattern and not any(name == pattern or fnmatchcase(name, pattern) for name in names):
            raise BadInputError(
                f"{where}: `{key}` cannot be {pattern!r}, as no download has that name or "
                f"`unpack`. {suggest(pattern, names)}"
            )
