"""Files with damaged bytes give all their rows, or an error that names them.

No checksum covers a value, so a damaged one may read as another.
"""

import datetime as dt
import os
import random
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import sqlmr

TRIALS = int(os.environ.get("SQLMR_DAMAGE_TRIALS", "40"))
ROWS = 60
TABLE = pa.table(
    {
        "n": range(ROWS),
        "s": [f"a longer text {n % 7}" if n % 5 else None for n in range(ROWS)],
        "l": [[{"x": n / 2}] * (n % 3) for n in range(ROWS)],
        "d": [dt.date(2020, 1, 1 + n % 9) for n in range(ROWS)],
        "m": [Decimal(n) / 4 for n in range(ROWS)],
    }
)


def write_ipc(open_writer, path, compression=None):
    with open_writer(path, TABLE.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(TABLE, max_chunksize=20)


def write_delta(path):
    for start in range(0, ROWS, 20):
        write_deltalake(path, TABLE.slice(start, 20), mode="append")


WRITERS = {
    "pyarrow.parquet": lambda path: pq.write_table(TABLE, path, 20, compression="none", store_schema=False),
    "snappy.parquet": lambda path: pq.write_table(TABLE, path, 20, data_page_version="2.0"),
    "polars.parquet": lambda path: pl.DataFrame(TABLE).write_parquet(
        path, compression="uncompressed", row_group_size=20
    ),
    "plain.arrow": lambda path: write_ipc(pa.ipc.new_file, path),
    "lz4.arrow": lambda path: write_ipc(pa.ipc.new_file, path, "lz4"),
    "polars.arrow": lambda path: pl.DataFrame(TABLE).write_ipc(path),
    "stream.arrows": lambda path: write_ipc(pa.ipc.new_stream, path),
    "delta": write_delta,
}


def damaged(data, chance):
    place = chance.randrange(len(data))
    if chance.random() < 0.1:
        return data[:place]
    return data[:place] + bytes([data[place] ^ chance.choice([0xFF, 1 << chance.randrange(8)])]) + data[place + 1 :]


@pytest.mark.parametrize("name", WRITERS)
def test_damage_loses_no_row(name, here, con):
    WRITERS[name](name)
    files = [here / name] if name != "delta" else sorted((here / name).rglob("*.*"), key=lambda path: path.suffix)
    chance = random.Random(name)
    for trial in range(TRIALS):
        whole = (file := chance.choice(files)).read_bytes()
        file.write_bytes(damaged(whole, chance))
        con.set("split_rows", chance.choice([0, 25]))
        try:
            counts = con.sql(f"FROM '{name}'").row_count, con.sql(f"SELECT count(*) FROM '{name}'").fetchall()[0][0]
        except sqlmr.Error as error:
            assert not isinstance(error, sqlmr.InternalError) and name in str(error), (trial, error)
        else:
            assert counts == (ROWS, ROWS), trial
        file.write_bytes(whole)


@pytest.mark.parametrize("options", [{"scheduler": "sync"}, {}])
def test_the_error_names_the_damaged_file_among_others(options, here):
    for name in "abc":
        pq.write_table(TABLE, f"{name}.parquet")
    page = pq.read_metadata("b.parquet").row_group(0).column(1).data_page_offset
    with open("b.parquet", "r+b") as file:
        file.seek(page)
        file.write(b"\xff" * 8)
    with sqlmr.connect(**options) as con:
        assert con.sql("SELECT count(n) FROM '*.parquet'").fetchall() == [(3 * ROWS,)]
        with pytest.raises(sqlmr.SourceError, match=r"Cannot read .*/b\.parquet"):
            con.sql("SELECT max(s) FROM '*.parquet'")


@pytest.mark.parametrize(("old", "new"), [(b'{"add"', b'{"adf"'), (None, b"")])
def test_a_delta_commit_is_not_passed_over(old, new, here, con):
    write_delta("d")
    commit = here / "d/_delta_log" / f"{1:020}.json"
    commit.write_bytes(commit.read_bytes().replace(old, new) if old else new)
    with pytest.raises(sqlmr.SourceError, match=commit.name):
        con.sql("FROM 'd'")
