"""The table of another dialect: its types, and its functions and operators. What is not in it is refused.

A signature names each parameter, as in `text VARCHAR, start INTEGER, length const INTEGER = 1`. The types are those of
`compiler/functions/table.py`. A default is in our own SQL, and the last parameter repeats if `...` follows it.

An entry's meaning is a formula over those names, or a Python function of the arguments.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from typing import Literal as OneOf

from sqlglot import exp

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.relations import Subquery
from sqlmr.compiler.algebra.scalars import Column, Lambda, Literal, Scalar, null
from sqlmr.compiler.binder.placement import PLACED
from sqlmr.compiler.dialects.dialect import Dialect
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.functions import FUNCTIONS, call
from sqlmr.compiler.functions.casts import cast, common_type, implicit_cost
from sqlmr.compiler.functions.table import FAMILIES, Build, Coercion, Family, Overload, resolve
from sqlmr.errors import BindError, UnsupportedError, did_you_mean

Kind = OneOf["scalar", "aggregate", "window", "table"]
Meaning = str | Build
TypeRule = t.Type | Callable[..., t.Type]

_PARAMETER = re.compile(r"(\w+) ((?:const )?[\w\[\]]+)(?: = (.+))?")


@dataclass(frozen=True, eq=False)
class WrittenLambda(Lambda):
    """A lambda as an entry gets it. `apply` binds its body with a value for each of its parameters."""

    arity: int
    apply: Callable[..., Scalar]


@dataclass(frozen=True, eq=False)
class Rows(Scalar):
    """What a table function gives: a row for each item of a list.

    The item is a column of that `name`. With no name it is a struct, whose fields are the columns.
    """

    items: Scalar
    name: str = ""

    @property
    def type(self) -> t.Type:  # type: ignore[override]
        return self.items.type

    def or_null(self) -> Rows:
        """With a row of NULLs in place of no rows."""
        return self.but(
            items=sql("if(length(items) > 0, items, [nothing])", items=self.items, nothing=null(self.type.element))
        )


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str | None


@dataclass(frozen=True)
class Signature:
    text: str
    parameters: tuple[Parameter, ...]
    meaning: Meaning

    @property
    def repeats(self) -> bool:
        return self.text.endswith("...")

    def overloads(self) -> list[Overload]:
        """One for each number of arguments that the defaults allow."""
        fewest = sum(parameter.default is None for parameter in self.parameters)
        kinds = [parameter.type for parameter in self.parameters]
        return [
            Overload(", ".join(kinds[:count]) + ("..." if self.repeats else ""), tuple(kinds[:count]), self._build)
            for count in range(fewest, len(kinds) + 1)
        ]

    def _build(self, *given: Scalar) -> Scalar:
        arguments = [*given, *[_default(parameter) for parameter in self.parameters[len(given) :]]]
        if isinstance(self.meaning, str):
            return sql(self.meaning, **{p.name: value for p, value in zip(self.parameters, arguments, strict=True)})
        return self.meaning(*arguments)


def _default(parameter: Parameter) -> Scalar:
    value, kind = sql(str(parameter.default)), t.BY_NAME.get(parameter.type.removeprefix("const "))
    return folded(cast(value, kind)) if kind else value


@dataclass
class Entry:
    """`section` places it in the manual.

    One that `reads_call` has the call's node as the first argument of its meaning, to see aliases or names in it.
    A `niladic` one may be written without parentheses. An aggregate that `skips_nulls` takes IGNORE NULLS.
    """

    names: tuple[str, ...]
    kind: Kind
    section: str
    signatures: list[Signature] = field(default_factory=list)
    reads_call: bool = False
    niladic: bool = False
    skips_nulls: bool = False


class Section:
    """Adds entries of one kind and topic to a dialect's table."""

    def __init__(self, entries: dict[str, Entry], title: str, kind: Kind) -> None:
        self._entries, self._title, self._kind = entries, title, kind

    def define(self, names: str, signatures: str, meaning: Meaning, **flags: bool) -> None:
        """Add overloads. Synonyms are separated by commas, and signatures by `|`. The flags are those of `Entry`."""
        synonyms = tuple(names.split(", "))
        entry = self._entries.setdefault(synonyms[0], Entry(synonyms, self._kind, self._title))
        self._entries.update(dict.fromkeys(synonyms, entry))
        vars(entry).update(flags)
        for text in map(str.strip, signatures.split(" | ")):
            parts = [_PARAMETER.fullmatch(part) for part in text.removesuffix("...").split(", ") if part]
            assert all(parts), text
            entry.signatures.append(Signature(text, tuple(Parameter(*p.groups()) for p in parts if p), meaning))

    def same(self, names: str, signatures: str, own: str = "", returns: t.Type | None = None, **flags: bool) -> None:
        """An entry that means what one of our `own` functions does: by default, that of its first name."""
        name = own or names.split(", ")[0]

        def meaning(*arguments: Scalar) -> Scalar:
            if FUNCTIONS[name].definition:
                values = {f"argument{number}": value for number, value in enumerate(arguments)}
                value = sql(f"{name}({', '.join(values)})", **values)
            else:
                value = call(name, *arguments)
            return cast(value, returns) if returns else value

        self.define(names, signatures, meaning, **flags)

    def __call__(self, names: str, signatures: str, **flags: bool) -> Callable[[Build], Build]:
        def register(meaning: Build) -> Build:
            self.define(names, signatures, meaning, **flags)
            return meaning

        return register


