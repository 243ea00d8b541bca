"""Iceberg tables that PyIceberg wrote. It writes no files of deletes, so those are built from the specification."""

import datetime as dt
import json
import shutil
import sys
import uuid
import zlib
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import types as ice
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyiceberg.transforms import BucketTransform, DayTransform, IdentityTransform, TruncateTransform
from pyiceberg.typedef import Record
from pyroaring import BitMap64

import sqlmr
from sqlmr.runtime.sources import snapshots


@pytest.fixture
def catalog(here):
    with SqlCatalog("test", uri=f"sqlite:///{here}/catalog.db", warehouse=f"file://{here}") as made:
        made.create_namespace("db")
        yield made


def created(catalog, rows, *keys, **options):
    table = catalog.create_table("db.t", rows.schema, **options)
    with table.update_spec() as spec:
        for key in keys:
            spec.add_field(*key)
    table.append(rows)
    return table


def agree(con, table, options="", **scan):
    expected = table.scan(**scan).to_arrow().to_pylist()
    found = con.sql(f"FROM iceberg_scan('{table.location()}'{options})").to_arrow().to_pylist()
    assert sorted(found, key=lambda row: row["n"]) == sorted(expected, key=lambda row: row["n"])
    return len(found)


def numbers(con, condition="true"):
    return [n for (n,) in con.sql(f"SELECT n FROM 'db/t' WHERE {condition} ORDER BY n").fetchall()]


def test_types(catalog, con):
    moment = dt.datetime(2024, 2, 29, 1, 2, 3, 4)
    values = {
        "n": pa.array([1, 2], pa.int32()),
        "flag": [True, None],
        "single": pa.array([0.5, None], pa.float32()),
        "price": pa.array([Decimal("1.25"), None], pa.decimal128(9, 2)),
        "day": [moment.date(), None],
        "time": [moment.time(), None],
        "clock": [moment, None],
        "moment": pa.array([moment, None], pa.timestamp("us", "UTC")),
        "id": pa.array([uuid.UUID(int=5).bytes, None], pa.uuid()),
        "fixed": pa.array([b"ab", None], pa.binary(2)),
        "nested": [{"items": [1, None], "text": "é"}, None],
        "pairs": pa.array([[(1, {"x": 2})], None], pa.map_(pa.int64(), pa.struct([("x", pa.int64())]))),
    }
    table = catalog.create_table("db.t", pa.table(values).schema)
    assert agree(con, table) == 0
    table.append(pa.table(values))
    assert agree(con, table) == 2


def test_columns_are_renamed_widened_dropped_and_added_again(catalog, con):
    point = pa.struct([("x", pa.int32()), ("y", pa.string())])
    rows = {"n": pa.array([1], pa.int32()), "a": ["old a"], "b": ["old b"], "s": pa.array([(1, "p")], point)}
    rows |= {
        "items": pa.array([[(2, "q")]], pa.list_(point)),
        "m": pa.array([[("k", (3, "r"))]], pa.map_("string", point)),
    }
    table = created(catalog, pa.table(rows))
    first = table.current_snapshot().snapshot_id
    with table.update_schema() as schema:
        schema.delete_column("b").update_column("n", ice.LongType()).update_column(("s", "x"), ice.LongType())
        schema.delete_column(("items", "element", "x")).move_first(("m", "value", "y"))
    with table.update_schema() as schema:
        schema.rename_column("a", "b").rename_column(("s", "y"), "z").add_column(("items", "x"), ice.IntegerType())
    with table.update_schema() as schema:
        schema.add_column("a", ice.StringType()).add_column(("s", "y"), ice.StringType())
    table.append(pa.Table.from_pylist([{"n": 2**40, "a": "new a", "b": "new b"}], table.schema().as_arrow()))
    assert con.sql("FROM 'db/t' WHERE b = 'old a'").fetchall() == [
        (1, "old a", {"x": 1, "z": "p", "y": None}, [{"y": "q", "x": None}], {"k": {"y": "r", "x": 3}}, None)
    ]
    assert [agree(con, table), agree(con, table, f", snapshot_from_id = {first}", snapshot_id=first)] == [2, 1]


