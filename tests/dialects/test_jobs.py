"""Jobs as they are written for Spark and Hive, from the files that they read to the files that they write."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

import sqlmr


@pytest.fixture
def spark(here):
    with sqlmr.connect(scheduler="sync", dialect="spark", database="db") as connection:
        connection.sql("SET split_rows = 2; SET reducers = 3")
        yield connection


@pytest.fixture
def hive(here):
    with sqlmr.connect(scheduler="sync", dialect="hive", database="db") as connection:
        yield connection


def put(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def lines_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name[0] not in "._"]
    return sorted(line for path in files for line in path.read_text(encoding="utf-8").splitlines())


def test_word_count(hive, here):
    put(here / "book.txt", "the cat, the hat", "The end")
    hive.sql(r"""
        CREATE DATABASE IF NOT EXISTS books COMMENT 'texts';
        USE books;
        CREATE TABLE docs (line STRING COMMENT 'one line');
        LOAD DATA LOCAL INPATH 'book.txt' OVERWRITE INTO TABLE docs;
        INSERT OVERWRITE LOCAL DIRECTORY 'counts' ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
        SELECT word, count(1) FROM docs LATERAL VIEW explode(split(lower(line), '\\W+')) w AS word GROUP BY word;
    """)
    assert lines_in(here / "counts") == ["cat\t1", "end\t1", "hat\t1", "the\t3"]


VISITS = """
    CREATE EXTERNAL TABLE IF NOT EXISTS visits (
        visitor STRING, seconds INT, pages ARRAY<STRING>, counts MAP<STRING, INT>, place STRUCT<city: STRING, zip: INT>
    ) PARTITIONED BY (dt STRING, hr INT) STORED AS TEXTFILE LOCATION 'visits' TBLPROPERTIES ('owner' = 'web');
    MSCK REPAIR TABLE visits;
