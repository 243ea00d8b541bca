"""Kernels that read Arrow's buffers, on batches that are large, sliced or in chunks, and whose NULLs hide values."""

import uuid

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from oracle import assert_same_answer

import sqlmr
from sqlmr.runtime.kernels.list_items import items_of, lengths_of
from sqlmr.runtime.kernels.text_bytes import TextBytes

ROWS = 7_000
COLUMNS = """i,
    if(i % 11 = 0, NULL, [0, -1, 9223372036854775807, -9223372036854775808, i * 7919, -i * i][i % 6 + 1]) AS n,
    if(i % 13 = 0, NULL, i * i * [1, 7919, 10000000003][i % 3 + 1]) AS positive,
    if(i % 17 = 0, NULL, (i % 35 + 2)::INTEGER) AS radix,
    if(i % 7 = 0, NULL, left('Größe 😀 ' || md5(i::VARCHAR), (i % 41)::INTEGER)) AS long,
    if(i % 5 = 0, NULL, left('é' || md5(i::VARCHAR), (i % 12)::INTEGER)) AS short,
    if(i % 19 = 0, NULL, [md5(i::VARCHAR), repeat('0', 32), repeat('f', 32)][i % 3 + 1]::UUID) AS id,
    if(i % 23 = 0, NULL, if(i % 9 = 0, TIME '23:59:59.999999', make_time(i % 24, i % 60, i % 59 + 0.000001))) AS clock,
    if(i % 29 = 0, NULL, to_months((i % 3)::INTEGER) + to_microseconds((i % 5 - 2) * i * i * 12345678901)) AS span,
    if(i % 31 = 0, NULL, [i % 7, if(i % 4 = 0, NULL, i % 1000), 5, i % 3, -i][:i % 6]) AS items,
    if(i % 37 = 0, NULL, [i % 7, i / 8, 5]::DOUBLE[]) AS vector,
    if(i % 41 = 0, NULL, [1, i % 5, -i / 4]::DOUBLE[]) AS other"""


@pytest.fixture(scope="module")
def engines():
    with sqlmr.connect(scheduler="sync") as connection, duckdb.connect() as oracle:
        for engine in (connection, oracle):
            engine.sql(f"CREATE TABLE t AS SELECT {COLUMNS} FROM range({ROWS}) r(i)")
            engine.sql(f"INSERT INTO t SELECT {COLUMNS} FROM range({ROWS}, {2 * ROWS}) r(i)")
        yield connection, oracle


@pytest.fixture(params=["t", "(SELECT * FROM t LIMIT 12001 OFFSET 3)"], ids=["chunks", "slice"])
def source(request):
    return request.param


