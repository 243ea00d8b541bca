"""Makes some days of raw events, runs night.sql for each, and then runs every night again to the same result.

Without Python, a night is: sqlmr --database db --data raw=raw --param day=2026-03-01 -f night.sql
"""

import argparse
import contextlib
import datetime as dt
import tempfile
from pathlib import Path

import sqlmr

HERE = Path(__file__).parent
DAYS = [dt.date(2026, 3, day) for day in (1, 2, 3)]
RESULTS = ("shop.events", "shop.sessions", "shop.plans", "'report'")
# A tenth of the events come twice. Each day, a seventh of the users change their plan.
RAW_EVENTS = """COPY (
    WITH events AS (
        SELECT i AS event_id, hash(i) % ($events // 30) AS user_id, (hash(i, 1) % 5000 / 100)::DECIMAL(10, 2) AS spent,
               TIMESTAMP '2026-03-01' + to_seconds(i * 3 * 86400 // $events) AS happened, happened::DATE AS day,
               ['free', 'plus'][((user_id + day(day)) // 7 % 2)::INT + 1] AS plan
        FROM range($events) r(i)
    )
    SELECT *, happened AS received FROM events
    UNION ALL SELECT *, happened + INTERVAL 1 MINUTE FROM events WHERE event_id % 10 = 0
) TO 'raw' (FORMAT parquet, PARTITION_BY (day), OVERWRITE)"""


def run_nights(con: sqlmr.Connection) -> list[tuple[object, ...]]:
    """Returns the number of rows and a checksum of each result."""
    for day in DAYS:
        con.sql((HERE / "night.sql").read_text(), {"day": day})
    return [con.sql(f"SELECT count(*), bit_xor(hash(r)) FROM {name} r").fetchall()[0] for name in RESULTS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=300_000)
    parser.add_argument("--folder", help="where the files stay; by default they are deleted")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, contextlib.chdir(options.folder or temporary):
        with sqlmr.connect("db") as con:
            con.sql(RAW_EVENTS, {"events": options.events})
            con.register("raw", "raw")
            con.sql((HERE / "tables.sql").read_text())
            first, second = run_nights(con), run_nights(con)
            print(con.sql("FROM 'report' ORDER BY day, plan").to_polars())
        for name, before, after in zip(RESULTS, first, second, strict=True):
            verdict = "the same" if before == after else "NOT the same"
            print(f"{name:14}{after[0]:>10,} rows, {verdict} after the second run")
