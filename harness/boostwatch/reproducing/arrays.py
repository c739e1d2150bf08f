"""A case's rows, as a script gets them."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from boostwatch.data.containers import dense
from boostwatch.data.sources import open_source
from boostwatch.spec.cases import Work
from boostwatch.spec.datasets import Column

DATA_FILE = "data.npz"
_MOST_INLINE = 200
_MOST_SAVED = 2**22


class Arrays(NamedTuple):
    lines: list[str]
    """They define x, y, fresh and fresh_y, and any weight, qid, fresh_weight and fresh_qid."""
    saved: dict[str, Any]
    names: set[str]
    columns: list[Column]


def arrays_of(work: Work) -> Arrays:
    source = open_source(
        structs.replace(work, input="pandas")
    )  # any on the host; trips need a frame
    kinds = [source.columns[n % len(source.columns)].kind for n in range(work.cols)]
    floats = [number for number, kind in enumerate(kinds) if kind.startswith("float")]
    arrays, wanted = {}, {}
    for split, prefix, count in [
        ("train", "", work.rows),
        ("holdout", "fresh_", work.holdout_rows),
    ]:
        rows = source.rows(split, 0, min(count, max(_MOST_SAVED // work.cols, 1000)))  # type: ignore[arg-type]
        own = {
            "x": dense(rows, source),
            "y": rows.labels,
            "weight": rows.weights,
            "qid": rows.queries,
        }
        for name, array in own.items():
            if array is not None:
                name = (prefix + name).removesuffix("_x")
                arrays[name] = np.asarray(array, "int64" if name.endswith("qid") else "float32")
                wanted[name] = count
    is_inline = sum(array.size for array in arrays.values()) <= _MOST_INLINE
    lines = [] if is_inline else [f"saved = np.load(Path(__file__).with_name({DATA_FILE!r}))"]
    for name, array in arrays.items():
        code, count = _literal(array) if is_inline else f"saved[{name!r}]", wanted[name]
        if len(array) < count and name.endswith("qid"):
            code = f"np.arange({count}) // {round(len(array) / len(np.unique(array)))}"
        elif len(array) < count:
            noisy = f"range({work.cols})" if len(floats) == work.cols else floats
            code = f"stretched({code}, {count}{f', {noisy}' if array.ndim == 2 else ''})"
        lines.append(f"{name} = {code}")
    return Arrays(lines, {} if is_inline else arrays, set(arrays), list(source.columns))


def _literal(array: Any) -> str:
    if not array.size:
        return f"np.empty({array.shape}, {array.dtype.name!r})"
    digits = np.array2string(array, 90, separator=", ", floatmode="unique", prefix=" " * 4)
    return f"np.array({digits.replace('nan', 'np.nan')}, {array.dtype.name!r})"
