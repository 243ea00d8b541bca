"""The types that other programs write, in files and frames: each is read right, or fails only its own queries."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlmr
from sqlmr.runtime.sources import columnar

KEY = uuid.UUID("0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c00")
EPOCH = dt.datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=dt.UTC)
SECOND = dt.timedelta(seconds=1)


def one(value, kind):
    return pa.array([value], kind)


# One value of each type, and how it reads.
ARROW = {
    "null": (pa.nulls(1), "NULL", None),
    "uint64": (one(2**64 - 1, pa.uint64()), "UBIGINT", 2**64 - 1),
    "float16": (one(1.5, pa.float32()).cast(pa.float16()), "FLOAT", 1.5),
    "decimal32": (one(Decimal("1.25"), pa.decimal32(5, 2)), "DECIMAL(5,2)", Decimal("1.25")),
    "short decimal256": (one(Decimal("1.25"), pa.decimal256(20, 2)), "DECIMAL(20,2)", Decimal("1.25")),
    "wide decimal": (one(Decimal("-0.1"), pa.decimal256(76, 38)), "DOUBLE", -0.1),
    "negative scale": (one(12, pa.decimal128(5, 0)).view(pa.decimal128(5, -2)), "DECIMAL(7,0)", 1200),
    "large scale": (one(12, pa.decimal128(2, 0)).view(pa.decimal128(2, 5)), "DECIMAL(5,5)", Decimal("0.00012")),
    "date64": (one(dt.date(1960, 1, 2), pa.date64()), "DATE", dt.date(1960, 1, 2)),
    "time32": (one(3601, pa.time32("s")), "TIME", dt.time(1, 0, 1)),
    "seconds": (one(-1, pa.timestamp("s")), "TIMESTAMP", EPOCH - SECOND),
    "milliseconds": (one(-1000, pa.timestamp("ms")), "TIMESTAMP", EPOCH - SECOND),
    "nanoseconds": (one(1000, pa.timestamp("ns")), "TIMESTAMP_NS", EPOCH.replace(microsecond=1)),
    "named zone": (one(10**9, pa.timestamp("ns", "Asia/Tokyo")), "TIMESTAMP WITH TIME ZONE", UTC_EPOCH + SECOND),
    "offset": (one(10**6, pa.timestamp("us", "+05:30")), "TIMESTAMP WITH TIME ZONE", UTC_EPOCH + SECOND),
    "unknown zone": (one(1, pa.timestamp("s", "Mars/Base")), "TIMESTAMP WITH TIME ZONE", UTC_EPOCH + SECOND),
    "duration": (one(-90_000, pa.duration("s")), "INTERVAL", -90_000 * SECOND),
    "interval": (one((1, 2, 10**9), pa.month_day_nano_interval()), "INTERVAL", dt.timedelta(32, 1)),
    "fixed binary": (one(b"twelve bytes", pa.binary(12)), "BLOB", b"twelve bytes"),
    "string view": (one("é" * 20, pa.string_view()), "VARCHAR", "é" * 20),
    "list view": (one([1, None], pa.list_view(pa.int8())), "TINYINT[]", [1, None]),
    "fixed list": (one([1, None], pa.list_(pa.int8(), 2)), "TINYINT[2]", [1, None]),
    "map": (one([("a", 1)], pa.map_(pa.string(), pa.int8())), "MAP(VARCHAR, TINYINT)", {"a": 1}),
    "map of uuids": (
        pa.MapArray.from_arrays([0, 1], one(KEY.bytes, pa.uuid()), one(KEY.bytes, pa.uuid())),
        "MAP(UUID, UUID)",
        {KEY: KEY},
    ),
    "twin fields": (
        pa.StructArray.from_arrays([[1], [2]], ["a", "a"]),
        "STRUCT(a BIGINT, a_1 BIGINT)",
        {"a": 1, "a_1": 2},
    ),
    "cased fields": (
        pa.StructArray.from_arrays([[1], [2]], ["a", "A"]),
        "STRUCT(a BIGINT, A_1 BIGINT)",
        {"a": 1, "A_1": 2},
    ),
    "dictionary": (pa.array(["x"]).dictionary_encode(), "VARCHAR", "x"),
    "dictionary of numbers": (pa.array([5]).dictionary_encode(), "BIGINT", 5),
    "runs": (pa.RunEndEncodedArray.from_arrays([1], ["x"]), "VARCHAR", "x"),
    "uuid": (one(KEY.bytes, pa.uuid()), "UUID", KEY),
    "json": (one("{}", pa.json_()), "JSON", "{}"),
    "bool8": (one(2, pa.int8()).cast(pa.bool8()), "BOOLEAN", True),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[1, 2]])), "BIGINT[2]", [1, 2]),
}
REFUSED = {
    "union": pa.UnionArray.from_sparse(one(0, pa.int8()), [pa.array([1]), pa.array(["a"])]),
    "no fields": one({}, pa.struct([])),
    "period": pa.array(pd.Series(pd.period_range("2020-01", periods=1, freq="M"))),
    "far milliseconds": one(2**62, pa.timestamp("ms")),
    "far duration": one(2**62, pa.duration("ms")),
    "midnight": one(86_400 * 10**6, pa.time64("us")),
}
NOT_IN_PARQUET = ("negative scale", "large scale", "interval", "runs", "union", "no fields")


def cases(names):
    forms = ("parquet", "arrow", "arrows", "frame")
    return [(name, form) for name in names for form in forms if form != "parquet" or name not in NOT_IN_PARQUET]


def register(con, table, form):
    if form == "parquet":
        pq.write_table(table, "t.parquet", row_group_size=2)
    elif form != "frame":
        with (pa.ipc.new_file if form == "arrow" else pa.ipc.new_stream)(f"t.{form}", table.schema) as writer:
            writer.write_table(table, max_chunksize=2)
    con.register("t", table if form == "frame" else f"t.{form}")


@pytest.mark.parametrize(("name", "form"), cases(ARROW))
def test_arrow_types(name, form, con, here, capfd):
    array, kind, value = ARROW[name]
    if name in ("runs", "fixed list", "tensor"):  # PyArrow cannot store their NULLs
        array, other = pa.concat_arrays([array] * 3), value
    else:
        array, other = pa.concat_arrays([array, pa.nulls(1, array.type), array]), None
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1, 1, 3], array)], ["items"])
    register(con, pa.table({"n": [1, 2, 3], "x": array, "s": nested}), form)
    assert con.sql("SELECT count(*), sum(n) FROM t").fetchall() == [(3, 6)]
    result = con.sql("SELECT x, s.items FROM t")
    assert result.types == [kind, '"NULL"[]' if kind == "NULL" else f"{kind}[]"]
    assert result.fetchall() == [(value, [value]), (other, []), (value, [other, value])]
    con.set("split_rows", 1)
    assert con.sql("SELECT x FROM t WHERE n > 1").fetchall() == [(other,), (value,)]
    assert "panicked" not in capfd.readouterr().err


@pytest.mark.parametrize(("name", "form"), cases(REFUSED))
def test_a_column_that_cannot_be_read_fails_only_its_own_queries(name, form, con, here):
    register(con, pa.table({"odd": REFUSED[name], "n": [7]}), form)
    assert con.sql("SELECT count(*), sum(n) FROM (FROM t)").fetchall() == [(1, 7)]
    for query in ("FROM t", "SELECT n FROM t WHERE odd::VARCHAR = 'a'", "SELECT count(DISTINCT odd) FROM t"):
        with pytest.raises(sqlmr.Error, match='column "odd"'):
            con.sql(query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT n FROM t WHERE odd IS NULL",
        "SELECT n FROM t WHERE odd = 1",
        "SELECT n FROM t WHERE odd IN ('a', 'b')",
        "SELECT n FROM t ORDER BY odd",
        "SELECT count(odd) FROM t",
        "SELECT sum(odd + 1) FROM t",
        "SELECT coalesce(odd, 1) FROM t",
        "SELECT year(odd) FROM t",
        "SELECT odd[1] FROM t",
        "SELECT count(*) FROM t GROUP BY odd",
        "SELECT count(*) FROM t a JOIN t b ON a.odd = b.n",
        "CREATE TABLE u AS FROM t",
    ],
)
def test_no_use_of_such_a_column_takes_it_for_null(query, con):
    con.register("t", pa.table({"odd": REFUSED["union"], "n": [7]}))
    with pytest.raises(sqlmr.Error, match='column "odd"'):
        con.sql(query)


def objects(*values):
    return pd.Series(values, dtype=object)


DAY, MOMENT = dt.date(2020, 1, 1), dt.datetime(2020, 1, 2, 3, 4)
MIDNIGHT = dt.datetime(2020, 1, 1)
INDIA = dt.timezone(dt.timedelta(hours=5, minutes=30))
PANDAS = {
    "numbers and text": (objects(101, "12B", None, np.nan), ["101", "12B", None, None]),
    "text and bytes": (objects("a", b"b"), ["a", "b'b'"]),
    "dates and datetimes": (objects(DAY, MOMENT, pd.NaT), [MIDNIGHT, MOMENT, None]),
    "nested dates": (objects([DAY], [MOMENT, pd.NA], None), [[MIDNIGHT], [MOMENT, None], None]),
    "with and without a zone": (objects(EPOCH, UTC_EPOCH), ["1970-01-01 00:00:00", "1970-01-01 00:00:00+00:00"]),
    "two zones": (objects(MOMENT.replace(tzinfo=INDIA), UTC_EPOCH), [MOMENT.replace(tzinfo=INDIA), UTC_EPOCH]),
    "times with a zone": (objects(dt.time(1, tzinfo=INDIA)), ["01:00:00+05:30"]),
    "NumPy's times": (objects(np.datetime64("2020-01-01"), MOMENT), [MIDNIGHT, MOMENT]),
    "timedeltas": (objects(SECOND, np.timedelta64(2, "s"), pd.Timedelta(3, "s")), [SECOND, 2 * SECOND, 3 * SECOND]),
    "huge integers": (objects(1, 2**70, pd.NA), [1, 2**70, None]),
    "integers and floats": (objects(1, 0.5, Decimal("0.25")), [1, 0.5, 0.25]),
    "an integer that no float holds": (objects(0.5, 2**53 + 1), ["0.5", str(2**53 + 1)]),
    "decimals": (objects(Decimal("1.5"), 100, Decimal("0.125"), Decimal("NaN")), [1.5, 100, 0.125, None]),
    "booleans": (objects(True, None), [True, None]),
    "UUIDs": (objects(KEY, None), [KEY, None]),
    "dicts": (objects({"a": 1}, {"a": "x", "b": DAY}, None), [{"a": "1", "b": None}, {"a": "x", "b": DAY}, None]),
    "dicts by number": (objects({1: "a"}, {}), [{1: "a"}, {}]),
    "arrays": (objects(np.array([1, 2]), np.array([0.5]), (3,)), [[1, 2], [0.5], [3]]),
    "vectors": (objects(np.ones(2, "f4"), None, np.zeros(1, "f4")), [[1, 1], None, [0]]),
    "nothing": (objects(None, None), [None, None]),
    "NaN": (pd.Series([0.5, np.nan]), [0.5, None]),
    "nullable": (pd.Series([2**64 - 1, None], dtype="UInt64"), [2**64 - 1, None]),
    "strings": (pd.Series(["a", None], dtype="string"), ["a", None]),
    "mixed categories": (pd.Series([1, "a", None], dtype="category"), ["1", "a", None]),
    "bins": (pd.Series(pd.cut([1, 9], [0, 5])), [{"left": 0, "right": 5}, None]),
    "sparse": (pd.Series([0, 3], dtype="Sparse[int]"), [0, 3]),
    "big-endian": (pd.Series(np.array([1, 2], ">i4")), [1, 2]),
    "an offset": (pd.Series([MOMENT.replace(tzinfo=INDIA), None]), [MOMENT.replace(tzinfo=INDIA), None]),
    "a stride": (pd.Series(np.arange(6))[::2], [0, 2, 4]),
    "no rows": (pd.Series([], dtype="str"), []),
}


@pytest.mark.parametrize("name", PANDAS)
def test_pandas_columns(name, con):
    column, values = PANDAS[name]
    con.register("t", pd.DataFrame({"x": column}))
    assert con.sql("FROM t").fetchall() == [(value,) for value in values]


def test_pandas_names_and_columns_without_a_type(con):
    frame = pd.DataFrame([[1, 2, 3, 1j, pd.Period("2020-01")]], columns=[0, "a", "a", "complex", "period"])
    con.register("t", frame)
    assert con.sql('SELECT "0", a, a_1 FROM t').fetchall() == [(1, 2, 3)]
    for name in ("complex", "period"):
        with pytest.raises(sqlmr.SourceError, match=f'column "{name}" of "t"'):
            con.sql(f"SELECT {name} FROM t")


@pytest.mark.parametrize("form", ["frame", "parquet", "ipc", "ipc_stream"])
def test_polars_types(form, con, here):
    frame = pl.DataFrame(
        [
            pl.Series("huge", [2**100], pl.Int128),
            pl.Series("choice", ["b"], pl.Enum(["b", "a"])),
            pl.Series("grid", [[[1], [2]]], pl.Array(pl.Int8, (2, 1))),
            pl.Series("wait", [-90_000_000], pl.Duration("ms")),
            pl.Series("unsigned", [2**127], pl.UInt128),
        ]
    )
    if form != "frame":
        getattr(frame, f"write_{form}")("t")
    con.register("t", frame if form == "frame" else "t")
    assert con.sql("SELECT * EXCLUDE (unsigned) FROM t").fetchall() == [(2**100, "b", [[1], [2]], -90_000 * SECOND)]
    assert con.sql("SELECT unsigned + 1 FROM t").to_polars().item() == 2**127 + 1


@pytest.mark.parametrize("form", ["parquet", "arrow", "arrows"])
def test_streamed_columns(form, con, here, monkeypatch):
    monkeypatch.setattr(columnar, "_FEWEST_STREAMED_ROWS", 0)
    keys = [uuid.UUID(int=n) for n in range(9)]
    register(con, pa.table({"id": pa.array([key.bytes for key in keys], pa.uuid()), "n": list("012345678")}), form)
    for split_rows in (0, 3):
        con.set("split_rows", split_rows)
        assert con.sql("SELECT id FROM t WHERE n::INT > 2 LIMIT 2 OFFSET 1").fetchall() == [(k,) for k in keys[4:6]]
        assert con.sql("SELECT id FROM t LIMIT 3").fetchall() == [(key,) for key in keys[:3]]
    register(con, pa.table({"odd": REFUSED["midnight"]}), form)
    with pytest.raises(sqlmr.SourceError, match='column "odd"'):
        con.sql("FROM t")


def test_polars_extensions(con):
    con.register("t", pl.DataFrame(pa.table({"ok": ARROW["bool8"][0]})))
    assert con.sql("FROM t").fetchall() == [(True,)]


def test_polars_objects(con):
    con.register("t", pl.DataFrame({"id": pl.Series([KEY, None], dtype=pl.Object)}))
    assert con.sql("FROM t").fetchall() == [(KEY,), (None,)]


FRAMES = {
    "pandas": lambda numbers: pd.DataFrame({"x": numbers}, copy=False),
    "Arrow": lambda numbers: pa.table({"x": numbers}),
    "Arrow reader": lambda numbers: pa.table({"x": numbers}).to_reader(),
    "Polars": lambda numbers: pl.DataFrame({"x": numbers}),
    "nested Polars": lambda numbers: pl.DataFrame({"x": numbers.reshape(-1, 1)}).lazy(),
}


@pytest.mark.parametrize("name", FRAMES)
def test_no_table_or_result_shares_memory_with_a_frame(name, con):
    con.register("f", FRAMES[name](numbers := np.arange(1000)))
    con.sql("CREATE TABLE made AS FROM f; CREATE TABLE filled AS FROM f LIMIT 0; INSERT INTO filled FROM f")
    con.sql("CREATE VIEW held AS FROM f; CACHE TABLE held")
    result = con.sql("FROM f")
    before = result.fetchall()
    numbers[:] = -1
    assert result.fetchall() == before
    for table in ("made", "filled", "held", "f"):
        assert con.sql(f"FROM {table} ORDER BY x").fetchall() == before
