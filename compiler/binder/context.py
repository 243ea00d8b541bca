"""What the binder carries along: the catalog, the settings, and the names in view."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from sqlmr.compiler.algebra.relations import Query
from sqlmr.compiler.algebra.scalars import AggregateCall, Column, Literal, Scalar
from sqlmr.compiler.catalog import Catalog
from sqlmr.compiler.dialects import OWN_DIALECT, dialect_named
from sqlmr.compiler.dialects.dialect import Dialect
from sqlmr.compiler.functions.user import UserFunction
from sqlmr.compiler.rewrites.mark_macro_parameters import MACRO
from sqlmr.compiler.settings import Settings
from sqlmr.errors import BindError, Error
from sqlmr.grammar.dialects import dialect_of

if TYPE_CHECKING:
    from sqlmr.compiler.binder.expressions import Binder

# There is one namespace. These are the names that other systems give to their default one.
_DEFAULT_NAMESPACES = ("main", "memory", "temp", "public")


class UnknownColumn(BindError):
    """A name that is no column in view."""


@dataclass(frozen=True)
class Argument:
    """An argument of a macro, and the binder of its call. It has no `value` if it means nothing there."""

    value: Scalar | None
    node: exp.Expr
    binder: Binder


@dataclass(frozen=True)
class Context:
    """`ctes` gives a fresh use of each CTE in view. `views` and `macros` are those being expanded, to catch a cycle.

    `arguments` are those of the innermost macro. `dialect` is that of the node which is being bound.
    """

    catalog: Catalog
    settings: Settings
    parameters: Mapping[str, Literal]
    query_binder: Callable[[exp.Expr, Context, Scope | None], Query]
    ctes: Mapping[str, Callable[[], Query]] = field(default_factory=dict)
    views: tuple[str, ...] = ()
    uses_cache: bool = True
    macros: tuple[exp.Expr, ...] = ()
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    in_built_in: bool = False
    dialect: Dialect = OWN_DIALECT

    def at(self, node: exp.Expr) -> Context:
        """With the dialect that a node is written in."""
        name = dialect_of(node)
        return self if name == self.dialect.name else replace(self, dialect=dialect_named(name))

    def argument_for(self, node: exp.Expr) -> Argument | None:
        """What a node stands for, if it is a macro's parameter."""
        is_parameter = isinstance(node, exp.Placeholder) and node.args.get("kind") == MACRO
        return self.arguments[node.name] if is_parameter else None

    def uncached(self) -> Context:
        return replace(self, uses_cache=False)

    def python_function(self, name: str) -> UserFunction | None:
        """It hides a built-in function of its name, except from the bodies of other built-in ones."""
        return None if self.in_built_in else self.catalog.functions.get(name)

    def bind(self, query: exp.Expr, outer: Scope | None) -> Query:
        return self.query_binder(query, self.at(query), outer)


class Entry(NamedTuple):
    """A column of the FROM clause."""

    table: str | None
    name: str
    value: Scalar
    merged: bool = False  # USING has merged it into another column, so it needs its table's name
    schema: str = ""  # that of its table, unless it is the default one
    synonym: str = ""  # a second name: the column of `range(3) r` is both r and range
    hidden: bool = False  # `*` leaves it out
    using: tuple[Scalar, ...] = ()  # the columns that USING has merged into it
    coalesced: bool = False  # a FULL JOIN merged some of those, so it has a type that holds them all

    @property
    def in_star(self) -> bool:
        return not self.merged and not self.hidden

    def in_table(self, name: str) -> bool:
        return self.table is not None and self.table.lower() == name.lower()


class Scope:
    """The names of one query level, or of one lambda."""

    def __init__(self, entries: Iterable[Entry] = (), outer: Scope | None = None) -> None:
        self.entries = tuple(entries)
        self.outer = outer
        self.hides_outer = self.is_lambda = False
        self.aliases: dict[str, Scalar] = {}
        # Aggregates that a subquery took over this level's columns, and so belong to this level.
        self.lent: dict[AggregateCall, Column] = {}

    @cached_property
    def columns(self) -> frozenset[Column]:
        return frozenset().union(*[entry.value.columns for entry in self.entries])

    @cached_property
    def _by_name(self) -> MutableMapping[str, list[Entry]]:
        index: dict[str, list[Entry]] = {}
        for entry in self.entries:
            index.setdefault(entry.name.lower(), []).append(entry)
        return index

    def with_name(self, name: str, value: Scalar) -> Scope:
        """With a new name for a value of this level's columns. It shares this one's index, however wide that is."""
        entry = Entry(None, name, value, hidden=True)
        scope = Scope((*self.entries, entry), self.outer)
        scope.aliases, scope.columns, scope.lent = self.aliases, self.columns, self.lent
        scope.hides_outer = self.hides_outer
        scope._by_name = ChainMap({name.lower(): [entry]}, self._by_name)
        return scope

    def without_names(self) -> Scope:
        """The same query level as a macro's body sees it."""
        scope = Scope((), self.outer)
        scope.hides_outer, scope.columns, scope.lent = True, self.columns, self.lent
        return scope

    def visible_levels(self) -> Iterator[Scope]:
        for scope in self.levels():
            yield scope
            if scope.hides_outer:
                return

    def levels(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def find(self, name: str, table: str | None = None, schema: str | None = None) -> Entry | None:
        """The column of that name at this level only."""
        key = name.lower()

        def matching(entries: Iterable[Entry]) -> list[Entry]:
            in_schema = [entry for entry in entries if schema is None or entry.schema == schema]
            return [entry for entry in in_schema if (entry.in_table(table) if table else not entry.merged)]

        found = matching(self._by_name.get(key, []))
        found = found or matching([entry for entry in self.entries if entry.synonym == key])
        if len(found) > 1:
            choices = " or ".join(dict.fromkeys(f'"{e.table}.{e.name}"' for e in found if e.table))
            raise BindError(f'The column "{name}" is ambiguous.' + (f" Write {choices}." if choices else ""))
        return found[0] if found else None

    def of_table(self, table: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.in_table(table)]


def schema_of(qualifiers: Iterable[str]) -> str:
    """The schema that the names before a table's name spell; empty for the default one."""
    return ".".join(name for name in qualifiers if name.lower() not in _DEFAULT_NAMESPACES)


def unique_names(names: Iterable[str]) -> list[str]:
    """Repeated names get a number, as in `a`, `a_1`."""
    taken: dict[str, int] = {}
    result = []
    for name in names:
        candidate = name
        while candidate.lower() in taken:
            taken[name.lower()] += 1
            candidate = f"{name}_{taken[name.lower()]}"
        taken[candidate.lower()] = 0
        result.append(candidate)
    return result


def place(error: Error, node: exp.Expr) -> None:
    """Make an error that has no place yet point at a node, or at the first part of it that has one."""
    if error.offset is None:
        starts = (part.meta.get("start") for part in node.dfs())
        error.offset = next((start for start in starts if start is not None), None)


@contextmanager
def pointing_at(node: exp.Expr) -> Iterator[None]:
    try:
        yield
    except Error as error:
        place(error, node)
        raise
