"""JSON, maps, UUIDs, ENUMs and arrays keep their types and values through files, frames, stored tables and Python."""

import datetime as dt
import uuid

import deltalake
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlmr

KEYS = [uuid.UUID(int=0), uuid.UUID("80000000-0000-4000-8000-00000000000a"), uuid.UUID(int=2**128 - 1)]
LEVEL = "ENUM('low', 'mid', 'high')"
# For each type, an expression over the numbers 0 to 2.
VALUES = {
    "UUID": f"{[str(key) for key in KEYS]}[i + 1]",
    LEVEL: "['high', 'low', 'high'][i + 1]",
    "MAP(VARCHAR, INTEGER)": "map(['b', 'a'][:i], [NULL, 1][:i])",
    "MAP(DATE[], MAP(INTEGER, TIMESTAMP))": "MAP {[DATE '2020-01-01']: MAP {i: TIMESTAMP '2020-01-01 10:00:00'}}",
    "JSON": """['{"a":[1,null]}', '"b"', '2.5'][i + 1]""",
    "MAP(VARCHAR, JSON[])": "MAP {'k': [to_json({'n': i}), to_json(i)], 'l': NULL}",
    "DOUBLE[2]": "[i, NULL]",
    "STRUCT(a VARCHAR[1][2], m MAP(UUID, UUID[]))[]": f"'[{{a: [[x], NULL], m: {{{KEYS[1]}=[{KEYS[2]},NULL]}}}},NULL]'",
}
SPLIT = "SET split_rows = 1; SET reducers = 3"


def query_of(kind):
    return f"SELECT i, CASE WHEN i < 3 THEN ({VALUES[kind]})::{kind} END AS x FROM range(4) t(i)"


def assert_holds(con, table, kind):
    result = con.sql(f"SELECT i, x FROM {table} ORDER BY i")
    assert result.types[1] == kind
    assert result.fetchall() == con.sql(query_of(kind) + " ORDER BY i").fetchall()


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_files(kind, suffix, con, oracle, here):
    for name, setting in (("whole", ""), ("joined", SPLIT)):
        con.sql(f"{setting}; COPY ({query_of(kind)}) TO '{name}.{suffix}'")
        assert_holds(con, f"'{name}.{suffix}'", kind)
    con.sql(f"COPY ({query_of(kind)} LIMIT 0) TO 'empty.{suffix}'")
    assert con.sql(f"SELECT x FROM 'empty.{suffix}'").types == [kind]
    if suffix == "parquet":
        texts = "SELECT x::VARCHAR FROM '{}.parquet' ORDER BY i"
        oracle.sql(f"COPY ({query_of(kind)}) TO 'theirs.parquet'")
        wanted = oracle.sql(texts.format("theirs")).fetchall()
        assert oracle.sql(texts.format("joined")).fetchall() == con.sql(texts.format("theirs")).fetchall() == wanted


@pytest.mark.parametrize("kind", VALUES)
def test_csv(kind, con, here):
    con.sql(f"COPY ({query_of(kind)}) TO 'x.csv'; CREATE TABLE t (i BIGINT, x {kind}); COPY t FROM 'x.csv'")
    assert_holds(con, "t", kind)


@pytest.mark.parametrize("kind", VALUES)
def test_json_lines_are_written_as_duckdb_writes_them(kind, con, oracle, here):
    con.sql(f"COPY ({query_of(kind)}) TO 'ours.jsonl'")
    oracle.sql(f"COPY ({query_of(kind)}) TO 'theirs.jsonl' (FORMAT json)")
    assert (here / "ours.jsonl").read_text() == (here / "theirs.jsonl").read_text()


def test_all_in_one_file(con, here):
    """A UUID makes PyArrow the writer of the other columns too."""
    kinds = list(VALUES)
    columns = ", ".join(f"(SELECT x FROM ({query_of(kind)}) o WHERE o.i = t.i) AS c{n}" for n, kind in enumerate(kinds))
    con.sql(f"CREATE TABLE t AS SELECT i, {columns} FROM range(4) t(i); {SPLIT}")
    for suffix in ("parquet", "arrow"):
        con.sql(f"COPY t TO 'all.{suffix}'")
        for number, kind in enumerate(kinds):
            assert_holds(con, f"(SELECT i, c{number} AS x FROM 'all.{suffix}')", kind)


@pytest.mark.parametrize("kind", VALUES)
def test_stored_tables(kind, here):
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql(f"CREATE TABLE t AS {query_of(kind)} LIMIT 2; INSERT INTO t {query_of(kind)} OFFSET 2")
        con.sql("UPDATE t SET x = x WHERE i = 1")
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql(SPLIT)
        assert_holds(con, "t", kind)
        con.sql("ANALYZE t")
        assert_holds(con, "(FROM t WHERE x IS NULL OR x IN (SELECT DISTINCT x FROM t))", kind)
    assert deltalake.DeltaTable(here / "db/t").to_pyarrow_table().num_rows == 4


