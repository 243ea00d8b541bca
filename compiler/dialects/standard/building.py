"""Small tools for writing the meanings of entries."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Effect, Literal, Scalar, null
from sqlmr.compiler.dialects.checks import checked
from sqlmr.compiler.dialects.formulas import folded, sql
from sqlmr.compiler.dialects.table import Section
from sqlmr.compiler.functions.table import Build

_CONSTANT_TYPES = {bool: t.BOOLEAN, int: t.BIGINT, str: t.VARCHAR}


def kernel(name: str, result: t.Type, *arguments: Scalar | bool | int | str) -> Scalar:
    """A call of a kernel that can fail. Python constants stand for literals."""
    values = [each if isinstance(each, Scalar) else Literal(each, _CONSTANT_TYPES[type(each)]) for each in arguments]
    return folded(Call(name, tuple(values), result, Effect.FAILS))


def guarded(signature: str, meaning: str, bad: str = "", problem: str = "") -> Build:
    """A formula over a signature's parameters, which is an error with that `problem` where the formula `bad` holds."""
    names = re.findall(r"(?:^|, )(\w+) ", signature.split(" | ")[0])

    def build(*arguments: Scalar) -> Scalar:
        values = dict(zip(names, arguments, strict=True))
        result = sql(meaning, **values)
        if not bad:
            return result
        return checked(result, logic.all_of([*map(logic.is_not_null, arguments), sql(bad, **values)]), problem)

    return build


def define(section: Section, names: str, signature: str, meaning: str, bad: str, problem: str) -> None:
    """Add an entry whose meaning is `guarded`."""
    section.define(names, signature, guarded(signature, meaning, bad, f"{names.split(',')[0]}: {problem}."))


def strict(result: t.Type, build: Build) -> Build:
    """A meaning that is NULL if an argument is the constant NULL, and is else built."""
    return lambda *values: null(result) if any(map(is_null, values)) else build(*values)


def is_null(value: Scalar) -> bool:
    return isinstance(value, Literal) and value.value is None


def is_untyped_text(value: Scalar) -> bool:
    """Whether it is a string that was written in the query or given as a parameter, and can be read as any type."""
    return isinstance(value, Literal) and value.adaptable and value.type == t.VARCHAR


def constant_of(value: Scalar) -> Any:
    """The value of a constant; None for anything else."""
    return value.value if isinstance(value, Literal) else None


def with_variant(value: Scalar, variant: str) -> Scalar:
    if value.type.variant == variant:
        return value
    kind = replace(value.type, variant=variant)
    return value.but(type=kind) if isinstance(value, Literal) else Call("cast", (value,), kind)


def swapped(build: Callable[[Scalar, Scalar], Scalar]) -> Build:
    return lambda left, right: build(right, left)
