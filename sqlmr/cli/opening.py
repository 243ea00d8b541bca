"""Opens the connection that the options describe."""

from contextlib import ExitStack

from sqlmr.cli.data import register_data
from sqlmr.cli.options import Options
from sqlmr.connection import Connection, connect
from sqlmr.errors import Error


def open_connection(options: Options) -> Connection:
    connection = connect(
        database=options.database,
        scheduler=options.scheduler,
        workers=options.workers,
        memory_limit=options.memory_limit,
        dialect=options.dialect,
    )
    with ExitStack() as on_failure:
        on_failure.enter_context(connection)
        for data in options.data:
            register_data(connection, data)
        for setting in options.settings:
            name, equals, value = setting.partition("=")
            if not equals:
                raise Error(f"--set takes NAME=VALUE, not {setting!r}.")
            connection.set(name.strip(), value.strip().strip("'"))
        on_failure.pop_all()
    return connection
