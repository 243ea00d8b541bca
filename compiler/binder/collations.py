"""COLLATE. Text with a collation is compared, sorted and grouped by a key, such as its lower case.

A collation stays with a column, and passes through expressions that give text. No operator knows of it.
"""

import re
from collections.abc import Iterable, Sequence

from sqlmr.compiler.algebra import build, logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Relation
from sqlmr.compiler.algebra.scalars import AggregateCall, Collated, Column, Lambda, Scalar, text
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.functions.lists import field_at, make_struct
from sqlmr.compiler.settings import BINARY, COLLATIONS, parse_collation
from sqlmr.errors import BindError, UnsupportedError

# Functions that compare their first two arguments, and return neither. As in DuckDB, `ends_with` is not among them.
_COMPARING = re.compile(
    r"i?like|glob|contains|starts_with|instr|strpos|position"
    r"|(list|array)_(contains|has|has_any|has_all|position|indexof)"
)
_SORTING = re.compile(r"(list|array)_sort")
_GRADING = re.compile(r"(list_|array_|)grade_up")


def collation_named(name: str, kind: t.Type) -> str:
    if kind not in (t.VARCHAR, t.NULL):
        raise BindError(f"COLLATE takes text, not {kind}.")
    try:
        return parse_collation(name)
    except ValueError as wanted:
        raise UnsupportedError(f'The collation "{name}" is not supported. COLLATE takes {wanted}.') from None


def collate(value: Scalar, name: str) -> Scalar:
    return Collated("collate", (cast(value, t.VARCHAR),), t.VARCHAR, rule=collation_named(name, value.type))


def shared_collation(values: Iterable[Scalar]) -> str:
    found = dict.fromkeys(value.collation for value in values if value.collation)
    if len(found) > 1:
        raise BindError(f"Cannot mix the collations {' and '.join(found)}. Choose one with COLLATE.")
    return next(iter(found), "")


def keys_of(values: Sequence[Scalar], context: Context) -> list[Scalar]:
    """What to compare in place of values that are compared with each other."""
    values = context.dialect.compared(values) if len(values) > 1 else values
    if len(values) > 1 and all(value.type.is_struct and value.type.names == values[0].type.names for value in values):
        return _struct_keys(values, context)
    if not all(value.is_text or value.type == t.NULL for value in values):
        return list(values)
    default = context.settings.default_collation
    collation = shared_collation(values) or (context.dialect.collation if default == BINARY else default)
    if collation == BINARY:
        return list(values)
    return [fold(_key(value, collation, context), context.catalog) for value in values]


def _struct_keys(structs: Sequence[Scalar], context: Context) -> list[Scalar]:
    """Rows and structs that are built in the comparison keep the collation of each field."""
    if len(widths := {len(struct.type.children) for struct in structs}) > 1:
        return list(structs)
    fields = [[field_at(struct, position) for struct in structs] for position in range(widths.pop())]
    if (keys := [keys_of(each, context) for each in fields]) == fields:
        return list(structs)
    return [
        logic.only_if(logic.is_not_null(struct), make_struct(own, struct.type.names))
        for struct, own in zip(structs, zip(*keys, strict=True), strict=True)
    ]


def collated_call(name: str, arguments: list[Scalar], context: Context) -> Scalar | None:
    """A call that compares text by its collation; None if the function does not, or the text has none."""
    pair, first = arguments[:2], arguments[:1]
    if _COMPARING.fullmatch(name) and (keys := keys_of(pair, context)) != pair:
        return call(name, *keys, *arguments[2:])
    if name == "nullif" and (keys := keys_of(arguments, context)) != arguments:
        return logic.only_if(logic.is_not_null(call(name, *keys)), arguments[0])
    if (_SORTING.fullmatch(name) or _GRADING.fullmatch(name)) and (keys := keys_of(first, context)) != first:
        order = call("list_grade_up", *keys, *arguments[1:])
        return call("list_select", *first, order) if _SORTING.fullmatch(name) else order
    if name.endswith("_reverse_sort") and keys_of(first, context) != first:
        return collated_call("list_sort", [*first, text("DESC"), *arguments[1:]], context)
    return None


def key_of(value: Scalar, context: Context) -> Scalar:
    return keys_of([value], context)[0]


def _key(value: Scalar, collation: str, context: Context) -> Scalar:
    while isinstance(value, Collated):
        [value] = value.args
    if value.type.is_list:
        item = Column("item", value.type.element)
        return call("list_transform", value, Lambda((item,), _key(item, collation, context), item.type))
    for step in collation.split(".") if value.type == t.VARCHAR else ():
        value = call(COLLATIONS[step], value)
    return value


def grouped(
    plan: Relation, columns: Columns, context: Context, calls: Iterable[tuple[Column, AggregateCall]] = ()
) -> tuple[Relation, Columns]:
    """A row for each distinct combination of the columns, and what these become. Of equal texts, the least stays."""
    computed = build.Computed(plan)
    keys = [computed.column(key_of(column, context)) for column in columns]
    least = {column: column.twin() for column, key in zip(columns, keys, strict=True) if key != column}
    kept = [(twin, AggregateCall("min", (column,), column.type)) for column, twin in least.items()]
    return build.aggregate(computed.plan(), keys, [*kept, *calls]), tuple(least.get(c, c) for c in columns)
