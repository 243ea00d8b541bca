"""COLLATE. Text with a collation is compared, sorted and grouped by a key, such as its lower case.

A collation stays with a column, and passes through expressions that give text. No operator knows of it.
"""

from collections.abc import Iterable, Sequence

from sqlmr.compiler.algebra import build
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Columns, Relation
from sqlmr.compiler.algebra.scalars import AggregateCall, Collated, Column, Lambda, Scalar
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.folding import fold
from sqlmr.compiler.settings import BINARY, COLLATIONS, parse_collation
from sqlmr.errors import BindError, UnsupportedError

# Functions that compare their text arguments, and return none of them.
COMPARING = frozenset(
    """like ilike glob contains starts_with prefix ends_with suffix instr strpos position list_contains list_has
    array_contains array_has list_position list_indexof array_position array_indexof list_has_any list_has_all
    array_has_any array_has_all""".split()  # noqa: SIM905
)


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
    if not all(value.is_text or value.type == t.NULL for value in values):
        return list(values)
    collation = shared_collation(values) or context.settings.default_collation
    if collation == BINARY:
        return list(values)
    return [fold(_key(value, collation, context), context.catalog) for value in values]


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