@pytest.mark.parametrize(
    "values",
    [
        "hash(n), hash(n, radix, 7), hash(n::HUGEINT * n), hash(n / 3), hash(id), hash(clock), hash(span), hash(items)",
        "hash(long), hash(short), hash(encode(short), long), hash(if(i % 2 = 0, long, NULL)), hash(left(short, 2))",
        "id::VARCHAR, id::BLOB, uuid_extract_version(if((id::VARCHAR)[15] <= '9', id, NULL)), "
        "id::VARCHAR = id::VARCHAR || ''",
        "clock + span, clock - span, clock - INTERVAL 25 HOUR, TIME '01:00:00' + span, clock + NULL::INTERVAL",
        "((clock || '-03:30')::TIMETZ + span)::VARCHAR, ((clock || '+15')::TIMETZ - span)::VARCHAR",
        "to_base(positive, radix), to_base(i, radix, radix), to_base(positive, 7, 3), "
        "to_base(9223372036854775807, radix)",
        "hex(n), bin(n), hex(n::HUGEINT * n), to_base(if(radix IS NULL, -1, i), radix)",
        "repeat(long, (i % 5 - 1)::INTEGER), repeat(encode(short), radix), repeat(if(i % 2 = 0, long, NULL), 2)",
        "jaccard(long || 'x', short || 'y'), jaccard(md5(long), '~0 ' || i)",
        "lcm(i - 9000, radix), lcm(n, 0), lcm(0, n), lcm(n // 2, -1), lcm(-i, -6)",
        "i::UHUGEINT << (i % 114)::UHUGEINT, 0::UHUGEINT << id::UHUGEINT, id::UHUGEINT >> (i % 140)::UHUGEINT",
        "id::UHUGEINT & positive::UHUGEINT, id::UHUGEINT | 5::UHUGEINT, id::UHUGEINT >> id::UHUGEINT",
        "printf(long), format(long, n), printf(long || [' %d%% %5s', '%2$s' || i, '', "
        "'%x'][i % 4 + 1] || short, i, short)",
        "format(short || ['{}{{{}}} ', '{1:>9}' || i || '{0}', '', '}}{:{}}'][i % 4 + 1] || long, i, 7)",
        "printf(if(i % 2 = 0, '%d', '%d %d'), if(i % 2 = 0, i, NULL)), format(if(n IS NULL, '{', '{}'), n)",
        "hash(id::UHUGEINT), hash([i::UHUGEINT], 5::UHUGEINT), hash(to_timestamp(i - 9000)::TIMESTAMP::TIMESTAMP_MS), "
        "hash([NULL, 'infinity', '-infinity', '1960-01-02 03:04:05'][i % 4 + 1]::TIMESTAMP_S)",
        "hex(id::UHUGEINT), bin(id::UHUGEINT), hex(positive::UHUGEINT), bin(i::UBIGINT), hex(NULL), bin(NULL)",
        "json_exists(if(i % 9 = 0, NULL, if(i % 4 = 0, to_json({'a': n}), to_json({'a': n, 'b': {'c': items}}))), "
        "['a', 'b', '$.b.c', '$.b.c[1]', '$.a.b', 'z', '$'])",
        "json_exists(if(i % 9 = 0, NULL, to_json({'a': n})), 'a'), json_exists(to_json({'a': {'b': n}})->'z', 'b')",
        "json_exists(to_json({'a': {'b': n, 'c': short}, 'd': if(i % 3 = 0, NULL, {'b': 1})}), ['$.d.b', '$.a.c'])",
        "list_select(items, [i % 7 - 1, 2]), list_where(if(i % 2 = 0, items, NULL), [true, false, i % 3 = 0])",
        "list_slice(items, i % 5 - 2, n, radix % 3 * 2 - 1), list_resize(items, i % 7), list_zip(items, vector)",
        "nextafter(i / 3, n), nextafter(radix::FLOAT, 0::FLOAT), fmod(i, radix)",
        "list_position(items, i % 7), list_position(items, NULL), list_position(if(i % 2 = 0, items, NULL), radix % 6)",
        "list_median(items), list_mad(items), list_aggregate(items, 'quantile_disc', [0, 0.4, 1]), list_sum(items)",
        "list_median(items::HUGEINT[]), list_median(items::VARCHAR[]), list_mad(items::DECIMAL(30, 2)[])",
        "round(list_skewness(vector), 6), list_reduce(items, lambda a, b, k: a * k - b, radix::BIGINT)",
        "list_reduce(items || [1], lambda a, b: coalesce(a, 0) + b + i), list_reduce(vector, lambda a, b: a - b)",
        "list_distance(vector, other), list_cosine_distance(vector, other)",
        "list_inner_product(range(if(i % 3 = 0, NULL, i % 14)), range(-i, i % 14 - i))",
        "list_distance(range(9), range(i, i + 9)), list_inner_product(if(i % 2 = 0, [i, 2.5, 1], NULL), other)",
        "array_cross_product(vector::DOUBLE[3], other::DOUBLE[3])::DOUBLE[]",
        "json_pretty(if(i % 9 = 0, NULL, to_json({'a': long, 'b': {'c': items, 'd': i}, 'e': [short || '', 'x']})))",
        "json_pretty(if(i % 9 = 0, NULL, to_json({'a': i, 'b': {'c': 'x:' || i, 'd': [i, 2]}, 'e': ['y', "
        "'z'][:i % 3]})))",
    ],
)
def test_scalars(values, source, engines):
    assert_same_answer(*engines, f"SELECT i, {values} FROM {source} ORDER BY i")


