"""Encodings, packed text, binary files and damaged ones: the rows that a file holds, or a clear error."""

import bz2
import contextlib
import csv
import gzip
import io
import json
import lzma
import pickle
import random
import sqlite3
import struct
import tarfile
import zipfile

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pytest

import sqlmr
from sqlmr.runtime.sources.text.csv import CsvParser

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "zst": lambda data: pa.compress(data, "zstd", asbytes=True)}
CLEAR = (sqlmr.SourceError, sqlmr.DataError)


def table_of(words):
    return "id,town,day\n" + "".join(f"{n},{word},2024-01-02\n" for n, word in enumerate(words.split()))


@pytest.mark.parametrize("words", ["é", "José", "Zoë Müller", "£5 3€", "São Gonçalo", "20°C µg/m³", "Tromsø Århus"])
def test_short_western_text(words, con, here):
    (here / "t.csv").write_bytes(table_of(words).encode("cp1252"))
    assert con.sql("SELECT town FROM 't.csv'").fetchall() == [(word,) for word in words.split()]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Москва", "cp1251"),
        ("x " * 20_000 + "Самара", "cp1251"),
        ("Москва Казань", "koi8-r"),
        ("Αθήνα Πάτρα", "cp1253"),
        ("חיפה ירושלים", "cp1255"),
        ("القاهرة", "cp1256"),
        ("東京 大阪", "shift_jis"),
        ("北京 上海", "gbk"),
        ("台北 高雄", "big5"),
        ("서울 부산", "cp949"),
        ("Łódź Gdańsk Wrocław", "cp1250"),
    ],
    ids=lambda value: value[-9:],
)
def test_another_encoding_must_be_named(words, encoding, con, here):
    (here / "t.csv").write_bytes(table_of(words).encode(encoding))
    (here / "t.json").write_bytes(json.dumps([{"town": words}], ensure_ascii=False).encode(encoding))
    for reader in "read_csv('t.csv'", "read_lines('t.csv'", "read_json('t.json'":
        with pytest.raises(sqlmr.SourceError, match="name its encoding"):
            con.sql(f"FROM {reader})")
        assert words.split()[-1] in str(con.sql(f"FROM {reader}, encoding = '{encoding}')").tail(1).fetchall())


@pytest.mark.parametrize(
    "text", ["a,b\n1,x\0y\n", "1\1é\1b\n", "\x1b[0mhi\x1b[1m\n", "ORC,PAR1\n", "BZh9\n", "PK,BM\n"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_odd_text_is_not_binary(text, encoding, con, here):
    (here / "t.txt").write_bytes(text.encode(encoding))
    assert con.sql("SELECT line FROM read_lines('t.txt')").fetchall() == [(line,) for line in text.splitlines()]


def test_a_binary_file_is_never_text(con, here):
    text = table_of("a b c").encode()
    (here / "t.csv").write_bytes(text)
    pyarrow.orc.write_table(pa.table({"a": [1, 2]}), "b.orc")
    pl.DataFrame({"a": [1]}).write_avro("b.avro")
    with zipfile.ZipFile("b.csv.zip", "w") as archive, tarfile.open("b.tar.gz", "w:gz") as tar:
        archive.write("t.csv")
        tar.add("t.csv")
    with contextlib.closing(sqlite3.connect("b.db")) as database:
        database.execute("CREATE TABLE t (a)")
    chance = random.Random(1)
    others = {
        "pkl": pickle.dumps([1, "a"]),
        "xz": lzma.compress(text),
        "png": b"\x89PNG\r\n\x1a\n",
        "shorts": struct.pack("<200h", *range(200)),
        "doubles": struct.pack("<50d", *[n / 7 for n in range(50)]),
        "zeros": bytes(100),
        **{f"noise{n}": chance.randbytes(200 * n) for n in range(1, 9)},
    }
    for suffix, data in others.items():
        (here / f"b.{suffix}").write_bytes(data)
    for path in here.glob("b.*"):
        by_name = [] if path.suffix in (".orc", ".avro") else ["'{}'"]  # these two have readers of their own
        for reader in *by_name, "read_csv('{}')", "read_json('{}')", "read_lines('{}')":
            with pytest.raises(sqlmr.SourceError, match="binary"):
                con.sql(f"FROM {reader.format(path.name)}")


@pytest.mark.parametrize("suffix", PACKERS)
def test_members_follow_one_another(suffix, con, here, small_blocks):
    texts = [b"a,b\n", b"", *[f"{n},x\n".encode() * 9 for n in range(200)], b""]
    members = [
        bz2.compress(text, n % 9 + 1) if suffix == "bz2" else PACKERS[suffix](text) for n, text in enumerate(texts)
    ]
    skippable = struct.pack("<III", 0x184D2A53, 4, 0) if suffix == "zst" else b""
    (here / "t.csv").write_bytes(skippable + skippable.join(members))
    con.set("split_rows", 700)
    assert con.sql("SELECT count(*), sum(a) FROM 't.csv'").fetchall() == [(1800, 9 * sum(range(200)))]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_truncated_archive_is_an_error(suffix, con, here):
    first, second = PACKERS[suffix](b"a,b\n1,2\n"), PACKERS[suffix](b"3,4\n")
    for size in {*range(1, len(first + second))} - {len(first)}:
        (here / f"{size}.csv.{suffix}").write_bytes((first + second)[:size])
        with pytest.raises(sqlmr.SourceError, match="Cannot read"):
            con.sql(f"FROM '{size}.csv.{suffix}'")


ROWS = [(f"k{n}", f"text {n}, {'é' * (n % 3)}.") for n in range(120)]


def as_csv():
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("key", "text"), *ROWS])
    return text.getvalue().encode()


