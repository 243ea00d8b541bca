"""Tells text from binary data, and names a text's encoding."""

import codecs
import itertools
import re

# Only these are read without the option `encoding`: a guess among the others is too often wrong.
_TRUSTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")
_OTHERS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp866", "cp874", "koi8-r"),
    *("cp932", "cp949", "euc-jp", "gb18030"),
)
_SAMPLED_LINES = 500

_SIGNATURES = {
    "an ORC file": rb"ORC[^\t\r -~]",
    "an Avro file": rb"Obj\x01",
    "a Parquet file": rb"PAR[1E]\x15",
    "an Arrow file": rb"ARROW1\0|\xff\xff\xff\xff",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
    "a zip archive or a workbook": rb"PK(?:\x03\x04|\x05\x06)",
    "a tar archive": rb".{257}ustar(?:\0|  \0)",
    "a gzip archive": rb"\x1f\x8b",
    "an archive in xz, 7z, LZ4, RAR or Snappy": rb"\xfd7zXZ|7z\xbc\xaf|\x04\x22\x4d\x18|Rar!\x1a|\xff\x06\0\0sNaPpY",
    "a Microsoft Office file": rb"\xd0\xcf\x11\xe0",
    "a PDF document": rb"%PDF-[0-9]",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{4}[^ -~]|II\*\0|MM\0\*|RIFF.{4}WEBP",
}
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES.values()), re.DOTALL)
# Tabs, line ends, a terminal's escapes and the separators of Hive and of ASCII are no sign of binary data.
_CONTROLS = re.compile(r"[\0\x04-\x06\x0e-\x19]")


def detected_encoding(data: bytes) -> str | None:
    """The encoding that chardet ranks first; None if it takes the data for binary.

    On a few accented letters its scores are noise, so Windows-1252 stays in the lead until it is clearly beaten.
    """
    import chardet

    ranking = chardet.detect_all(data, ignore_threshold=True, compat_names=False, include_encodings=_TRUSTED + _OTHERS)
    scores = {each["encoding"]: each["confidence"] for each in ranking}
    best = ranking[0]["encoding"]
    return "cp1252" if "cp1252" in scores and scores[best] <= 2 * scores["cp1252"] + 0.01 else best


def words_beyond_ascii(data: bytes) -> bytes:
    """The words that say something about the encoding. Among a table's numbers and codes, they would be drowned."""
    lines = itertools.islice(itertools.filterfalse(bytes.isascii, data.splitlines()), _SAMPLED_LINES)
    return b"\n".join(word for word in re.findall(rb"[@-\xff]+", b"\n".join(lines)) if not word.isascii())


def is_trusted(encoding: str | None) -> bool:
    return encoding in _TRUSTED


def binary_format(head: bytes) -> str | None:
    """The kind of binary file that starts with these bytes, if it is a well-known one."""
    match = _ANY_SIGNATURE.match(head)
    return list(_SIGNATURES)[match.lastindex - 1] if match and match.lastindex else None


def looks_binary(head: bytes, wide: str | None) -> bool:
    """Whether the start of a file has more control characters than text can. UTF-8 may have some in its values.

    `wide` is the form of UTF-16 or UTF-32 that it seems to be in, as much binary data does.
    """
    text = head.decode(wide or "utf-8", errors="replace")
    controls, is_valid = len(_CONTROLS.findall(text)), "\ufffd" not in text[:-1]
    if wide and not head.startswith((codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE)):
        return controls > 0 or not is_valid or not (text.isascii() or "\n" in text or "\r" in text or "," in text)
    return "\0\0\0" in text or controls > (2 + len(text) // 10 if is_valid else len(text) // 500)
