"""Kills workers at random moments while queries run, and checks every answer.

    python benchmarks/chaos.py [--runs 50] [--seed 0]

Each run is one query under one shuffle medium, with one or two kills. A run that takes over two minutes is a hang.
The shuffle that is handed over has a single worker, so there every kill loses all work so far.
"""

import argparse
import contextlib
import random
import sys
import threading
import time
from collections import Counter

import psutil

import sqlmr

HANG_SECONDS = 120
MEDIA = {"handed over": (1, "memory"), "P2P in RAM": (2, "memory"), "P2P on disk": (2, "disk")}
FACTS = "(SELECT i, i * 7919 % 50021 AS k FROM range(1500000) t(i))"
QUERIES = [
    f"SELECT k % 7, count(*), sum(i + j) FROM {FACTS} JOIN range(40000) u(j) ON j = k GROUP BY 1 ORDER BY 1",
    f"SELECT count(*), sum(n * i) FROM (SELECT i, row_number() OVER (ORDER BY k, i) AS n FROM {FACTS})",
    f"SELECT count(*), sum(m) FROM (SELECT k, count(DISTINCT i % 11) AS m FROM {FACTS} GROUP BY k)",
    # Rows go to a random bucket, so mixing two attempts of a map would lose or double some.
    f"SELECT sum(n), sum(s) FROM (SELECT len(list(i)) AS n, sum(i) AS s FROM {FACTS} GROUP BY floor(random() * 99))",
]


def workers() -> list[psutil.Process]:
    """Only the worker processes that this one started."""
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            found += [child] if "sqlmr.runtime.cluster.worker" in child.cmdline() else []
    return found


def run_with_kills(
    connection: sqlmr.Connection, sql: str, delays: list[float], chance: random.Random
) -> tuple[object, int]:
    """The rows or the error, and how many workers were killed before it came."""
    done, kills = threading.Event(), []

    def kill() -> None:
        for delay in delays:
            if not done.wait(delay) and (alive := workers()):
                kills.append(victim := chance.choice(alive))
                victim.kill()
        if not done.wait(HANG_SECONDS):
            connection.interrupt()

    (killer := threading.Thread(target=kill)).start()
    try:
        return connection.sql(sql).fetchall(), len(kills)
    except sqlmr.Error as error:
        return error, len(kills)
    finally:
        done.set()
        killer.join()


def chaos(medium: str, runs: int, seed: int) -> Counter[str]:
    chance, tally = random.Random(seed), Counter[str]()
    count, shuffle = MEDIA[medium]
    with sqlmr.connect(workers=count, memory_limit="4GB") as connection:
        connection.sql(f"SET shuffle = '{shuffle}'; SET broadcast_bytes = 0; SET split_rows = 200000; SET reducers = 4")
        calm = {}
        for sql in QUERIES * 2:
            started = time.perf_counter()
            calm[sql] = connection.sql(sql).fetchall(), time.perf_counter() - started
        for _ in range(runs):
            wanted, seconds = calm[sql := chance.choice(QUERIES)]
            while len(workers()) < count or connection.sql("SELECT count(*) FROM range(900000)").fetchall() != [
                (900000,)
            ]:
                time.sleep(0.1)
            delays = [chance.uniform(0, 0.9 * seconds), chance.uniform(0, 2)][: chance.choice([1, 1, 2])]
            answer, kills = run_with_kills(connection, sql, delays, chance)
            outcome = (
                "hung"
                if isinstance(answer, sqlmr.Interrupted)
                else "failed"
                if isinstance(answer, Exception)
                else "wrong"
            )
            tally.update({"right" if answer == wanted else outcome: 1, "kills": kills})
            if answer != wanted:
                print(f"{outcome}: {sql}\n  {answer}", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--medium", choices=MEDIA, action="append")
    options = parser.parse_args()
    right = True
    for medium in options.medium or MEDIA:
        tally = chaos(medium, options.runs, options.seed)
        print(
            f"{medium}: " + ", ".join(f"{tally[key]} {key}" for key in ("right", "wrong", "failed", "hung", "kills")),
            flush=True,
        )
        right &= tally["right"] == options.runs
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
