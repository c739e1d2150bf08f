"""Takes files through the cache, as a run does."""

from types import SimpleNamespace

import numpy as np
import pytest

from boostwatch.data.containers import contain
from boostwatch.data.downloads import find
from boostwatch.data.shuffle import row_keys
from boostwatch.data.sources import columns_of, describe, source_of
from boostwatch.spec.datasets import FileSource
from driving import SAMPLES

needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs excerpts of public data")


def dataset_of(path, label=None, **keys):
    return describe("rows", FileSource(str(path), label, **keys), find)


def rows_of(dataset, split, start=0, stop=None, seed=0):
    size = dataset.rows if split == "train" else dataset.holdout_rows
    source = source_of(dataset, dataset.cols, seed, "numpy")
    rows = source.rows(split, start, size if stop is None else stop)
    return SimpleNamespace(**vars(rows), features=contain(rows, source, "numpy"))


def read(path, label="y", **keys):
    """All the rows of a dataset without groups or a test file, in the file's order."""
    dataset = dataset_of(path, label, **keys)
    parts = [rows_of(dataset, split) for split in ("train", "holdout")]
    numbers = np.arange(dataset.rows + dataset.holdout_rows, dtype=np.uint64)
    places = row_keys(numbers).argsort().argsort()
    return SimpleNamespace(
        features=np.concatenate([part.features for part in parts])[places],
        labels=np.concatenate([part.labels for part in parts])[places],
        columns=tuple(column for _, column in columns_of(dataset)),
        task=dataset.task,
        classes=dataset.classes,
    )
