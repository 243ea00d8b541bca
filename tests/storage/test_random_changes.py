"""Random sequences of changes, with transactions and reopenings, leave the table that they leave in DuckDB."""

import os
import random

import duckdb
import pytest
from deltalake import DeltaTable
from oracle import assert_same_rows

import sqlmr

STEPS = int(os.environ.get("SQLMR_EXAMPLES", "400")) // 10
COLUMNS = "k INT PRIMARY KEY, day INT, v INT DEFAULT 7 CHECK (v <> 13), tag TEXT UNIQUE"
NAMES = "k, day, v, tag"


class Script:
    """Makes up statements. Each is a pair: ours, and what does the same in DuckDB."""

    def __init__(self, seed, is_partitioned):
        self.chance, self.is_partitioned = random.Random(seed), is_partitioned
        self.table, self.extras, self.made = "t", [], 0

    def rows(self, *, may_repeat=False):
        pick = self.chance.choices if may_repeat else self.chance.sample
        rows = [
            (k, self.chance.choice([1, 2, 3, None]), self.chance.choice([None, *range(40)]), self.tag())
            for k in pick(range(30), k=self.chance.randint(1, 6))
        ]
        listed = ", ".join(map(str, rows)).replace("None", "NULL")
        return f"(SELECT a::INT AS k, b::INT AS day, c::INT AS v, d::TEXT AS tag FROM (VALUES {listed}) r(a, b, c, d))"

    def tag(self):
        return f"t{self.chance.randrange(300)}" if self.chance.random() < 0.3 else None

    def condition(self, name):
        n = self.chance.randrange(30)
        return self.chance.choice(
            [
                f"{name}.k % 4 = {n % 4}",
                f"{name}.day = {n % 3 + 1}",
                f"{name}.v > {n}",
                f"{name}.k BETWEEN {n} AND {n + 5}",
                f"{name}.v IN (SELECT max(v) FROM {self.table})",
            ]
        )

    def clauses(self, match, name, actions):
        """Up to two, of which only the last may have no condition."""
        chosen = self.chance.sample(actions, self.chance.randint(0, 2))
        for action in chosen:
            is_open = action is chosen[-1] and self.chance.random() < 0.6
            yield f"WHEN {match} {'' if is_open else f'AND {self.condition(name)}'} THEN {action}"

    def merge(self):
        updates = ["UPDATE SET v = s.v + t.v", "UPDATE SET day = s.day, tag = s.tag", "UPDATE SET v = DEFAULT"]
        inserts = [f"INSERT ({NAMES}) VALUES (s.k, s.day, s.v, s.tag)", "INSERT BY NAME", "INSERT (k) VALUES (s.k)"]
        clauses = [
            *self.clauses("MATCHED", self.chance.choice("st"), [*updates, "DELETE", "DO NOTHING"]),
            *self.clauses("NOT MATCHED", "s", [*inserts, "DO NOTHING"]),
            *self.clauses("NOT MATCHED BY SOURCE", "t", ["UPDATE SET v = t.v + 1", "DELETE", "DO NOTHING"]),
        ] or ["WHEN MATCHED THEN DELETE"]
        on = self.chance.choice(["t.k = s.k", "t.k = s.k AND t.day IS NOT NULL", "t.k >= s.k AND t.k < s.k + 1"])
        return f"MERGE INTO {self.table} t USING {self.rows()} s ON {on} {' '.join(clauses)}"

    def change_of_rows(self):
        if self.chance.random() < 0.12:
            return self.overwrite()
        table, insert = f"{self.table} AS t", f"INTO {self.table} AS t ({NAMES}) FROM"
        upsert = "DO UPDATE SET v = excluded.v, day = coalesce(excluded.day, t.day) WHERE t.k % 3 > 0"
        statement = self.chance.choice(
            [
                f"INSERT {insert} {self.rows()}",
                f"INSERT {insert} {self.rows(may_repeat=True)} ON CONFLICT (k) DO NOTHING",
                f"INSERT OR IGNORE {insert} {self.rows()}",
                f"INSERT {insert} {self.rows(may_repeat=True)} ON CONFLICT (k) {upsert}",
                *[self.merge()] * 3,
                f"UPDATE {table} SET v = v + 1, day = 4 - day WHERE {self.condition('t')}",
                f"UPDATE {table} SET k = k + 30 WHERE {self.condition('t')}",
                f"UPDATE {table} SET v = s.v, tag = s.tag FROM {self.rows()} s WHERE s.k = t.k",
                f"DELETE FROM {table} WHERE {self.condition('t')}",
                f"DELETE FROM {table} USING {self.rows(may_repeat=True)} s WHERE s.k = t.k",
            ]
        )
        statement += self.chance.choice(["", " RETURNING *", " RETURNING k, v * 2"])
        return statement, statement

    def overwrite(self):
        day, rows = self.chance.randint(1, 3), self.rows()
        if not self.is_partitioned or self.chance.random() < 0.2:
            target, replaced = "", "true"
        elif self.chance.random() < 0.5:
            target, replaced = "PARTITION (day)", f"EXISTS (FROM {rows} s WHERE s.day IS NOT DISTINCT FROM t.day)"
        else:
            ours = f"INSERT OVERWRITE {self.table} PARTITION (day = {day}) (k, v, tag) SELECT k, v, tag FROM {rows}"
            theirs = f"INSERT INTO {self.table} ({NAMES}) SELECT k, {day}, v, tag FROM {rows}"
            return ours, f"DELETE FROM {self.table} WHERE day = {day}; {theirs}"
        theirs = f"DELETE FROM {self.table} t WHERE {replaced}; INSERT INTO {self.table} ({NAMES}) FROM {rows}"
        return f"INSERT OVERWRITE {self.table} {target} ({NAMES}) FROM {rows}", theirs

    def alteration(self):
        self.made += 1
        name, start = f"x{self.made}", f"ALTER TABLE {self.table}"
        if not self.extras or self.chance.random() < 0.4:
            self.extras.append(name)
            statement = f"{start} ADD COLUMN {name} INT {self.chance.choice(['', 'DEFAULT 5'])}"
        elif (dice := self.chance.random()) < 0.3:
            statement = f"{start} DROP COLUMN {self.extras.pop(0)}"
        elif dice < 0.6:
            statement, self.extras[-1] = f"{start} RENAME COLUMN {self.extras[-1]} TO {name}", name
        elif dice < 0.8:
            statement = f"{start} ALTER {self.extras[0]} SET DEFAULT {self.made}"
        else:
            statement = f"{start} ALTER {self.extras[0]} TYPE BIGINT USING k + {self.made}"
        return statement, statement


