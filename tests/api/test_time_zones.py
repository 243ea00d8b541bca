"""The session's time zone outside expressions: in results, files and stored objects. And the zones' rules."""

import datetime as dt
import pickle
import random
import zoneinfo
from importlib import resources

import numpy as np
import pytest

import sqlmr
from sqlmr.runtime.kernels.temporal.zones import WallClock, zone_named

NOON = "TIMESTAMPTZ '2024-07-01 12:00:00+00'"
MICROSECOND = dt.timedelta(microseconds=1)
EPOCH = dt.datetime(1970, 1, 1)


def texts(con, sql):
    return con.sql(sql).to_text().rows()


def test_every_zone_follows_tzdata():
    generator, package = random.Random(0), resources.files("tzdata")
    for name in package.joinpath("zones").read_text().split():
        with package.joinpath("zoneinfo", *name.split("/")).open("rb") as file:
            rules, zone = zoneinfo.ZoneInfo.from_file(file), zone_named(name)
        years = [generator.randint(*span) for span in ((1850, 2040), (2020, 2110), (2100, 9998)) for _ in range(10)]
        times = [dt.datetime(year, 1, 1) + dt.timedelta(hours=generator.randrange(8760)) for year in years]
        micros = np.array([(time - EPOCH) // MICROSECOND for time in times])
        at_instants = [time.replace(tzinfo=dt.UTC).astimezone(rules).utcoffset() for time in times]
        on_clocks = [min(time.replace(tzinfo=rules, fold=fold).utcoffset() for fold in (0, 1)) for time in times]
        assert (zone.offset_at(micros) == [offset // MICROSECOND for offset in at_instants]).all(), name
        wall = WallClock(*np.divmod(micros, 86_400_000_000))
        assert (zone.offset_for(wall) == [offset // MICROSECOND for offset in on_clocks]).all(), name


def test_results_are_in_the_zone_of_their_query(con):
    con.sql("SET TimeZone = 'asia/tokyo'")
    result = con.sql(f"SELECT {NOON} AS t, [{NOON}] AS list")
    con.sql("RESET TimeZone")
    [(instant, [item])] = pickle.loads(pickle.dumps(result.fetchall()))
    assert instant.isoformat() == item.isoformat() == "2024-07-01T21:00:00+09:00"
    assert result.to_text().rows() == [("2024-07-01 21:00:00+09", "['2024-07-01 21:00:00+09']")]
    assert result.to_arrow()["t"].type.tz == result.to_polars()["t"].dtype.time_zone == "Asia/Tokyo"
    assert result.to_pandas()["t"][0].hour == 21
    assert texts(con, f"SELECT {NOON}") == [("2024-07-01 12:00:00+00",)]


def test_an_offset_with_minutes(con):
    con.sql("SET TimeZone = 'UTC+05:30'")
    result = con.sql(f"SELECT {NOON} AS t")
    assert result.fetchall()[0][0].isoformat() == "2024-07-01T17:30:00+05:30"
    assert result.to_arrow()["t"][0].as_py() == dt.datetime(2024, 7, 1, 12, tzinfo=dt.UTC)


def test_workers_get_the_zone_with_the_plan(nothing_inline):
    with sqlmr.connect(workers=1) as con:
        con.sql("SET TimeZone = 'Asia/Tokyo'; SET split_rows = 12")
        sql = f"SELECT day({NOON} + to_hours(n)) AS day, count(*) FROM range(24) t(n) GROUP BY day ORDER BY day"
        assert con.sql(sql).fetchall() == [(1, 3), (2, 21)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_text_files_are_written_in_the_zone(suffix, con, here):
    con.sql(f"SET TimeZone = 'Asia/Tokyo'; COPY (SELECT {NOON} AS t, 'infinity'::DATE AS d) TO 'out.{suffix}'")
    written = (here / f"out.{suffix}").read_text()
    assert "2024-07-01 21:00:00+09" in written
    assert "infinity" in written


def test_views_follow_the_session_and_materialized_views_their_last_refresh(tmp_path):
    with sqlmr.connect(database=tmp_path, scheduler="sync") as con:
        con.sql(f"CREATE TABLE t AS SELECT {NOON} AS instant; CREATE INDEX by_instant ON t (instant)")
        con.sql("CREATE VIEW v AS SELECT hour(instant) AS h FROM t; CACHE TABLE v")
        con.sql("CREATE MATERIALIZED VIEW m AS SELECT hour(instant) AS h, count(*) FROM t GROUP BY h")
        con.sql("SET TimeZone = 'Asia/Tokyo'")
        assert texts(con, "SELECT v.h, m.h FROM v, m") == [("21", "12")]
        assert texts(con, "SELECT count(*) FROM t WHERE instant = '2024-07-01 21:00'") == [("1",)]
        con.sql("INSERT INTO t VALUES ('2024-07-02 21:30')")
        assert con.sql("REFRESH m").fetchall()[0][1] == "full"
        assert con.sql("FROM m").fetchall() == [(21, 2)]


def test_the_newer_types_are_stored_and_copied(tmp_path, here):
    row = ("10:00:00+05:30", "2020-01-01 01:02:03", "infinity")
    with sqlmr.connect(database=tmp_path / "db", scheduler="sync") as con:
        con.sql("CREATE TABLE t (a TIMETZ, b TIMESTAMP_S, c TIMESTAMP_MS)")
        con.sql("INSERT INTO t VALUES (?, ?, ?)", row)
    with sqlmr.connect(database=tmp_path / "db", scheduler="sync") as con:
        con.sql("SET TimeZone = 'Asia/Tokyo'; COPY t TO 't.parquet'")
        assert con.sql("FROM t").types == ["TIME WITH TIME ZONE", "TIMESTAMP_S", "TIMESTAMP_MS"]
        assert texts(con, "FROM t WHERE a < '05:00:00+00'") == texts(con, "FROM 't.parquet'") == [row]


def test_formats_from_a_column(con):
    sql = "SELECT strftime(DATE '2024-03-05', f), strptime('2024', f)::DATE FROM (VALUES ('%Y'), ('%y%j'), (NULL)) v(f)"
    assert texts(con, sql) == [("2024", "2024-01-01"), ("24065", "2020-01-24"), (None, None)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SET Calendar = 'japanese'", "calendar 'japanese' is not supported"),
        ("SELECT '2020-01-02 03:04:05 PM'::TIMESTAMP", "Cannot convert"),
        ("SELECT strptime('+01', f) FROM (VALUES ('%z'), (NULL)) v(f)", "must be a constant"),
        ("SELECT strftime(now(), '%Q')", "unknown conversion %Q"),
    ],
)
def test_what_is_refused(sql, message, con):
    with pytest.raises(sqlmr.Error, match=message):
        con.sql(sql)


def test_text_without_an_offset_is_read_in_the_zone(con, here):
    (here / "in.csv").write_text("t\n2024-07-01 21:00:00\n2024-07-01 12:00:00Z\n")
    (here / "in.jsonl").write_text('{"t": "2024-07-01 21:00:00"}\n{"t": "2024-07-01 14:00 Europe/Paris"}\n')
    con.register("detected", "in.csv")
    con.sql("SET TimeZone = 'Asia/Tokyo'; CREATE TABLE copied (t TIMESTAMPTZ); COPY copied FROM 'in.csv'")
    for table in ("detected", "copied", "read_json('in.jsonl', columns = {t: 'TIMESTAMPTZ'})"):
        assert con.sql(f"SELECT count(*) FROM {table} WHERE t = {NOON}").fetchall() == [(2,)], table
    con.sql("RESET TimeZone")
    assert con.sql(f"SELECT count(*) FROM detected WHERE t = {NOON}").fetchall() == [(1,)]
