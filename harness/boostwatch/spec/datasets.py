"""Where a case's rows come from."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Task = Literal["binary", "regression", "multiclass", "ranking"]
Kind = Literal["float", "float64", "int", "int8", "bool", "category"]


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
    skew: Annotated[float, Meta(ge=0, le=4)] = 0.0
    weighted: bool = False

    def __post_init__(self) -> None:
        for key, task, is_set in [
            ("positive", "binary", self.positive != 0.5),
            ("classes", "multiclass", self.classes != 5),
            ("group", "ranking", self.group != 20),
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


class FileSource(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A CSV or Parquet file with a label column."""

    path: str
    label: str | int
    """A column's name, or its position: 0 is the first and -1 the last."""
    task: Literal["binary", "regression", "multiclass"] | None = None
    header: bool | None = None
    package: str | None = None
    """An installed package that ships the file; `path` is then relative to it."""
    description: str = ""


class Dataset(Struct, frozen=True, omit_defaults=True):
    """A recipe or a file, once it has been understood."""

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
    """The rows of a file that are kept out of training."""

    @property
    def group(self) -> int:
        """How many rows have to stay together."""
        return self.recipe.group if self.recipe and self.task == "ranking" else 1
