"""Answers SQLAlchemy's questions about the database from `information_schema`."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, exc
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.engine.reflection import cache

from sqlmr.sqlalchemy import types

_Found = list[Any]


class ReflectingDialect(DefaultDialect):
    """Names are matched in any case, as in SQL."""

    @cache
    def get_schema_names(self, connection: Connection, **options: Any) -> list[str]:
        sql = "SELECT schema_name FROM information_schema.schemata WHERE catalog_name = current_database() ORDER BY 1"
        return list(connection.exec_driver_sql(sql).scalars())

    @cache
    def has_schema(self, connection: Connection, schema_name: str, **options: Any) -> bool:
        return schema_name.lower() in map(str.lower, self.get_schema_names(connection, **options))

    @cache
    def has_table(self, connection: Connection, table_name: str, schema: str | None = None, **options: Any) -> bool:
        self._ensure_has_table_connection(connection)
        return any(row.table_name.lower() == table_name.lower() for row in self._listed(connection, schema, **options))

    def get_table_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, "BASE TABLE", options)

    def get_view_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, "VIEW", options)

    def get_materialized_view_names(
        self, connection: Connection, schema: str | None = None, **options: Any
    ) -> list[str]:
        return self._names(connection, schema, "MATERIALIZED VIEW", options)

    def get_temp_table_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, "LOCAL TEMPORARY", options, is_temporary=True)

    def get_temp_view_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, "VIEW", options, is_temporary=True)

    @cache
    def get_view_definition(
        self, connection: Connection, view_name: str, schema: str | None = None, **options: Any
    ) -> str:
        for view in self._about(connection, "views", view_name, schema, options):
            return str(view.view_definition)
        raise exc.NoSuchTableError(view_name)

    @cache
    def get_columns(self, connection: Connection, table_name: str, schema: str | None = None, **options: Any) -> _Found:
        if not (columns := self._about(connection, "columns", table_name, schema, options)):
            # It cannot be read, and this raises the reason.
            place = self._found(connection, table_name, schema, options)
            quote = self.identifier_preparer.quote_identifier
            connection.exec_driver_sql(f"DESCRIBE {quote(place.table_schema)}.{quote(place.table_name)}")
        return [
            {
                "name": column.column_name,
                "type": types.reflected(column.data_type, column.collation_name),
                "nullable": column.is_nullable == "YES",
                "default": column.column_default,
            }
            for column in sorted(columns, key=lambda column: column.ordinal_position)
        ]

    @cache
    def get_pk_constraint(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        for name, columns in self._keys(connection, table_name, schema, "PRIMARY KEY", options):
            return {"name": name, "constrained_columns": columns}
        return {"name": None, "constrained_columns": []}

    @cache
    def get_unique_constraints(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> _Found:
        """Without those that a unique index has made."""
        keys = self._keys(connection, table_name, schema, "UNIQUE", options)
        indexes = {each.index_name for each in self._about(connection, "statistics", table_name, schema, options)}
        return [{"name": name, "column_names": columns} for name, columns in keys if name not in indexes]

    @cache
    def get_check_constraints(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> _Found:
        checks = self._about(connection, "check_constraints", table_name, schema, options)
        return [
            {"name": name, "sqltext": text}
            for name, text in sorted((c.constraint_name, c.check_clause) for c in checks)
        ]

    @cache
    def get_foreign_keys(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> _Found:
        self._found(connection, table_name, schema, options)
        return []

    @cache
    def get_indexes(self, connection: Connection, table_name: str, schema: str | None = None, **options: Any) -> _Found:
        indexes: dict[str, _Found] = defaultdict(list)
        for column in self._about(connection, "statistics", table_name, schema, options):
            indexes[column.index_name.removeprefix(f"{column.table_schema}.")].append(column)
        return [
            {
                "name": name,
                "column_names": [each.column_name for each in sorted(columns, key=lambda each: each.seq_in_index)],
                "unique": not columns[0].non_unique,
            }
            for name, columns in sorted(indexes.items())
        ]

    def _get_default_schema_name(self, connection: Connection) -> str:
        return str(connection.exec_driver_sql("SELECT current_schema()").scalar())

    @cache
    def _listed(self, connection: Connection, schema: str | None, **options: Any) -> _Found:
        """The tables and views of a schema. With none, those that a bare name means."""
        sql = """FROM information_schema.tables
            WHERE lower(table_schema) = lower(coalesce($1, current_schema())) OR ($1 IS NULL AND table_catalog = 'temp')
            ORDER BY table_name"""
        return list(connection.exec_driver_sql(sql, (schema,)))

    def _names(
        self, connection: Connection, schema: str | None, kind: str, options: Any, *, is_temporary: bool = False
    ) -> list[str]:
        listed = self._listed(connection, schema, **_cache_of(options))
        return [
            row.table_name for row in listed if (row.table_type, row.table_catalog == "temp") == (kind, is_temporary)
        ]

    def _found(self, connection: Connection, name: str, schema: str | None, options: Any) -> Any:
        for row in self._listed(connection, schema, **_cache_of(options)):
            if row.table_name.lower() == name.lower():
                return row
        raise exc.NoSuchTableError(f"{schema}.{name}" if schema else name)

    def _about(self, connection: Connection, view: str, name: str, schema: str | None, options: Any) -> _Found:
        """A system view's rows for one table."""
        place = self._found(connection, name, schema, options)
        sql = f"FROM information_schema.{view} WHERE table_name = ? AND table_schema = ?"
        return list(connection.exec_driver_sql(sql, (place.table_name, place.table_schema)))

    def _keys(
        self, connection: Connection, name: str, schema: str | None, kind: str, options: Any
    ) -> list[tuple[str, list[str]]]:
        constraints = self._about(connection, "table_constraints", name, schema, options)
        names = sorted(each.constraint_name for each in constraints if each.constraint_type == kind)
        columns = self._about(connection, "key_column_usage", name, schema, options) if names else []
        columns.sort(key=lambda column: column.ordinal_position)
        return [(key, [column.column_name for column in columns if column.constraint_name == key]) for key in names]


def _cache_of(options: Any) -> dict[str, Any]:
    """Without the other options, which would be part of the cache's key."""
    return {"info_cache": options.get("info_cache")}
