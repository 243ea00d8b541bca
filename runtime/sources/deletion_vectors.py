"""Delta's deletion vectors: the numbers of a data file's deleted rows, as a roaring bitmap in the log or in a file."""

import base64
import uuid
import zlib
from dataclasses import dataclass

import numpy as np

from sqlmr.runtime.sources.columnar import ColumnarPart
from sqlmr.runtime.sources.files import File, reading
from sqlmr.runtime.sources.snapshots import Rows

_MAGIC = (1681511377).to_bytes(4, "little")
_UUID_CHARACTERS = 20
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
# Z85 is the Base85 that Python has, with another alphabet.
_Z85_AS_BASE85 = str.maketrans(
    f"{_LETTERS}{_LETTERS.upper()}.-:+=^!/*?&<>()[]{{}}@%$#", f"{_LETTERS.upper()}{_LETTERS}!#$%&()*+-;<=>?@^_`{{|}}~"
)


def _from_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_Z85_AS_BASE85))


def relative_path(spelt: str) -> str:
    """Of a vector's file within the table. The log spells it as a folder, and then a UUID in Z85."""
    folder, name = spelt[:-_UUID_CHARACTERS], uuid.UUID(bytes=_from_z85(spelt[-_UUID_CHARACTERS:]))
    return f"{folder}/deletion_vector_{name}.bin".lstrip("/")


@dataclass(frozen=True)
class DeletionVector:
    """`size` bytes, which are either in the text `inline` or at `offset` in the file at `path`."""

    inline: str
    path: str
    offset: int
    size: int
    count: int

    reads_data = False

    def rows_of(self, part: ColumnarPart) -> Rows:
        from pyroaring import BitMap64

        file = File.at(self.path) if self.path else part.file
        with reading(file, "a deletion vector" if self.path else "Parquet with the deletion vector in its table's log"):
            data = self._stored(file) if self.path else _from_z85(self.inline)[: self.size]
            if not data.startswith(_MAGIC):
                raise ValueError("it is not in the format of Delta's protocol.")
            rows = BitMap64.deserialize(data[len(_MAGIC) :])
            if len(rows) != self.count:
                raise ValueError(f"it has {len(rows):,} rows, but the log says {self.count:,}.")
            return np.asarray(rows.to_array()).astype(np.int64)

    def _stored(self, file: File) -> bytes:
        """In a file, the bytes lie between their number and their checksum."""
        with file.open() as stream:
            stream.seek(self.offset)
            framed = stream.read(4 + self.size + 4)
        size, data, checksum = int.from_bytes(framed[:4]), framed[4:-4], int.from_bytes(framed[-4:])
        if size != self.size or checksum != zlib.crc32(data):
            raise ValueError("it is damaged.")
        return data
