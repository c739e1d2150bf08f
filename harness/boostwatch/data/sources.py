"""One way in for recipes and files."""

import msgspec

from boostwatch.data.backend import backend_for
from boostwatch.data.files import CachedFile, prepare_file
from boostwatch.data.planted import Planted
from boostwatch.data.rows import Source
from boostwatch.data.synthetic import GENERATOR_VERSION, Synthetic
from boostwatch.spec.cases import Work, digest
from boostwatch.spec.datasets import Dataset, FileSource, Recipe


def describe(name: str, source: Recipe | FileSource) -> Dataset:
    if isinstance(source, FileSource):
        return prepare_file(name, source)
    recipe = msgspec.structs.replace(source, description="")
    # The case has the shape, so the recipe's default shape does not tell datasets apart.
    rule = msgspec.structs.replace(recipe, rows=1, cols=1)
    return Dataset(
        name=name,
        fingerprint=digest([GENERATOR_VERSION, rule])[:32],
        task=recipe.task,
        classes={"binary": 2, "multiclass": recipe.classes}.get(recipe.task, 0),
        rows=recipe.rows,
        cols=recipe.cols,
        recipe=recipe,
    )


def open_source(work: Work) -> Source:
    backend = backend_for(work.input)
    if work.dataset.recipe:
        source = Synthetic(work.dataset.recipe, work.cols, work.seed, backend)
        return source if work.signal_from is None else Planted(source, work.signal_from, work.rows)
    return CachedFile(work.dataset, work.cols, work.seed, backend)
