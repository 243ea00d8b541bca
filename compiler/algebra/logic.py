"""Builds and takes apart conditions. The builders fold constants, under three-valued logic."""

import operator
from collections.abc import Iterable, Sequence

from sqlmr.compiler.algebra.scalars import FALSE, TRUE, Call, Column, Effect, Literal, Scalar, null
from sqlmr.compiler.algebra.types import BOOLEAN

COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "same": "same"}
OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

# Functions known to give NULL when their first argument, or any argument, is NULL.
_STRICT_IN_FIRST = {
    "cast",
    "try_cast",
    "unscaled",
    "in",
    "not",
    "negate",
    "like",
    "ilike",
    "substring",
    "abs",
    "round",
}
_STRICT = {*COMPARISONS, "+", "-", "*", "/", "//", "%"}


def _flatten(name: str, terms: Iterable[Scalar]) -> list[Scalar]:
    flat: list[Scalar] = []
    for term in terms:
        flat += term.args if isinstance(term, Call) and term.name == name else (term,)
    return list(dict.fromkeys(flat)) if len(flat) > 1 else flat


def _connect(name: str, neutral: Scalar, decisive: Scalar, terms: Iterable[Scalar]) -> Scalar:
    kept = _flatten(name, terms)
    if constants := [term for term in kept if isinstance(term, Literal)]:
        if decisive in constants:
            return decisive
        kept = [term for term in kept if term != neutral]
    return Call(name, tuple(kept), BOOLEAN) if len(kept) > 1 else next(iter(kept), neutral)


def all_of(terms: Iterable[Scalar]) -> Scalar:
    return _connect("and", TRUE, FALSE, terms)


def any_of(terms: Iterable[Scalar]) -> Scalar:
    return _connect("or", FALSE, TRUE, terms)


def conjuncts(condition: Scalar) -> list[Scalar]:
    return [] if isinstance(condition, Literal) and condition == TRUE else _flatten("and", [condition])


def disjuncts(condition: Scalar) -> list[Scalar]:
    return _flatten("or", [condition])


def negate(condition: Scalar) -> Scalar:
    match condition:
        case Literal(value):
            return Literal(None if value is None else not value, BOOLEAN)
        case Call("not", (inner,)):
            return inner
        case Call("and", terms):
            return any_of([negate(term) for term in terms])
        case Call("or", terms):
            return all_of([negate(term) for term in terms])
        case Call(name, (left, right)) if name in OPPOSITE:
            return Call(OPPOSITE[name], (left, right), BOOLEAN)
    return Call("not", (condition,), BOOLEAN)


def is_null(value: Scalar) -> Scalar:
    if isinstance(value, Literal):
        return Literal(value.value is None, BOOLEAN)
    return Call("is_null", (value,), BOOLEAN)


def is_not_null(value: Scalar) -> Scalar:
    return negate(is_null(value))


def compare(name: str, left: Scalar, right: Scalar) -> Scalar:
    """Both sides have one type. `same` is IS NOT DISTINCT FROM. A constant goes on the right."""
    if isinstance(left, Literal) and not isinstance(right, Literal):
        name, left, right = MIRRORED[name], right, left
    if isinstance(right, Literal) and right.value is None:
        return is_null(left) if name == "same" else null(BOOLEAN)
    if isinstance(left, Literal) and isinstance(right, Literal):
        if left.value is None:
            return compare(MIRRORED[name], right, left)
        if left.type.is_exact or left.type.kind in ("VARCHAR", "DATE", "BOOLEAN"):
            return Literal(COMPARISONS.get(name, operator.eq)(left.value, right.value), BOOLEAN)
    return Call(name, (left, right), BOOLEAN)


def all_same(left: Iterable[Scalar], right: Iterable[Scalar]) -> Scalar:
    return all_of([compare("same", a, b) for a, b in zip(left, right, strict=True)])


def case(branches: Sequence[tuple[Scalar, Scalar]], otherwise: Scalar) -> Scalar:
    """All values have one type. The arguments are condition, value, ..., otherwise."""
    args: list[Scalar] = []
    for condition, value in branches:
        if condition == TRUE:
            otherwise = value
            break
        if not isinstance(condition, Literal):
            args += (condition, value)
    return Call("case", (*args, otherwise), otherwise.type) if args else otherwise


def only_if(condition: Scalar, value: Scalar) -> Scalar:
    return case([(condition, value)], null(value.type))


def coalesce(*values: Scalar) -> Scalar:
    """All values have one type."""
    kept: list[Scalar] = []
    for value in values:
        if not isinstance(value, Literal):
            kept.append(value)
        elif value.value is not None:
            kept.append(value)
            break
    return Call("coalesce", tuple(kept), kept[0].type) if len(kept) > 1 else next(iter(kept), values[0])


def implied(term: Scalar, columns: frozenset[Column]) -> Scalar:
    """What follows from a term about these columns alone."""
    match term:
        case Call("and", terms):
            return all_of([implied(part, columns) for part in terms])
        case Call("or", terms):
            return any_of([implied(part, columns) for part in terms])
    return term if term.columns <= columns and term.effect == Effect.NONE else TRUE


def rejects_nulls(condition: Scalar, columns: frozenset[Column]) -> bool:
    """Whether the condition is never true when all of `columns` are NULL."""
    match condition:
        case Call("and", terms):
            return any(rejects_nulls(term, columns) for term in terms)
        case Call("or", terms):
            return all(rejects_nulls(term, columns) for term in terms)
        case Call("not", (Call("is_null", (value,)),)):
            return _becomes_null(value, columns)
    return _becomes_null(condition, columns)


def _becomes_null(value: Scalar, columns: frozenset[Column]) -> bool:
    match value:
        case Call(name, args) if name in _STRICT:
            return any(_becomes_null(arg, columns) for arg in args)
        case Call(name, args) if name in _STRICT_IN_FIRST:
            return _becomes_null(args[0], columns)
    return value in columns