@pytest.mark.parametrize("groups", [1, 70, 5_000])
@pytest.mark.parametrize(
    "values",
    [
        "min(long, 3), max(long, 2), max(n, 4), min(if(i % 70 > 0, n / 7, NULL), 3)",
        "max(if(i = 4321, 'other', 'a shared prefix ' || short), 2), min(id, 2)",
        "mad(clock), median(positive::HUGEINT), median(n::DECIMAL(30, 0) * 1000) IS NULL",
        "avg(clock), avg((clock || ['-03:30', '+15'][i % 2 + 1])::TIMETZ)::VARCHAR, json_group_structure(long)",
        "first(i ORDER BY radix % 3, i // 9000 DESC, i), last(i ORDER BY radix % 3, i)",
        "histogram(radix, [30, 4, 10, 4]), histogram_exact(short, ['é', 'x']), histogram(n, []::BIGINT[])",
        "histogram(clock, [TIME '12:00:00', TIME '23:59:59.999999']), is_histogram_other_bin(min(clock))",
        "histogram(if(i % 70 = 0, NULL, i % 2 = 0), [false]), histogram(i, [i % 1 + 100, 9000])",
    ],
)
def test_aggregates(values, groups, engines):
    assert_same_answer(*engines, f"SELECT i % {groups} AS g, {values} FROM t GROUP BY g ORDER BY g")


def test_sketches_of_more_groups_than_one_sort_takes(engines):
    """Groups 4,096 apart share the bits of their number, and here those between them are empty."""
    sql = "SELECT approx_count_distinct(if(i % 5000 IN (0, 4096), i // 5000, NULL)) AS n FROM t GROUP BY i % 5000"
    assert sorted(engines[0].sql(sql).fetchall())[-3:] == [(0,), (2,), (3,)]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("lcm(n, 2)", "Overflow"),
        ("lcm(n, 1)", "Overflow: lcm.-9223372036854775808, 1"),
        ("clock - to_microseconds(n)", "out of range"),
        ("2::UHUGEINT << (i % 128)::UHUGEINT", "2 << 127"),
        ("format(i || '{' || i || '{', 1)", "Bad format string"),
        ("printf(i || '%d %d', 1)", "needs more"),
        ("to_base(i, radix + 1)", "not 37"),
        ("to_base(n, radix)", "no negative number"),
    ],
)
def test_errors(value, words, engines):
    connection, oracle = engines
    with pytest.raises(duckdb.Error):
        oracle.sql(f"SELECT {value} FROM t").fetchall()
    with pytest.raises(sqlmr.DataError, match=words):
        connection.sql(f"SELECT {value} FROM t").fetchall()


def test_what_a_null_hides_is_left_out():
    is_even = pl.Series(range(ROWS)) % 2 == 0
    texts = pl.Series(["more than twelve bytes", "short"] * (ROWS // 2))
    assert TextBytes.of(texts.zip_with(~is_even, texts.clear(1))[1:4]).data.tobytes() == b"shortshort"
    offsets = pa.array(range(0, 2 * ROWS + 1, 2), pa.int64())
    lists = pl.Series(pa.LargeListArray.from_arrays(offsets, pa.array(range(2 * ROWS)), mask=is_even.to_arrow()))[1:]
    assert items_of(lists).head(4).to_list() == [2, 3, 6, 7]
    assert lengths_of(lists)[:3].tolist() == [2, 0, 2]


@pytest.mark.parametrize("buffers", [3, 100])
def test_texts_that_lie_shuffled_in_several_buffers(buffers, con, oracle):
    parts = [pl.Series("text", [f"{part} é{'x' * size}" for size in range(40)]) for part in range(buffers)]
    rows = pl.concat(parts, rechunk=True).shuffle(seed=1).to_frame()
    con.register("t", rows)
    oracle.register("t", rows.to_arrow())
    assert_same_answer(con, oracle, "SELECT text, hash(text) FROM t")


def test_ties_go_to_the_first_or_the_last_row(engines):
    picked = "SELECT first(i ORDER BY i % 3), last(i ORDER BY i % 3), arg_min_null(i, 7) FROM t"
    assert engines[0].sql(picked).fetchall() == [(0, 13_997, 0)]


def test_each_free_bit_of_a_uuid_is_random(engines):
    rows = engines[0].sql("SELECT uuid(), uuid(), uuidv7(), uuid_extract_timestamp(uuidv7()) - now() FROM t").fetchall()
    first, second, timed, ages = zip(*rows, strict=True)
    assert len({*first, *second, *timed}) == 3 * len(rows)
    assert abs(ages[0].total_seconds()) < 0.001
    for values, version, free in ((first, 4, 122), (timed, 7, 74)):
        assert {(value.version, value.variant) for value in values} == {(version, uuid.RFC_4122)}
        shares = [sum(value.int >> bit & 1 for value in values[:2000]) / 2000 for bit in range(128)]
        assert sum(0.4 < share < 0.6 for share in shares) == free
