"""ORC and Avro. Spark wrote the files in `spark/`; PyArrow, pyorc and fastavro write the others here."""

import datetime as dt
import io
import json
import random
import shutil
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pyorc
import pytest
from pyarrow import orc

import sqlmr
from sqlmr.runtime.sources import avro
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.orc import OrcPart

SPARK = Path(__file__).with_name("spark")
SPARKS_ROWS = json.loads((SPARK / "rows.json").read_text())


def as_spark_spells(value, is_map=False):
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case bytes():
            return value.decode()
        case Decimal():
            return f"{value:f}"
        case dt.datetime():
            text = value.replace(tzinfo=None).isoformat(" ")
            return text.rstrip("0") if value.microsecond else text
        case list():
            return f"[{', '.join(map(as_spark_spells, value))}]"
        case dict():
            items = (f"{key} -> " * is_map + as_spark_spells(item) for key, item in value.items())
            return f"{{{', '.join(items)}}}"
    return str(value)


@pytest.mark.parametrize("name", SPARKS_ROWS)
def test_sparks_own_rows(name, con):
    con.sql("SET timezone = 'UTC'")
    result = con.sql(f"FROM '{SPARK / name}'")
    rows = [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]
    spelt = [{k: v if v is None else as_spark_spells(v, k == "pairs") for k, v in row.items()} for row in rows]
    assert spelt == SPARKS_ROWS[name]


@pytest.mark.parametrize(("name", "part"), [("many.orc", OrcPart), ("many.avro", avro.AvroPart)])
@pytest.mark.parametrize("split_rows", [0, 1700, 5000])
def test_stripes_and_blocks_are_shared_out(name, part, split_rows, con):
    assert len(part(File.at(str(SPARK / name))).ends()) > 1
    con.set("split_rows", split_rows)
    assert con.sql(f"FROM '{SPARK / name}'").fetchall() == [(n, n % 7, "x" * (n % 5)) for n in range(12_000)]
    assert con.sql(f"SELECT count(*), max(text) FROM '{SPARK / name}' WHERE k = 0").fetchall() == [(1715, "xxxx")]


@pytest.mark.parametrize("format", ["orc", "avro"])
def test_a_hive_table_without_suffixes(format, con, here):
    for folder in ("t/day=2024-01-01", "t/day=2024-01-02"):
        Path(folder).mkdir(parents=True)
        shutil.copy(SPARK / f"types.{format}", f"{folder}/000000_0")
        Path(folder, "000001_0").touch()
    for source in ("'t'", f"read_{format}('t')"):
        assert con.sql(f"SELECT sum(id), count(DISTINCT day) FROM {source}").fetchall() == [(6, 3)]


