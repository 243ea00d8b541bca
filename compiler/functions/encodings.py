"""Functions that spell bytes and numbers in another alphabet, and hashes."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Scalar, bigint
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.table import Section, call

encodings = Section("Encodings and hashes")

encodings.kernel("encode", "VARCHAR", t.BLOB)
encodings.kernel("decode", "BLOB | BLOB, VARCHAR", t.VARCHAR, fails=True)
encodings.kernel("hex to_hex", "VARCHAR | BLOB | INT | UHUGEINT", t.VARCHAR)
encodings.kernel("unhex from_hex", "VARCHAR", t.BLOB, fails=True)
encodings.kernel("bin to_binary", "VARCHAR | INT | UHUGEINT", t.VARCHAR)
encodings.kernel("unbin from_binary", "VARCHAR", t.BLOB, fails=True)
encodings.kernel("base64 to_base64", "BLOB", t.VARCHAR)
encodings.kernel("from_base64", "VARCHAR", t.BLOB, fails=True)
encodings.kernel("url_encode", "VARCHAR", t.VARCHAR)
encodings.kernel("url_decode", "VARCHAR", t.VARCHAR, fails=True)


@encodings("to_base", "BIGINT, BIGINT | BIGINT, BIGINT, BIGINT")
def _to_base(value: Scalar, radix: Scalar, length: Scalar | None = None) -> Scalar:
    return Call("to_base", (value, radix, length or bigint(0)), t.VARCHAR, Effect.FAILS)


encodings.define("format_bytes formatreadablesize pg_size_pretty", "BIGINT", lambda size: _size(size, 1024))
encodings.define("formatreadabledecimalsize", "BIGINT", lambda size: _size(size, 1000))
encodings.kernel("parse_formatted_bytes", "VARCHAR", t.UBIGINT, fails=True)


def _size(size: Scalar, multiple: int) -> Scalar:
    return Call("format_bytes", (size, bigint(multiple)), t.VARCHAR)


for _name in ("md5", "sha1", "sha256"):
    encodings.kernel(_name, "VARCHAR | BLOB", t.VARCHAR)
# As in DuckDB, the upper half is the first eight bytes of the digest.
encodings.define("md5_number_upper", "VARCHAR | BLOB", lambda value: _md5_half(value, 1))
encodings.define("md5_number_lower", "VARCHAR | BLOB", lambda value: _md5_half(value, 17))


@encodings("md5_number", "VARCHAR | BLOB")
def _md5_number(value: Scalar) -> Scalar:
    """The digest's bytes as a little-endian integer."""
    first, second = (cast(_md5_half(value, start), t.UHUGEINT) for start in (1, 17))
    return call("|", call("*", second, 1 << 64), first)


encodings.kernel("hash", "ANY...", t.UBIGINT)


def _md5_half(value: Scalar, start: int) -> Scalar:
    return Call("little_endian", (call("unhex", call("substring", call("md5", value), start, 16)),), t.UBIGINT)
