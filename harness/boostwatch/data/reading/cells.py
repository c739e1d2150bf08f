"""Gives a column its type, and turns its cells into numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boostwatch.data.reading.blocks import Locate
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import Column

MAX_LEVELS = 2**20
MISSING = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"}
TEXT = (pa.string(), pa.large_string(), pa.string_view())
# Numbers and dates in any dress, so that those which cannot be read are refused as such.
_NUMBER_LIKE = (
    r"""^[-+\x{2212}(="'.,\p{Sc}\pZ]*\d[\d.,'\x{2019}\pZ]*([eE][-+]?\d+)?[-%)"'\p{Sc}\pZ]*$"""
    r"|^[-+]?\d+[.,]\d+ ?\pL+$|^[A-Z]{3} [-+]?\d+[.,]\d+$"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_LIKE = (
    rf"^((\d{{1,4}}[-/.]\d\d?[-/.]|\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )\d{{1,4}})($|[ T])"
)
_TIMES_OF_DAY = {r"^(\d:\d\d(:\d\d)?)$": r"0\1", r"^(\d\d:\d\d(:[\d.]+)?)$": r"1970-01-01 \1"}
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FLOATS = (pa.float64(), pa.float32())
_LARGEST = float(np.finfo(np.float32).max) * (1 + 2**-25)  # what rounds to it

Nature = Literal["number", "time", "bool", "category"]
_SPELLINGS: dict[Nature, list[pa.DataType]] = {
    "number": [pa.float64()],
    "time": [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")],
    "bool": [pa.bool_()],
}
_OR_CATEGORIES = "If the values are categories, list the column under `categorical`"
_MISSPELT: dict[Nature, str] = {
    "number": "is not a plain number, in a column of numbers; write it like 1234.5 (no decimal "
    "comma, thousands separator or unit) or leave it empty, and remove extra header or totals rows",
    "time": "cannot be read, in a column of dates; write them all as 2024-01-31 or "
    "2024-01-31 17:30:00, with a time zone on all or none",
    "bool": "is neither true nor false, in a column of those",
}


class Encoder:
    """One column. The first block in which it has values settles its nature."""

    def __init__(self, name: str, is_category: bool = False) -> None:
        self.name, self._is_declared = name, is_category
        self.nature: Nature | None = "category" if is_category else None
        self._codes: dict[str, int] = {}
        self.is_whole, self._is_verbatim, self._has_lost_none = True, False, False

    def encode(self, cells: pa.ChunkedArray, locate: Locate, is_typed: bool) -> NDArray[np.float64]:
        """NaN is missing. A category's codes are provisional."""

        def where(row: int) -> str:
            return f"column {self.name!r}, {locate(row)}"

        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
            if cells.type in TEXT and not self.nature:
                self.nature, self._is_verbatim, self._is_declared = "category", True, True
        if cells.null_count == len(cells):
            return np.full(len(cells), np.nan)
        if self.nature != "category" and cells.type in TEXT:
            cells, is_typed = self._parse(cells.cast(pa.string()), where), False
        if self.nature == "category":
            return self._code(cells.cast(pa.string()), where)
        values = self._numbers(cells, where)
        if self.is_whole and pa.types.is_floating(cells.type):
            self.is_whole = not is_typed and not (np.floor(values) < values).any()
        refuse_infinite(values, where)
        return values

    def levels(self) -> list[str]:
        """A category's values, in the order of their final codes."""
        # Among words, "none" is a value of its own, and so is "-" beside "+".
        missing = MISSING - {"none", *["-"] * ("+" in self._codes)}
        return sorted(t for t in self._codes if self._is_verbatim or t.lower() not in missing)

    def final_codes(self) -> NDArray[np.float64]:
        """By provisional code."""
        table, levels = np.full(len(self._codes), np.nan), self.levels()
        table[[self._codes[level] for level in levels]] = np.arange(len(levels))
        return table

    def column(self) -> Column:
        if self.nature == "category" and (levels := self.levels()):
            numbers = pc.match_substring_regex(pa.array(levels), _NUMBER_LIKE)
            if not self._is_declared and pc.mean(numbers).as_py() > 0.75:
                word = levels[max(pc.index(numbers, False).as_py(), 0)]
                raise BadInputError(
                    f"column {self.name!r}: {word[:60]!r} {_MISSPELT['number']}. {_OR_CATEGORIES}"
                )
            return Column("category", len(levels))
        if self.nature == "bool":
            return Column("bool")
        return Column("int" if self.nature == "number" and self.is_whole else "float")

    def _parse(self, cells: pa.ChunkedArray, where: Locate) -> pa.ChunkedArray:
        """The numbers, booleans or timestamps that the cells spell, or else the cells."""
        trimmed = pc.utf8_trim_whitespace(cells)
        lower = pc.utf8_lower(trimmed)
        present = pc.if_else(pc.is_in(lower, pa.array(MISSING)), None, trimmed)
        if present.null_count == len(present):
            self._has_lost_none |= pc.index(lower, "none").as_py() >= 0
            return pa.chunked_array([pa.nulls(len(present))])
        if self.nature is None:
            with suppress(pa.ArrowInvalid):
                present[:100].cast(pa.float64())  # A cast runs to the end before it fails.
                return present.cast(pa.float64())
        if self.nature in (None, "time"):
            for clock, day in _TIMES_OF_DAY.items():
                present = pc.replace_substring_regex(present, clock, day)
        nature = self.nature or _nature_of(present)
        if nature == "category":
            if self._has_lost_none:
                raise BadInputError(
                    f"column {self.name!r} starts with many rows of None, which may be missing or "
                    f"a word. {_OR_CATEGORIES}"
                )
            self.nature = nature
            return cells
        for spelling in _SPELLINGS[nature]:
            with suppress(pa.ArrowInvalid):
                return present.cast(spelling)
        row = max(_first_unreadable(present, spelling) for spelling in _SPELLINGS[nature])
        value = trimmed[row].as_py()[:60]
        raise BadInputError(f"{where(row)}: {value!r} {_MISSPELT[nature]}. {_OR_CATEGORIES}")

    def _code(self, cells: pa.ChunkedArray, where: Locate) -> NDArray[np.float64]:
        coded = cells.combine_chunks().dictionary_encode()
        has_break = pc.match_substring_regex(coded.dictionary, r"\S\s*[\r\n]")
        if broken := next(iter(coded.dictionary.filter(has_break).to_pylist()), None):
            raise BadInputError(
                f"{where(pc.index(cells, broken).as_py())}: {broken[:60]!r} runs over several "
                "lines; remove the line break, or list the column under `drop`"
            )
        texts = (coded.dictionary if self._is_verbatim else tidied(coded.dictionary)).to_pylist()
        codes = self._codes
        table = np.array([*(codes.setdefault(text, len(codes)) for text in texts), np.nan])
        if len(codes) > MAX_LEVELS:
            raise BadInputError(
                f"column {self.name!r} has more categories than the limit of {MAX_LEVELS:,}; "
                "if they are identifiers, list it under `drop`"
            )
        values: NDArray[np.float64] = table[coded.indices.fill_null(len(texts)).to_numpy()]
        return values

    def _numbers(self, cells: pa.ChunkedArray, where: Locate) -> NDArray[np.float64]:
        kind, types = cells.type, pa.types
        nature: Nature | None = self.nature
        if types.is_boolean(kind):
            nature = "bool"
        elif types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
            nature, self.is_whole = "number", self.is_whole and not types.is_decimal(kind)
        elif types.is_temporal(kind):
            nature = "time"
            cells = cells.cast(pa.timestamp("ms")) if types.is_date(kind) else cells
            ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())
            cells = pc.divide(
                ticks.cast(pa.float64(), safe=False), _TICKS_PER_SECOND[cells.type.unit]
            )
        elif not types.is_null(kind):
            raise BadInputError(
                f"column {self.name!r} has the type {kind}, which is not a number, text, boolean "
                "or time; convert it, or list it under `drop`"
            )
        if self.nature not in (None, nature):
            raise BadInputError(f"{where(0)}: it is a {nature} here, and a {self.nature} earlier")
        self.nature = nature
        cells = cells if kind == pa.float64() else cells.cast(pa.float64(), safe=False)
        values: NDArray[np.float64] = cells.to_numpy()
        return values


def encode_all(
    encoders: Sequence[Encoder], cells: pa.Table, locate: Locate, is_typed: bool
) -> NDArray[np.float64]:
    """A row for each row. Floats in columns of numbers are taken at once, as files can be wide."""
    is_plain = [
        encoder.nature == "number" and kind in _FLOATS and not (is_typed and encoder.is_whole)
        for encoder, kind in zip(encoders, cells.schema.types, strict=True)
    ]
    values = np.empty(cells.shape, order="F")
    if plain := np.flatnonzero(is_plain).tolist():
        (batch,) = cells.select(plain).combine_chunks().to_batches()
        values[:, plain] = numbers = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        if _is_too_large(numbers):
            plain = []  # the column itself words it
    if whole := [at for at in plain if encoders[at].is_whole]:
        numbers = values[:, whole]
        for at in np.compress((np.floor(numbers) < numbers).any(0), whole):
            encoders[at].is_whole = False
    for at in sorted({*range(len(encoders))}.difference(plain)):
        values[:, at] = encoders[at].encode(cells.column(at), locate, is_typed)
    return values


def tidied(texts: pa.Array) -> pa.Array:
    """pandas writes 1 as 1.0 in any file where that column has a gap."""
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"^(-?\d+)\.0$", r"\1")


def recoded(provisional: NDArray[np.floating], final: NDArray[np.float64]) -> NDArray[np.float32]:
    places = np.nan_to_num(provisional, nan=len(final)).astype(np.intp)
    return np.asarray(np.append(final, np.nan)[places], np.float32)


def refuse_infinite(values: NDArray[np.float64], where: Locate) -> None:
    if _is_too_large(values):
        row = int((np.abs(values) > _LARGEST).argmax())
        raise BadInputError(
            f"{where(row)}: {values[row]:g} is infinite or beyond float32 (3.4e38), which XGBoost "
            "uses; rescale or remove it"
        )


def _is_too_large(values: NDArray[np.floating]) -> bool:
    return float(np.fmax.reduce(np.abs(values), None, initial=0)) > _LARGEST


def _nature_of(present: pa.ChunkedArray) -> Nature:
    counts = pc.value_counts(present.drop_null())
    distinct, repeats = counts.field("values"), counts.field("counts").to_numpy()

    def is_mostly(pattern: str) -> bool:
        matches = pc.match_substring_regex(distinct, pattern).to_numpy(zero_copy_only=False)
        return bool(2 * repeats[matches].sum() >= repeats.sum() or matches.mean() > 0.75)

    if is_mostly(_DATE_LIKE):
        return "time"
    if is_mostly(_NUMBER_LIKE):
        return "number"
    is_bool = pc.all(pc.match_substring_regex(distinct, "(?i)^(true|false)$")).as_py()
    return "bool" if is_bool else "category"


def _first_unreadable(cells: pa.ChunkedArray, target: pa.DataType) -> int:
    """Bisects, because a failed cast does not say which row failed."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            cells[low:middle].cast(target)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
