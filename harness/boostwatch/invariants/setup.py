"""A case's data and parameters, and the few calls that every invariant makes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xgboost as xgb

Array = Any
Model = Any


@dataclass
class Setup:
    x: Array
    y: Array
    fresh: Array
    """Rows that are not trained on. Like `x`, they are float32, with NaN where missing."""
    fresh_y: Array
    contain: Callable[[Array], Any]
    """Puts such rows into the case's container."""
    params: dict[str, Any]
    rounds: int
    fields: dict[str, Any]
    """Weights and queries of the training rows."""
    options: dict[str, Any]
    """For any matrix: threads, categories and column types."""
    quantile: bool
    is_on_gpu: bool
    """Whether the container is."""
    types: list[str]
    """Each column's: "c" for a category, and otherwise "q"."""

    def matrix(self, x: Array = None, **fields: Any) -> Any:
        """Of the training rows, or of other values for them."""
        arguments = {"label": self.y} | self.fields | self.options | fields
        features = self.contain(self.x if x is None else x)
        if not self.quantile:
            return xgb.DMatrix(features, **arguments)
        return xgb.QuantileDMatrix(features, **self.bins() | arguments)

    def bins(self) -> dict[str, Any]:
        return {"max_bin": self.params.get("max_bin", 256)}

    def categorical(self) -> dict[str, Any]:
        return {"enable_categorical": True} if "c" in self.types else {}

    def beside(self, values: Array) -> Array:
        """On the device that the container is on."""
        if self.is_on_gpu:
            import cupy

            return cupy.asarray(values)
        return values

    def as_arrays(self) -> "Setup":
        return replace(
            self, contain=self.beside, options=self.options | {"feature_types": self.types}
        )

    def plain(self, x: Array = None, **fields: Any) -> Any:
        """Of the fresh rows, or of others."""
        return xgb.DMatrix(self.contain(self.fresh if x is None else x), **self.options | fields)

    def train(self, matrix: Any = None, rounds: Any = None, **params: Any) -> Model:
        matrix = self.matrix() if matrix is None else matrix
        return xgb.train(self.params | params, matrix, self.rounds if rounds is None else rounds)

    def margins(self, model: Model, x: Array = None, **options: Any) -> Array:
        return model.predict(self.plain(x), output_margin=True, **options)


class Batches(xgb.DataIter):  # type: ignore[misc]
    def __init__(self, batches: list[dict[str, Any]], **options: Any) -> None:
        super().__init__(**options)
        self.batches, self.left = batches, list(batches)

    def reset(self) -> None:
        self.left = list(self.batches)

    def next(self, input_data: Any) -> bool:
        if not self.left:
            return False
        input_data(**self.left.pop(0))
        return True


def on_host(array: Any) -> Array:
    return np.array(array.get() if hasattr(array, "__cuda_array_interface__") else array)


def score_of(model: Model, matrix: Any) -> float:
    return float(model.eval(matrix).rpartition(":")[2])


def trees_of(model: Model) -> list[dict[str, Any]]:
    booster = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]
    return list(booster.get("gbtree", booster)["model"]["trees"])


def paths_in(tree: dict[str, Any], node: int = 0) -> list[list[int]]:
    """The nodes from `node` down to each leaf."""
    left, right = tree["left_children"][node], tree["right_children"][node]
    if left == -1:
        return [[node]]
    return [[node, *path] for child in (left, right) for path in paths_in(tree, child)]


def child_of(tree: dict[str, Array], node: int, row: Array) -> int:
    value = row[tree["split_indices"][node]]
    if np.isnan(value):
        goes_left = tree["default_left"][node]
    elif tree["split_type"][node]:
        at = tree["categories_nodes"].index(node)
        start, size = tree["categories_segments"][at], tree["categories_sizes"][at]
        goes_left = value not in tree["categories"][start : start + size]
    else:
        goes_left = value < np.float32(tree["split_conditions"][node])
    return int(tree["left_children" if goes_left else "right_children"][node])


def leaf_of(tree: dict[str, Array], row: Array) -> int:
    node = 0
    while tree["left_children"][node] != -1:
        node = child_of(tree, node, row)
    return node


def expect(is_so: Any, otherwise: str) -> None:
    if not is_so:
        raise AssertionError(otherwise)


def expect_close(found: Any, wanted: Any, what: str, tolerance: float = 1e-4) -> None:
    """`what` names the two. The tolerance is a share of the largest wanted value, or of 1."""
    found, wanted = on_host(found).astype(float), on_host(wanted).astype(float)
    expect(found.shape == wanted.shape, f"{what} differ in shape: {found.shape}, {wanted.shape}")
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    differ = ~np.isclose(found, wanted, rtol=0, atol=tolerance * scale, equal_nan=True)
    if differ.any():
        first = f"first {found[differ][0]:.6g} and {wanted[differ][0]:.6g}"
        raise AssertionError(f"{what} differ in {differ.sum()} of {differ.size} values, {first}")


def expect_refusal(call: Callable[[], object], what: str) -> None:
    try:
        call()
    except (ValueError, TypeError, IndexError):  # XGBoostError is a ValueError
        return
    raise AssertionError(f"{what} was accepted")
