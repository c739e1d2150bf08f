"""Where a case's rows come from."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote

from msgspec import Meta, Struct

Task = Literal["binary", "regression", "multiclass", "ranking"]
Kind = Literal["float", "float64", "int", "int8", "bool", "category"]
Format = Literal["csv", "parquet", "libsvm", "texts", "taxi"]
ExportFormat = Literal["parquet", "csv", "libsvm"]


class Column(Struct, frozen=True):
    kind: Kind
    levels: int = 0
    """For a category, the number of codes; they run from 0."""


class Recipe(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A synthetic dataset. `rows` and `cols` are defaults that a bench may replace."""

    task: Task
    description: str = ""
    rows: Annotated[int, Meta(ge=1)] = 100_000
    cols: Annotated[int, Meta(ge=1)] = 20
    kinds: Annotated[tuple[Kind, ...], Meta(min_length=1)] = ("float",)
    levels: Annotated[int, Meta(ge=2, le=32_767)] = 12
    missing: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    density: Annotated[float, Meta(gt=0, le=1)] = 1.0
    noise: Annotated[float, Meta(ge=0, le=100)] = 0.3
    positive: Annotated[float, Meta(ge=0.001, le=0.999)] = 0.5
    classes: Annotated[int, Meta(ge=2, le=1000)] = 5
    group: Annotated[int, Meta(ge=2, le=100_000)] = 20
    relevance: Annotated[int, Meta(ge=1, le=4)] = 4
    skew: Annotated[float, Meta(ge=0, le=4)] = 0.0
    weighted: bool = False

    def __post_init__(self) -> None:
        for key, task, is_set in [
            ("positive", "binary", self.positive != 0.5),
            ("classes", "multiclass", self.classes != 5),
            ("group", "ranking", self.group != 20),
            ("relevance", "ranking", self.relevance != 4),
            ("skew", "regression", self.skew != 0),
        ]:
            if is_set and self.task != task:
                raise ValueError(f'`{key}` applies only to task = "{task}"')
        if self.weighted and self.task == "ranking":
            raise ValueError("`weighted` gives a weight to each row, which ranking cannot use")
        if self.density < 1 and self.kinds != ("float",):
            raise ValueError('`density` below 1 needs kinds = ["float"]')

    def cells_per_row(self, cols: int) -> int:
        return max(round(cols * self.density), 1)


class Download(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A published file. The catalog checks the forms of its keys."""

    url: str
    name: str | None = None
    """What the file is called, if the URL does not end in that."""
    sha256: str | None = None
    unpack: bool = False
    by_hand: str = ""
    """For a file that boostwatch cannot fetch, how the user gets it from `url`."""


class FileSource(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Files with a label. A column is given by its name or position: 0 is first, -1 last."""

    path: Annotated[str, Meta(min_length=1)]
    label: str | int | None = None
    test: Annotated[str, Meta(min_length=1)] | None = None
    test_rows: Annotated[int, Meta(ge=1)] | None = None
    """So many rows at the end are the held-out ones."""
    task: Task | None = None
    format: Format | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    """For a file without a header."""
    weight: str | int | None = None
    group: str | int | None = None
    drop: tuple[str | int, ...] | str | int = ()
    categorical: tuple[str | int, ...] | str | int = ()
    ordinal: bool = False
    """Whether the codes of categories are plain numbers to XGBoost."""
    positive_above: float | None = None
    package: str | None = None
    """An installed package that ships the files; paths are then relative to it."""
    download: tuple[Download, ...] = ()
    """Paths are then the names of these files, or of what they unpack to."""
    shape: tuple[Annotated[int, Meta(ge=2)], Annotated[int, Meta(ge=1)]] | None = None
    """Rows and features as published, for planning before the files are there."""
    description: str = ""
    credit: str = ""

    def __post_init__(self) -> None:
        for first, second in [
            ("test", "test_rows"),
            ("weight", "group"),
            ("package", "download"),
            ("names", "header"),
            ("positive_above", "group"),
        ]:
            if self._has(first) and self._has(second) and getattr(self, second) is not False:
                raise ValueError(f"`{first}` and `{second}` cannot both be set")
        if self.positive_above is not None and self.task not in (None, "binary"):
            raise ValueError('`positive_above` makes two classes, so `task` must be "binary"')
        if self.format == "taxi":
            keys = self.keys_among("label", "test", "test_rows", "weight", "group", "drop", "names")
            keys += self.keys_among("header", "categorical", "positive_above")
            if keys or self.task not in (None, "regression"):
                raise ValueError(f"the taxi pipeline settles `{[*keys, 'task'][0]}` itself")

    @property
    def columns(self) -> list[str | int]:
        """All that the keys name."""
        single = [column for column in (self.label, self.weight, self.group) if column is not None]
        return [*single, *listed(self.drop), *listed(self.categorical)]

    def keys_among(self, *keys: str) -> list[str]:
        return [key for key in keys if self._has(key)]

    def _has(self, key: str) -> bool:
        return getattr(self, key) not in (None, ())


class Trips(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Made-up taxi trips, written as CSV files for the taxi pipeline."""

    trips: Annotated[int, Meta(ge=100, le=10**9)]
    description: str = ""


Origin = Recipe | FileSource | Trips


def is_taxi(source: Origin) -> bool:
    return isinstance(source, Trips) or getattr(source, "format", None) == "taxi"


def folder_columns(path: Path, source: FileSource) -> dict[str, str]:
    """Partitioned Parquet keeps them in folders named KEY=VALUE, below what the source names."""
    written = {*Path(source.path).parts, *Path(source.test or "").parts}
    pairs = (
        part.split("=", 1) for part in path.parent.parts if "=" in part and part not in written
    )
    return {key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}


def listed(columns: tuple[str | int, ...] | str | int) -> tuple[str | int, ...]:
    return columns if isinstance(columns, tuple) else (columns,)


class Dataset(Struct, frozen=True, omit_defaults=True):
    """A recipe or files, once they have been understood."""

    name: str
    fingerprint: str
    """Changes whenever the rows would."""
    task: Task
    classes: int
    """Zero unless the task is binary or multiclass."""
    rows: int
    cols: int
    recipe: Recipe | None = None
    holdout_rows: int = 0
    """The rows of files that are kept out of training."""
    kinds: dict[Kind, int] = {}
    """How many features of files are of each kind."""
    stored: int = 0
    """For sparse files, the values in an average row."""
    positive: float = 0.0
    """The share of the positive class."""
    weighted: bool = False
    raw_files: tuple[str, ...] = ()
    """Those that the taxi pipeline reads as the case runs."""
    dropped: int = 0
    """The trips that its cleaning leaves out."""
    sums: dict[str, str] = {}
    """The SHA-256 of each download."""
    absent: str = ""
    """Why its files are not here. The rest is then as published."""

    def stored_per_row(self, cols: int) -> int:
        if self.recipe:
            return self.recipe.cells_per_row(cols)
        return -(-self.stored * cols // self.cols) or cols

    @property
    def is_sparse(self) -> bool:
        return self.recipe.density < 1 if self.recipe else self.stored > 0

    @property
    def group(self) -> int:
        """How many rows of a recipe have to stay together."""
        return self.recipe.group if self.recipe and self.task == "ranking" else 1
