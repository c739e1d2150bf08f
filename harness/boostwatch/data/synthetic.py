"""Turns a recipe into rows."""

import math
from collections.abc import Sequence

import numpy as np

from boostwatch.data import kernels
from boostwatch.data.backend import Array, Backend, to_host
from boostwatch.data.rows import Rows, Split
from boostwatch.spec.cases import digest
from boostwatch.spec.datasets import Column, Recipe

GENERATOR_VERSION = 1
"""Part of every recipe's fingerprint: raise it when a recipe would give other rows."""

_INFORMATIVE_COLUMNS = 8
_INT_LEVELS = 100
_PILOT_ROWS = 2**14
_RELEVANCE_SHARES = (0.5, 0.75, 0.9, 0.97)
_MISLEADING_WEIGHT = 0.25
_SCORE_SCALE = 2**10  # `fill_labels` divides by it


class Synthetic:
    """The rows of a recipe. The seed changes the rows, but not the rule behind their labels."""

    def __init__(self, recipe: Recipe, cols: int, seed: int, backend: Backend) -> None:
        self.cols = cols
        self.columns: Sequence[Column] = columns_in(recipe)
        self._recipe, self._backend = recipe, backend
        self._keys = _keys(seed)
        self._width = recipe.cells_per_row(cols)
        self._missing = np.int64(recipe.missing * 2**kernels.CHANCE_BITS)
        xp = backend.xp
        counts = {"bool": 2, "int": _INT_LEVELS, "int8": _INT_LEVELS, "category": recipe.levels}
        levels = [counts.get(kind, 0) for kind in recipe.kinds]
        informative = _informative(self._width, len(levels))
        self._terms = xp.asarray(self._label_terms(informative, levels))
        self._levels = None
        if any(levels) or recipe.missing:
            per_column = np.resize(levels, self._width) if any(levels) else [0]
            self._levels = xp.asarray(np.array(per_column, np.int64))
        self._stripes = None
        if recipe.density < 1:
            edges = np.arange(self._width + 1, dtype=np.int64) * cols // self._width
            widths = np.diff(edges)
            widths[informative] = 1
            self._stripes = xp.asarray(edges[:-1]), xp.asarray(widths)
        self._cuts = xp.asarray(self._class_cuts())

    def rows(self, split: Split, start: int, stop: int) -> Rows:
        xp, fill = self._backend.xp, self._backend.fill
        # Adding 2^63 to a key moves its positions on by 2^63, beyond any training row.
        keys = [np.uint64(key ^ (2**63 if split == "holdout" else 0)) for key in self._keys]
        cell_key, _, weight_key, index_key = keys
        count, first = stop - start, start * self._width
        values = xp.empty(count * self._width, np.float32)
        if self._levels is None:
            fill(kernels.fill_uniform, values, first, cell_key)
        else:
            fill(kernels.fill_mixed, values, first, cell_key, self._levels, self._missing)
        weights = queries = indices = None
        if self._stripes is not None:
            indices = xp.empty((count, self._width), np.int32)
            fill(kernels.fill_indices, indices.ravel(), first, index_key, *self._stripes)
        if self._recipe.weighted:
            weights = xp.empty(count, np.float32)
            fill(kernels.fill_uniform, weights, start, weight_key)
            weights *= weights * np.float32(3)
        if self._recipe.task == "ranking":
            queries = xp.arange(start, stop, dtype=np.int64) // self._recipe.group
        labels = self._labels(keys, start, count, self._cuts)
        return Rows(values.reshape(count, self._width), labels, weights, queries, indices)

    def _labels(self, keys: Sequence[np.uint64], start: int, count: int, cuts: Array) -> Array:
        recipe = self._recipe
        labels = self._backend.xp.empty(count, np.float32)
        self._backend.fill(
            kernels.fill_labels,
            labels,
            start,
            *keys[:3],
            np.uint64(self._width),
            self._terms,
            self._missing,
            np.int64(recipe.noise * _SCORE_SCALE),
            np.float32(_MISLEADING_WEIGHT if recipe.weighted else 0),
            cuts,
            np.int64(recipe.skew * 1.4427 * kernels.ONE),  # e^x is 2^(1.4427 x)
        )
        return labels

    def _label_terms(self, informative: list[int], levels: list[int]) -> Array:
        """Falling weights, scaled so that the score's standard deviation is about 1."""
        strengths = range(len(informative) + 2, 2, -1)
        scale = _SCORE_SCALE / math.sqrt(sum(strength**2 for strength in strengths) / 3)
        terms = []
        for column, strength in zip(informative, strengths, strict=True):
            place = column % len(levels)
            scramble = column + 1 if self._recipe.kinds[place] == "category" else 0
            terms += [column, levels[place], scramble, round(strength * scale)]
        return np.array(terms, np.int64)

    def _class_cuts(self) -> Array:
        """The scores that part the classes, read off a fixed sample."""
        recipe, no_cuts = self._recipe, np.empty(0, np.float32)
        if recipe.task == "regression":
            return no_cuts
        shares = {
            "binary": [1 - recipe.positive],
            "multiclass": [step / recipe.classes for step in range(1, recipe.classes)],
            "ranking": list(_RELEVANCE_SHARES[: recipe.relevance]),
        }[recipe.task]
        keys = [np.uint64(key) for key in _keys(-1)]
        scores = self._labels(keys, 0, _PILOT_ROWS, self._backend.xp.asarray(no_cuts))
        return np.sort(to_host(scores))[[int(share * _PILOT_ROWS) for share in shares]]


def columns_in(recipe: Recipe) -> tuple[Column, ...]:
    return tuple(Column(kind, recipe.levels if kind == "category" else 0) for kind in recipe.kinds)


def _keys(seed: int) -> list[int]:
    return [int(digest([seed, use])[:16], 16) for use in ("cell", "noise", "weight", "index")]


def _informative(width: int, kinds: int) -> list[int]:
    """Columns from the first to the last, of every kind, so that losing any part costs accuracy."""
    count = min(width, _INFORMATIVE_COLUMNS)
    columns: list[int] = []
    for term in range(count):
        column = term * (width - 1) // max(count - 1, 1)
        if term < count - 1 and width >= count * kinds:
            column += (term - column) % kinds
        columns.append(column)
    return list(dict.fromkeys(columns))
