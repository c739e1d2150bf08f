"""Few combinations that still hold every pair of values."""

from collections.abc import Sequence
from itertools import combinations, product

Choice = tuple[int, int]
"""An axis, and the position of one of its values."""


def count_pairs(sizes: Sequence[int]) -> int:
    return (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 2


def cover_pairs(sizes: Sequence[int]) -> list[tuple[int, ...]]:
    """For axes of these sizes. Case ids follow from the result, so it must never change."""
    if len(sizes) < 3:
        return list(product(*map(range, sizes)))
    axes = sorted(range(len(sizes)), key=lambda axis: -sizes[axis])
    open_pairs = dict.fromkeys(
        pair
        for first, second in combinations(axes, 2)
        for pair in product(_choices(first, sizes), _choices(second, sizes))
    )
    rows: list[tuple[int, ...]] = []

    def newly_met(choice: Choice, chosen: Sequence[Choice]) -> list[tuple[Choice, Choice]]:
        pairs = (pair for other in chosen for pair in ((other, choice), (choice, other)))
        return [pair for pair in pairs if pair in open_pairs]

    for seed in list(open_pairs):
        if seed not in open_pairs:
            continue
        del open_pairs[seed]
        chosen = list(seed)
        for axis in (axis for axis in axes if axis not in dict(seed)):
            # Ties go round, so that no value is favoured once its pairs are all met.
            choices, turn = _choices(axis, sizes), len(rows) % sizes[axis]
            best = max(choices[turn:] + choices[:turn], key=lambda c: len(newly_met(c, chosen)))
            for pair in newly_met(best, chosen):
                del open_pairs[pair]
            chosen.append(best)
        rows.append(tuple(position for _, position in sorted(chosen)))
    return sorted(rows)


def _choices(axis: int, sizes: Sequence[int]) -> list[Choice]:
    return [(axis, position) for position in range(sizes[axis])]
