"""The cost model: what it counts, that it chooses, and its calibration. No test here depends on a clock."""

import json
import random

import pytest

import sqlmr
from sqlmr.calibration.fitting import fitted_rates
from sqlmr.calibration.timing import Timing, counted_work
from sqlmr.calibration.workload import make_tables, prepare, probes
from sqlmr.cli import main
from sqlmr.compiler.costs.rates import Rates, default_rates
from sqlmr.compiler.costs.units import FITTED, Unit

TABLES = """
CREATE TABLE big (k INTEGER STATISTICS (distinct_values = 1e7), g INTEGER STATISTICS (distinct_values = 1e6), x DOUBLE,
    s VARCHAR STATISTICS (width = 80)) WITH (rows = 1e9);
CREATE TABLE small (k INTEGER STATISTICS (distinct_values = 1e6), y DOUBLE) WITH (rows = 1e6);
"""
NEED_MANY_ROWS = {
    Unit.JOIN_MISS,
    Unit.FAR_PAIR_BYTE,
    Unit.GROUP_MISS,
    Unit.BLOOM_ROW,
    Unit.KEY_FILTER_ROW,
    Unit.TYPED_BYTE,
}


def explained(sql, **options):
    with sqlmr.connect(**{"memory_limit": "8GB", "workers": 4} | options) as con:
        return con.explain(TABLES + sql).to_dict()


def operators(plan):
    return [operator["operator"] for stage in plan["stages"] for operator in stage["operators"]]


@pytest.fixture
def calibration(tmp_path, monkeypatch):
    monkeypatch.setenv("SQLMR_CALIBRATION", str(path := tmp_path / "config" / "calibration.json"))
    return path


def calibrate(path, nanoseconds):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"nanoseconds": nanoseconds}))


def test_every_unit_has_a_default_rate():
    assert set(default_rates().seconds) == set(FITTED)


def test_the_parts_add_up():
    plan = explained("SELECT g, sum(x * y) FROM big JOIN small USING (k) GROUP BY g")
    assert sum(plan["work"].values()) == pytest.approx(plan["seconds"])
    stages = [stage["seconds"] for stage in plan["stages"]]
    assert max(stages) < plan["seconds"] < sum(stages) + 0.1
    assert {"scan", "expression", "join", "aggregate", "shuffle", "network", "overhead"} <= {
        unit.partition(".")[0] for unit in plan["work"]
    }


def test_a_regular_expression_is_no_addition():
    adding, matching = (explained(f"SELECT max({v}) FROM big") for v in ("strlen(s) + 1", "regexp_extract(s, 'a(b+)')"))
    assert matching["seconds"] > 3 * adding["seconds"] and matching["io_pages"] == adding["io_pages"]
    assert next(iter(matching["work"])) == "expression.regex_extract_byte"


def test_the_hardware_counts():
    sql = "SELECT k, sum(x) FROM big GROUP BY k"
    seconds = explained(sql)["seconds"]
    assert explained(f"SET workers = 40; {sql}")["seconds"] < seconds / 3
    assert explained(f"SET network_bandwidth = '1MB/s'; {sql}")["seconds"] > 3 * seconds
    assert explained(f"SET shuffle = 'disk'; SET disk_bandwidth = '1MB/s'; {sql}")["seconds"] > 3 * seconds


def test_a_limit_stops_a_scan_unless_it_is_sorted():
    assert explained("FROM small LIMIT 5")["work"]["scan.number"] < explained("FROM small")["work"]["scan.number"] / 2
    assert explained("FROM big ORDER BY x LIMIT 5")["seconds"] > 20 * explained("FROM big LIMIT 5")["seconds"]


def test_a_scan_counts_the_compressed_bytes_of_what_it_reads(con, here):
    rows = "SELECT i, repeat('text', 20) || i AS s FROM range(200000) t(i)"
    for codec in ("zstd", "uncompressed"):
        con.sql(f"COPY ({rows}) TO '{codec}.parquet' (COMPRESSION {codec}, ROW_GROUP_SIZE 20000)")

    def read(sql):
        return con.explain(sql).to_dict()["work"]["scan.file_byte"]

    whole = read("FROM 'uncompressed.parquet'")
    assert read("FROM 'zstd.parquet'") < whole / 5 and read("SELECT i FROM 'uncompressed.parquet'") < whole / 5
    assert read("FROM 'uncompressed.parquet' WHERE i < 10") == pytest.approx(whole / 10, rel=0.1)


