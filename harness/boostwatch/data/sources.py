"""One way in for recipes and files."""

from msgspec import structs

from boostwatch.data.backend import backend_for
from boostwatch.data.cache import converted, folder_of, read_layout
from boostwatch.data.files import READER_VERSION, Fetch, prepare_files
from boostwatch.data.oddities import Odd
from boostwatch.data.planted import Planted
from boostwatch.data.rows import Source
from boostwatch.data.synthetic import GENERATOR_VERSION, Synthetic, columns_in
from boostwatch.errors import CannotMeasureError
from boostwatch.spec.cases import Input, Work, digest
from boostwatch.spec.datasets import Column, Dataset, FileSource, Origin, Recipe, Trips

_WORDS_IN_A_TEXT = 150
_MOST_LISTED = 2**18


def describe(name: str, source: Origin, fetch: Fetch) -> Dataset:
    if isinstance(source, FileSource):
        return prepare_files(name, source, fetch)
    return _of_trips(name, source) if isinstance(source, Trips) else _of_recipe(name, source)


def describe_absent(name: str, source: FileSource, reason: str) -> Dataset:
    """As published."""
    if not (source.shape and source.task):
        raise CannotMeasureError(reason)
    (total, cols), classes = source.shape, 2 * (source.task in ("binary", "multiclass"))
    held_out = min(source.test_rows or max(total // 5, 1), total - 1)
    return Dataset(
        name=name,
        fingerprint=digest(source)[:32],
        task=source.task,
        classes=classes,
        rows=total - held_out,
        cols=cols,
        holdout_rows=held_out,
        stored=_WORDS_IN_A_TEXT * (source.format == "texts"),
        absent=reason,
    )


def columns_of(dataset: Dataset) -> list[tuple[str, Column]]:
    """Only the first of very many unnamed ones."""
    names: tuple[str, ...] = ()
    if dataset.recipe:
        columns = columns_in(dataset.recipe)
    else:
        layout = read_layout(dataset.fingerprint)
        names, columns = layout.names, layout.columns
    return [
        (names[at] if names else f"f{at}", columns[at % len(columns)])
        for at in range(min(dataset.cols, max(len(names), _MOST_LISTED)))
    ]


def class_names(dataset: Dataset) -> tuple[str, ...]:
    if dataset.recipe:
        return tuple(map(str, range(dataset.classes)))
    return read_layout(dataset.fingerprint).classes


def open_source(work: Work) -> Source:
    source = source_of(work.dataset, work.cols, work.seed, work.input)
    source = Odd(source, work.oddity, work.rows) if work.oddity else source
    return source if work.signal_from is None else Planted(source, work.signal_from, work.rows)


def source_of(dataset: Dataset, cols: int, seed: int, container: Input) -> Source:
    if dataset.recipe:
        return Synthetic(dataset.recipe, cols, seed, backend_for(container))
    if dataset.raw_files:
        from boostwatch.data.taxi.source import TaxiSource

        return TaxiSource(dataset, cols, container)
    from boostwatch.data.loading import CachedFile

    return CachedFile(dataset, cols, seed, backend_for(container))


def _of_recipe(name: str, source: Recipe) -> Dataset:
    recipe = structs.replace(source, description="")
    # The case has the shape, so the recipe's default shape does not tell datasets apart.
    rule = structs.replace(recipe, rows=1, cols=1)
    return Dataset(
        name=name,
        fingerprint=digest([GENERATOR_VERSION, rule])[:32],
        task=recipe.task,
        classes={"binary": 2, "multiclass": recipe.classes}.get(recipe.task, 0),
        rows=recipe.rows,
        cols=recipe.cols,
        recipe=recipe,
        positive=recipe.positive if recipe.task == "binary" else 0.0,
        weighted=recipe.weighted,
    )


def _of_trips(name: str, source: Trips) -> Dataset:
    from boostwatch.data.taxi.inventing import invent

    fingerprint = digest([READER_VERSION, source.trips])[:32]
    layout = converted(fingerprint, name, lambda folder: invent(name, source.trips, folder))
    files = sorted(map(str, folder_of(fingerprint).glob("*.csv")))
    return structs.replace(layout.dataset, name=name, raw_files=tuple(files))
