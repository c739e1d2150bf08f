"""Copies from boostwatch's own source the definitions that a script uses, and no others."""

import ast
import importlib.util
from collections.abc import Iterable, Sequence
from pathlib import Path


class Excerpts:
    def __init__(self, objective: str) -> None:
        """Of a `match` on objectives, only the case for this one is kept."""
        self.imports: set[str] = set()
        self._objective = objective
        self._bindings: dict[str, dict[str, ast.stmt]] = {}
        self._taken: dict[str, ast.stmt] = {}
        self._seen: set[tuple[str, str]] = set()
        self._attributes: set[str] = set()
        self._spare_methods: list[tuple[str, ast.ClassDef, ast.FunctionDef]] = []

    def take_for(self, code: str, modules: Sequence[str]) -> list[str]:
        """All that `code` names and one of `modules` has, each after what it needs."""
        self._follow([ast.parse(code)], modules)
        while used := [spare for spare in self._spare_methods if spare[2].name in self._attributes]:
            for module, owner, method in used:
                self._spare_methods.remove((module, owner, method))
                owner.body.append(method)
                self._follow([method], [module])
        return [ast.unparse(node) for node in self._taken.values()]

    def _follow(self, nodes: Iterable[ast.AST], modules: Sequence[str]) -> None:
        for part in [part for node in nodes for part in ast.walk(node)]:
            if isinstance(part, ast.Attribute):
                self._attributes.add(part.attr)
            elif isinstance(part, ast.Name):
                for module in [m for m in modules if part.id in self._names_in(m)][:1]:
                    self._take(module, part.id)

    def _take(self, module: str, name: str) -> None:
        if (module, name) in self._seen:
            return
        self._seen.add((module, name))
        match node := self._names_in(module)[name]:
            case ast.ImportFrom(module=str(origin)) if origin.startswith("boostwatch"):
                self._take(origin, name)
            case ast.ImportFrom(module=origin):
                self.imports.add(f"from {origin} import {name}")
            case ast.Import():
                self.imports.add(ast.unparse(node))
            case _:
                if isinstance(node, ast.ClassDef) and not node.bases:  # or XGBoost calls them
                    methods = [m for m in node.body if isinstance(m, ast.FunctionDef)]
                    node.body = [member for member in node.body if member not in methods]
                    self._spare_methods += [(module, node, method) for method in methods]
                self._follow([node], [module])
                self._taken[name] = node

    def _names_in(self, module: str) -> dict[str, ast.stmt]:
        """Read, not imported: most of these import XGBoost."""
        if module not in self._bindings:
            spec, names = importlib.util.find_spec(module), self._bindings.setdefault(module, {})
            assert spec
            tree = _Shortener(self._objective).visit(ast.parse(Path(spec.origin or "").read_text()))
            for node in tree.body:
                match node:
                    case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                        names |= {alias.asname or alias.name: node for alias in aliases}
                    case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                        names[name] = node
                    case ast.Assign(targets=[ast.Name(id=name)]):
                        names[name] = node
        return self._bindings[module]


class _Shortener(ast.NodeTransformer):
    """Drops annotations, and cases that cannot match."""

    def __init__(self, objective: str) -> None:
        self._objective = objective

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value:
            return ast.copy_location(ast.Assign([node.target], node.value), node)
        node.annotation = ast.Constant(...)  # a data class needs one
        return node

    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        cases = [case for case in node.cases if repr(self._objective) in ast.unparse(case.pattern)]
        return cases[0].body if cases else []
