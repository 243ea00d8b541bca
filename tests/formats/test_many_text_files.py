"""Small files are surveyed and parsed together, and a large one's survey is kept between runs. Neither shows."""

import os
import random

import polars as pl
import pytest

import sqlmr
from sqlmr.runtime.sources.files import File
from sqlmr.runtime.sources.options import Options
from sqlmr.runtime.sources.text import cache, opening, parts, survey
from sqlmr.runtime.sources.text.csv import CsvParser

CELLS = [
    ["1", "20", "", "NA", "007", "2.5", '"1,5"', str(2**63)],
    ["x", "é", '""', '"a\n1,b"', " y ", '5" pipe', ""],
    ["2024-01-02", "13/01/2024", "01/02/2024", "", "-"],
]
ODD_LINES = ["", ",,", "1,2", '1,"open', "n,text,day", "Total,1,"]


def write_files(folder, chance, odd):
    for number in range(24):
        choices = [chance.sample(cells, 2) for cells in CELLS]
        lines = [",".join(map(chance.choice, choices)) for _ in range(chance.randrange(6))]
        if odd and chance.random() < 0.3:
            lines.insert(chance.randrange(len(lines) + 1), chance.choice(ODD_LINES))
        end = chance.choice(["\n", "\n", "\r\n", "\r"])
        text = end.join(["n,text,day", *lines]) + chance.choice([end, ""])
        (folder / f"k={number}").mkdir()
        (folder / f"k={number}" / "t.csv").write_bytes(text.encode(chance.choice(["utf-8", "cp1252"])))


@pytest.mark.parametrize("seed", range(4))
def test_files_are_surveyed_together_as_they_are_alone(seed, here):
    def summary(opened):
        if isinstance(opened, Exception):
            return str(opened)
        blocks = [block._replace(standard=False) for block in opened.blocks]
        return blocks, opened.survey.facts, opened.survey.end, opened.survey.is_complete

    write_files(here, random.Random(seed), odd=seed)
    files = [File.at(str(path)) for path in sorted(here.glob("*/t.csv"))]
    alone = [opened for file in files for opened in opening.opened_files([file], "csv", Options())]
    assert list(map(summary, opening.opened_files(files, "csv", Options()))) == list(map(summary, alone))


@pytest.mark.parametrize(
    "reader", ["read_csv('*/t.csv', all_varchar = true, filename = true)", "read_lines('*/t.csv')"]
)
def test_files_are_parsed_together_as_they_are_alone(reader, con, here, monkeypatch):
    write_files(here, random.Random(0), odd=False)
    queries = [f"FROM {reader}", f"SELECT count(*) FROM {reader}", f"SELECT COLUMNS('^(k|path)$') FROM {reader}"]
    together = [con.sql(sql).fetchall() for sql in queries]
    monkeypatch.setattr(parts, "_MOST_TOGETHER", 1)
    assert len(together[0]) > 24
    assert [con.sql(sql).fetchall() for sql in queries] == together


def test_a_bad_value_among_small_files_is_located(con, here):
    for number in range(9):
        (here / f"{number}.csv").write_text(f"n\n1\n{number * 20}\n")
    with pytest.raises(sqlmr.DataError, match=r"7\.csv: line 3 has '140'"):
        con.sql("FROM read_csv('*.csv', types = ['TINYINT'])")


@pytest.fixture
def surveys(here, monkeypatch):
    """A list that grows whenever a file is surveyed. The cache is new, and takes any file."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: here.parent / "cache")
    monkeypatch.setattr(cache, "SMALLEST_FILE", 0)
    monkeypatch.setattr(cache, "SETTLED_SECONDS", -60)
    calls, survey_range = [], survey.survey_range
    monkeypatch.setattr(survey, "survey_range", lambda *arguments: calls.append(1) or survey_range(*arguments))
    pl.select(n=pl.int_range(30_000)).write_csv("t.csv")
    return calls


def greatest(options=""):
    with sqlmr.connect(scheduler="sync") as con:
        return con.sql(f"SELECT max(n) FROM read_csv('t.csv'{options})").fetchall()[0][0]


def test_a_survey_is_kept_for_the_same_file_and_options(surveys, here):
    assert greatest() == 29_999
    surveys.clear()
    assert (greatest(), surveys) == (29_999, [])
    assert greatest(", all_varchar = true") == "9999"
    assert {entry.stat().st_mode & 0o777 for entry in here.parent.glob("cache/surveys/*")} == {0o600}

    before = os.stat("t.csv")
    (here / "t.csv").write_text((here / "t.csv").read_text().replace("29999", "x9999"))
    os.utime("t.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert greatest() == "x9999"


@pytest.mark.parametrize("trouble", ["damaged", "shared", "recent"])
def test_a_doubtful_survey_is_not_used(trouble, surveys, here, monkeypatch):
    if trouble == "recent":
        monkeypatch.setattr(cache, "SETTLED_SECONDS", 60)
    greatest()
    for entry in here.parent.glob("cache/surveys/*"):
        if trouble == "damaged":
            entry.write_bytes(entry.read_bytes()[:-9])
        else:
            entry.parent.chmod(0o777)
    surveys.clear()
    assert greatest() == 29_999
    assert surveys


def test_a_wide_file_is_parsed_only_a_few_times(con, here, monkeypatch):
    frame = pl.DataFrame({f"c{n}": [f"x{n}", "y", "y"] if n % 2 else [n, 1, 1] for n in range(200)})
    frame.write_csv("t.csv")
    calls, parse = [], CsvParser.parse
    monkeypatch.setattr(CsvParser, "parse", lambda *arguments: calls.append(1) or parse(*arguments))
    assert con.sql("SELECT DISTINCT * FROM 't.csv' ORDER BY c0").fetchall() == frame.head(2).rows()
    assert len(calls) < 30
