"""Lists and structs."""

from collections.abc import Sequence
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import (
    AggregateCall,
    Call,
    Column,
    Effect,
    Lambda,
    Literal,
    Scalar,
    SortKey,
    bigint,
    null,
)
from sqlmr.compiler.functions.casts import cast, unify
from sqlmr.compiler.functions.conditionals import choose, unless_null, when
from sqlmr.compiler.functions.session import zone_arguments
from sqlmr.compiler.functions.table import FUNCTIONS, Section, call, constant
from sqlmr.errors import BindError, did_you_mean

lists = Section("Lists and structs")


def _pack(name: str, values: Sequence[Scalar], result: t.Type) -> Scalar:
    constants = tuple(value.value for value in values if isinstance(value, Literal))
    return Literal(constants, result) if len(constants) == len(values) else Call(name, tuple(values), result)


def make_struct(values: Sequence[Scalar], names: Sequence[str] = ()) -> Scalar:
    if len({name.lower() for name in names}) < len(names):
        raise BindError("A struct cannot have two fields of one name.")
    return _pack("struct", values, t.struct_of([value.type for value in values], names))


def field_at(struct: Scalar, position: int) -> Scalar:
    kind = struct.type.children[position]
    match struct:
        case Call("struct", values):
            return values[position]
        case Literal(constants):
            return Literal(constants and constants[position], kind)
    return Call("field", (struct, bigint(position)), kind)


@lists("struct_extract", "ANY, const ANY")
def _field(struct: Scalar, key: Scalar) -> Scalar:
    wanted, kind = constant(key, "The field").value, struct.type
    if not kind.is_struct:
        raise BindError(f'Cannot take the field "{wanted}" of {kind}, which is not a struct.')
    keys = [name.lower() for name in kind.names] or [str(n + 1) for n in range(len(kind.children))]
    if str(wanted).lower() not in keys:
        raise BindError(f'{kind} has no field "{wanted}".{did_you_mean(str(wanted), kind.names)}')
    # The keys of JSON may differ only in case.
    return field_at(struct, kind.names.index(wanted) if wanted in kind.names else keys.index(str(wanted).lower()))


@lists("list_value list_pack", " | ANY...")
def _list_value(*values: Scalar) -> Scalar:
    items = unify(values, "a list")
    return _pack("list_value", items, t.list_of(items[0].type if items else t.NULL))


def _each(items: Scalar, body: "partial[Scalar]", name: str = "list_transform") -> Scalar:
    item = Column("item", items.type.element)
    value = body(item)
    return call(name, items, Lambda((item,), value, value.type))


def _without_nulls(items: Scalar) -> Scalar:
    return Call("list_drop_nulls", (items,), items.type)


def _sort(descending: bool, gives_positions: bool, items: Scalar, *options: Scalar) -> Scalar:
    """The items in order, or the positions that they had. Ties keep their order."""
    words = [constant(option, "The sort order").value.upper() for option in options]
    if unknown := set(words) - {"ASC", "DESC", "NULLS FIRST", "NULLS LAST"}:
        raise BindError(f"{unknown.pop()!r} is not ASC, DESC, NULLS FIRST or NULLS LAST.")
    item = Column("item", items.type.element)
    parameters = (item, Column("position", t.BIGINT)) if gives_positions else (item,)
    key = SortKey(item, descending or "DESC" in words, "NULLS FIRST" in words)
    ordered = AggregateCall("list", parameters[-1:], t.list_of(parameters[-1].type), order=(key,))
    return when(call("=", call("length", items), 0), Literal((), ordered.type), _reduce(items, parameters, ordered))


def _reduce(items: Scalar, parameters: tuple[Column, ...], value: Scalar) -> Scalar:
    """An expression over aggregates of an item and perhaps its position, for the items of each list."""
    return Call("list_aggregate", (items, Lambda(parameters, value, value.type)), value.type)


def _aggregate(name: str, items: Scalar, *rest: Scalar) -> Scalar:
    if name not in FUNCTIONS or FUNCTIONS[name].kind != "aggregate":
        raise BindError(f'"{name}" is not an aggregate function.')
    item = Column("item", items.type.element)
    if name == "mode" and not rest:  # of equally common items, the first
        position = Column("position", t.BIGINT)
        return _reduce(items, (item, position), AggregateCall(name, (item,), item.type, order=(SortKey(position),)))
    return _reduce(items, (item,), call(name, item, *rest))


def _series(inclusive: bool, *args: Scalar) -> Scalar:
    if len(args) < 3:
        args = (*(bigint(0), *args)[-2:], bigint(1))
    start, stop = unify(args[:2], "a series")
    options = Literal(inclusive, t.BOOLEAN), *zone_arguments(start.type)
    return Call("series", (start, stop, args[2], *options), t.list_of(start.type), Effect.FAILS)


def _length_along(items: Scalar, dimension: Scalar) -> Scalar:
    """A list has one dimension, and an array as many as it has levels."""
    sizes: list[Scalar] = []
    kind = items.type
    while kind.is_array:
        sizes.append(bigint(kind.size))
        kind = kind.element
    lengths = sizes or [call("array_length", items)]
    refusal = call("error", f"The dimension of array_length must be from 1 to {len(lengths)} for {items.type}.")
    branches = [(call("=", dimension, number), length) for number, length in enumerate(lengths, 1)]
    return unless_null([items, dimension], choose(branches, refusal))


