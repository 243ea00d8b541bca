"""Kills, freezes and retires workers at random moments while queries run, and checks every answer.

    python benchmarks/chaos.py [--faults 300] [--workers 3] [--rows 1500000] [--seed 0] [--namespaces]

The cluster is a `dask scheduler` and its `dask worker` processes; with `--namespaces`, which needs root, each is in a
network namespace of its own. Each run is one statement, in RAM or on disk, with one or two faults. A frozen worker
thaws only after its run. A run that takes over two minutes is a hang. The work repeated is the task runs beyond each
task's first, as a share of the tasks.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import distributed

import sqlmr

HANG_SECONDS = 120
FAULTS = ("kill", "freeze", "retire")
DASK = str(Path(sys.executable).with_name("dask"))
NO_DASHBOARD = ("--dashboard-address", "127.0.0.1:0", "--no-dashboard")
SUBNET = "10.77.0"


def statements(rows: int, folder: str) -> dict[str, str]:
    facts = f"(SELECT i, i * 7919 % 50021 AS k FROM range({rows}) t(i))"
    return {
        "join": f"SELECT k % 7, sum(i + k) FROM {facts} JOIN range(40000) u(k) USING (k) GROUP BY 1 ORDER BY 1",
        "sort": f"SELECT i, k, -i, -k, i + k, i - k FROM {facts} ORDER BY k, i",
        "window": f"SELECT count(*), sum(n * i) FROM (SELECT i, row_number() OVER (ORDER BY k, i) AS n FROM {facts})",
        "partitioned window": f"SELECT sum(d) FROM (SELECT i - lag(i) OVER (PARTITION BY k ORDER BY i) d FROM {facts})",
        # Rows go to a random bucket, so mixing two attempts of a map would lose or double some.
        "random": f"""SELECT sum(n), sum(s)
            FROM (SELECT len(list(i)) n, sum(i) s FROM {facts} GROUP BY floor(random() * 99))""",
        "recursion": f"""WITH RECURSIVE r(n) AS (
            FROM range({rows // 4}) UNION SELECT n + {rows // 4} FROM r WHERE n < {rows // 2})
            SELECT count(*), sum(n) FROM r""",
        "insert": f"""CREATE OR REPLACE TABLE t (i BIGINT, n BIGINT);
            INSERT INTO t SELECT i, count(*) OVER (PARTITION BY floor(random() * 99)) FROM {facts};
            SELECT count(*), sum(i) FROM t""",
        "copy": f"""COPY (FROM {facts} ORDER BY k) TO '{folder}/out/' (FORMAT parquet, OVERWRITE);
            SELECT count(*), sum(i), sum(k) FROM '{folder}/out'""",
    }


def ip(*arguments: str) -> None:
    subprocess.run(["ip", *arguments], check=True)


@contextmanager
def namespaces(count: int) -> Iterator[list[str]]:
    """The first has a bridge that joins them. None has a route to anywhere else."""
    names = [f"sqlmr-chaos-{os.getpid()}-{number}" for number in range(count)]
    with ExitStack() as stack:
        for number, name in enumerate(names):
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
            if number:
                ip("-n", names[0], "link", "add", f"port{number}", "type", "veth", "peer", "name", "net", "netns", name)
                ip("-n", names[0], "link", "set", f"port{number}", "master", "net", "up")
            else:
                ip("-n", name, "link", "add", "net", "type", "bridge")
            ip("-n", name, "address", "add", f"{SUBNET}.{number + 1}/24", "dev", "net")
            ip("-n", name, "link", "set", "net", "up")
        yield names


class Cluster:
    """A worker's name is its place and a serial number. `spaces` are the workers' namespaces, if they have any."""

    def __init__(self, count: int, spaces: list[str], folder: str, stack: ExitStack) -> None:
        self._count, self._spaces, self._folder, self._stack = count, spaces, folder, stack
        self._file = f"{folder}/scheduler.json"
        host = f"{SUBNET}.1" if spaces else "127.0.0.1"
        self._spawn(DASK, "scheduler", "--host", host, "--port", "0", "--scheduler-file", self._file, *NO_DASHBOARD)
        self.client = stack.enter_context(distributed.Client(scheduler_file=self._file, timeout=60))
        self._workers: dict[int, tuple[str, subprocess.Popen[bytes]]] = {}
        self._harmed: dict[int, str] = {}

    def heal(self) -> None:
        """Thaw the frozen workers, and replace those that have gone."""
        for place, fault in self._harmed.items():
            process = self._workers[place][1]
            process.send_signal(signal.SIGCONT if fault == "freeze" else signal.SIGKILL)
            if fault != "freeze":
                process.wait()
                del self._workers[place]
        self._harmed.clear()
        for place in set(range(self._count)) - self._workers.keys():
            name = f"{place}-{time.monotonic_ns()}"
            inside = ("ip", "netns", "exec", self._spaces[place]) if self._spaces else ()
            host = f"{SUBNET}.{place + 2}" if self._spaces else "127.0.0.1"
            own = "--name", name, "--host", host, "--local-directory", f"{self._folder}/{name}", "--memory-limit", "2GB"
            command = DASK, "worker", "--scheduler-file", self._file, "--no-nanny", "--nthreads", "1", *NO_DASHBOARD
            self._workers[place] = (
                name,
                self._spawn(*inside, *command, *own, "--preload", "sqlmr.runtime.cluster.calls"),
            )
        while self._addresses().keys() != {name for name, _ in self._workers.values()}:
            time.sleep(0.05)

    def harm(self, fault: str, chance: random.Random) -> None:
        place = chance.choice(sorted(self._workers.keys() - self._harmed.keys()))
        name, process = self._workers[place]
        self._harmed[place] = fault
        if fault == "retire":
            threading.Thread(target=self._retire, args=[self._addresses()[name]], daemon=True).start()
        else:
            process.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)

    def _retire(self, address: str) -> None:
        with suppress(Exception):  # the worker or its heir may be harmed again meanwhile
            self.client.retire_workers([address])

    def _addresses(self) -> dict[str, str]:
        return {each["name"]: address for address, each in self.client.scheduler_info(n_workers=-1)["workers"].items()}

    def _spawn(self, *command: str) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | {"POLARS_MAX_THREADS": "1"})
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


def answer_of(connection: sqlmr.Connection, sql: str) -> tuple[int, int]:
    """The number of rows, and a hash of them in their order."""
    rows = connection.sql(sql).to_polars().with_row_index("place")
    return rows.height, int(rows.hash_rows().sum())


def run_with_faults(
    connection: sqlmr.Connection, cluster: Cluster, sql: str, delays: list[float], chance: random.Random
) -> tuple[object, list[str]]:
    """The answer or the error, and the faults that came before it."""
    done, faults = threading.Event(), []

    def disturb() -> None:
        for delay in delays:
            if not done.wait(delay):
                faults.append(chance.choice(FAULTS))
                cluster.harm(faults[-1], chance)
        if not done.wait(HANG_SECONDS):
            connection.interrupt()

    (thread := threading.Thread(target=disturb)).start()
    try:
        return answer_of(connection, sql), faults
    except sqlmr.Error as error:
        return error, faults
    finally:
        done.set()
        thread.join()


@contextmanager
def counting_tasks(tally: Counter[str]) -> Iterator[None]:
    """Adds up the figures that the dashboard shows."""
    from sqlmr.runtime.scheduler.progress import Tracker

    end = Tracker.end

    def counted(tracker: Tracker, error: BaseException | None) -> None:
        stages = tracker.metrics().values()
        tally.update(tasks=sum(s.done for s in stages), repeated=sum(s.retries for s in stages))
        tally.update(restarts=tracker.attempt - 1)
        end(tracker, error)

    Tracker.end = counted
    try:
        yield
    finally:
        Tracker.end = end


def chaos(options: argparse.Namespace, spaces: list[str]) -> Counter[str]:
    chance, tally = random.Random(options.seed), Counter[str]()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        cluster = Cluster(options.workers, spaces, folder, stack)
        cluster.heal()
        connection = stack.enter_context(sqlmr.connect(f"{folder}/db", scheduler=cluster.client))
        tasks = 3 * options.workers
        connection.sql(f"SET broadcast_bytes = 0; SET split_rows = {options.rows // tasks + 1}; SET reducers = {tasks}")
        calm = {}
        for name, sql in statements(options.rows, folder).items():
            started = time.perf_counter()
            calm[name] = sql, answer_of(connection, sql), time.perf_counter() - started
        stack.enter_context(counting_tasks(tally))
        while sum(tally[fault] for fault in FAULTS) < options.faults:
            cluster.heal()
            sql, wanted, seconds = calm[name := chance.choice(list(calm))]
            connection.set("shuffle", chance.choice(["auto", "disk"]))
            delays = [chance.uniform(0, 0.8 * seconds), chance.uniform(0, 0.4 * seconds)][: options.workers - 1]
            answer, faults = run_with_faults(connection, cluster, sql, delays[: chance.choice([1, 2, 2])], chance)
            failure = "hung" if isinstance(answer, sqlmr.Interrupted) else "failed"
            outcome = "right" if answer == wanted else failure if isinstance(answer, Exception) else "wrong"
            tally.update([outcome, *faults])
            if outcome != "right":
                print(f"{outcome}: {name} with {', '.join(faults)}: {answer!r}", flush=True)
        cluster.heal()
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"faults": 300, "workers": 3, "rows": 1_500_000, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--namespaces", action="store_true")
    parser.add_argument("--inside", nargs="*", default=[], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.namespaces and not options.inside:
        with namespaces(options.workers + 1) as (own, *others):
            return subprocess.call(["ip", "netns", "exec", own, sys.executable, *sys.argv, "--inside", *others])
    tally = chaos(options, options.inside)
    print(f"{tally['kill']} kills, {tally['freeze']} freezes, {tally['retire']} retirements")
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in ("right", "wrong", "failed", "hung")))
    share = tally["repeated"] / max(tally["tasks"], 1)
    print(
        f"{tally['repeated']:,} of {tally['tasks']:,} tasks repeated ({share:.0%}); {tally['restarts']} whole queries"
    )
    return 1 if tally["wrong"] + tally["failed"] + tally["hung"] else 0


if __name__ == "__main__":
    sys.exit(main())
