"""The members of struct columns as fields of their own, so that a scan can read one without the rest."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from sqlmr.compiler.algebra.types import Type
from sqlmr.compiler.catalog import Field


@dataclass(frozen=True, kw_only=True)
class Member(Field):
    """It has the name of its column, the `struct`, so whatever looks for it by name finds that.

    The `path` has the places of the fields that lead to it.
    """

    struct: Field
    path: tuple[int, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        """The names along its path."""
        kind, names = self.struct.type, []
        for place in self.path:
            names.append(kind.names[place])
            kind = kind.children[place]
        return tuple(names)

    @property
    def share(self) -> float:
        """How much of the column it is, by the number of scalars."""
        return _scalars_in(self.type) / _scalars_in(self.struct.type)

    def taken_from(self, struct: pl.Expr) -> pl.Expr:
        """From the column in the kernels' form."""
        for place in self.path:
            struct = struct.struct.field(f"f{place}")
        return struct

    def in_file(self, struct: pl.Expr, dtype: object) -> tuple[pl.Expr, object] | None:
        """Its values and dtype in a column that Polars scans, which then decodes no other member."""
        for place in self.path:
            if not isinstance(dtype, pl.Struct) or dtype.fields[place].name.startswith(("^", "*")):  # or a pattern
                return None
            struct, dtype = struct.struct.field(dtype.fields[place].name), dtype.fields[place].dtype
        return struct, dtype


def members_of(struct: Field, path: tuple[int, ...] = ()) -> Iterator[Member]:
    """Those at every depth below a path, always in the same order."""
    kind = functools.reduce(lambda outer, place: outer.children[place], path, struct.type)
    for place, child in enumerate(kind.children if kind.names else ()):
        yield Member(struct.name, child, struct=struct, path=(*path, place))
        yield from members_of(struct, (*path, place))


def _scalars_in(kind: Type) -> int:
    return sum(map(_scalars_in, kind.children)) or 1