def _intersect(left: Scalar, right: Scalar) -> Scalar:
    return _each(call("list_distinct", left), partial(call, "list_contains", right), "list_filter")


def _has_any(left: Scalar, right: Scalar) -> Scalar:
    return unless_null([right], call(">", call("length", _intersect(left, right)), 0))


def _has_all(left: Scalar, right: Scalar) -> Scalar:
    return call("=", call("length", _intersect(left, right)), call("list_unique", right))


lists.define("row", "ANY...", lambda *values: make_struct(values))
# Its arguments have names, so the binder calls make_struct itself.
lists.define("struct_pack", "ANY...", lambda *values: make_struct(values))
lists.define("array_length", "LIST", partial(call, "length"))
lists.define("array_length", "ANY, BIGINT", _length_along)
lists.define(
    "list_extract list_element array_extract",
    "LIST, BIGINT",
    lambda items, position: Call("list_extract", (items, position), items.type.element),
)
lists.define(
    "list_extract",
    "VARCHAR, BIGINT",
    lambda value, position: call("substring", value, position, 1),
)
lists.kernel("list_slice array_slice", "LIST, BIGINT, BIGINT | VARCHAR, BIGINT, BIGINT | BLOB, BIGINT, BIGINT", None)
lists.kernel("list_concat list_cat array_concat array_cat", "T[]...", None)
lists.define("+", "T[], T[]", partial(call, "list_concat"))
lists.define("list_append array_append", "T[], T", lambda items, item: call("list_concat", items, _list_value(item)))
lists.define("list_prepend array_prepend", "T, T[]", lambda item, items: call("list_concat", _list_value(item), items))
lists.kernel("list_contains list_has array_contains array_has", "T[], T", t.BOOLEAN)
lists.define("contains", "T[], T", partial(call, "list_contains"))
lists.kernel("list_position list_indexof array_position array_indexof", "T[], T", t.INTEGER)
lists.kernel("list_reverse array_reverse", "LIST", None)
lists.define("list_distinct array_distinct", "LIST", lambda v: Call("list_unique", (_without_nulls(v),), v.type))
lists.define(
    "list_unique array_unique",
    "LIST",
    lambda v: Call("list_count_distinct", (_without_nulls(v),), t.BY_NAME["UBIGINT"]),
)
lists.define("list_intersect array_intersect", "T[], T[]", _intersect)
lists.define("list_has_any array_has_any", "T[], T[]", _has_any)
lists.define("list_has_all array_has_all", "T[], T[]", _has_all)
_ORDERS = "LIST | LIST, const VARCHAR | LIST, const VARCHAR, const VARCHAR"
lists.define("list_sort array_sort", _ORDERS, partial(_sort, False, False))
lists.define("list_grade_up array_grade_up grade_up", _ORDERS, partial(_sort, False, True))
lists.define("list_reverse_sort array_reverse_sort", "LIST | LIST, const VARCHAR", partial(_sort, True, False))
lists.define(
    "list_transform list_apply array_transform array_apply apply",
    "LIST, LAMBDA",
    lambda items, function: Call("list_transform", (items, function), t.list_of(function.type)),
)
lists.define(
    "list_filter array_filter filter",
    "LIST, LAMBDA",
    lambda items, test: Call("list_filter", (items, test.but(body=cast(test.body, t.BOOLEAN))), items.type),
)
lists.define(
    "list_aggregate list_aggr array_aggregate array_aggr aggregate",
    "LIST, const VARCHAR | LIST, const VARCHAR, const ANY",
    lambda items, name, *rest: _aggregate(constant(name, "The aggregate").value.lower(), items, *rest),
)
_WITH_A_LIST_FORM = """
    any_value approx_count_distinct avg bit_and bit_or bit_xor bool_and bool_or count entropy first histogram kurtosis
    kurtosis_pop last mad max median min mode product sem skewness stddev_pop stddev_samp string_agg sum
    var_pop var_samp
"""
for _name in _WITH_A_LIST_FORM.split():
    lists.define(f"list_{_name}", "LIST", partial(_aggregate, _name))


def join_items(items: Scalar, separator: Scalar) -> Scalar:
    """A list's items as one text; NULL if the separator is."""
    return Call("list_join", (cast(items, t.list_of(t.VARCHAR)), separator), t.VARCHAR)


@lists("array_to_string", "LIST, VARCHAR")
def _array_to_string(items: Scalar, separator: Scalar) -> Scalar:
    return join_items(items, logic.coalesce(separator, Literal(",", t.VARCHAR)))


@lists("flatten", "LIST")
def _flatten(items: Scalar) -> Scalar:
    if items.type.element == t.NULL:
        return when(logic.is_null(items), null(), Literal((), items.type))
    if not items.type.element.is_sequence:
        raise BindError(f"flatten takes a list of lists, not {items.type}.")
    return Call("flatten", (items,), items.type.element.physical)


_SERIES = "BIGINT | BIGINT, BIGINT | BIGINT, BIGINT, BIGINT | MOMENT, MOMENT, INTERVAL"
lists.define("range", _SERIES, partial(_series, False))
lists.define("generate_series", _SERIES, partial(_series, True))