@pytest.mark.parametrize("kind", VALUES)
def test_arrow(kind, con):
    table = con.sql(query_of(kind)).to_arrow()
    table.validate(full=True)
    con.register("t", table)
    assert_holds(con, "t", kind)


@pytest.mark.parametrize("kind", [kind for kind in VALUES if "UUID" not in kind and "JSON" not in kind])
def test_polars(kind, con):
    con.register("t", con.sql(query_of(kind)).to_polars())
    assert_holds(con, "t", kind)


@pytest.mark.parametrize("kind", [kind for kind in VALUES if "MAP" in kind])
@pytest.mark.parametrize("columns", ["x", "i, x, i"])
def test_pandas_gets_maps_as_python_does(kind, columns, con):
    result = con.sql(f"SELECT {columns} FROM ({query_of(kind)})")
    assert list(result.to_pandas().itertuples(index=False, name=None)) == result.fetchall()


def test_pandas(con):
    levels = pd.Categorical(["high", "low", None], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"id": KEYS, "level": levels, "word": levels.as_unordered(), "m": [{1: "a"}, {}, None]})
    con.register("t", frame)
    result = con.sql("FROM t")
    assert result.types == ["UUID", LEVEL, "VARCHAR", "MAP(BIGINT, VARCHAR)"]
    assert con.sql("SELECT max(level), max(word) FROM t").fetchall() == [("high", "low")]
    back = result.to_pandas()
    assert list(back["id"]) == KEYS
    assert list(back["m"]) == [{1: "a"}, {}, None]
    assert back["level"].equals(frame["level"])


def test_dictionaries_that_differ_are_text(con):
    chunks = [pa.DictionaryArray.from_arrays([0], labels, ordered=True) for labels in (["a", "b"], ["b", "a"])]
    con.register("t", pa.table({"x": pa.chunked_array(chunks)}))
    assert (con.sql("FROM t").types, con.sql("FROM t").fetchall()) == (["VARCHAR"], [("a",), ("b",)])


def test_files_with_different_enums_are_text(con, here):
    for name, labels in (("a", ["x", "y"]), ("b", ["z", "x"])):
        pl.DataFrame({"e": pl.Series(labels, dtype=pl.Enum(labels))}).write_parquet(f"{name}.parquet")
    assert con.sql("SELECT list(e ORDER BY e) FROM '*.parquet'").fetchall() == [(["x", "x", "y", "z"],)]


def test_parameters_and_python_functions(con):
    def invert(entries: dict[int, uuid.UUID]) -> dict[uuid.UUID, int]:
        return {value: key for key, value in entries.items()}

    con.create_function("invert", invert)
    con.create_function("raised", lambda level: "high", [LEVEL], LEVEL)
    con.create_function("twice", lambda pair: pair * 2, ["INTEGER[2]"], "INTEGER[2]")
    query = f"SELECT map_extract_value(invert(?), ?), raised('low') > 'mid'::{LEVEL}"
    assert con.sql(query, [{7: KEYS[1]}, KEYS[1]]).fetchall() == [(7, True)]
    with pytest.raises(sqlmr.Error, match=r"no INTEGER\[2\]"):
        con.sql("SELECT twice('[1, 2]')")


