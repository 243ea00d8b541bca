"""How wide the columns of a compressed file are, when it does not say. Tasks are sized by that."""

from sqlmr.runtime.sources.columnar import ColumnarPart

# Too much makes tasks a little small, and too little makes them outgrow their memory.
_COMPRESSION = 4


def guessed_bytes(part: ColumnarPart, name: str) -> float:
    """Of one of the columns that vary in width, once decoded. They are taken to fill the file in equal shares."""
    varying = [own for own, column in part.columns.items() if column.field.type.varies_in_width]
    return _COMPRESSION * part.file.size / len(varying) if name.lower() in varying else 0