"""
ANN = '"ann\x0130\x01/\x02/cart\x01a\x031\x02b\x03\\N\x01Oslo\x0215'


def test_text_files_with_nested_values_are_read_and_written(hive, here):
    put(here / "visits/dt=2024-01-31/hr=09/000000_0", ANN, "bob\x01many\x01\x01\\N")
    hive.sql(VISITS)
    assert hive.sql("SELECT * FROM visits ORDER BY visitor").fetchall() == [
        ('"ann', 30, ["/", "/cart"], {"a": 1, "b": None}, {"city": "Oslo", "zip": 15}, "2024-01-31", 9),
        ("bob", None, [], None, None, "2024-01-31", 9),
    ]
    hive.sql("INSERT OVERWRITE DIRECTORY 'copy' SELECT visitor, seconds, pages, counts, place FROM visits")
    assert lines_in(here / "copy") == [ANN, "bob\x01\\N\x01\x01\\N\x01\\N"]
    with pytest.raises(sqlmr.DataError, match="line end"):
        hive.sql(r"INSERT OVERWRITE DIRECTORY 'copy' SELECT 'a\nb'")
    hive.sql("ANALYZE TABLE visits COMPUTE STATISTICS; DROP TABLE visits PURGE")
    assert len(lines_in(here / "visits")) == 2


@pytest.mark.parametrize("storage", ["STORED AS PARQUET LOCATION 'sums'", "LOCATION 'sums'", "STORED AS ORC"])
def test_each_kind_of_overwrite_replaces_only_its_partitions(hive, storage):
    def after(statement):
        hive.sql(statement)
        return hive.sql("SELECT concat(dt, hr, ':', n) FROM sums ORDER BY 1").to_polars().to_series().to_list()

    assert after(f"CREATE TABLE sums (n INT) PARTITIONED BY (dt STRING, hr INT) {storage}") == []
    assert after("INSERT INTO sums PARTITION (dt, hr) VALUES (1, 'a/', 1), (2, 'a/', 2), (3, 'b', 1)") == [
        "a/1:1",
        "a/2:2",
        "b1:3",
    ]
    assert after("INSERT OVERWRITE TABLE sums PARTITION (dt = 'a/', hr = 1) SELECT 4") == ["a/1:4", "a/2:2", "b1:3"]
    assert after("INSERT OVERWRITE TABLE sums PARTITION (dt = 'a/', hr) SELECT 5, 2") == ["a/1:4", "a/2:5", "b1:3"]
    assert after("INSERT OVERWRITE TABLE sums PARTITION (dt, hr) SELECT n + 3, dt, hr FROM sums WHERE dt = 'b'") == [
        "a/1:4",
        "a/2:5",
        "b1:6",
    ]
    assert after("INSERT INTO TABLE sums PARTITION (dt = 'b', hr = 1) VALUES (7)") == ["a/1:4", "a/2:5", "b1:6", "b1:7"]
    assert after("INSERT OVERWRITE TABLE sums PARTITION (dt = 'b', hr = 1) SELECT 1 WHERE false") == ["a/1:4", "a/2:5"]


def test_a_daily_load_with_variables_and_several_inserts(hive, here):
    put(here / "in/2024-01-31.tsv", "id\tamount\tat", "1\t10.50\t2024-01-31 09:00:00", "2\tn/a\t2024-01-31 23:30:00")
    script = r"""
        SET hive.exec.dynamic.partition.mode=nonstrict;
        SET mapreduce.job.reduces=2;
        CREATE TABLE IF NOT EXISTS raw (id BIGINT, amount DECIMAL(10, 2), at TIMESTAMP) PARTITIONED BY (dt STRING)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' TBLPROPERTIES ('skip.header.line.count' = '1');
        CREATE TABLE IF NOT EXISTS good (id BIGINT, amount DECIMAL(10, 2))
        CLUSTERED BY (id) INTO 8 BUCKETS STORED AS ORC;
        CREATE TABLE IF NOT EXISTS bad (id BIGINT, hour_in_tokyo INT) STORED AS PARQUET;
        LOAD DATA INPATH 'in/${hivevar:day}.tsv' OVERWRITE INTO TABLE raw PARTITION (dt = '${day}');
        FROM (SELECT * FROM raw WHERE dt = '${day}') r
        INSERT OVERWRITE TABLE good SELECT id, amount WHERE amount IS NOT NULL
        INSERT OVERWRITE TABLE bad SELECT id, hour(from_utc_timestamp(at, 'Asia/Tokyo')) WHERE amount IS NULL;
    """
    for _ in range(2):
        hive.sql(script, {"day": "2024-01-31"})
    assert hive.sql("SELECT * FROM good, bad").fetchall() == [(1, Decimal("10.50"), 2, 8)]
    hive.sql("ALTER TABLE raw DROP IF EXISTS PARTITION (dt = '2024-01-31')")
    assert hive.sql("SELECT count(*) FROM raw").fetchall() == [(0,)]


def test_sessions_from_json_events(spark, here):
    events = [("u1", "10:00", "a"), ("u1", "10:20", "b"), ("u1", "12:00", "c"), ("u2", "10:05", "a")]
    records = [{"user": user, "ts": f"2024-01-31T{at}:00Z", "props": {"page": page}} for user, at, page in events]
    put(here / "events/part-0.json", *map(json.dumps, records))
    spark.sql("""
        SET spark.sql.shuffle.partitions=4;
        CREATE OR REPLACE TEMPORARY VIEW events (user STRING, ts TIMESTAMP, props MAP<STRING, STRING>)
        USING json OPTIONS (path 'events');
        CACHE LAZY TABLE marked SELECT *,
            CAST(coalesce(unix_timestamp(ts) - unix_timestamp(lag(ts) OVER w) > 1800, true) AS INT) AS starts
        FROM events WINDOW w AS (PARTITION BY user ORDER BY ts);
        CREATE TABLE sessions USING parquet PARTITIONED BY (day) LOCATION 'sessions' AS
        SELECT /*+ REPARTITION(2) */ date_format(min(ts), 'yyyyMMdd') AS day, user, number,
            concat_ws('>', transform(array_sort(collect_list(struct(ts, props['page'] AS page))), e -> e.page)) AS path
        FROM (SELECT *, sum(starts) OVER (PARTITION BY user ORDER BY ts) AS number FROM marked)
        GROUP BY user, number DISTRIBUTE BY user;
    """)
    wanted = [("u1", 1, "a>b"), ("u1", 2, "c"), ("u2", 1, "a")]
    assert sorted(tuple(row.values()) for row in pq.read_table(here / "sessions/day=20240131").to_pylist()) == wanted
    assert spark.sql("SELECT user, number, path FROM parquet.`sessions` ORDER BY ALL").fetchall() == wanted
    with sqlmr.connect(scheduler="sync", database="db") as ours:
        assert ours.sql("SELECT count(*) FROM sessions").fetchall() == [(3,)]


def test_a_report_from_access_logs(spark, here):
    line = '10.0.0.{} - - [31/Jan/2024:{}:00:00 -0700] "GET /search?q={} HTTP/1.1" {}'.format
    put(
        here / "logs/access.log",
        line(1, 10, "red+hat", 200),
        line(2, 20, "red+hat", 500),
        line(1, 21, "a%2Cb", 200),
        "junk",
    )
    spark.sql(r"""
        CREATE TEMPORARY VIEW logs USING text OPTIONS (path 'logs');
        INSERT OVERWRITE DIRECTORY 'report' USING csv OPTIONS (header 'true', dateFormat 'dd.MM.yyyy')
        WITH hits AS (
            SELECT to_date(to_timestamp(regexp_extract(value, '\\[(.*?)\\]', 1), 'dd/MMM/yyyy:HH:mm:ss Z')) AS day,
                url_decode(parse_url(concat('http://h', split(value, ' ')[6]), 'QUERY', 'q')) AS term,
                int(element_at(split(value, ' '), -1)) AS status
            FROM logs WHERE value RLIKE '^\\d+(\\.\\d+){3} '
        )
        SELECT max(day) AS last_day, nvl(term, 'all') AS term, round(100 * count_if(status < 400) / count(*), 1) AS ok
        FROM hits GROUP BY term WITH ROLLUP;
    """)
    rows = [line for line in lines_in(here / "report") if line != "last_day,term,ok"]
    assert rows == ['01.02.2024,"a,b",100.0', "01.02.2024,all,66.7", "01.02.2024,red hat,50.0"]


def test_a_dimension_is_merged_from_a_csv_feed(spark, here):
    put(
        here / "feed.csv",
        "city;id;seen;op",
        "Oslo;1;05/01/2024;U",
        "Rome;1;09/01/2024;U",
        "-;2;09/01/2024;D",
        "Bern;3;bad;U",
    )
    spark.sql("""
        CREATE TABLE default.customers (id INT NOT NULL, city STRING, seen DATE) USING delta;
        INSERT INTO customers VALUES (1, 'Lima', DATE '2023-01-01'), (2, 'Kyiv', NULL);
        CREATE TEMPORARY VIEW feed (city STRING, id INT, seen DATE, op STRING)
        USING csv OPTIONS (path 'feed.csv', header true, sep ';', nullValue '-', dateFormat 'dd/MM/yyyy');
        MERGE INTO customers c
        USING (SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY seen DESC) AS n FROM feed)
               WHERE n = 1) f
        ON c.id = f.id
        WHEN MATCHED AND f.op = 'D' THEN DELETE
        WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED THEN INSERT *;
        ALTER TABLE customers ADD COLUMNS (tags ARRAY<STRING>);
        ALTER TABLE customers CHANGE COLUMN city town STRING;
    """)
    found = spark.sql("SELECT id, town, seen, tags FROM customers ORDER BY id").fetchall()
    assert found == [(1, "Rome", dt.date(2024, 1, 9), None), (3, "Bern", None, None)]
    assert spark.sql("SELECT count(*) FROM customers VERSION AS OF 1 WHERE city = 'Kyiv'").fetchall() == [(1,)]


def test_spark_overwrites_all_partitions_unless_it_is_told_otherwise(spark):
    spark.sql("CREATE TABLE t (n INT, p INT) USING parquet PARTITIONED BY (p); INSERT INTO t VALUES (1, 1), (2, 2)")
    spark.sql("SET spark.sql.sources.partitionOverwriteMode=dynamic; INSERT OVERWRITE t VALUES (3, 2)")
    assert spark.sql("SELECT n FROM t ORDER BY n").fetchall() == [(1,), (3,)]
    spark.sql("RESET partition_overwrite_mode; INSERT OVERWRITE t PARTITION (p) VALUES (4, 2)")
    assert spark.sql("SELECT n FROM t").fetchall() == [(4,)]
