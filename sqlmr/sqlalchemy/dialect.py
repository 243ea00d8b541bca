"""What sqlmr can do in SQLAlchemy's terms, and how an engine connects and runs its statements."""

import contextlib
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from sqlalchemy import event, exc, pool
from sqlalchemy.engine import URL, Engine

import sqlmr
from sqlmr.sqlalchemy import compilers, types
from sqlmr.sqlalchemy.numbering import number_rows
from sqlmr.sqlalchemy.reflection import ReflectingDialect
from sqlmr.sqlalchemy.transactions import Transactions

_URL_OPTIONS = ("scheduler", "workers", "memory_limit")
_SNAPSHOT, _AUTOCOMMIT = "REPEATABLE READ", "AUTOCOMMIT"


class Dialect(ReflectingDialect):
    name = driver = "sqlmr"
    supports_statement_cache = True
    max_identifier_length = 255
    div_is_floordiv = False

    supports_native_boolean = supports_native_decimal = supports_native_uuid = True
    supports_default_values = supports_multivalues_insert = tuple_in_values = True
    supports_empty_insert = postfetch_lastrowid = False
    insert_returning = update_returning = delete_returning = True
    update_returning_multifrom = delete_returning_multifrom = False
    use_insertmanyvalues = True
    returns_native_bytes = True

    statement_compiler = compilers.StatementCompiler
    ddl_compiler = compilers.DefinitionCompiler
    type_compiler_cls = types.TypeCompiler
    preparer = compilers.Preparer
    colspecs = types.IMPLEMENTATIONS

    def __init__(self, json_serializer: Any = None, json_deserializer: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self._json_serializer, self._json_deserializer = json_serializer, json_deserializer
        self._transactions: weakref.WeakKeyDictionary[sqlmr.Connection, Transactions] = weakref.WeakKeyDictionary()
        self._opened: weakref.WeakSet[sqlmr.Connection] = weakref.WeakSet()
        self._lock = threading.Lock()

    @classmethod
    def import_dbapi(cls) -> Any:
        return sqlmr

    @classmethod
    def get_pool_class(cls, url: URL) -> type[pool.Pool]:
        """Without a folder, the tables belong to a connection. So there is only one."""
        return pool.QueuePool if url.database else pool.StaticPool

    @classmethod
    def engine_created(cls, engine: Engine) -> None:
        event.listen(engine, "before_execute", number_rows, retval=True)

    def create_connect_args(self, url: URL) -> tuple[Sequence[Any], dict[str, Any]]:
        if url.host or url.port or url.username or url.password:
            raise exc.ArgumentError("The URL of a folder is sqlmr:///relative/path or sqlmr:////absolute/path.")
        options: dict[str, Any] = dict(url.query)
        for name, value in options.items():
            if name not in _URL_OPTIONS or not isinstance(value, str):
                raise exc.ArgumentError(f"A sqlmr URL takes each of {', '.join(_URL_OPTIONS)} once, and not {name}.")
        if options.get("workers", "").isdecimal():
            options["workers"] = int(options["workers"])
        return [], {"database": url.database or None, **options}

    def connect(self, *arguments: Any, **options: Any) -> Any:
        """An engine's connections share one cluster."""
        with self._lock:
            sibling = next((each for each in self._opened if not each.is_closed), None)
            self._opened.add(connection := sibling.session() if sibling else sqlmr.connect(*arguments, **options))
        return connection

    def is_disconnect(self, e: Any, connection: Any, cursor: Any) -> bool:
        return connection is not None and bool(connection.is_closed)

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        self._before(cursor.connection, statement, context)
        cursor.execute(statement, parameters or None)

    def do_execute_no_params(self, cursor: Any, statement: str, context: Any = None) -> None:
        self.do_execute(cursor, statement, None, context)

    def do_executemany(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        self._before(cursor.connection, statement, context)
        cursor.executemany(statement, parameters)

    def do_rollback(self, dbapi_connection: Any) -> None:
        """A pool rolls back whatever is returned to it, also after statements that have taken effect at once."""
        with contextlib.suppress(sqlmr.UnsupportedError):
            super().do_rollback(dbapi_connection)  # type: ignore[no-untyped-call]

    def do_savepoint(self, connection: Any, name: str) -> None:
        raise sqlmr.UnsupportedError("There are no savepoints, so transactions cannot be nested.")

    def get_isolation_level_values(self, dbapi_conn: Any) -> list[Any]:
        return [_SNAPSHOT, _AUTOCOMMIT]

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return _SNAPSHOT

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        self._transactions_of(dbapi_connection).is_autocommit = level == _AUTOCOMMIT

    def detect_autocommit_setting(self, dbapi_conn: Any) -> bool:
        return self._transactions_of(getattr(dbapi_conn, "dbapi_connection", dbapi_conn)).is_autocommit

    def _before(self, connection: sqlmr.Connection, statement: str, context: Any) -> None:
        changes_rows = context is not None and (context.isinsert or context.isupdate or context.isdelete)
        self._transactions_of(connection).prepare(connection, statement, changes_rows=changes_rows)

    def _transactions_of(self, connection: sqlmr.Connection) -> Transactions:
        return self._transactions.setdefault(connection, Transactions())

    def _get_server_version_info(self, connection: Any) -> tuple[int, ...]:
        return tuple(int(part) for part in sqlmr.__version__.split(".") if part.isdecimal())
