"""The SQLAlchemy dialect, as pandas, the ORM and JupySQL use it. `make test-sqlalchemy` runs SQLAlchemy's own suite."""

import datetime as dt
import os
import subprocess
import sys
import uuid
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy import orm

import sqlmr

FRAME = pd.DataFrame(
    {
        "n": [1, 2**60],
        "x": [0.1, None],
        "Mixed Case": ["it's 100%", None],
        "at": pd.to_datetime(["2024-01-02 03:04:05.000006", None]).as_unit("us"),
        "zoned": pd.to_datetime(["2024-01-02 03:04:05+00:00", None]).as_unit("us"),
        "flag": [True, False],
    }
)


@pytest.fixture(params=["memory", "folder"])
def engine(request, tmp_path):
    engine = sa.create_engine(f"sqlmr:///{tmp_path / 'db' if request.param == 'folder' else ''}?scheduler=sync")
    yield engine
    engine.dispose()


def rows(engine, sql):
    with engine.connect() as connection:
        return connection.exec_driver_sql(sql).all()


@pytest.mark.parametrize("options", [{}, {"method": "multi"}, {"chunksize": 1}, {"schema": "s"}])
def test_pandas_writes_and_reads_a_table(options, engine):
    with engine.begin() as connection:
        connection.execute(sa.schema.CreateSchema("s"))
    for mode in ("fail", "replace", "append"):
        assert FRAME.to_sql("My Table", engine, if_exists=mode, **options) == 2
    back = pd.read_sql_table("My Table", engine, schema=options.get("schema"), index_col="index")
    pd.testing.assert_frame_equal(back.astype(FRAME.dtypes), pd.concat([FRAME, FRAME]), check_names=False)
    assert [dtype.kind for dtype in back.dtypes] == [dtype.kind for dtype in FRAME.dtypes]
    with pytest.raises(ValueError, match="already exists"):
        FRAME.to_sql("My Table", engine, **options)


def test_a_failed_replacement_leaves_the_table(engine):
    pd.DataFrame({"a": [1]}).to_sql("t", engine, index=False)
    with pytest.raises(Exception, match="Cannot convert"):
        pd.DataFrame({"a": ["x"]}).to_sql("t", engine, if_exists="replace", dtype={"a": sa.Integer})
    assert rows(engine, "FROM t") == [(1,)]


def test_a_connections_registered_tables_are_reflected(con, tpch):
    con.register_folder(tpch)
    con.register("frame", FRAME)
    engine = sa.create_engine("sqlmr://", creator=lambda: con)
    assert {"frame", "nation"} <= set(sa.inspect(engine).get_table_names())
    assert len(pd.read_sql_table("nation", engine)) == 25
    assert pd.read_sql(sa.text("SELECT n FROM frame WHERE n < :most"), engine, params={"most": 5}).n.tolist() == [1]


def test_every_type_is_reflected_and_made_again(engine):
    values = {
        "UBIGINT": 2**64 - 1,
        "DECIMAL(9,2)": Decimal("1.25"),
        "FLOAT": 0.5,
        "BLOB": b"\0\xff",
        "DATE": dt.date(2024, 1, 2),
        "INTERVAL": dt.timedelta(days=1, seconds=2),
        "UUID": uuid.UUID(int=7),
        "JSON": {"a": [1]},
        "INTEGER[][]": [[1], None, []],
        "ENUM('a', 'b')": "b",
        "STRUCT(x INTEGER)": {"x": 1},
        "MAP(INTEGER, VARCHAR)": {1: "a"},
    }
    if engine.url.database:
        del values["INTERVAL"]  # Delta Lake has no such type
    row = {f"c{n}": value for n, value in enumerate(values.values())}
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(values))})")
        copy = sa.Table("t", sa.MetaData(), autoload_with=connection).to_metadata(sa.MetaData(), name="copy")
        copy.create(connection)
        connection.execute(copy.insert(), [row, row])
        assert connection.execute(copy.select()).mappings().all() == [row, row]


def test_constraints_and_indexes_are_reflected(engine):
    sa.Table(
        "t",
        metadata := sa.MetaData(),
        sa.Column("a", sa.Integer, primary_key=True),
        sa.Column("b", sa.String(5), server_default="x", nullable=False, index=True),
        sa.UniqueConstraint("b", "a", name="pair"),
        sa.CheckConstraint("a > 0", name="positive"),
    )
    metadata.create_all(engine)
    inspector = sa.inspect(engine)
    assert [(c["name"], c["nullable"], c["default"]) for c in inspector.get_columns("T")] == [
        ("a", False, None),
        ("b", False, "'x'"),
    ]
    assert inspector.get_pk_constraint("t")["constrained_columns"] == ["a"]
    assert inspector.get_unique_constraints("t") == [{"name": "pair", "column_names": ["b", "a"]}]
    assert inspector.get_check_constraints("t") == [{"name": "positive", "sqltext": "a > 0"}]
    assert inspector.get_indexes("t") == [{"name": "ix_t_b", "column_names": ["b"], "unique": False}]
    with pytest.raises(sa.exc.NoSuchTableError):
        inspector.get_columns("u")


