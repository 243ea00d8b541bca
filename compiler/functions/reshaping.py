"""Functions that make a list by picking items from others."""

from functools import partial

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import FALSE, Call, Effect, Scalar, null
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.lists import lists
from sqlmr.compiler.functions.strings import words
from sqlmr.errors import BindError


def _picking(name: str, element: t.Type, items: Scalar, choices: Scalar) -> Scalar:
    return Call(name, (items, cast(choices, t.list_of(element))), items.type, Effect.FAILS)


lists.define("list_select array_select", "LIST, BIGINT[]", partial(_picking, "list_select", t.BIGINT))
lists.define("list_where array_where", "LIST, BOOLEAN[]", partial(_picking, "list_where", t.BOOLEAN))
words.define("repeat", "LIST, BIGINT", lambda *args: Call("list_repeat", args, args[0].type, Effect.FAILS))


@lists("list_resize array_resize", "LIST, ANY | LIST, ANY, ANY")
def _resize(items: Scalar, length: Scalar, padding: Scalar | None = None) -> Scalar:
    if padding and items.type.element == t.NULL:
        items = cast(items, t.list_of(padding.type))
    args = items, cast(length, t.BIGINT), cast(padding or null(), items.type.element)
    return Call("list_resize", args, items.type, Effect.FAILS)


@lists("list_zip array_zip", "ANY...")
def _zip(*args: Scalar) -> Scalar:
    """A last argument that is true stops at the end of the shortest list."""
    *operands, truncates = args if args[-1].type == t.BOOLEAN else (*args, FALSE)
    if not operands or not all(each.type.kind in ("LIST", "ARRAY", "NULL") for each in operands):
        raise BindError(f"list_zip takes lists, not ({', '.join(str(each.type) for each in args)}).")
    elements = [each.type.element if each.type.children else t.NULL for each in operands]
    operands = [cast(each, t.list_of(element)) for each, element in zip(operands, elements, strict=True)]
    return Call("list_zip", (*operands, truncates), t.list_of(t.struct_of(elements)))


lists.define(
    "list_slice", "LIST, BIGINT, BIGINT, BIGINT", lambda *args: Call("stepped_slice", args, args[0].type, Effect.FAILS)
)
lists.macro("array_pop_back", "(items) AS items[:-2]")
lists.macro("array_pop_front", "(items) AS items[2:]")
lists.macro("array_push_back", "(items, item) AS list_append(items, item)")
lists.macro("array_push_front", "(items, item) AS list_prepend(item, items)")
lists.macro("generate_subscripts", "(items, dimension) AS unnest(range(1, array_length(items, dimension) + 1))")
