"""Reads a dataset's files as one table of numbers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from boostwatch.data.reading import formats
from boostwatch.data.reading.blocks import Block, Key, Locate, blaming, keys_of
from boostwatch.data.reading.cells import MISSING, Encoder, encode_all, refuse_infinite, tidied
from boostwatch.data.reading.delimited import read_delimited
from boostwatch.data.reading.labels import Labels
from boostwatch.data.reading.roles import Roles, assign_roles, places_in
from boostwatch.data.reading.totals import Sums, refuse_caption
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import FileSource, folder_columns


class Table:
    """Gives blocks with provisional codes, and learns the columns' types meanwhile.

    A block has `label`, maybe `weight` or `group`, and either `features`, with a row in each list,
    or the lists `indices` and `values`.
    """

    roles: Roles
    labels: Labels

    def __init__(self, source: FileSource, paths: Sequence[Path]) -> None:
        self.rows = self.stored = self.width = self._files = 0
        self.total_weight = 0.0
        self.uses_index_0 = False
        self.encoders: dict[int, Encoder] = {}
        self.first: Block | None = None
        self._source, self._by_key = source, dict[Key, Encoder]()
        with blaming(source.path):
            self._texts = formats.read_texts(paths) if source.format == "texts" else {}

    def read(self, path: Path) -> Iterator[pa.Table]:
        """A file may have no rows, as Spark's parts often do."""
        self._files += 1
        with blaming(path):
            sums, block, places = Sums(), None, dict[int, int]()
            for block in (block for block in self._blocks(path) if len(block.cells)):
                if not places or block.sparse is not None:  # a qid may come or go
                    places = self._places(block)
                try:
                    encoded = self._encode(block, places, sums)
                except BadInputError:
                    refuse_caption(block)  # a totals row is named as such, not as a stray word
                    raise
                self.rows += len(encoded)
                yield encoded
            if block and block.sparse is None:
                refuse_caption(block)
                sums.refuse_totals(block)

    def _blocks(self, path: Path) -> Iterator[Block]:
        match self._source.format or formats.format_of(path):
            case "parquet":
                return formats.read_parquet(path, folder_columns(path, self._source))
            case "libsvm":
                return formats.read_libsvm(path)
            case "texts":
                return iter([self._texts[path]])
        return read_delimited(path, self._source, self._holds_numbers)

    def _holds_numbers(self, key: Key) -> bool:
        return key in self._by_key and self._by_key[key].nature == "number"

    def _places(self, block: Block) -> dict[int, int]:
        names = block.cells.column_names
        if not self.first:
            self.first = block._replace(cells=block.cells.schema.empty_table())
            roles = self.roles = assign_roles(block, self._source)
            keys = keys_of(names)
            for at in {*roles.features, roles.label, roles.weight} - {None}:
                assert at is not None
                encoder = Encoder(names[at], at in roles.categorical and at != roles.weight)
                self.encoders[at] = self._by_key[keys[at]] = encoder
            self.labels = Labels(self.encoders[roles.label], self._source)
        if (block.sparse is None) != (self.first.sparse is None):
            raise BadInputError("LIBSVM files cannot be mixed with others")
        group = set() if self.roles.group is None else {self.roles.group}
        return places_in(names, self.first.cells.column_names, self.encoders.keys() | group)

    def _encode(self, block: Block, places: dict[int, int], sums: Sums) -> pa.Table:
        roles, locate, is_typed = self.roles, block.locate, block.is_typed
        cells = {at: block.cells.column(places[at]) for at in places.keys() - roles.features}
        columns: dict[str, Any] = {
            "label": self.labels.encode(cells[roles.label], locate, is_typed)
        }
        if self.labels.encoder.nature != "category" and self._source.positive_above is None:
            sums.add(roles.label, columns["label"])
        if encoders := [self.encoders[at] for at in roles.features]:
            features = block.cells.select([places[at] for at in roles.features])
            values = encode_all(encoders, features, locate, is_typed)
            for at, encoder, column in zip(roles.features, encoders, values.T, strict=True):
                if encoder.nature != "category":
                    sums.add(at, column)
            flat = values.astype(np.float32, order="C").ravel()
            columns["features"] = pa.FixedSizeListArray.from_arrays(flat, len(encoders))
        if roles.weight is not None:
            columns["weight"] = _weights(self.encoders[roles.weight], cells[roles.weight], block)
            self.total_weight += float(columns["weight"].sum())
        if roles.group is not None:
            # Each LIBSVM file numbers its own queries.
            salt = np.uint64(self._files * (block.sparse is not None))
            columns["group"] = _group_hashes(cells[roles.group], locate) + salt
        if block.sparse is not None:
            columns |= self._lists(block)
        return pa.table(columns)

    def _lists(self, block: Block) -> dict[str, pa.Array]:
        matrix = block.sparse
        refuse_infinite(
            matrix.data,
            lambda at: block.locate(int(np.searchsorted(matrix.indptr, at, "right")) - 1),
        )
        self.stored, self.width = self.stored + matrix.nnz, max(self.width, matrix.shape[1])
        self.uses_index_0 |= bool((matrix.indices == 0).any())
        flat = {
            "indices": matrix.indices.astype(np.int32),
            "values": matrix.data.astype(np.float32),
        }
        return {name: pa.LargeListArray.from_arrays(matrix.indptr, flat[name]) for name in flat}


def _weights(encoder: Encoder, cells: pa.ChunkedArray, block: Block) -> NDArray[np.float32]:
    values = encoder.encode(cells, block.locate, block.is_typed)
    if (is_bad := ~(values >= 0) | (encoder.nature == "category")).any():
        row = int(is_bad.argmax())
        raise BadInputError(
            f"column {encoder.name!r}, {block.locate(row)}: {str(cells[row])!r} cannot be a "
            "weight; give every row a number from 0 up"
        )
    return values.astype(np.float32)


def _group_hashes(cells: pa.ChunkedArray, locate: Locate) -> NDArray[np.uint64]:
    """As text, so that long identifiers stay exact, and every format gives the same hashes."""
    from pandas.util import hash_array

    texts = tidied(cells.cast(pa.string())).fill_null("")
    if (row := pc.index(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING)), True).as_py()) >= 0:
        raise BadInputError(f"the group is missing at {locate(row)}; fill in or remove such rows")
    coded = texts.combine_chunks().dictionary_encode()
    hashes = hash_array(coded.dictionary.to_numpy(zero_copy_only=False))
    return np.asarray(hashes[coded.indices], np.uint64)