def test_only_the_first_query_on_a_text_file_types_it(con, here, all_files_are_large):
    con.sql("COPY (FROM range(100000)) TO 'numbers.csv'")
    assert "scan.typed_byte" in con.explain("FROM 'numbers.csv'").to_dict()["work"]
    con.sql("SELECT sum(range) FROM 'numbers.csv'")
    assert "scan.typed_byte" not in con.explain("FROM 'numbers.csv'").to_dict()["work"]


@pytest.mark.parametrize(
    ("sql", "dear", "chosen"),
    [
        (
            "SELECT sum(x * y) FROM big JOIN small USING (k)",
            "join.build_row",
            lambda plan: "hash" not in [shuffle["partitioning"] for shuffle in plan["shuffles"]],
        ),
        ("SELECT g, sum(x) FROM big GROUP BY g", "aggregate.row", lambda plan: len(plan["stages"][0]["operators"]) > 1),
        (
            "SELECT max(x) FROM big WHERE g = 1 UNION ALL SELECT min(x) FROM big WHERE g = 2",
            "shuffle.kept_byte",
            lambda plan: operators(plan).count("scan") == 1,
        ),
    ],
    ids=["broadcast", "combiner", "sharing"],
)
def test_the_rates_choose(sql, dear, chosen, calibration):
    assert chosen(explained(sql))
    calibrate(calibration, {dear: 1e9})
    assert not chosen(explained(sql))


def test_the_rates_choose_an_index(calibration):
    def takes_index():
        with sqlmr.connect(scheduler="sync") as con:
            con.sql("CREATE TABLE t AS SELECT i * 7919 % 50000 AS k FROM range(50000) t(i); CREATE INDEX by_k ON t (k)")
            return "through the index" in str(con.explain("FROM t WHERE k = 5"))

    assert takes_index()
    calibrate(calibration, {"scan.chunk": 1e9})
    assert not takes_index()


def test_the_workload_shows_every_unit_and_the_fit_finds_its_rate(tmp_path):
    with sqlmr.connect(scheduler="sync") as con:
        make_tables(con, tmp_path, 10_000)
    counted = set()
    with sqlmr.connect(workers=2) as con:
        prepare(con, tmp_path)
        for probe in probes(tmp_path, 10_000):
            script = "".join(f"SET {name} = '{value}';" for name, value in probe.settings.items()) + probe.sql
            counted |= counted_work(con, script)[0].keys()
    assert counted >= set(FITTED) - NEED_MANY_ROWS - {Unit.STAGE, Unit.TASK}  # those are the embedded cluster's

    chance, default = random.Random(1), default_rates().seconds
    true = Rates({unit: 3 * default[unit] * chance.uniform(0.5, 2) for unit in FITTED})
    mixes = [{unit: chance.random() / default[unit] for unit in chance.sample(FITTED, 3)} for _ in range(1000)]
    timings = [Timing("", 0.1 + true.price(list(mix.items())), mix, 0.1) for mix in mixes]
    assert fitted_rates(timings, default_rates()).seconds == pytest.approx(true.seconds, rel=0.15)


def test_calibrate_keeps_rates_that_later_connections_use(calibration, monkeypatch, capsys):
    monkeypatch.setattr("sqlmr.calibration.running._CLUSTERS", [None])
    monkeypatch.setattr("sqlmr.calibration.timing.probes", lambda *arguments: probes(*arguments)[::25])
    assert main(["calibrate", "--rows", "10000"]) == 0
    assert "timed queries" in capsys.readouterr().out and list(calibration.parent.iterdir()) == [calibration]
    assert json.loads(calibration.read_text())["nanoseconds"].keys() == set(FITTED)
    assert explained("SELECT 1")["profile"]["calibrated"]
    assert main(["calibrate", "--reset"]) == 0 and not explained("SELECT 1")["profile"]["calibrated"]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"nanoseconds": {"scan.file": -1}}', '{"nanoseconds": {"scan.file": "1"}}', "\xff\0"]
)
def test_a_damaged_calibration_is_named(text, calibration):
    calibration.parent.mkdir()
    calibration.write_bytes(text.encode("latin-1"))
    with pytest.raises(sqlmr.SourceError, match=r"calibration\.json: .* `sqlmr calibrate --reset`"):
        explained("SELECT 1")
    assert main(["calibrate", "--reset"]) == 0 and explained("SELECT 1")["seconds"] > 0