def test_hidden_partitions_and_bounds_spare_files(catalog, con):
    start = dt.datetime(2024, 1, 1)
    columns = {"n": range(48), "at": [start + dt.timedelta(hours=2 * n) for n in range(48)]}
    columns |= {
        "text": [None, *[f"{'ab'[n % 2]}{n}" for n in range(1, 48)]],
        "price": [Decimal(n) / 4 for n in range(48)],
    }
    keys = ("at", DayTransform()), ("n", BucketTransform(2)), ("text", TruncateTransform(1))
    table = created(catalog, pa.table(columns), *keys)
    total = len(table.scan().plan_files())
    for condition, expected, most in [
        ("n = 17", [17], 2),
        ("n IN (3, 40, NULL)", [3, 40], 4),
        ("\"at\" >= '2024-01-04 20:00'", [46, 47], 4),
        ("\"at\" < DATE '2024-01-02' AND text LIKE 'b1%'", [1, 11], 2),
        ("text IS NULL OR n = 47", [0, 47], 3),
        ("price = 2.5", [10], 4),
        ("price < 0.251", [0, 1], total),
        ("n > 1e30 OR n % 47 = 1", [1], total),
        ("n = -1", [], 0),
    ]:
        assert numbers(con, condition) == expected, condition
        plan = con.sql(f"EXPLAIN SELECT n FROM 'db/t' WHERE {condition}").fetchall()[0][0]
        assert most == total or any(f"opened {count} of {total} files" in plan for count in range(most + 1)), plan


def test_overwrites_and_time_travel(catalog, con):
    table = created(catalog, pa.table({"n": range(5)}))
    first = table.current_snapshot()
    table.delete("n < 2")
    table.overwrite(pa.table({"n": [9]}), "n = 4")
    assert (agree(con, table), numbers(con)) == (3, [2, 3, 9])
    moment = dt.datetime.fromtimestamp(first.timestamp_ms / 1000, dt.UTC)
    assert agree(con, table, f", snapshot_from_timestamp = '{moment}'", snapshot_id=first.snapshot_id) == 5
    assert agree(con, table, ", version = '1'", snapshot_id=first.snapshot_id) == 5
    con.register("t", table.metadata_location, format="iceberg")
    assert con.sql("FROM t").row_count == 3
    for options in ("snapshot_from_id = 1", "snapshot_from_timestamp = TIMESTAMP '2000-01-01'", "version = 77"):
        with pytest.raises(sqlmr.SourceError, match=r"has no (snapshot|version)"):
            con.sql(f"FROM iceberg_scan('db/t', {options})")


def commit_file(table, path, content, rows, partition=(), **more):
    facts = {"file_path": str(path), "file_format": FileFormat(path.suffix[1:].upper()), "record_count": rows, **more}
    file = DataFile.from_args(
        content=content, partition=Record(*partition), file_size_in_bytes=path.stat().st_size, **facts
    )
    file.spec_id = table.spec().spec_id
    with pytest.MonkeyPatch.context() as patch, table.transaction() as change:
        if content != DataFileContent.DATA:
            patch.setattr(ManifestWriterV2, "content", lambda writer: ManifestContent.DELETES)
        with change.update_snapshot().fast_append() as append:
            append.append_data_file(file)


def new_path(suffix):
    return Path(f"db/t/data/{uuid.uuid4()}.{suffix}").resolve()


def with_ids(rows, *numbers):
    fields = [field.with_metadata({"PARQUET:field_id": str(n)}) for field, n in zip(rows.schema, numbers, strict=True)]
    return rows.cast(pa.schema(fields))


def test_deletes_by_position(catalog, con):
    table = created(catalog, pa.table({"n": range(100)}), properties={"write.parquet.row-group-limit": "10"})
    table.append(pa.table({"n": range(100, 200)}))
    second, first = (task.file.file_path for task in table.scan().plan_files())
    for paths, positions in ([first, first, second], [0, 50, 99]), ([first] * 11, range(50, 61)):
        rows = with_ids(pa.table({"file_path": paths, "pos": positions}), 2147483546, 2147483545)
        pq.write_table(rows, path := new_path("parquet"))
        commit_file(table, path, DataFileContent.POSITION_DELETES, len(paths))
    con.set("split_rows", 33)
    assert agree(con, table) == 187
    assert numbers(con, "n BETWEEN 48 AND 62") == [48, 49, 61, 62]


def test_deletion_vectors_in_a_puffin_file(catalog, con):
    table = created(catalog, pa.table({"n": range(10)}))
    [task] = table.scan().plan_files()
    vector = bytes.fromhex("d1d33964") + BitMap64([1, 8]).serialize()
    blob = len(vector).to_bytes(4) + vector + zlib.crc32(vector).to_bytes(4)
    place = {"offset": 4, "length": len(blob), "properties": {"referenced-data-file": task.file.file_path}}
    about = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1, **place}
    footer = json.dumps({"blobs": [about]}).encode()
    path = new_path("puffin")
    path.write_bytes(b"PFA1" + blob + b"PFA1" + footer + len(footer).to_bytes(4, "little") + bytes(4) + b"PFA1")
    commit_file(table, path, DataFileContent.POSITION_DELETES, 2)
    assert (agree(con, table), numbers(con, "n < 3")) == (8, [0, 2])


