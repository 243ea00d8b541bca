"""Spark's functions of maps. As there, a key that comes twice is an error."""

import re

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Literal, Scalar
from sqlmr.compiler.dialects.formulas import sql
from sqlmr.compiler.dialects.spark.arrays import distinct, lambdas
from sqlmr.compiler.dialects.spark.casts import converted
from sqlmr.compiler.dialects.spark.patterns import split
from sqlmr.compiler.dialects.spark.rules import SPARK
from sqlmr.compiler.dialects.table import WrittenLambda
from sqlmr.compiler.functions import call
from sqlmr.compiler.functions.conditionals import unless_null
from sqlmr.compiler.functions.lambdas import lambda_of, transformed
from sqlmr.compiler.functions.lists import field_at
from sqlmr.compiler.functions.maps import retyped
from sqlmr.errors import BindError

maps = SPARK.section("Maps")

_MAP, _WITH_KEY, _WITH_LAMBDA = "entries MAP", "entries MAP, key ANY", "entries MAP, of_entry LAMBDA"


def _with_key(entries: Scalar, key: Scalar) -> tuple[Scalar, Scalar]:
    own, value = entries.type.children
    if (common := SPARK.wider(own, key.type)) is None:
        raise BindError(f"The keys of {entries.type} cannot be compared with {key.type}. Add a cast.")
    return converted(entries, t.map_of(common, value)), SPARK.cast(key, common)


def value_of(entries: Scalar, key: Scalar) -> Scalar:
    return call("map_extract_value", *_with_key(entries, key))


def _of_entries(entries: Scalar, function: WrittenLambda) -> Scalar:
    return transformed(
        call("map_entries", entries), lambda entry: function.apply(field_at(entry, 0), field_at(entry, 1))
    )


@maps("map", " | key ANY, value ANY...")
def _map(*pairs: Scalar) -> Scalar:
    if len(pairs) % 2:
        raise BindError("map takes a value for each key.")
    return call("map", SPARK.call("array", *pairs[::2]), SPARK.call("array", *pairs[1::2]))


@maps("map_concat", "entries MAP...")
def _concat(*parts: Scalar) -> Scalar:
    entries = [call("map_entries", part) for part in SPARK.mixed(parts)]
    return unless_null(parts, call("map_from_entries", call("list_concat", *entries)))


@maps("str_to_map", "pairs VARCHAR, between_pairs VARCHAR = ',', within_pair VARCHAR = ':'")
def _from_text(value: Scalar, between: Scalar, within: Scalar) -> Scalar:
    def entry(pair: Scalar) -> Scalar:
        if isinstance(within, Literal) and re.fullmatch(r"[:=#@/;,_ ~-]+", within.value or ""):
            at = call("nullif", call("instr", pair, within), 0)
            return sql(
                "row(coalesce(left(pair, at - 1), pair), substring(pair, at + length(mark)))",
                pair=pair,
                at=at,
                mark=within,
            )
        return sql("row(sides[1], sides[2])", sides=split(pair, within, Literal(2, t.INTEGER)))

    entries = transformed(split(value, between, Literal(-1, t.INTEGER)), entry)
    return unless_null([within], call("map_from_entries", entries))


@lambdas("map_filter", "entries MAP, entry_test LAMBDA")
def _filter(entries: Scalar, test: WrittenLambda) -> Scalar:
    passes = lambda_of([entries.type.element], lambda e: SPARK.condition(test.apply(field_at(e, 0), field_at(e, 1))))
    return retyped(call("list_filter", call("map_entries", entries), passes), entries.type)


@lambdas("map_zip_with", "a MAP, b MAP, of_values LAMBDA")
def _zip_with(a: Scalar, b: Scalar, function: WrittenLambda) -> Scalar:
    keys = distinct(SPARK.call("concat", call("map_keys", a), call("map_keys", b)))
    return call("map", keys, transformed(keys, lambda key: function.apply(key, value_of(a, key), value_of(b, key))))


for _name in ("[]", "element_at", "try_element_at"):
    maps.define(_name, _WITH_KEY, value_of)
maps.define("map_contains_key", _WITH_KEY, lambda *args: call("map_contains", *_with_key(*args)))
maps.same("map_keys", _MAP)
maps.same("map_values", _MAP)
maps.same("map_entries", _MAP)
maps.same("map_from_arrays", "keys LIST, items LIST", "map")
maps.define(
    "map_from_entries", "pairs LIST", "map_from_entries(CASE WHEN list_count(pairs) = length(pairs) THEN pairs END)"
)
maps.same("size", _MAP, "cardinality", returns=t.INTEGER)
lambdas.define("transform_keys", _WITH_LAMBDA, lambda m, f: call("map", _of_entries(m, f), call("map_values", m)))
lambdas.define("transform_values", _WITH_LAMBDA, lambda m, f: call("map", call("map_keys", m), _of_entries(m, f)))
