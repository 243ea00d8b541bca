"""The tables and queries that calibration times. Each unit of work is most of the work of at least one query."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sqlmr.connection import Connection

FACT_ROWS = 4_000_000
_SNAPPY = "COMPRESSION snappy, ROW_GROUP_SIZE 125000"


class Probe(NamedTuple):
    """A query, and the settings that it runs under. The second run of one that is `cold` would be less work."""

    sql: str
    settings: Mapping[str, object] = {}
    is_cold: bool = False


def _pick(values: int, seed: int) -> str:
    return f"(hash(i + {seed * 10**9}) % {max(values, 1)})::INTEGER"


def _tables(rows: int) -> Iterator[tuple[str, str, str]]:
    """Each file's name, its query, and its options."""
    word = "left(md5(({} * 7 + {} % 5)::VARCHAR), 3 + {})".format
    moment = f"TIMESTAMP '2020-01-01' + to_seconds({_pick(10**8, 9)})"
    facts = f"""SELECT i AS id, i // 5 AS basket, i * 2654435761 % {rows} AS shuffled,
        {_pick(10, 1)} AS k10, {_pick(1000, 2)} AS k1k, {_pick(rows // 100, 3)} AS few, {_pick(rows // 5, 4)} AS many,
        {_pick(10**9, 5)} / 1e5 AS x, ({_pick(10**7, 6)} * 0.01)::DECIMAL(15, 2) AS price,
        ({_pick(30, 7)} * 0.01)::DECIMAL(15, 2) AS rate, DATE '2020-01-01' + {_pick(2000, 8)} AS day,
        {moment} AS moment, 'c' || {_pick(50, 10)} AS code,
        'account#' || 10000000 + {_pick(rows // 20, 11)} AS name FROM range({rows}) r(i)"""
    yield "facts.parquet", facts, _SNAPPY
    yield "packed.parquet", f"FROM facts WHERE id < {rows // 2}", "COMPRESSION zstd"
    yield "paged.parquet", f"SELECT k1k, few, x FROM facts WHERE id < {rows // 4}", "ROW_GROUP_SIZE 4096"
    yield (
        "scattered",
        f"SELECT k1k % 100 AS part, few, x FROM facts WHERE id < {rows // 10}",
        "FORMAT parquet, PARTITION_BY (part)",
    )
    for name, count in {"d1k": 1000, "dfew": rows // 100, "dmany": rows // 5, "dall": rows}.items():
        columns = f"""i::INTEGER AS key, {_pick(100, 1)} AS class, {_pick(10**6, 2)} / 100 AS weight,
            'account#' || 10000000 + i AS label"""
        yield f"{name}.parquet", f"SELECT {columns} FROM range({count}) r(i)", _SNAPPY
    words = ", ".join(word(_pick(3000, n), "i", n % 7) for n in range(6))
    url = (
        f"'https://www.site' || {_pick(997, 1)} || '.example/Item/' || {_pick(10**6, 2)} || '?ref=mail&page=' || i % 12"
    )
    texts = f"""SELECT i AS id, {url} AS url, repeat(concat_ws(' ', {words}) || ' ', 3) AS sentence,
        {_pick(10**9, 3)}::VARCHAR AS digits, ({moment})::VARCHAR AS stamp, {_pick(9973, 4)}::VARCHAR AS needle,
        [i % 7, i % 1000, 5, i % 3, i % 11, i % 13, 1, i] AS numbers,
        '{{"id":' || i || ',"who":{{"age":' || i % 80 || '}},"url":"' || {url} || '"}}' AS document
        FROM range({rows // 8}) r(i)"""
    yield "texts.parquet", texts, _SNAPPY
    yield "lines.csv", f"FROM facts WHERE id < {rows // 8}", "HEADER"
    yield "records.jsonl", f"FROM facts WHERE id < {rows // 16}", "FORMAT json"


def make_tables(connection: Connection, folder: Path, rows: int) -> None:
    for name, query, options in _tables(rows):
        connection.sql(f"COPY ({query}) TO {_quoted(folder / name)} ({options})")
        if name == "facts.parquet":
            connection.register("facts", folder / name)


def prepare(connection: Connection, folder: Path) -> None:
    """Gives a connection the names that the queries use."""
    for path in [*folder.glob("*.parquet"), folder / "scattered"]:
        connection.register(path.stem, path)
    connection.create_function("in_python", _next_number)


def _next_number(number: int) -> int:
    return number + 1


def _quoted(path: Path) -> str:
    return "'{}'".format(str(path).replace("'", "''"))


def probes(folder: Path, rows: int) -> list[Probe]:
    plain = [*_overheads(), *_scans(rows), *_expressions(rows), *_joins(rows), *_aggregates(rows), *_sorts(rows)]
    return [*map(Probe, plain), *_on_text_files(folder, rows), *_exchanges(rows)]


def _each(template: str, count: int = 1) -> str:
    """The greatest value of an expression, for each of so many numbers in the place of its #."""
    return ", ".join(f"max({template.replace('#', str(number))})" for number in range(2, 2 + count))


def _overheads() -> Iterator[str]:
    yield "SELECT 1"
    yield "SELECT count(*) FROM facts"
    yield "SELECT class, avg(weight) FROM d1k WHERE key > 5 GROUP BY class ORDER BY class"
    yield f"SELECT {_each('CASE WHEN key > # THEN weight * # END', 20)} FROM d1k"
    yield (
        "SELECT a.class, count(*) FROM d1k a, d1k b, d1k c, d1k d "
        "WHERE a.key = b.key AND b.class = c.key AND c.class = d.key GROUP BY 1"
    )
    yield "FROM facts LIMIT 10"
    yield (
        "WITH RECURSIVE r AS (SELECT 1 AS n, 2.0::DOUBLE AS v "
        "UNION ALL SELECT n + 1, v / 2 + n FROM r WHERE n < 5000) SELECT max(v) FROM r"
    )
    yield (
        "WITH RECURSIVE r AS (SELECT key, 0 AS n FROM d1k UNION ALL SELECT key, n + 1 FROM r WHERE n < 50) "
        "SELECT count(*) FROM r"
    )


def _scans(rows: int) -> Iterator[str]:
    for table in ("facts", "packed"):
        for columns in ("k10 k1k day", "id shuffled x moment", "price rate", "code name"):
            counts = ", ".join(f"count(*) FILTER ({column} IS NULL)" for column in columns.split())
            yield f"SELECT {counts} FROM {table}"
    yield "SELECT max(strlen(url)), max(strlen(sentence)), max(strlen(document)) FROM texts"
    yield "SELECT max(len(numbers)) FROM texts"
    yield "SELECT max(k1k), max(few), max(x) FROM paged"
    yield "SELECT max(few), max(x) FROM scattered"
    for most in (5, 300, 950):
        yield f"SELECT sum(price), max(x), max(moment), max(strlen(name)), max(many) FROM facts WHERE k1k < {most}"
    yield "SELECT min(code), max(name), min(name) FROM facts"
    yield f"SELECT id, x, moment, name FROM facts WHERE id < {rows // 2}"


def _expressions(rows: int) -> Iterator[str]:
    on_numbers = {
        "x * # + x": 8,
        "(shuffled * k1k + #) * many": 3,
        "many % # + many // #": 3,
        "price + rate - #": 3,
        "price * (# - rate) * (# + rate)": 2,
        "ln(x + #) + sin(x)": 1,
        "CASE WHEN k10 = # THEN x WHEN k1k > #00 THEN -x WHEN x < 5 THEN 1 ELSE 0 END": 3,
        "strlen(CASE k10 WHEN 1 THEN 'one' WHEN # THEN 'some' WHEN 7 THEN 'seven' WHEN 8 THEN code ELSE 'more' END)": 2,
        "few IN (#, 17, 170, 1700, 2500, 3100, 9000)": 4,
        "code = 'c#' OR code > 'c4#'": 3,
        "year(day) + month(day) + hour(moment)": 1,
        "date_trunc('day', moment + INTERVAL # HOUR)": 2,
    }
    yield from (f"SELECT {_each(value, count)} FROM facts" for value, count in on_numbers.items())
    dearer = [
        "timezone('Europe/Paris', moment)",
        "strlen(strftime(moment, '%Y/%m/%d %H.%M'))",
        "strlen(moment::VARCHAR)",
        "strlen(x::VARCHAR) + strlen(shuffled::VARCHAR)",
        "gcd(shuffled, many) + bit_count(shuffled)",
    ]
    yield from (f"SELECT {_each(value)} FROM facts WHERE id < {rows // 4}" for value in dearer)
    yield f"SELECT max(in_python(many)) FROM facts WHERE id < {rows // 20}"
    on_texts = {
        "strptime(stamp, '%Y-%m-%d %H:%M:%S')": 1,
        "stamp::TIMESTAMP": 1,
        "digits::BIGINT + digits::DOUBLE": 1,
        "strlen(substring(url, #, 20)) + strlen(right(url, #))": 2,
        "sentence LIKE '%a#b%'": 3,
        "sentence LIKE '%a#%b#%c%'": 2,
        "strlen(upper(sentence)) + strlen(url || digits)": 1,
        "strlen(replace(url, 'e', '##')) + strlen(reverse(url)) + strlen(split_part(url, '/', 4))": 1,
        "strlen(translate(url, 'abcde', 'edcba'))": 1,
        "len(string_split(sentence, ' '))": 1,
        "regexp_matches(url, 'site[0-9]+#\\..*page=1')": 2,
        "strlen(regexp_extract(url, 'Item/([0-9]+)', 1))": 1,
        "strlen(regexp_replace(url, '[0-9]+', 'N', 'g'))": 1,
        "url LIKE '%' || needle || '%'": 1,
        "strlen(replace(url, needle, ''))": 1,
        "strlen(md5(url)) + strlen(sha256(url))": 1,
        "levenshtein(stamp, digits)": 1,
        "strlen(document ->> '$.who.age')": 1,
        "list_sum(list_transform(list_filter(numbers, lambda n: n > #), lambda n: n + 1))": 1,
        "len(list_distinct(numbers))": 1,
    }
    yield from (f"SELECT {_each(value, count)} FROM texts" for value, count in on_texts.items())
    yield "SELECT max(n + id) FROM (SELECT id, unnest(numbers) AS n FROM texts)"
    yield "SELECT word, count(*) FROM (SELECT unnest(string_split(sentence, ' ')) AS word FROM texts) GROUP BY 1"


def _joins(rows: int) -> Iterator[str]:
    for table, key in (("d1k", "k1k"), ("dfew", "few"), ("dmany", "many"), ("dall", "shuffled"), ("dmany", "basket")):
        yield f"SELECT max(class) FROM facts JOIN {table} ON {key} = key"
        yield (
            "SELECT max(class), max(weight), max(strlen(label)), max(x), max(price), max(day) "
            f"FROM facts JOIN {table} ON {key} = key"
        )
    for table, key, most in ("dfew", "few", 10), ("dmany", "many", 2), ("dmany", "many", 15), ("dmany", "many", 50):
        source = f"FROM facts JOIN {table} ON {key} = key WHERE class < {most}"
        yield from (f"SELECT {calls} {source}" for calls in ("count(*)", "max(weight), max(x), sum(price), sum(rate)"))
    yield "SELECT max(weight) FROM facts LEFT JOIN dfew ON few = key"
    yield "SELECT max(weight) FROM facts JOIN dmany ON name = label"
    yield "SELECT max(weight) FROM facts JOIN dmany ON many = key AND k10 = class"
    yield "SELECT max(x) FROM facts WHERE many IN (SELECT key FROM dmany WHERE class < 60)"
    yield "SELECT count(*) FROM dmany WHERE NOT EXISTS (FROM facts WHERE many = key)"
    yield "SELECT count(*) FROM dmany WHERE EXISTS (FROM facts WHERE many = key AND k10 <> class)"
    yield "SELECT max(a.x - b.x) FROM facts a JOIN facts b ON a.basket = b.basket AND a.k10 < b.k10"
    yield f"SELECT count(*) FROM d1k, facts WHERE id < {rows // 200} AND x + weight < k1k * class"
    yield (
        "SELECT count(*) FROM (FROM d1k WHERE key < 20), texts "
        f"WHERE id < {rows // 200} AND contains(url, key::VARCHAR)"
    )
    yield f"SELECT max(weight) FROM facts JOIN dfew ON x BETWEEN weight AND weight + 0.3 WHERE id < {rows // 4}"
    yield f"SELECT max(weight) FROM facts JOIN d1k ON few BETWEEN key * 40 AND key * 40 + 39 WHERE id < {rows // 4}"
    yield f"SELECT max(key) FROM (FROM facts WHERE id < {rows // 2}) ASOF JOIN dmany ON k10 = class AND many >= key"


def _aggregates(rows: int) -> Iterator[str]:
    for keys in (
        "k10",
        "k1k",
        "k10, k1k",
        "few",
        "many",
        "shuffled",
        "basket",
        "code",
        "code, k1k",
        "name",
        "name, day",
    ):
        yield f"SELECT max(n) FROM (SELECT count(*) AS n FROM facts GROUP BY {keys})"
    by_key = [
        "sum(x), min(x), max(day), count(moment), max(k10)",
        "sum(price), sum(rate), sum(shuffled)",
        "stddev(x), corr(x, k10)",
        "quantile_cont(x, 0.9)",
    ]
    for calls in by_key:
        yield from (f"SELECT {key}, {calls} FROM facts GROUP BY 1" for key in ("k1k", "few"))
    yield "SELECT max(COLUMNS(*)) FROM (SELECT many, sum(x), sum(price), max(day), min(k10) FROM facts GROUP BY 1)"
    yield "SELECT k10, approx_count_distinct(many), approx_quantile(x, 0.5) FROM facts GROUP BY 1"
    yield "SELECT k10, count(DISTINCT many) FROM facts GROUP BY 1"
    yield "SELECT max(v) FROM (SELECT arg_max(x, moment) AS v FROM facts GROUP BY few)"
    yield "SELECT max(len(v)) FROM (SELECT list(x) AS v FROM facts GROUP BY few)"
    yield (
        f"SELECT max(len(v)) FROM (SELECT list(x ORDER BY moment) AS v FROM facts WHERE id < {rows // 2} GROUP BY many)"
    )


def _sorts(rows: int) -> Iterator[str]:
    half = f"FROM facts WHERE id < {rows // 2}"
    yield f"SELECT shuffled {half} ORDER BY shuffled"
    yield f"SELECT x, price, day, name, id {half} ORDER BY x"
    yield f"SELECT k1k, moment, id {half} ORDER BY k1k, moment, id"
    yield f"SELECT name FROM facts WHERE id < {rows // 4} ORDER BY name"
    yield "SELECT id, x FROM facts ORDER BY x DESC, id LIMIT 10"
    yield f"SELECT id FROM facts ORDER BY x, id LIMIT 5 OFFSET {rows // 3}"
    for key, most in (("few", 3), ("many", 1)):
        yield (
            f"SELECT max(id) FROM (FROM facts QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY moment) <= {most})"
        )
    windows = {
        "rank() OVER w + lag(k10) OVER w + lead(k10) OVER w": half,
        "sum(k10) OVER w + count(day) OVER w": half,
        "sum(k10) OVER (w ROWS 7 PRECEDING) + min(k1k) OVER (w ROWS 30 PRECEDING)": half,
        "median(x) OVER (w ROWS 10 PRECEDING)": f"FROM facts WHERE id < {rows // 16}",
        "count(DISTINCT k10) OVER w": f"FROM facts WHERE id < {rows // 16}",
    }
    for value, source in windows.items():
        yield f"SELECT max(v) FROM (SELECT {value} AS v {source} WINDOW w AS (PARTITION BY few ORDER BY moment))"


def _on_text_files(folder: Path, rows: int) -> Iterator[Probe]:
    for file in map(_quoted, (folder / "lines.csv", folder / "records.jsonl")):
        yield Probe(f"SELECT max(k1k) FROM {file}", is_cold=True)
        yield Probe(f"SELECT max(few) FROM {file}")
        yield Probe(f"SELECT max(COLUMNS(*)) FROM {file}")
    yield Probe(f"COPY (FROM facts WHERE id < {rows // 8}) TO {_quoted(folder / 'written.out')} (FORMAT parquet)")


def _exchanges(rows: int) -> Iterator[Probe]:
    spread = {"split_rows": max(rows // 4, 1), "reducers": 4, "broadcast_bytes": 0}
    narrow = "SELECT max(class) FROM facts JOIN dmany ON many = key"
    wide = "SELECT max(class), max(x), max(price), max(moment), max(strlen(name)) FROM facts JOIN dmany ON many = key"
    yield from (Probe(sql, spread) for sql in (narrow, wide, f"{wide} WHERE class < 5"))
    yield Probe(wide, spread | {"shuffle": "disk"})
    yield Probe(narrow, spread | {"join_algorithm": "sort_merge"})
    yield Probe(narrow, {"split_rows": max(rows // 8, 1), "broadcast_bytes": "1GB"})
    for key in ("few", "many", "shuffled"):
        yield Probe(f"SELECT max(total) FROM (SELECT sum(x) AS total FROM facts GROUP BY {key})", spread)
    yield Probe(f"SELECT x, id FROM facts WHERE id < {rows // 2} ORDER BY x", spread)
    yield Probe("SELECT max(weight) FROM d1k", {"split_rows": 25})
    yield Probe(
        "SELECT n, count(*) FROM (SELECT count(*) AS n FROM d1k GROUP BY class) GROUP BY 1 ORDER BY 2",
        {"split_rows": 500, "reducers": 2},
    )
