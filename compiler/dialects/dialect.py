"""The rules of a dialect that are no function or operator: literals, casts, and what a mix of types becomes."""

from collections.abc import Sequence

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.binder import constants
from sqlmr.compiler.functions import call, json
from sqlmr.compiler.functions.casts import cast
from sqlmr.compiler.functions.dates import interval_of
from sqlmr.compiler.functions.intervals import unit_named
from sqlmr.compiler.functions.lists import make_struct
from sqlmr.compiler.settings import BINARY


class Dialect:
    """The binder asks these methods. They have the answers of our own dialect, for another to override."""

    # That of all text which is given none.
    collation = BINARY
    # What that setting's `auto` stands for.
    partition_overwrite_mode = "auto"
    # Whether a name that is no column may be a variable.
    has_bare_variables = False
    # Whether a PIVOT of numbers gives NULL for a value without rows, even as a count.
    has_sparse_pivots = False

    def __init__(self, name: str, title: str) -> None:
        self.name, self.title = name, title

    def number(self, spelling: str) -> Scalar:
        """A number as it is written, with the minus sign before it if there is one."""
        return constants.negative_number(spelling[1:]) if spelling.startswith("-") else constants.number(spelling)

    def string(self, text: str) -> Scalar:
        return Literal(text, t.VARCHAR, adaptable=True)

    def interval(self, amount: Scalar, unit: str) -> Scalar:
        """`INTERVAL amount unit`. The unit is in upper case, and may be empty or a span such as DAY TO SECOND."""
        return interval_of(unit_named(unit), amount) if unit else cast(amount, t.INTERVAL)

    def row(self, values: Sequence[Scalar], nodes: Sequence[exp.Expr]) -> Scalar:
        """`(a, b)`"""
        return make_struct(list(values))

    def has_members(self, kind: t.Type) -> bool:
        return kind.kind in ("STRUCT", "MAP", "JSON")

    def member(self, value: Scalar, name: str) -> Scalar:
        """`value.name`"""
        if value.type == t.JSON:
            return json.subscript(value, Literal(name, t.VARCHAR))
        return call("map_extract_value" if value.type.is_map else "struct_extract", value, name)

    def cast(self, value: Scalar, to: t.Type, *, lenient: bool = False) -> Scalar:
        """A cast that the user has written. `lenient` is TRY_CAST."""
        return cast(value, to, lenient=lenient)

    def assigned(self, value: Scalar, to: t.Type) -> Scalar:
        """A value for a table's column."""
        return self.cast(value, to)

    def condition(self, value: Scalar) -> Scalar:
        """An operand of AND, OR or NOT, or the condition of a clause or of a CASE."""
        return cast(value, t.BOOLEAN)

    def compared(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """The operands of a comparison, an IN or a USING. Our own rules then give them one type, if they lack it."""
        return values

    def mixed(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        """The results of a CASE, or a column of VALUES or of a set operation. Our own rules follow, as above."""
        return values

    def sortable(self, value: Scalar) -> Scalar:
        """A key of ORDER BY, or an operand of `<` and its like."""
        return value

    def selected(self, value: Scalar) -> Scalar:
        """An item of a select list."""
        return value

    def values_column(self, position: int) -> str:
        """The name of a column of VALUES, counting from 0."""
        return f"col{position}"

    def column_name(self, node: exp.Expr, spelling: str) -> str:
        """The name of a select item that is no column and has no alias. `spelling` is what we would call it."""
        return spelling