class Base(orm.DeclarativeBase):
    pass


class Shop(Base):
    __tablename__ = "shops"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    name: orm.Mapped[str]
    sales: orm.Mapped[list["Sale"]] = orm.relationship()


class Sale(Base):
    __tablename__ = "sales"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    shop: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("shops.id"))


def test_the_orm(engine):
    with pytest.warns(UserWarning, match="no foreign keys"):
        Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all(shops := [Shop(name="a"), Shop(name="b")])
        session.commit()
        assert [shop.id for shop in shops] == [1, 2]
        shops[1].sales = [Sale(), Sale(id=7)]
        session.commit()
        shops[0].name = "undone"
        session.flush()
        session.rollback()
        session.delete(shops[1].sales[0])
        session.commit()
        assert session.execute(sa.select(Shop.name, sa.func.count()).join(Sale).group_by(Shop.name)).all() == [("b", 1)]
        assert shops[0].name == "a"
    Base.metadata.drop_all(engine)
    assert sa.inspect(engine).get_table_names() == []


def test_rows_are_never_committed_early(tmp_path):
    engine = sa.create_engine(f"sqlmr:///{tmp_path}?scheduler=sync")
    with engine.connect() as connection, engine.connect() as other:
        for sql in ("CREATE TABLE a (n INT)", "CREATE TABLE b (n INT)", "INSERT INTO a VALUES (1)"):
            connection.exec_driver_sql(sql)
        assert other.exec_driver_sql("FROM a, b").all() == []
        with pytest.raises(sa.exc.NotSupportedError, match="only one stored table"):
            connection.exec_driver_sql("DROP TABLE b")
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("INSERT INTO a VALUES (2); INSERT INTO b VALUES (3)")
    assert rows(engine, "FROM a, b") == [(2, 3)]
    engine.dispose()


def test_an_engines_connections_share_a_cluster(tmp_path):
    engine = sa.create_engine(f"sqlmr:///{tmp_path}?memory_limit=2GB")
    with engine.connect() as one, engine.connect() as other:
        [worker] = one.connection.dbapi_connection.workers()
        assert (worker.memory_limit, other.connection.dbapi_connection.workers()[0].address) == (2e9, worker.address)
    engine.dispose()


@pytest.mark.parametrize("url", ["sqlmr://folder", "sqlmr://?threads=2", "sqlmr://?workers=1&workers=2"])
def test_wrong_urls(url):
    with pytest.raises(sa.exc.ArgumentError, match="sqlmr"):
        sa.create_engine(url)


def test_what_is_refused(engine):
    with engine.connect() as connection:
        with pytest.raises(sa.exc.CompileError, match="locks no rows"):
            connection.execute(sa.select(1).with_for_update())
        with pytest.raises((sa.exc.NotSupportedError, sqlmr.NotSupportedError), match="savepoints"):
            connection.begin_nested()


NOTEBOOK = """
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in [
    "%load_ext sql",
    "%sql sqlmr:///db",
    "%%sql\\nCREATE TABLE a AS FROM range(3); CREATE TABLE b (s TEXT); INSERT INTO b VALUES ('x')",
    "frame = %sql SELECT sum(range) AS total, max(s) AS s FROM a, b\\nframe = frame.DataFrame()",
    "%sql --persist frame",
    "tables = %sqlcmd tables\\ncolumns = %sqlcmd columns --table frame\\nback = %sql SELECT total, s FROM frame",
    "print('RESULT', str(tables).count('frame'), 'VARCHAR' in str(columns), [tuple(row) for row in back])",
]:
    shell.run_cell(cell).raise_error()
"""


def test_jupysql(here):
    pytest.importorskip("IPython")
    quiet = {"PLOOMBER_STATS_ENABLED": "false", "PLOOMBER_VERSION_CHECK_DISABLED": "true", "IPYTHONDIR": str(here)}
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], env=os.environ | quiet, capture_output=True, text=True)
    assert "RESULT 1 True [(3, 'x')]" in done.stdout, done.stdout + done.stderr