class TableDialect(Dialect):
    """A call with OVER is looked up in `windows` first. An operator is in `functions` under its symbol.

    `types` has each type by its name in upper case: the type, or a function of the sizes written after the name.
    ARRAY, MAP and STRUCT need no entry. `advice` says what to write in place of a function that is refused.
    """

    families: Mapping[str, Family] = FAMILIES

    def __init__(self, name: str, title: str) -> None:
        super().__init__(name, title)
        self.functions: dict[str, Entry] = {}
        self.windows: dict[str, Entry] = {}
        self.types: dict[str, TypeRule] = {}
        self.advice: dict[str, str] = {}

    def section(self, title: str, kind: Kind = "scalar") -> Section:
        return Section(self.windows if kind == "window" else self.functions, title, kind)

    def entries(self) -> list[Entry]:
        return list({id(entry): entry for entry in [*self.functions.values(), *self.windows.values()]}.values())

    def implicit_cost(self, value: Scalar, to: t.Type) -> int | None:
        """How far an argument is from a parameter's type; None if it cannot take it. The nearest overload wins."""
        return implicit_cost(value, to)

    def implicit_cast(self, value: Scalar, to: t.Type) -> Scalar:
        return self.cast(value, to)

    def common_type(self, values: Sequence[Scalar]) -> t.Type | None:
        """The type that a mix of values takes, as the arguments of `T...` or the results of a CASE."""
        return common_type(values)

    def mixed(self, values: Sequence[Scalar]) -> Sequence[Scalar]:
        if (common := self.common_type(values)) is None:
            kinds = " and ".join(dict.fromkeys(str(value.type) for value in values if value.type != t.NULL))
            raise BindError(f"Cannot mix {kinds}. Add a cast.")
        return [value if value.type == common else self.implicit_cast(value, common) for value in values]

    def type_named(self, name: str, sizes: Sequence[int]) -> t.Type:
        rule = self.types.get(name)
        if rule is None:
            raise self.refusal(f"The type {name}", did_you_mean(name, self.types))
        if isinstance(rule, t.Type):
            if sizes:
                raise self.refusal(f"{name} with a size")
            return rule
        if len(sizes) > rule.__code__.co_argcount:
            raise BindError(f"{name} takes at most {rule.__code__.co_argcount} sizes.")
        return rule(*sizes)

    def entry(self, name: str, *, windowed: bool = False) -> Entry:
        found = (self.windows.get(name) if windowed else None) or self.functions.get(name) or self.windows.get(name)
        if found is None:
            hint = f" {self.advice[name]}" if name in self.advice else did_you_mean(name, self.functions)
            raise self.refusal(f"The {'function' if name.isidentifier() else 'operator'} {name}", hint)
        return found

    def refusal(self, what: str, advice: str = "") -> UnsupportedError:
        return UnsupportedError(f"{what} is not supported in the {self.name} dialect.{advice}")

    def call(self, name: str, *arguments: Scalar) -> Scalar:
        return self.apply(self.entry(name), name, arguments)

    def apply(self, entry: Entry, name: str, arguments: Sequence[Scalar], node: exp.Expr | None = None) -> Scalar:
        signatures = entry.signatures
        if entry.reads_call:
            signatures = [replace(each, meaning=_given(node, each.meaning)) for each in signatures]
        overloads = [overload for signature in signatures for overload in signature.overloads()]

        def converted(value: Scalar, to: t.Type) -> Scalar:
            result = self.implicit_cast(value, to)
            return folded(result) if isinstance(value, Literal) else result

        rules = Coercion(self.implicit_cost, self.common_type, converted, self.families)
        if entry.kind in ("aggregate", "window"):
            return resolve(name, overloads, arguments, rules)
        return _outside_lambdas(arguments, lambda *values: resolve(name, overloads, values, rules))

    def in_order(self, entry: Entry, positional: Sequence[Scalar], named: Mapping[str, Scalar]) -> list[Scalar]:
        """Named arguments in their places, with the defaults of the parameters before them."""
        for signature in entry.signatures:
            rest = signature.parameters[len(positional) :]
            if named.keys() <= {each.name for each in rest} and all(p.name in named or p.default for p in rest):
                return [*positional, *[named.get(each.name) or _default(each) for each in rest]]
        taken = ", ".join(f"({signature.text})" for signature in entry.signatures)
        raise BindError(f"{entry.names[0]} does not take these named arguments. It takes {taken}.")


def _given(node: exp.Expr | None, meaning: Any) -> Build:
    return lambda *arguments: meaning(node, *arguments)


def _outside_lambdas(arguments: Sequence[Scalar], build: Build) -> Scalar:
    """Apply a meaning. An aggregate, a window or a subquery cannot be in a lambda, so a column stands in for it."""
    stand_ins = {
        value: Column("argument", value.type, collation=value.collation)
        for value in arguments
        if not value.kinds.isdisjoint((*PLACED, Subquery)) and not isinstance(value, Lambda)
    }
    if not stand_ins:
        return build(*arguments)
    result = build(*[stand_ins.get(value, value) for value in arguments])
    value, columns = result.items if isinstance(result, Rows) else result, tuple(stand_ins.values())
    if any(isinstance(term, Lambda) and not term.columns.isdisjoint(columns) for term in value.walk()):
        value = call("invoke", Lambda(columns, value, value.type), *stand_ins)
    else:
        value = value.substitute(dict(zip(columns, stand_ins, strict=True)))
    return result.but(items=value) if isinstance(result, Rows) else value
