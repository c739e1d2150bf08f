"""A user's own function, which takes the place of a case's matrix and training.

Its files are read and parsed here, but only a worker runs them.
"""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import Struct

from boostwatch.errors import BadInputError
from boostwatch.spec.strict import suggest

IN_WORKLOAD = "BOOSTWATCH_IN_WORKLOAD"
"""A worker sets this variable before it runs a workload's file."""


@dataclass(frozen=True)
class Inputs:
    """What a workload is given. The rows are in the case's container, and on its device."""

    x: Any
    y: Any
    weight: Any
    qid: Any
    holdout_x: Any
    holdout_y: Any
    params: dict[str, Any]
    """For `xgboost.train`, with the device, the threads and the seed."""
    rounds: int
    options: dict[str, Any]
    """For any matrix: threads, categories and column types."""


class Workload(Struct, frozen=True):
    folder: str
    """The file's, or the one that holds its package."""
    file: str
    function: str
    sums: dict[str, str]
    """The SHA-256 of the file, and of each that it imports from the folder."""

    def changed_files(self) -> list[str]:
        return [name for name, was in self.sums.items() if _sum(Path(self.folder, name)) != was]


def read_workload(written: str, folder: Path, where: str) -> Workload:
    file, _, function = written.rpartition(":")
    try:
        if not (file.endswith(".py") and function.isidentifier()):
            raise ValueError("Write FILE.py:FUNCTION.")
        path = folder / Path(file).expanduser()
        path = path.parent.resolve() / path.name
        trees = {path: _parse(path)}
        if function not in (names := list(_names_bound_in(trees[path]))):
            raise ValueError(f"The file defines no such function. {suggest(function, names)}")
        packages = list(takewhile(lambda up: (up / "__init__.py").is_file(), path.parents))
        root = path.parents[len(packages)]
        trees |= {up / "__init__.py": _parse(up / "__init__.py") for up in packages}
        for importer in (pending := list(trees)):
            for found in _imported_files(trees[importer], importer, root):
                if found not in trees:
                    trees[found] = _parse(found)
                    pending.append(found)
    except SyntaxError as error:
        place = f"{error.filename or file}:{error.lineno or 1}"
        raise BadInputError(f"{where}: `workload`: {error.msg} ({place})") from error
    except (OSError, ValueError, RuntimeError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        raise BadInputError(f"{where}: `workload` cannot be {written!r}. {cause}") from error
    sums = {str(found.relative_to(root)): _sum(found) for found in sorted(trees)}
    return Workload(str(root), str(path.relative_to(root)), function, sums)


def _parse(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes(), path)


def _sum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _names_bound_in(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.ImportFrom(names=aliases):
                yield from (alias.asname or alias.name for alias in aliases)
            case ast.stmt() if not isinstance(child, ast.ClassDef):
                yield from _names_bound_in(child)


def _imported_files(tree: ast.Module, importer: Path, folder: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        package = getattr(node, "module", None) or ""
        level = getattr(node, "level", 0)
        for alias in node.names:
            parts = f"{package}.{alias.name}".strip(".").split(".")
            stem = Path(*importer.parts[:-level]) if level else folder
            # The build under test is no part of the work, even if it lies beside the file.
            for part in parts if parts[0] != "xgboost" and stem.is_relative_to(folder) else ():
                stem /= part
                yield from filter(Path.is_file, [stem / "__init__.py", Path(f"{stem}.py")])
