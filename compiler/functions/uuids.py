"""UUIDs. New ones are made from draws of random(), and so are planned as it is."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Scalar
from sqlmr.compiler.functions.cast_rules import CAST_RULES, CastRule, never
from sqlmr.compiler.functions.table import Section, call

uuids = Section("UUIDs")

CAST_RULES["UUID", "BLOB"] = CastRule(can_fail=never)
CAST_RULES["BLOB", "UUID"] = CastRule()


@uuids("uuid uuidv4 gen_random_uuid", "")
def _version_4() -> Scalar:
    return Call("uuidv4", (call("random"),), t.UUID)


@uuids("uuidv7", "")
def _version_7() -> Scalar:
    return Call("uuidv7", (call("random"), call("now")), t.UUID)


uuids.kernel("uuid_extract_version", "UUID", t.UINTEGER)
uuids.kernel("uuid_extract_timestamp", "UUID", t.TIMESTAMPTZ, fails=True)
