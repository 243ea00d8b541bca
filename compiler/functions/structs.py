"""Functions that take structs apart and put them together. Fields are known at compile time, so none has a kernel."""

from collections.abc import Sequence
from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar, null
from sqlmr.compiler.functions.casts import mix
from sqlmr.compiler.functions.conditionals import choose, compare, unless_null
from sqlmr.compiler.functions.lists import field_at, lists, make_struct
from sqlmr.compiler.functions.table import constant
from sqlmr.errors import BindError


def _fields(name: str, struct: Scalar, *, named: bool | None = None) -> list[Scalar]:
    """`named` says whether the function wants a struct with names or a row value, if it cares."""
    if not struct.type.is_struct or named not in (None, bool(struct.type.names)):
        wanted = {None: "a struct", True: "a struct whose fields have names", False: "a row value, such as (1, 2)"}
        raise BindError(f"{name} takes {wanted[named]}, not {struct.type}.")
    return [field_at(struct, position) for position in range(len(struct.type.children))]


def _concat(name: str, *structs: Scalar) -> Scalar:
    named = bool(structs[0].type.names)
    values = [value for struct in structs for value in _fields(name, struct, named=named)]
    return make_struct(values, [field for struct in structs for field in struct.type.names])


def _update(struct: Scalar, changes: Scalar) -> Scalar:
    """A field that is changed keeps its place, and takes the new spelling of its name."""
    fields: dict[str, tuple[str, Scalar]] = {}
    for each in (struct, changes):
        values = _fields("struct_update", each, named=True)
        fields |= {name.lower(): (name, value) for name, value in zip(each.type.names, values, strict=True)}
    return make_struct([value for _, value in fields.values()], [name for name, _ in fields.values()])


lists.define("struct_concat", "ANY...", partial(_concat, "struct_concat"))
# The binder packs the named arguments of these two into a second struct.
lists.define("struct_insert", "ANY, ANY...", partial(_concat, "struct_insert"))
lists.define("struct_update", "ANY, ANY...", _update)


@lists("struct_keys", "ANY")
def _keys(struct: Scalar) -> Scalar:
    if struct.type != t.NULL:
        _fields("struct_keys", struct, named=True)
    return unless_null([struct], Literal(struct.type.names, t.list_of(t.VARCHAR)))


@lists("struct_values", "ANY")
def _values(struct: Scalar) -> Scalar:
    return struct if struct.type == t.NULL else unless_null([struct], make_struct(_fields("struct_values", struct)))


@lists("struct_extract_at", "ANY, const BIGINT")
def _extract_at(struct: Scalar, position: Scalar) -> Scalar:
    fields, number = _fields("struct_extract_at", struct), constant(position, "The position").value
    if not 1 <= number <= len(fields):
        raise BindError(f"{struct.type} has no field number {number}.")
    return fields[int(number) - 1]


def _matches(name: str, struct: Scalar, value: Scalar) -> Sequence[Scalar]:
    """For each field, whether it is the value. One of a type that cannot be compared with it is not."""
    fields = [] if struct.type == t.NULL else _fields(name, struct, named=False)
    return [compare("same", field, value) if mix(field.type, value.type) else null(t.BOOLEAN) for field in fields]


@lists("struct_position struct_indexof", "ANY, ANY")
def _position(struct: Scalar, value: Scalar) -> Scalar:
    matches = _matches("struct_position", struct, value)
    branches = [(match, Literal(number, t.INTEGER)) for number, match in enumerate(matches, 1)]
    return unless_null([struct], choose(branches, null(t.INTEGER)))


@lists("struct_contains struct_has", "ANY, ANY")
def _contains(struct: Scalar, value: Scalar) -> Scalar:
    found = logic.any_of(match for match in _matches("struct_contains", struct, value) if match != null(t.BOOLEAN))
    return unless_null([struct, value], found)