def as_workbook():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [("key", "text"), *ROWS]:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


def csv_rows(data):
    rows = csv.reader(io.StringIO(data.decode(), newline=""), skipinitialspace=True)
    return [tuple(cell.strip() or None for cell in row) for row in rows if any(row)][1:]


def json_rows(data):
    records = json.loads(data) if data.startswith(b"[") else [json.loads(line) for line in data.splitlines() if line]
    return [(record.get("key"), record.get("text")) for record in records]


RECORDS = [json.dumps({"key": key, "text": text}) for key, text in ROWS]
# Each format's bytes, and the rows that another reader finds in them. A checksum leaves only the rows written.
FORMATS = {
    "csv": (as_csv, csv_rows),
    "jsonl": (lambda: "\n".join(RECORDS).encode(), json_rows),
    "json": (lambda: f"[{','.join(RECORDS)}]".encode(), json_rows),
    "csv.gz": (lambda: gzip.compress(as_csv()[:999], mtime=0) + gzip.compress(as_csv()[999:], mtime=0), lambda _: ROWS),
    "csv.bz2": (lambda: bz2.compress(as_csv()[:999]) + bz2.compress(as_csv()[999:]), lambda _: ROWS),
    "csv.zst": (
        lambda: PACKERS["zst"](as_csv()),
        lambda data: csv_rows(pa.input_stream(pa.py_buffer(data), "zstd").read()),
    ),
    "xlsx": (as_workbook, lambda _: ROWS),
}


def damaged(data, chance):
    place = chance.randrange(20, len(data))
    byte = bytes([chance.choice([*b'",\n\r\0\\{}[]:', chance.randrange(256), data[place] ^ 1 << chance.randrange(8)])])
    before, after = data[:place], data[place + 1 :]
    return chance.choice([before + byte + after, before + byte + data[place:], before + after, before])


def stripped(rows):
    return [tuple((cell or "").strip() for cell in row) for row in rows]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_damaged_file_gives_its_rows_or_a_clear_error(suffix, con, here, small_blocks):
    write, read = FORMATS[suffix]
    chance, whole = random.Random(suffix), write()
    for number in range(25):
        data = damaged(whole, chance) if number else whole
        (here / f"{number}.{suffix}").write_bytes(data)
        try:
            rows = con.sql(f"SELECT key, text FROM '{number}.{suffix}'").fetchall()
        except CLEAR:
            assert number
        else:
            assert stripped(rows) == stripped(read(data)), number


@pytest.mark.parametrize("failure", [pl.exceptions.PanicException("injected"), StopIteration(), None])
def test_a_block_that_fails_or_comes_short_fails_the_query(failure, con, here, small_blocks, monkeypatch):
    parse = CsvParser.parse

    def failing(self, text, block, start, stop):
        rows = parse(self, text, block, start, stop)
        if b"\n2500," in text and failure:
            raise failure
        return rows.head(-1) if b"\n2500," in text else rows

    pl.select(a=pl.int_range(3000), b=1).write_csv("t.csv")
    monkeypatch.setattr(CsvParser, "parse", failing)
    for sql in "FROM 't.csv'", "COPY (FROM 't.csv') TO 'u.parquet'", "SELECT sum(a) FROM 't.csv'":
        with pytest.raises((sqlmr.Error, RuntimeError)):
            con.sql(sql).fetchall()
