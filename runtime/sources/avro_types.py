"""The Arrow form of an Avro schema.

Each type is also restated as a plain one with the same bytes: a date as its integer, say. Decoders get the plain
schema, so they agree, and a cast then gives the values their meaning.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from sqlmr.compiler.algebra.types import MAX_PRECISION

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.large_binary(),
    "string": pa.large_string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(unit) for name, unit in _UNITS.items()},
}
# Parquet stores these in the same bytes, so its names for them serve.
_ANNOTATIONS = {("uuid", 16): "UUID", ("duration", 12): "Interval"}
_WIDENED = {frozenset({"int", "long"}): "long", frozenset({"float", "double"}): "double"}
_NO_TYPE = pa.struct([])  # SQL has none for it, so its column cannot be read
_ID = "PARQUET:field_id"
_ROOT = "root"


class AvroType(NamedTuple):
    """`plain` is the restated schema, `decoded` the Arrow type of its values, and `arrow` what they mean.

    `annotations` has an entry for each leaf. A type `is_regular` unless polars-avro fails on it.
    """

    plain: Any
    decoded: Any
    arrow: Any
    annotations: tuple[str, ...] = ("",)
    is_regular: bool = True


def columns_of(schema: Any) -> list[tuple[Any, AvroType]]:
    """The Arrow field and the type of each column. A schema that is no record is the one column `value`."""
    is_record = isinstance(schema, dict) and schema["type"] == "record"
    translator = _Translator()
    if not is_record:
        return translator.fields([{"name": "value", "type": schema}], "")
    full_name = _full_name(schema, "")
    translator.enclosing[full_name] = _ROOT
    return translator.fields(schema["fields"], full_name.rpartition(".")[0])


def plain_schema(columns: list[tuple[Any, AvroType]]) -> dict[str, Any]:
    return _plain_record(_ROOT, [kind.plain for _, kind in columns])


def _plain_record(name: str, kinds: list[Any]) -> dict[str, Any]:
    """Its fields are named by their places, since decoders refuse some names that writers allow."""
    return {"type": "record", "name": name, "fields": [{"name": f"f{n}", "type": own} for n, own in enumerate(kinds)]}


def _full_name(schema: dict[str, Any], namespace: str) -> str:
    name, namespace = schema["name"], schema.get("namespace", namespace)
    return str(name if "." in name or not namespace else f"{namespace}.{name}")


def _field(name: str, kind: Any, field_id: object) -> Any:
    """Iceberg gives each field an id."""
    return pa.field(name, kind, metadata=None if field_id is None else {_ID: str(field_id)})


class _Translator:
    """A named type is restated in full wherever it is used, unless that is within itself.

    `enclosing` has the plain name of each record whose fields are being translated, by its own full name.
    """

    def __init__(self) -> None:
        self.enclosing: dict[str, str] = {}
        self._definitions: dict[str, dict[str, Any]] = {}
        self._names: Iterator[str] = (f"t{number}" for number in itertools.count())

    def fields(self, fields: list[Any], namespace: str) -> list[tuple[Any, AvroType]]:
        kinds = [self.translate(field["type"], namespace) for field in fields]
        pairs = zip(fields, kinds, strict=True)
        return [(_field(field["name"], kind.arrow, field.get("field-id")), kind) for field, kind in pairs]

    def translate(self, schema: Any, namespace: str) -> AvroType:
        match schema:
            case str() if schema in _PRIMITIVES:
                return AvroType(schema, _PRIMITIVES[schema], _PRIMITIVES[schema])
            case str():
                return self._reference(schema, namespace)
            case list():
                return self._union([self.translate(branch, namespace) for branch in schema])
            case {"type": "record" | "error" | "enum" | "fixed"}:
                return self._definition(schema, _full_name(schema, namespace))
            case {"type": "array"}:
                return _array(self.translate(schema["items"], namespace), schema)
            case {"type": "map"}:
                value = self.translate(schema["values"], namespace)
                decoded, arrow = (pa.map_(pa.large_string(), kind) for kind in (value.decoded, value.arrow))
                plain = {"type": "map", "values": value.plain}
                return AvroType(plain, decoded, arrow, ("", *value.annotations), value.is_regular)
            case {"type": "bytes", "logicalType": "decimal"}:
                return _decimal({"type": "bytes"}, schema)
            case {"type": str(name), "logicalType": logical} if (name, logical) in _LOGICAL:
                return AvroType(name, _PRIMITIVES[name], _LOGICAL[name, logical])
        return self.translate(schema["type"], namespace)

    def _reference(self, name: str, namespace: str) -> AvroType:
        for full_name in (f"{namespace}.{name}", name):
            if full_name in self.enclosing:
                return AvroType(self.enclosing[full_name], _NO_TYPE, _NO_TYPE, is_regular=False)
            if full_name in self._definitions:
                return self._definition(self._definitions[full_name], full_name)
        raise ValueError(f"its schema has the unknown type {name!r}.")

    def _definition(self, schema: dict[str, Any], full_name: str) -> AvroType:
        name, self._definitions[full_name] = next(self._names), schema
        if schema["type"] == "enum":
            plain = {"type": "enum", "name": name, "symbols": schema["symbols"]}
            return AvroType(plain, pa.large_string(), pa.large_string())
        if schema["type"] == "fixed":
            return _fixed({"type": "fixed", "name": name, "size": schema["size"]}, schema)
        self.enclosing[full_name] = name
        fields = self.fields(schema["fields"], full_name.rpartition(".")[0])
        del self.enclosing[full_name]
        return _struct(_plain_record(name, [own.plain for _, own in fields]), fields)

    def _union(self, branches: list[AvroType]) -> AvroType:
        """As in Spark, a union of several types is a struct with a field for each: member0, member1 and so on.

        A record adds no bytes, so each branch is restated as one that has only that field.
        """
        members = [branch for branch in branches if branch.plain != "null"]
        plain = [branch.plain for branch in branches]
        if len(members) < 2:
            [only] = members or branches
            return only._replace(plain=plain, is_regular=only.is_regular and len(branches) == 2)
        if all(member.arrow == member.decoded for member in members) and (
            widened := _WIDENED.get(frozenset(str(member.plain) for member in members))
        ):
            return AvroType(plain, _PRIMITIVES[widened], _PRIMITIVES[widened], is_regular=False)
        numbers = itertools.count()
        for place, own in enumerate(plain):
            if own != "null":
                field = {"name": f"f{next(numbers)}", "type": own}
                plain[place] = {"type": "record", "name": next(self._names), "fields": [field]}
        fields = [(pa.field(f"member{number}", member.arrow), member) for number, member in enumerate(members)]
        return _struct(plain, fields)._replace(is_regular=False)


def _struct(plain: Any, fields: list[tuple[Any, AvroType]]) -> AvroType:
    decoded = pa.struct([(f"f{number}", kind.decoded) for number, (_, kind) in enumerate(fields)])
    annotations = tuple(each for _, kind in fields for each in kind.annotations) or ("",)
    is_regular = bool(fields) and all(kind.is_regular for _, kind in fields)
    return AvroType(plain, decoded, pa.struct([field for field, _ in fields]), annotations, is_regular)


def _array(item: AvroType, schema: dict[str, Any]) -> AvroType:
    """Iceberg writes a map whose keys are not text as an array of pairs."""
    arrow = pa.list_(item.arrow)
    if schema.get("logicalType") == "map":
        arrow = pa.map_(item.arrow.field(0).with_nullable(False), item.arrow.field(1))
    return item._replace(plain={"type": "array", "items": item.plain}, decoded=pa.list_(item.decoded), arrow=arrow)


def _fixed(plain: dict[str, Any], schema: dict[str, Any]) -> AvroType:
    if schema.get("logicalType") == "decimal":
        return _decimal(plain, schema)
    annotation = _ANNOTATIONS.get((schema.get("logicalType", ""), schema["size"]), "")
    return AvroType(plain, pa.binary(schema["size"]), pa.binary(schema["size"]), (annotation,))


def _decimal(plain: dict[str, Any], schema: dict[str, Any]) -> AvroType:
    digits = {"precision": int(schema["precision"]), "scale": int(schema.get("scale", 0))}
    fits = digits["precision"] <= MAX_PRECISION
    kind = (pa.decimal128 if fits else pa.decimal256)(*digits.values())
    return AvroType({**plain, "logicalType": "decimal", **digits}, kind, kind, is_regular=fits)


def as_meant(array: Any, kind: AvroType) -> Any:
    """Decoded values in their Arrow type, which has the same layout."""
    return array.cast(kind.decoded).view(kind.arrow)