def avro_bytes(fields, rows, **options):
    schema = {"type": "record", "name": "r", "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}
    fastavro.writer(data := io.BytesIO(), schema, rows, **options)
    return data.getvalue()


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


POINT = {"type": "record", "name": "point", "namespace": "geo", "fields": [{"name": "x", "type": "int"}]}
SUIT = {"type": "enum", "name": "suit", "symbols": ["HEART", "CLUB"]}
AVRO_VALUES = [
    (["string", "null"], None, "VARCHAR", None),
    (["null", SUIT], "CLUB", "VARCHAR", "CLUB"),
    ({"type": "fixed", "name": "two", "size": 2}, b"ab", "BLOB", b"ab"),
    ({"type": "fixed", "logicalType": "uuid", "name": "id", "size": 16}, bytes(15) + b"\7", "UUID", uuid.UUID(int=7)),
    (
        {"type": "fixed", "logicalType": "duration", "name": "d", "size": 12},
        bytes(4) + b"\2" + bytes(7),
        "INTERVAL",
        dt.timedelta(2),
    ),
    (logical("int", "time-millis"), 1500, "TIME", dt.time(0, 0, 1, 500_000)),
    (logical("long", "local-timestamp-millis"), -1, "TIMESTAMP", dt.datetime(1969, 12, 31, 23, 59, 59, 999_000)),
    (logical("long", "unheard-of"), 5, "BIGINT", 5),
    (logical("bytes", "decimal", precision=5, scale=2), Decimal("-1.50"), "DECIMAL(5,2)", Decimal("-1.50")),
    ({"type": "array", "items": logical("int", "date")}, [1], "DATE[]", [dt.date(1970, 1, 2)]),
    (
        {"type": "map", "values": ["null", POINT]},
        {"a": {"x": 1}, "b": None},
        "MAP(VARCHAR, STRUCT(x INTEGER))",
        {"a": {"x": 1}, "b": None},
    ),
    ("geo.point", {"x": 2}, "STRUCT(x INTEGER)", {"x": 2}),
]
# A file that has one of these is decoded by fastavro.
IRREGULAR_VALUES = [
    (["int"], 1, "INTEGER", 1),
    (["int", "long", "null"], 2**40, "BIGINT", 2**40),
    (["null", "long", "string"], "a", "STRUCT(member0 BIGINT, member1 VARCHAR)", {"member0": None, "member1": "a"}),
    (logical("bytes", "decimal", precision=50, scale=1), Decimal("2.5"), "DOUBLE", 2.5),
]


@pytest.mark.parametrize("cases", [AVRO_VALUES, AVRO_VALUES + IRREGULAR_VALUES], ids=["regular", "irregular"])
@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_types_and_codecs(cases, codec, con, here):
    kinds, written, types, expected = zip(*cases, strict=True)
    names = [f"c{n}" for n in range(len(cases))]
    fields, row = dict(zip(names, kinds, strict=True)), dict(zip(names, written, strict=True))
    Path("t.avro").write_bytes(avro_bytes(fields, [row] * 3, codec=codec))
    assert tuple(described[1] for described in con.sql("DESCRIBE 't.avro'").fetchall()) == types
    con.set("split_rows", 2)
    assert con.sql("FROM 't.avro'").fetchall() == [expected] * 3
    assert con.sql("SELECT c11, c1 FROM 't.avro' LIMIT 1").fetchall() == [(expected[11], expected[1])]


def test_odd_avro_files(con, here):
    Path("list.avro").write_bytes(avro_bytes({"n": "int", "next": ["null", "r"]}, [{"n": 1, "next": {"n": 2}}]))
    assert con.sql("SELECT n FROM 'list.avro'").fetchall() == [(1,)]
    with pytest.raises(sqlmr.SourceError, match='column "next"'):
        con.sql("FROM 'list.avro'")
    Path("none.avro").write_bytes(avro_bytes({"n": "int"}, []))
    assert con.sql("SELECT count(n) FROM 'none.avro'").fetchall() == [(0,)]
    with open("plain.avro", "wb") as stream:
        fastavro.writer(stream, "long", [1, 2])
    assert con.sql("SELECT sum(value) FROM 'plain.avro'").fetchall() == [(3,)]


def test_odd_orc_files(con, here):
    far, near = dt.datetime(1, 1, 1, tzinfo=dt.UTC), dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
    schema = "struct<n:int,u:uniontype<int,string>,at:array<timestamp with local time zone>,day:date,c:varchar(3)>"
    with open("t.orc", "wb") as stream, pyorc.Writer(stream, schema) as writer:
        writer.writerows((n, n, [far if n == 4 else near], far.date(), "abc") for n in range(6))
    con.set("split_rows", 2)
    expected = [(n, [far if n == 4 else near], far.date(), "abc") for n in range(6)]
    assert con.sql("SET timezone = 'UTC'; SELECT * EXCLUDE (u) FROM 't.orc'").fetchall() == expected
    with pytest.raises(sqlmr.SourceError, match='column "u"'):
        con.sql("FROM 't.orc'")
    orc.write_table(pa.table({"a.b": pa.array([], pa.int8())}), "none.orc")
    orc.write_table(pa.table({"x": ["5"], "a.b": [1000]}), "one.orc")
    with open("bare.orc", "wb") as stream:
        pyorc.Writer(stream, "struct<>").close()
    assert con.sql("FROM read_orc(['bare.orc', 'none.orc', 'one.orc'])").fetchall() == [(1000, "5")]
    with pytest.raises(sqlmr.SourceError, match="has no columns"):
        con.sql("FROM 'bare.orc'")


def test_the_blocks_of_a_large_object_are_found_range_by_range(store, con, monkeypatch):
    monkeypatch.setattr(avro, "_RANGE_BYTES", 3000)
    for interval in (500, 7000):
        store.put("t.avro", avro_bytes({"n": "long"}, ({"n": n} for n in range(9000)), sync_interval=interval))
        assert con.sql("SELECT count(*), sum(n) FROM 's3://data/t.avro'").fetchall() == [(9000, sum(range(9000)))]
    store.put("t.orc", (SPARK / "many.orc").read_bytes())
    assert con.sql("SELECT sum(id) FROM 's3://data/t.orc'").fetchall() == [(sum(range(12_000)),)]


@pytest.mark.parametrize("name", ["types.orc", "types.avro"])
def test_damage_is_an_error_that_names_the_file(name, con, here):
    data, draws = (SPARK / name).read_bytes(), random.Random(1)
    for number in range(40):
        place, is_cut = draws.randrange(1, len(data)), number % 4 == 0
        damaged = data[:place] if is_cut else data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]
        Path(path := f"{number}-{name}").write_bytes(damaged)
        try:
            assert (con.sql(f"FROM '{path}'").row_count, is_cut) == (3, False)
        except sqlmr.SourceError as error:
            assert path in str(error)


@pytest.mark.parametrize(
    ("package", "name", "extra"), [("polars_avro", "types.avro", "avro"), ("pyorc", "far.orc", "orc")]
)
def test_a_missing_extra_is_named(package, name, extra, con, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(sqlmr.UnsupportedError, match=rf"pip install 'sqlmr\[{extra}\]'"):
        con.sql(f"FROM '{SPARK / name}'")


def test_copy_writes_neither(con, here):
    for name in ("t.orc", "t.avro"):
        with pytest.raises(sqlmr.BindError, match="COPY does not write"):
            con.sql(f"COPY (SELECT 1) TO '{name}'")
