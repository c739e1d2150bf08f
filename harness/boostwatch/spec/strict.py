"""Reads TOML into typed values, and words a mistake so that it can be mended."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from boostwatch.errors import BadInputError

MAX_FILE_BYTES = 2**20
MAX_ITEMS = 150_000
MAX_LIST = 30_000
MAX_DEPTH = 16
_MAX_NUMBER_BITS = 512

_DEEP_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}"""
)

T = TypeVar("T", bound=msgspec.Struct)

# What people write for a key or a value when they do not know ours.
_SYNONYMS = {
    "benchmark": "bench",
    "columns": "cols",
    "features": "cols",
    "n_features": "cols",
    "n_samples": "rows",
    "n_estimators": "rounds",
    "num_boost_round": "rounds",
    "num_round": "rounds",
    "trees": "rounds",
    "n_gpus": "devices",
    "gpus": "devices",
    "workers": "devices",
    "n_jobs": "threads",
    "repeat": "samples",
    "target": "label",
    "file": "path",
    "gpu": "cuda",
    "dmatrix": "plain",
    "classification": "binary",
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise BadInputError(f"{path}: larger than the limit of 1 MiB")
        text = content.decode("utf-8-sig")
        # Before parsing, which would take seconds for the first two and hours for the last.
        if sum(map(text.count, ",\n[{")) > MAX_ITEMS:
            raise BadInputError(f"{path}: more lines and values than the limit of {MAX_ITEMS:,}")
        if any(value.count(",") > MAX_LIST for value in text.split("=")):
            raise BadInputError(f"{path}: a list is longer than the limit of {MAX_LIST:,} values")
        if _DEEP_KEY.search(text):
            raise RecursionError
        _check_extent(document := tomllib.loads(text), path)
        return document
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError:
        raise BadInputError(f"{path}: nested deeper than the limit of {MAX_DEPTH}") from None
    except ValueError as error:
        raise BadInputError(f"{path}: not valid TOML: {error}") from error


def _check_extent(value: object, path: Path, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, int) and value.bit_length() > _MAX_NUMBER_BITS:
        raise BadInputError(f"{path}: a number is far too large")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_extent(item, path, depth + 1)


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence with the choice that `word` probably means, or else with all of them."""
    choices = list(choices)
    lowered = str(word).lower()
    if _SYNONYMS.get(lowered) in choices:
        return f"Did you mean `{_SYNONYMS[lowered]}`?"
    if close := difflib.get_close_matches(lowered, choices, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices)}."


def ignored_parameter_hint(name: str, parameters: Iterable[str]) -> str:
    """A sentence on what a parameter that XGBoost does not use was probably meant to do."""
    if (key := _SYNONYMS.get(name, name)) in ("rounds", "devices", "threads", "rows", "cols"):
        return f"Did you mean the bench's key `{key}`?"
    if close := difflib.get_close_matches(name, parameters, n=1, cutoff=0.75):
        return f"Did you mean `{close[0]}`?"
    return "Remove it."


def refuse_unknown_keys(table: Mapping[str, Any], known: Iterable[str], where: str) -> None:
    known = list(known)
    for key in table:
        if key not in known:
            hint = suggest(key, known)
            if "params" in known and not hint.startswith("Did"):
                hint = f"If it is XGBoost's, put it in `params`. {hint}"
            raise BadInputError(f"{where}: unknown key `{key}`. {hint}")


def convert(table: Mapping[str, Any], kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        refuse_unknown_keys(table, kind.__struct_fields__, where)
        raise BadInputError(f"{where}: {_explain(str(error), table, kind)}") from error


def _explain(message: str, table: Mapping[str, Any], kind: type[T]) -> str:
    located = re.fullmatch(r"(.*) - at `\$\.(\w+).*`", message, re.DOTALL)
    if not located:
        return message.replace("Object missing required field", "missing key")
    problem, key = located.groups()
    value = table[key]
    field = next(field for field in msgspec.structs.fields(kind) if field.name == key)
    if choices := list(_literals(inspect.type_info(field.type))):
        wrong = [v for v in value if v not in choices] if isinstance(value, list) else [value]
        if wrong:
            return f"`{key}` cannot be {wrong[0]!r}. {suggest(wrong[0], choices)}"
    problem = problem.replace(" | null", "").replace("`object`", "`table`")
    return f"`{key}` cannot be {value!r}. {problem}."


def _literals(info: inspect.Type) -> Iterator[str]:
    match info:
        case inspect.LiteralType():
            yield from map(str, info.values)
        case inspect.UnionType():
            for member in info.types:
                yield from _literals(member)
        case inspect.VarTupleType():
            yield from _literals(info.item_type)