def test_uuids_are_found_by_their_bounds(here):
    keys = [uuid.UUID(int=n * 2**128 // 20_000) for n in range(20_000)]
    table = pa.table({"id": pa.array([key.bytes for key in keys], pa.uuid()), "n": range(len(keys))})
    pq.write_table(table, "keys.parquet", row_group_size=1000)
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql("CREATE TABLE t AS FROM 'keys.parquet' ORDER BY n % 7; CREATE INDEX by_id ON t (id)")
        for source, access in (("'keys.parquet'", "1,000 of 20,000 rows"), ("t", "by_id: 1 page")):
            for n in (3, 19_000):
                query = f"SELECT n FROM {source} WHERE id = '{keys[n]}'"
                assert con.sql(query).fetchall() == [(n,)]
                assert access in con.sql(f"EXPLAIN {query}").plan


@pytest.mark.parametrize("neighbor", [pa.array([1, 2]), pa.array([1, 2], pa.time32("s"))], ids=["Polars", "PyArrow"])
def test_binary_as_string(neighbor, con, here):
    """The type of the neighboring column picks the decoder."""
    words, bad = ["café".encode(), None], [b"", b"\xff"]
    pq.write_table(pa.table({"word": words, "words": [words, []], "bad": bad, "n": neighbor}), "t.parquet")
    source = "read_parquet('t.parquet', binary_as_string = true)"
    assert [row[:2] for row in con.sql(f"SELECT word, words, n FROM {source}").fetchall()] == [
        ("café", ["café", None]),
        (None, []),
    ]
    assert con.sql(f"SELECT count(n) FROM {source} WHERE word = 'café'").fetchall() == [(1,)]
    assert con.sql("SELECT word FROM 't.parquet'").types == ["BLOB"]
    with pytest.raises(sqlmr.Error, match=r'column "bad"(?=.*UTF-8)'):
        con.sql(f"SELECT bad, n FROM {source}")


def test_intervals(con, oracle, here):
    longest = "to_months(i) + to_days(40) + to_milliseconds(4294967295)"
    query = f"SELECT i, CASE WHEN i > 0 THEN {longest} END AS x FROM range(3) t(i)"
    texts = "SELECT i, x::VARCHAR FROM {} ORDER BY i"
    wanted = oracle.sql(texts.format(f"({query})")).fetchall()
    for setting in ("", SPLIT):
        con.sql(f"{setting}; COPY ({query}) TO 'x.parquet'; COPY (SELECT i, [x] AS x FROM ({query})) TO 'x.arrow'")
        assert con.sql(texts.format("'x.parquet'")).fetchall() == wanted
        assert oracle.sql(texts.format("'x.parquet'")).fetchall() == wanted
        assert con.sql(texts.format("(SELECT i, x[1] AS x FROM 'x.arrow')")).fetchall() == wanted
    for lost in (dt.timedelta(days=-1), dt.timedelta(microseconds=1)):
        with pytest.raises(sqlmr.DataError, match=r'Parquet cannot hold the INTERVAL .* in "x"'):
            con.sql("COPY (SELECT ? AS x) TO 'lost.parquet'", [lost])


def test_a_uhugeint_is_stored_up_to_38_digits(here):
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql("CREATE TABLE t AS SELECT 1e38::UHUGEINT // 2 AS x")
        assert con.sql("SELECT x = 1e38::UHUGEINT // 2, typeof(x) FROM t").fetchall() == [(True, "UHUGEINT")]
        with pytest.raises(sqlmr.DataError, match=r"to DECIMAL\(38,0\)"):
            con.sql("INSERT INTO t VALUES (2e38)")


def test_statistics_show_labels(con):
    con.sql(f"CREATE TABLE t AS {query_of(LEVEL)}; ANALYZE t")
    assert [row[2] for row in con.sql("SHOW STATS t").fetchall() if row[0] == "x"] == ["low to high", "", "high", "low"]


def test_a_database_keeps_its_types_and_a_table_its_labels(here):
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql("CREATE TYPE level AS ENUM (SELECT unnest(['low', NULL, 'high', 'low'])); CREATE TEMP TYPE own AS INT")
    with sqlmr.connect(database="db", scheduler="sync") as con:
        with pytest.raises(sqlmr.BindError, match="no type"):
            con.sql("SELECT 1::own")
        con.sql("CREATE TABLE t (x level); DROP TYPE level; INSERT INTO t VALUES ('high'), ('low')")
        assert con.sql("FROM t ORDER BY x").fetchall() == [("low",), ("high",)]


@pytest.mark.parametrize("kind", ["TIMESTAMP_NS", "TIMESTAMPTZ_NS"])
def test_nanoseconds_are_stored(kind, here):
    moments = "['1677-09-22 00:00:00.000000001', '2024-10-27 02:30:00.123456789+01', 'infinity', NULL]"
    rows = f"SELECT unnest({moments})::{kind} AS x, [x] AS l"
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql(f"SET TimeZone = 'Europe/Berlin'; CREATE TABLE t AS {rows}")
        wanted = con.sql(f"SELECT x::VARCHAR, l::VARCHAR FROM ({rows}) ORDER BY x").fetchall()
    with sqlmr.connect(database="db", scheduler="sync") as con:
        con.sql("SET TimeZone = 'Europe/Berlin'")
        assert con.sql("FROM t").types == [kind, f"{kind}[]"]
        assert con.sql("SELECT x::VARCHAR, l::VARCHAR FROM t ORDER BY t.x").fetchall() == wanted
        assert con.sql("SELECT count(*) FROM t WHERE x > '2000-01-01'").fetchall() == [(2,)]


def test_readers_take_the_names_of_created_types(con, here):
    (here / "t.csv").write_text("a,b\nlow,[high]\n")
    con.sql(f"CREATE TYPE level AS {LEVEL}")
    assert con.sql("FROM read_csv('t.csv', types = {a: 'level', b: 'Level[]'})").types == [LEVEL, f"{LEVEL}[]"]
