"""The counts that a device's memory follows from."""

import contextlib
import math
from dataclasses import dataclass

from boostwatch.spec.cases import Work
from boostwatch.spec.datasets import Kind

_DEEPEST = 31
_WIDTHS: dict[Kind, int] = {"bool": 1, "int8": 1, "category": 2, "float64": 8}


@dataclass(frozen=True)
class Shape:
    """Of the fullest device's part of a case."""

    work: Work
    rows: float
    batch: float
    """The rows that XGBoost is given at once."""
    holdout: float
    values: float
    """In an average row, without the missing ones."""
    bins: list[tuple[float, int]]
    """Columns of one kind: how many, and the bins of each."""
    frame_bytes: float
    """Of a row whose columns have their own types."""

    @classmethod
    def of(cls, work: Work) -> "Shape":
        dataset, recipe, share = work.dataset, work.dataset.recipe, _largest_share(work)
        rows, most = work.rows * share, int(work.params.get("max_bin", 256))
        levels: dict[Kind, int] = {"bool": 2}
        kinds = dataset.kinds or {"float": 1}
        if recipe:
            levels |= {"int": 100, "int8": 100, "category": recipe.levels}
            kinds = {kind: recipe.kinds.count(kind) for kind in recipe.kinds}
        counts = {kind: work.cols * n / sum(kinds.values()) for kind, n in kinds.items()}
        return cls(
            work,
            rows,
            min(work.batch_rows or rows, rows),
            work.holdout_rows * share,
            dataset.stored_per_row(work.cols) * (1 - (recipe.missing if recipe else 0)),
            [(count, min(levels.get(kind, most), most)) for kind, count in counts.items()],
            sum(count * _WIDTHS.get(kind, 4) for kind, count in counts.items()),
        )

    @property
    def has_gaps(self) -> bool:
        return self.values < self.work.cols

    @property
    def total_bins(self) -> float:
        return sum(count * min(bins, max(self.work.rows, 1)) for count, bins in self.bins)

    @property
    def outputs(self) -> int:
        quantiles = self.work.params.get("quantile_alpha")
        return len(quantiles) if isinstance(quantiles, list) else int(self.param("num_class", 1))

    @property
    def targets(self) -> int:
        """The outputs of one tree."""
        return self.outputs if self.work.params.get("multi_strategy") == "multi_output_tree" else 1

    @property
    def leaves(self) -> float:
        """At most."""
        depth = min(self.param("max_depth", 6) or _DEEPEST, _DEEPEST)
        return min(2.0**depth, self.param("max_leaves", 0) or math.inf, max(self.work.rows / 8, 1))

    def param(self, name: str, default: float) -> float:
        """XGBoost takes numbers as text too, and it is for XGBoost to refuse a bad one."""
        with contextlib.suppress(TypeError, ValueError):
            if 0 <= (value := float(self.work.params.get(name, default))) < 2**63:
                return value
        return default

    def summary_of(self, rows: float) -> tuple[float, int]:
        """The entries in a level of all columns' quantile sketches, and the number of levels."""
        rows, most = rows * self.values / self.work.cols, self.param("max_bin", 256)
        levels = 1
        while 2**levels * 2 * levels * most < rows:
            levels += 1
        size = min(2 * levels * most, rows)
        return sum(n * (size if bins == most else bins) for n, bins in self.bins), levels


def _largest_share(work: Work) -> float:
    if work.layout in ("first", "last"):
        return 1
    if work.layout == "skewed":
        count = work.partitions or work.devices
        return (1 - 0.5 ** math.ceil(count / work.devices)) / (1 - 0.5**count)
    return 1 / work.devices