@pytest.mark.parametrize("on_workers", [False, True])
def test_deletes_by_value_apply_to_older_files_of_their_partition(on_workers, catalog, con, monkeypatch):
    monkeypatch.setattr(snapshots, "_MOST_SEARCHED_HERE", 0 if on_workers else 100)
    table = created(
        catalog,
        pa.table({"n": range(6), "k": [0, 1] * 3, "s": ["a", "a", None, None, "b", "b"]}),
        ("k", IdentityTransform()),
    )
    pq.write_table(with_ids(pa.table({"s": ["a", None]}), 3), path := new_path("parquet"))
    commit_file(table, path, DataFileContent.EQUALITY_DELETES, 2, [0], equality_ids=[3])
    table.append(pa.table({"n": [6], "k": [0], "s": ["a"]}))
    assert numbers(con) == [1, 3, 4, 5, 6]
    table.update_spec().remove_field("k").commit()
    pq.write_table(with_ids(pa.table({"s": ["b", "b"], "n": [5, 1]}), 3, 1), path := new_path("parquet"))
    commit_file(table, path, DataFileContent.EQUALITY_DELETES, 2, equality_ids=[1, 3])
    table.update_schema().delete_column("s").commit()
    assert (numbers(con), numbers(con, "k = 1")) == ([1, 3, 4, 6], [1, 3])


def test_files_from_elsewhere(catalog, con):
    """One has no ids and lacks its partition's column, and one is in Avro."""
    table = created(catalog, pa.table({"n": [1], "k": [dt.date(2024, 1, 1)]}), ("k", IdentityTransform()))
    pq.write_table(pa.table({"n": [2]}), path := new_path("parquet"))
    commit_file(table, path, DataFileContent.DATA, 1, [2])
    with pytest.raises(sqlmr.SourceError, match="no field ids"):
        numbers(con)
    mapping = {"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()}
    table.transaction().set_properties(mapping).commit_transaction()
    with new_path("avro").open("wb") as stream:
        fields = [{"name": "other", "type": "int", "field-id": 1}]
        fastavro.writer(stream, {"type": "record", "name": "r", "fields": fields}, [{"other": 3}])
    commit_file(table, Path(stream.name), DataFileContent.DATA, 1, [3])
    table.update_schema().rename_column("n", "m").commit()
    days = [dt.date(2024, 1, 1), dt.date(1970, 1, 3), dt.date(1970, 1, 4)]
    assert con.sql("SELECT m, k FROM 'db/t'").fetchall() == list(enumerate(days, 1))


def test_which_metadata_file_counts(catalog, con):
    table = created(catalog, pa.table({"n": [1]}))
    table.append(pa.table({"n": [2]}))
    shutil.copy(table.metadata_location.removeprefix("file://"), f"db/t/metadata/00002-{uuid.uuid4()}.metadata.json")
    with pytest.raises(sqlmr.SourceError, match="two files for version 2"):
        numbers(con)
    Path("db/t/metadata/version-hint.text").write_text("1\n")
    assert numbers(con) == [1]
    Path("db/t/metadata/v1.metadata.json").write_text("{")
    for source, message in ("db/t/metadata/v1.metadata.json", "Cannot use the Iceberg table"), ("db", "no Iceberg"):
        with pytest.raises(sqlmr.SourceError, match=message):
            con.sql(f"FROM iceberg_scan('{source}')")


def test_a_table_that_was_moved_to_a_store(catalog, s3, store, con):
    created(catalog, pa.table({"n": range(4)}), ("n", IdentityTransform()))
    for path in filter(Path.is_file, Path("db/t").rglob("*")):
        store.put(str(path), path.read_bytes())
    with pytest.raises(sqlmr.SourceError, match=r"names the local file.*allow_moved_paths"):
        con.sql("FROM 's3://data/db/t'")
    assert con.sql("FROM iceberg_scan('s3://data/db/t', allow_moved_paths = true) WHERE n = 2").fetchall() == [(2,)]
    assert {request.key.split("/")[3] for request in s3.requests if request.key.endswith(".parquet")} == {"n=2"}


def test_a_missing_extra_is_named(catalog, con, monkeypatch):
    created(catalog, pa.table({"n": [1]}))
    monkeypatch.delitem(sys.modules, "sqlmr.runtime.sources.iceberg.snapshot", raising=False)
    monkeypatch.setitem(sys.modules, "pyiceberg.io", None)
    with pytest.raises(sqlmr.UnsupportedError, match=r"pip install 'sqlmr\[iceberg\]'"):
        numbers(con)
