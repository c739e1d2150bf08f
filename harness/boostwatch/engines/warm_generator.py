"""Importing this loads Numba's compiled generator, once for all the workers of a fork server."""

from boostwatch.data.host import HostBackend
from boostwatch.data.synthetic import Synthetic
from boostwatch.spec.datasets import Recipe

Synthetic(Recipe(task="binary"), 1, 0, HostBackend()).rows("train", 0, 1)
