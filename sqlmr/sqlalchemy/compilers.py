"""Spells SQLAlchemy's statements where sqlmr's SQL differs from its default."""

import warnings
from typing import Any

from sqlalchemy import exc
from sqlalchemy import types as sa
from sqlalchemy.sql import compiler

from sqlmr.grammar import keywords


class Preparer(compiler.IdentifierPreparer):
    reserved_words = compiler.RESERVED_WORDS | {
        word.lower() for word in (*keywords.RESERVED, *keywords.FOLLOWERS, *keywords.INSPECTING)
    }

    def format_index(self, index: Any) -> str:
        """An index is in no schema, so its name includes that of its table."""
        name = super().format_index(index)
        if index.table is None or not index.table.schema:
            return name
        return self.quote_identifier(f"{index.table.schema}.{self.unformat_identifiers(name)[0]}")


class StatementCompiler(compiler.SQLCompiler):
    def limit_clause(self, select: Any, **options: Any) -> str:
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        given = [(word, value) for word, value in clauses.items() if value is not None]
        return "".join(f"\n {word} {self.process(value, **options)}" for word, value in given)

    def for_update_clause(self, select: Any, **options: Any) -> str:
        raise exc.CompileError("sqlmr locks no rows. Of two transactions that change the same ones, the later fails.")

    def visit_empty_set_expr(self, element_types: Any, **options: Any) -> str:
        return f"SELECT {', '.join(['NULL'] * max(len(element_types), 1))} WHERE false"

    def update_from_clause(
        self, update_stmt: Any, from_table: Any, extra_froms: Any, from_hints: Any, **options: Any
    ) -> str:
        return f"FROM {self._sources(extra_froms, options)}"

    def delete_extra_from_clause(
        self, delete_stmt: Any, from_table: Any, extra_froms: Any, from_hints: Any, **options: Any
    ) -> str:
        return f"USING {self._sources(extra_froms, options)}"

    def visit_truediv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._infix(binary, "/", options)

    def visit_floordiv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        """Integers are divided exactly, and not as DOUBLEs."""
        if all(isinstance(side.type, sa.Integer) for side in (binary.left, binary.right)):
            return self._infix(binary, "//", options)
        return f"floor({self._infix(binary, '/', options)})"

    def visit_ilike_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._like(binary, "ILIKE", options)

    def visit_not_ilike_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._like(binary, "NOT ILIKE", options)

    def visit_ilike_case_insensitive_operand(self, element: Any, **options: Any) -> str:
        return self.process(element.element, **options)

    def visit_bitwise_xor_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._call("xor", binary, options)

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._call("regexp_matches", binary, options)

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"NOT {self._call('regexp_matches', binary, options)}"

    def visit_regexp_replace_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._call("regexp_replace", binary, options)

    def visit_getitem_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"({self.process(binary.left, **options)})[{self.process(binary.right, **options)}]"

    def visit_slice(self, element: Any, **options: Any) -> str:
        return f"{self.process(element.start, **options)}:{self.process(element.stop, **options)}"

    def visit_json_getitem_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        if isinstance(binary.type, sa.JSON):
            return self._call("json_extract", binary, options)
        kind = self.dialect.type_compiler_instance.process(binary.type)
        return f"CAST({self._call('json_extract_string', binary, options)} AS {kind})"

    visit_json_path_getitem_op_binary = visit_json_getitem_op_binary

    def visit_aggregate_strings_func(self, fn: Any, **options: Any) -> str:
        return f"string_agg{self.function_argspec(fn, **options)}"

    def _sources(self, tables: Any, options: dict[str, Any]) -> str:
        return ", ".join(self.process(table, **{**options, "asfrom": True}) for table in tables)

    def _infix(self, binary: Any, word: str, options: dict[str, Any]) -> str:
        return f"{self.process(binary.left, **options)} {word} {self.process(binary.right, **options)}"

    def _like(self, binary: Any, word: str, options: dict[str, Any]) -> str:
        escape = binary.modifiers.get("escape")
        return self._infix(binary, word, options) + (f" ESCAPE {self._text(escape)}" if escape else "")

    def _call(self, name: str, binary: Any, options: dict[str, Any]) -> str:
        arguments = [self.process(side, **options) for side in (binary.left, binary.right)]
        if flags := binary.modifiers.get("flags"):
            arguments.append(self._text(flags))
        return f"{name}({', '.join(arguments)})"

    def _text(self, value: str) -> str:
        return self.render_literal_value(value, sa.String())


class DefinitionCompiler(compiler.DDLCompiler):
    def visit_foreign_key_constraint(self, constraint: Any, **options: Any) -> Any:
        """Refusing it would refuse every model that has a relationship."""
        warnings.warn(f'sqlmr has no foreign keys, so "{constraint.table.name}" is created without.', stacklevel=2)

    def visit_drop_index(self, drop: Any, **options: Any) -> str:
        return f"DROP INDEX {'IF EXISTS ' if drop.if_exists else ''}{self.preparer.format_index(drop.element)}"