def run_both(con, oracle, ours, theirs):
    """Whether it succeeded, which it does in both engines or in neither."""
    print(ours)
    try:
        wanted = oracle.execute(theirs).fetchall()
    except duckdb.ConstraintException:
        with pytest.raises(sqlmr.IntegrityError):
            con.sql(ours)
        return False
    result = con.sql(ours)
    if result.columns:
        assert_same_rows(result.fetchall(), wanted, ordered=False)
    elif wanted:
        assert [(result.row_count,)] == wanted
    return True


def change_rows(con, oracle, script):
    """One statement by itself, or three in a transaction."""
    is_explicit = script.chance.random() < 0.25
    oracle.execute("BEGIN")
    if is_explicit:
        con.sql("BEGIN")
    succeeds = all(run_both(con, oracle, *script.change_of_rows()) for _ in range(3 if is_explicit else 1))
    ending = "COMMIT" if succeeds and not (is_explicit and script.chance.random() < 0.3) else "ROLLBACK"
    oracle.execute(ending)
    if is_explicit:
        con.sql(ending)


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_give_duckdbs_table(seed, oracle, here):
    folder, is_partitioned = None if seed % 3 == 2 else "db", seed % 2 == 1
    script, versions = Script(seed, is_partitioned), {}
    chance = script.chance

    def connect():
        connection = sqlmr.connect(folder, scheduler="sync")
        if seed >= 3:
            connection.sql("SET split_rows = 4; SET reducers = 3; SET broadcast_bytes = 0")
        return connection

    con = connect()
    layout = ("PARTITIONED BY (day)" if is_partitioned else "") + (" SORTED BY (v)" if seed in (3, 4) else "")
    con.sql(f"CREATE TABLE t ({COLUMNS}) {layout}")
    oracle.execute(f"CREATE TABLE t ({COLUMNS})")
    for _ in range(STEPS):
        if (dice := chance.random()) < 0.04:
            name, script.table = script.table, {"t": "u", "u": "t"}[script.table]
            assert run_both(con, oracle, *[f"ALTER TABLE {name} RENAME TO {script.table}"] * 2)
        elif dice < 0.14:
            assert run_both(con, oracle, *script.alteration())
            versions.clear()
        elif dice < 0.2 and versions:
            version = chance.choice(list(versions))
            earlier = con.sql(f"FROM {script.table} AT (VERSION => {version})").fetchall()
            assert_same_rows(earlier, versions[version], ordered=False)
            con.sql(f"RESTORE {script.table} TO VERSION AS OF {version}")
            oracle.execute(f"DELETE FROM {script.table}; INSERT INTO {script.table} FROM version_{version}")
        else:
            change_rows(con, oracle, script)
        if folder and chance.random() < 0.2:
            con.close()
            con = connect()
            con.sql(chance.choice(["VACUUM", f"OPTIMIZE {script.table}"]))
        wanted = oracle.execute(f"FROM {script.table}").fetchall()
        assert_same_rows(con.sql(f"FROM {script.table}").fetchall(), wanted, ordered=False)
        if folder:
            theirs = DeltaTable(f"db/{script.table}").to_pyarrow_table().to_pylist()
            assert_same_rows([tuple(row.values()) for row in theirs], wanted, ordered=False)
        [(version,)] = con.sql(f"SELECT max(version) FROM (DESCRIBE HISTORY {script.table})").fetchall()
        versions[version] = wanted
        oracle.execute(f"CREATE OR REPLACE TABLE version_{version} AS FROM {script.table}")
    con.close()
