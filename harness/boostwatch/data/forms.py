"""Containers, column types and memory layouts. `boostwatch repro` copies these into its scripts.

`kinds` gives the columns' types in turn. A number there is a category with that many levels.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Kinds = Sequence[str | int]


def as_numpy(values: Any, kinds: Kinds) -> Any:
    return values.astype(np.float64 if "float64" in kinds else np.float32, copy=False)


def as_cupy(values: Any, kinds: Kinds) -> Any:
    import cupy

    return as_numpy(cupy.asarray(values), kinds)


def as_scipy(values: Any, kinds: Kinds, indices: Any = None, cols: int = 0) -> Any:
    from scipy.sparse import csr_matrix

    # Zeros stay stored: XGBoost reads an absent entry as missing.
    present, cols = ~np.isnan(values), cols or values.shape[1]
    if indices is None:
        indices = np.broadcast_to(np.arange(cols, dtype=np.int32), present.shape)
    ends = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    return csr_matrix((values[present], indices[present], ends), shape=(len(values), cols))


def as_arrow(values: Any, kinds: Kinds) -> Any:
    import pyarrow as pa

    columns = {}
    for number, numbers in enumerate(np.ascontiguousarray(values.T)):
        kind, column = kinds[number % len(kinds)], pa.array(numbers, from_pandas=True)
        if isinstance(kind, int):
            # Every batch and split names all levels, so that their codes agree.
            names = [f"c{level:0{len(str(kind))}}" for level in range(kind)]
            column = pa.DictionaryArray.from_arrays(column.cast(pa.int32()), names)
        elif kind == "int":
            column = column if (np.abs(numbers) >= 2**31).any() else column.cast(pa.int32())
        elif kind != "float":
            column = column.cast(kind)
        columns[f"f{number}"] = column
    return pa.table(columns)


def as_pandas(values: Any, kinds: Kinds) -> Any:
    import pandas as pd
    import pyarrow as pa

    table = as_arrow(values, kinds)
    has_nulls = any(column.null_count for column in table.columns)
    nullable = {pa.int32(): pd.Int32Dtype(), pa.int8(): pd.Int8Dtype()}
    nullable[pa.bool_()] = pd.BooleanDtype()
    return table.to_pandas(types_mapper=nullable.get if has_nulls else None)


def as_polars(values: Any, kinds: Kinds) -> Any:
    import polars as pl

    table = as_arrow(values, kinds)
    enums = {
        name: pl.Enum(column.chunk(0).dictionary.to_pylist())
        for name, column in zip(table.column_names, table.columns, strict=True)
        if hasattr(column.type, "index_type")
    }
    return pl.DataFrame(table).cast(enums)


def as_cudf(values: Any, kinds: Kinds) -> Any:
    import cudf

    columns = {}
    for number in range(values.shape[1]):
        kind, numbers = kinds[number % len(kinds)], values[:, number].copy()
        series = cudf.Series(numbers, nan_as_null=True)
        if isinstance(kind, int):
            levels = cudf.CategoricalDtype(np.arange(kind, dtype=np.int32))
            series = series.astype("int32").astype(levels)
        elif kind == "int":  # CuPy's `any` would take seconds to compile
            series = series if (series.abs() >= 2.0**31).any() else series.astype("int32")
        elif kind != "float":
            series = series.astype(kind)
        columns[f"f{number}"] = series
    return cudf.DataFrame(columns)


def cast_array(array: Any, dtype: str) -> Any:
    return array.astype(dtype)


def cast_frame(frame: Any, dtype: str) -> Any:
    numbers = [name for name, own in frame.dtypes.items() if own != "category"]
    if dtype.startswith(("float", "Sparse")):  # nullable columns get there only through NaN
        frame = frame.astype(dict.fromkeys(numbers, "float64"))
    return frame.astype(dict.fromkeys(numbers, dtype))


def cast_arrow(table: Any, dtype: str) -> Any:
    for number, column in enumerate(table.columns):
        if not hasattr(column.type, "index_type"):
            table = table.set_column(number, f"f{number}", column.cast("float64").cast(dtype))
    return table


def cast_polars(frame: Any, dtype: str) -> Any:
    import polars as pl

    name = "Boolean" if dtype == "bool" else dtype.title().replace("Uint", "UInt")
    return frame.with_columns(pl.exclude(pl.Enum).cast(getattr(pl, name)))


def fortran(array: Any) -> Any:
    return array.copy(order="F")


def strided(array: Any) -> Any:
    return array.repeat(2, axis=0).repeat(3, axis=1)[1::2, 1::3]


def backwards(array: Any) -> Any:
    return array[::-1, ::-1].copy()[::-1, ::-1]


def readonly(array: Any) -> Any:
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array: Any) -> Any:
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def lists(array: Any) -> Any:
    return array.tolist() or array  # an empty list would lose its columns


def csc(matrix: Any) -> Any:
    return matrix.tocsc()


def coo(matrix: Any) -> Any:
    return matrix.tocoo()


def csr_array(matrix: Any) -> Any:
    import scipy.sparse

    return scipy.sparse.csr_array(matrix)


def long_indices(matrix: Any) -> Any:
    matrix.indices, matrix.indptr = matrix.indices.astype("int64"), matrix.indptr.astype("int64")
    return matrix


def unsorted(matrix: Any) -> Any:
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order = np.lexsort((-matrix.indices, rows))
    return type(matrix)((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)


def chunked(table: Any) -> Any:
    import pyarrow as pa

    return pa.concat_tables([table[: len(table) // 3], table[len(table) // 3 :]])


def sliced(frame: Any) -> Any:
    """A view that starts part of the way into its buffers."""
    picks = np.concatenate([np.arange(len(frame))[-3:], np.arange(len(frame))])
    longer = frame.take(picks) if hasattr(frame, "take") else frame[picks]
    return longer[len(picks) - len(frame) :]


def numbered_columns(frame: Any) -> Any:
    return frame.rename(columns={name: number for number, name in enumerate(frame.columns)})


def accented_columns(frame: Any) -> Any:
    return frame.rename(columns={name: f'é "{name}"\\ 語' for name in frame.columns})


def numbered_levels(frame: Any) -> Any:
    for name in frame.select_dtypes("category"):
        levels = range(len(frame[name].cat.categories))
        frame[name] = frame[name].cat.rename_categories([7 * level - 9 for level in levels])
    return frame


def accented_levels(frame: Any) -> Any:
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.rename_categories(lambda level: f"é{level}語")
    return frame


def lazy(frame: Any) -> Any:
    return frame.lazy()


MAKERS: dict[str, Callable[[Any, Kinds], Any]] = {
    "numpy": as_numpy,
    "cupy": as_cupy,
    "cudf": as_cudf,
    "scipy": as_scipy,
    "arrow": as_arrow,
    "pandas": as_pandas,
    "polars": as_polars,
}
CASTS: dict[str, Callable[[Any, str], Any]] = dict.fromkeys(MAKERS, cast_array) | {
    "cudf": cast_frame,
    "pandas": cast_frame,
    "arrow": cast_arrow,
    "polars": cast_polars,
}


def storing(storage: str) -> Callable[[Any], Any]:
    store: Callable[[Any], Any] = globals()[storage]
    return store
