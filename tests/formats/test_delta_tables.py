"""Delta tables that other programs wrote. Deletion vectors are built from the protocol, and deltalake checks them."""

import base64
import datetime as dt
import json
import random
import uuid
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap64

import sqlmr

BASE85 = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
Z85 = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def z85(data):
    return base64.b85encode(data, pad=True).translate(bytes.maketrans(BASE85, Z85)).decode()


def commit(table, *actions):
    (log := Path(table, "_delta_log")).mkdir(parents=True, exist_ok=True)
    (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))


def column(name, kind, number=None, stored=None):
    notes = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": stored} if number else {}
    return {"name": name, "type": kind, "nullable": True, "metadata": notes}


def struct(*fields):
    return {"type": "struct", "fields": fields}


def describe(table, schema, mode="none", keys=()):
    features = ["deletionVectors", "columnMapping"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    settings = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": mode}
    metadata = {"id": "t", "format": {"provider": "parquet", "options": {}}, "schemaString": json.dumps(schema)}
    commit(
        table, {"protocol": protocol}, {"metaData": metadata | {"partitionColumns": keys, "configuration": settings}}
    )


def add(table, name, rows, partition=None, **options):
    pq.write_table(rows, Path(table, name), **options)
    facts = {"size": Path(table, name).stat().st_size, "stats": json.dumps({"numRecords": rows.num_rows})}
    action = {"path": name, "partitionValues": partition or {}, "modificationTime": 1, "dataChange": True, **facts}
    commit(table, {"add": action})
    return action


def delete(table, added, rows, kind="u"):
    """Gives a file a new deletion vector: inline (i), or in a file by a relative (u) or an absolute path (p)."""
    data, name = (1681511377).to_bytes(4, "little") + BitMap64(rows).serialize(), uuid.uuid4()
    vector = {"storageType": kind, "pathOrInlineDv": z85(data), "sizeInBytes": len(data), "cardinality": len(rows)}
    if kind != "i":
        (path := Path(table, "ab", f"deletion_vector_{name}.bin")).parent.mkdir(exist_ok=True)
        path.write_bytes(b"\1" + len(data).to_bytes(4) + data + zlib.crc32(data).to_bytes(4))
        vector |= {"offset": 1, "pathOrInlineDv": "ab" + z85(name.bytes) if kind == "u" else path.resolve().as_uri()}
    removed = {key: added[key] for key in ("path", "dataChange", "deletionVector") if key in added}
    added["deletionVector"] = vector
    commit(table, {"remove": removed}, {"add": added})


def agree(con, location, **options):
    expected = pa.table(DeltaTable(location, **options).scan()).to_pylist()
    version = f", version = {options['version']}" if "version" in options else ""
    found = con.sql(f"FROM delta_scan('{location}'{version})").to_arrow().to_pylist()
    assert sorted(found, key=repr) == sorted(expected, key=repr)
    return len(found)


@pytest.fixture
def deleted(here):
    """The table `t` of the numbers below 3,000, and those that are left in it."""
    describe("t", struct(column("n", "long"), column("k", "integer")), keys=["k"])
    draws, left = random.Random(0), set(range(3000))
    gone = [draws.sample(range(1000), 300), [*range(100, 400), 0, 999], range(1000)]
    for k, (kind, rows) in enumerate(zip("uip", gone, strict=True)):
        numbers = pa.table({"n": range(1000 * k, 1000 * k + 1000)})
        delete("t", add("t", f"{k}.parquet", numbers, {"k": str(k)}, row_group_size=100), rows, kind)
        left -= {1000 * k + row for row in rows}
    return sorted(left)


@pytest.mark.parametrize("split_rows", [0, 77, 600])
def test_deletion_vectors(split_rows, deleted, con):
    con.set("split_rows", split_rows)
    assert [agree(con, "t"), agree(con, "t", version=1), agree(con, "t", version=2)] == [len(deleted), 1000, 700]
    assert con.sql("SELECT n FROM 't'").fetchall() == [(n,) for n in deleted]
    assert con.sql("SELECT count(*) FROM 't'").fetchall() == [(len(deleted),)]
    assert con.sql("SELECT n FROM 't' LIMIT 3 OFFSET 698").fetchall() == [(n,) for n in deleted[698:701]]
    for low, high in (0, 5), (950, 1150), (1200, 1300), (1390, 2500):
        found = con.sql(f"SELECT n, k FROM 't' WHERE n BETWEEN {low} AND {high}").fetchall()
        assert found == [(n, n // 1000) for n in deleted if low <= n <= high]
    assert con.sql("SELECT count(*) FROM 't' a JOIN 't' b USING (n) WHERE b.k = 1").fetchall() == [(698,)]


def test_a_new_vector_for_an_old_file_reaches_caches_indexes_and_views(con, here):
    describe("t", struct(column("n", "long")))
    added = add("t", "a.parquet", pa.table({"n": range(10)}))
    for name in "tu":
        con.register(name, "t")
    con.sql("CREATE INDEX i ON t (n); CREATE MATERIALIZED VIEW v AS SELECT count(*) AS c FROM t; CACHE TABLE u")
    for rows in [3], [3, 4]:
        delete("t", added, rows)
        counts = "SELECT (FROM v), (SELECT count(*) FROM u), (SELECT count(*) FROM t WHERE n IN (3, 4))"
        assert con.sql(f"REFRESH v; {counts}").fetchall() == [(10 - len(rows), 10 - len(rows), 2 - len(rows))]


@pytest.mark.parametrize("damage", [lambda data: data[:-9] + b"\7" + data[-8:], lambda data: data[:20], None])
def test_a_damaged_vector_fails_the_queries_that_need_it(damage, deleted, con):
    for path in Path("t/ab").iterdir():
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(sqlmr.SourceError, match="deletion_vector_"):
        con.sql("SELECT count(*) FROM 't'")
    assert con.sql("SELECT count(*) FROM 't' WHERE k = 1").fetchall() == [(698,)]


def test_column_mapping_as_deltalake_writes_it(con, here):
    rows = pa.table({"a b": [1, 2], "k": ["x", None], "s": [{"p": [{"q": 1}]}, None]})
    write_deltalake("t", rows, partition_by=["k"], configuration={"delta.columnMapping.mode": "name"})
    assert agree(con, "t") == 2
    assert con.sql("""SELECT s.p[1].q FROM 't' WHERE "a b" = 1 AND k = 'x'""").fetchall() == [(1,)]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_columns_are_renamed_dropped_and_added_again(mode, con, here):
    def stored(name, kind, number):
        return pa.field(name if mode == "name" else f"other {name}", kind, metadata={"PARQUET:field_id": str(number)})

    def schema(*columns, inner):
        items = {"type": "array", "elementType": struct(*inner), "containsNull": True}
        return struct(*columns, column("items", items, 3, "c3"), column("k", "string", 6, "c6"))

    x, y = column("x", "long", 4, "c4"), column("y", "string", 5, "c5")
    describe("t", schema(column("a", "long", 1, "c1"), column("b", "long", 2, "c2"), inner=[x, y]), mode, ["k"])
    item = pa.struct([stored("c4", pa.int64(), 4), stored("c5", pa.string(), 5)])
    fields = [stored("c1", pa.int64(), 1), stored("c2", pa.int64(), 2), stored("c3", pa.list_(item), 3)]
    rows = pa.table([[1, 2, 3], [10, 20, 30], [[(1, "p"), None], None, []]], pa.schema(fields))
    delete("t", add("t", "a.parquet", rows, {"c6": "v"}), [1])
    assert con.sql("FROM 't'").fetchall() == [(1, 10, [{"x": 1, "y": "p"}, None], "v"), (3, 30, [], "v")]
    inner = [column("x", "string", 5, "c5"), column("y", "long", 8, "c8")]
    describe("t", schema(column("b", "long", 1, "c1"), column("a", "long", 7, "c7"), inner=inner), mode, ["k"])
    assert con.sql("FROM 't'").fetchall() == [(1, None, [{"x": "p", "y": None}, None], "v"), (3, None, [], "v")]
    assert con.sql("SELECT b FROM 't' WHERE b < 2 AND k = 'v'").fetchall() == [(1,)]


def test_the_log_spares_the_files_that_a_filter_rules_out(s3, con):
    start = dt.datetime(2024, 1, 1, 0, 0, 0, 999)
    for n in range(4):
        rows = pa.table({"n": [n], "k": [n % 2], "at": [start + dt.timedelta(n)], "text": ["x" * 99 + str(n)]})
        write_deltalake("s3://data/t", rows, mode="append", partition_by=["k"], storage_options={"allow_http": "true"})
    for condition, expected, files in [
        ("k = 1", [1, 3], 2),
        ("n > 2 OR n = 0", [0, 3], 2),
        ("\"at\" = TIMESTAMP '2024-01-02 00:00:00.000999'", [1], 1),
        (f"text = '{'x' * 99}2'", [2], 4),
        ("k + 1 = 7", [], 0),
    ]:
        s3.reset()
        assert con.sql(f"SELECT n FROM 's3://data/t' WHERE {condition} ORDER BY n").fetchall() == [
            (n,) for n in expected
        ]
        assert len({request.key for request in s3.requests if request.key.endswith(".parquet")}) <= files


def test_deletion_vectors_in_a_store_on_workers(store, here):
    describe("t", struct(column("n", "long")))
    delete("t", add("t", "a.parquet", pa.table({"n": range(100)})), range(0, 100, 2))
    for path in filter(Path.is_file, Path("t").rglob("*")):
        store.put(f"vectors/{path}", path.read_bytes())
    with sqlmr.connect(workers=2) as con:
        con.set("split_rows", 20)
        assert con.sql("SELECT count(*), sum(n) FROM 's3://data/vectors/t'").fetchall() == [(50, 2500)]
