"""The synthetic generator, compiled from this one source by Numba and by CuPy.

Every value is a hash of its position, so any range can be made alone. The arithmetic is on
integers, and floats are only converted or scaled by powers of two, so that neither compiler can
round differently. Both compilers type each operation like C, hence the explicit casts.

Each `fill_` kernel writes `out`, whose first element stands at position `first` of the dataset.
Changing any value that they write needs a new `synthetic.GENERATOR_VERSION`.
"""

from typing import Any

from numpy import float32, int32, int64, uint64

GAMMA = uint64(0x9E3779B97F4A7C15)
MIX_1 = uint64(0xBF58476D1CE4E5B9)
MIX_2 = uint64(0x94D049BB133111EB)
NAN = float32("nan")

ONE = 4096
"""1.0 in the fixed-point scale of a column's effect on the label."""
CHANCE_BITS = 20

# The kernels are the only callers of the helpers, in a language without Python's types.
Value = Any


def own_start() -> Value:
    """The first index of `out` that this thread writes. CUDA replaces it and `own_step`."""
    return 0


def own_step() -> Value:
    return 1


def bits_at(key: Value, position: Value) -> Value:
    """SplitMix64. For one key it is a bijection, so nothing repeats within 2^64 positions."""
    z = key + position * GAMMA
    z = (z ^ (z >> uint64(30))) * MIX_1
    z = (z ^ (z >> uint64(27))) * MIX_2
    return z ^ (z >> uint64(31))


def fraction(bits: Value) -> Value:
    """The top 24 bits, as a float in [0, 1)."""
    return float32(int32(bits >> uint64(40))) * float32(2.0**-24)


def below(bits: Value, count: Value) -> Value:
    """The top 32 bits, as a whole number in [0, count)."""
    return int64(((bits >> uint64(32)) * uint64(count)) >> uint64(32))


def is_missing(bits: Value, chance: Value) -> Value:
    return int64(bits & uint64((1 << CHANCE_BITS) - 1)) < chance


def effect(bits: Value, levels: Value, scramble: Value, missing: Value) -> Value:
    """What one cell adds to its row's score, from -ONE to ONE."""
    share = below(bits, 2 * ONE)
    if levels > 0:
        level = below(bits, levels)
        share = (2 * level + 1) * ONE // levels
        if scramble != 0:
            # Unordered effects reward categorical splits.
            share = below(bits_at(uint64(scramble), uint64(level)), 2 * ONE)
    if is_missing(bits, missing):
        # Absence carries signal, so a wrong default direction shows in the loss.
        share = int64(2 * ONE)
    return share - ONE


def power_of_two(exponent: Value) -> Value:
    """About 2^(exponent / ONE): exact at whole exponents and linear between them."""
    shifted = min(max(exponent + 24 * ONE, int64(0)), int64(48 * ONE))
    whole = float32(int64(1) << (shifted // ONE))
    return float32(ONE + shifted % ONE) * whole * float32(2.0**-24 / ONE)


def fill_uniform(out: Value, first: Value, key: Value) -> None:
    for i in range(own_start(), out.size, own_step()):
        out[i] = fraction(bits_at(key, first + uint64(i)))


def fill_mixed(out: Value, first: Value, key: Value, levels: Value, missing: Value) -> None:
    """Cells with missing values, and with whole numbers in the columns that have `levels`."""
    for i in range(own_start(), out.size, own_step()):
        position = first + uint64(i)
        bits = bits_at(key, position)
        count = levels[int64(position % uint64(levels.size))]
        value = fraction(bits)
        if count > 0:
            value = float32(below(bits, count))
        if is_missing(bits, missing):
            value = NAN
        out[i] = value


def fill_indices(out: Value, first: Value, key: Value, starts: Value, widths: Value) -> None:
    """Sparse columns. Each cell of a row picks from a stripe of its own, so they come sorted."""
    for i in range(own_start(), out.size, own_step()):
        position = first + uint64(i)
        stripe = int64(position % uint64(starts.size))
        out[i] = starts[stripe] + below(bits_at(key, position), widths[stripe])


def fill_labels(
    out: Value,
    first: Value,
    key: Value,
    noise_key: Value,
    weight_key: Value,
    width: Value,
    terms: Value,
    missing: Value,
    noise: Value,
    misleading: Value,
    cuts: Value,
    skew: Value,
) -> None:
    """Scores rows from the cells that `terms` lists as (column, levels, scramble, weight).

    The label is the number of `cuts` below the score; without cuts it is the score, or with
    `skew` a power of it. Rows whose weight is below `misleading` get the opposite score.
    """
    for i in range(own_start(), out.size, own_step()):
        row = first + uint64(i)
        score = int64(0)
        previous = int64(0)
        for term in range(terms.size // 4):
            bits = bits_at(key, row * width + uint64(terms[4 * term]))
            value = effect(bits, terms[4 * term + 1], terms[4 * term + 2], missing)
            shaped = value
            # A fold and an interaction keep linear models and stumps from doing well.
            if term % 4 == 2:
                shaped = 2 * max(value, -value) - ONE
            if term % 4 == 1:
                shaped = (value * (ONE + 3 * previous)) >> 13
            score += terms[4 * term + 3] * shaped
            previous = value
        bits = bits_at(noise_key, row)
        bell = below(bits, 2 * ONE) + below(bits << uint64(16), 2 * ONE)
        bell += below(bits << uint64(32), 2 * ONE)
        score = (score + noise * (bell - 3 * ONE)) >> 10
        if misleading > 0:  # noqa: SIM102 (CuPy evaluates both sides of `and`)
            if fraction(bits_at(weight_key, row)) < misleading:
                score = -score
        label = float32(score) * float32(1.0 / ONE)
        if skew > 0:
            label = power_of_two((score * skew) >> 12)
        if cuts.size > 0:
            grade = int32(0)
            for cut in range(cuts.size):
                grade += int32(label > cuts[cut])
            label = float32(grade)
        out[i] = label


HELPERS = (own_start, own_step, bits_at, fraction, below, is_missing, effect, power_of_two)
KERNELS = (fill_uniform, fill_mixed, fill_indices, fill_labels)
