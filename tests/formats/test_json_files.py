"""JSON files: objects whose keys are data, documents in blocks, and records that are not taken apart."""

import gc
import gzip
import json
import random
import sys
import weakref

import numpy as np
import pytest

import sqlmr
from sqlmr.runtime.kernels.json import matchers


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_objects_whose_keys_are_data_are_maps(con, here, small_blocks):
    write_lines(here / "t.jsonl", [{"m": {f"k{i}": i}, "x": {f"k{i}": [i, "a"][i % 2]}, "k7": -i} for i in range(300)])
    result = con.sql("SELECT m, x, m['k7'], k7 FROM 't.jsonl' LIMIT 2 OFFSET 6")
    assert result.types == ["MAP(VARCHAR, BIGINT)", "MAP(VARCHAR, JSON)", "BIGINT", "BIGINT"]
    assert result.fetchall() == [({"k6": 6}, {"k6": "6"}, None, -6), ({"k7": 7}, {"k7": '"a"'}, 7, -7)]
    assert con.sql("SELECT sum(m.k7) FROM read_json('t.jsonl', map_inference_threshold = -1)").fetchall() == [(7,)]
    result = con.sql("FROM read_json('t.jsonl', maximum_depth = 1) LIMIT 1")
    assert (result.types, result.fetchall()) == (["JSON"] * 3, [('{"k0":0}', '{"k0":0}', "0")])


def test_records_whose_keys_are_data_are_one_column(con, here):
    write_lines(here / "t.jsonl", [{f"k{i}": i} for i in range(30)])
    call = "FROM read_json('t.jsonl', map_inference_threshold = 2"
    result = con.sql(f"{call}) LIMIT 1")
    assert (result.columns, result.fetchall()) == (["json"], [({"k0": 0},)])
    assert con.sql(f"SELECT sum(k5) {call}, columns = {{k5: 'INT'}})").fetchall() == [(5,)]


RECORDS = [
    {
        "id": i,
        "user": {"id": -i, "name": random.Random(i).choice(['"id": 5', "é],{", "\\", None])},
        "tags": [i] * (i % 3),
    }
    for i in range(200)
]
FORMS = {
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "lines in several styles": "\n".join(
        json.dumps(each, separators=[(",", ":"), (" , ", " : ")][i // 70 % 2], sort_keys=i > 150)
        for i, each in enumerate(RECORDS)
    ),
    "array on one line": json.dumps(RECORDS, separators=(",", ":"), ensure_ascii=False),
    "indented array": json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
    "two arrays": json.dumps(RECORDS[:90]) + "\n[]" + json.dumps(RECORDS[90:]),
    "indented objects": "".join(json.dumps(each, indent=1) for each in RECORDS),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_packed", [False, True])
def test_each_form_is_read_in_blocks(form, is_packed, con, here, small_blocks):
    (here / "t.json").write_bytes(gzip.compress(FORMS[form].encode()) if is_packed else FORMS[form].encode())
    con.set("split_rows", 70)
    assert con.sql("FROM 't.json'").fetchall() == [tuple(each.values()) for each in RECORDS]
    objects = con.sql("FROM read_json_objects('t.json')")
    assert (objects.types, [json.loads(text) for (text,) in objects.fetchall()]) == (["JSON"], RECORDS)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ('{"a": 1}', "line 302 is in an array that is not closed"),
        ('{"a":\n tru}]', "line 303 is not JSON: Expecting value"),
        (',{"a": 1}]', "line 302 .* an item is missing"),
        ('{"a": 1} {"a": 1}]', "line 302 is not JSON: Extra data"),
        ('{"a": 1}]\nx', "line 303 has more after the array's end"),
        ('{"a": 1}}', "line 302 has something other than"),
    ],
)
def test_a_fault_in_a_document_names_its_line(ending, message, con, here, small_blocks):
    (here / "t.json").write_text("[\n" + '{"a": 1},\n' * 300 + ending)
    with pytest.raises(sqlmr.SourceError, match=message):
        con.sql("FROM 't.json'")


@pytest.mark.parametrize(
    ("text", "call", "rows"),
    [
        ('{"a":  1.50}\n\n[1]\n', "read_ndjson_objects('t.json')", [('{"a":  1.50}',), ("[1]",)]),
        ('{"a": 1}\n{"a"\n', "read_json_objects('t.json', ignore_errors = true)", [('{"a": 1}',), (None,)]),
        ('{"a": 1}\n', "read_json('t.json', records = false)", [({"a": 1},)]),
        ('1 "a b"\n[2]', "read_json('t.json')", [("1",), ("a b",), ("[2]",)]),
        ('[{"a": 1}, 2]', "read_json('t.json')", [(1, None), (None, 2)]),
        ('{"a": {"b":  1}}', "read_json('t.json', columns = {a: 'JSON'})", [('{"b":1}',)]),
        ('{"a": {"1": 2}}', "read_json('t.json', columns = {a: 'MAP(INT, INT)'})", [({1: 2},)]),
        ("[]", "read_json('t.json')", []),
    ],
)
def test_records_as_values(text, call, rows, con, here):
    (here / "t.json").write_text(text)
    assert con.sql(f"FROM {call}").fetchall() == rows


@pytest.mark.parametrize("large", ["1", "1e400"])
def test_many_members_at_once(large, con, here):
    nested = {"*": [{"^a$": 1, "A": None}, None], "b": {"c": [[0.1], []], "d": True}}
    records = [{"s": nested, **{f"k{n}": 2**62 + n for n in range(9)}, "t": "é\n"}, {"s": None, "k0": 1}] * 40
    (here / "t.jsonl").write_text("".join(f'{json.dumps(each)[:-1]}, "z": {large}}}\n' for each in records))
    rows = con.sql("SELECT * EXCLUDE z FROM 't.jsonl'").fetchall()
    assert rows == [tuple(map(each.get, records[0])) for each in records]


def test_a_deep_object(con, here):
    (here / "t.jsonl").write_text(text := '{"a":' * 60 + "1" + "}" * 60)
    assert con.sql("FROM 't.jsonl'").fetchall() == [(json.loads(text)["a"],)]


@pytest.fixture
def machine_code(monkeypatch):
    """Every pattern is compiled at once. Gives whether each attempt of the machine code has covered its block."""
    monkeypatch.setattr(matchers, "WARM_UP_BYTES", 0)
    outcomes = {"count": [], "spans": []}

    def watched(name, method):
        def run(*arguments):
            outcomes[name].append((result := method(*arguments)) is not None)
            return result

        return run

    for name in outcomes:
        monkeypatch.setattr(matchers.Matcher, name, watched(name, getattr(matchers.Matcher, name)))
    return outcomes


def event(number):
    optional = {"note": ["", "é", 'say "hi"\n', "long " * 30, None][number % 5]} if number % 3 else {}
    return {"id": number, "day": f"2024-02-{number % 29 + 1:02}", **optional, "at": {"x": number / 4}, "tag": "abc"}


@pytest.mark.parametrize(("separators", "ending"), [((",", ":"), "\n"), ((", ", ": "), "\r\n")])
def test_machine_code_reads_lines(separators, ending, con, oracle, here, small_blocks, machine_code):
    lines = [json.dumps(event(number), separators=separators, ensure_ascii=False) for number in range(3000)]
    (here / "t.jsonl").write_bytes(ending.join(lines).encode())
    for sql in "SELECT id, day, note, tag, t.at FROM 't.jsonl' AS t", "SELECT note, t.at.x FROM 't.jsonl' AS t":
        assert con.sql(sql).fetchall() == oracle.sql(sql).fetchall()
    assert all(own.count(True) > len(own) / 2 for own in machine_code.values())


@pytest.mark.parametrize(
    ("old", "new", "column", "kind"),
    [
        ('"id":2900', '"id":0.5', "id", "DOUBLE"),
        ("02-01", "02-30", "day", "VARCHAR"),
        ('"tag"', '"new":1,"tag"', "new", "BIGINT"),
        ('"id":2900', '"id":02900', "id", None),
        ('"abc"', '"a\tc"', "id", None),
        ('"abc"}', '"abc"}}', "id", None),
    ],
)
def test_machine_code_misses_no_late_change(old, new, column, kind, con, here, small_blocks, machine_code):
    lines = [json.dumps(event(number), separators=(",", ":")) + "\n" for number in range(3000)]
    lines[2900] = lines[2900].replace(old, new)
    (here / "t.jsonl").write_text("".join(lines))
    if kind:
        assert con.sql(f"SELECT {column} FROM 't.jsonl'").types == [kind]
    else:
        with pytest.raises(sqlmr.SourceError, match="line 2901 is not a JSON object"):
            con.sql(f"SELECT {column} FROM 't.jsonl'")
    assert any(machine_code["count"])


@pytest.mark.parametrize("lines", [1, 49_999, 50_000, 50_001, 100_000, 120_000])
def test_machine_code_counts_the_lines_of_a_large_block(lines):
    matcher, text = matchers.Matcher.of("[0-9]+\n"), b"12\n" * lines
    assert matcher.count(np.frombuffer(text, np.uint8)) == lines
    assert matcher.count(np.frombuffer(text + b"1", np.uint8)) is None


def test_machine_code_reads_many_short_lines(con, here, machine_code):
    (here / "t.jsonl").write_text('{"a":1}\n' * 150_000)
    assert con.sql("SELECT count(*) FROM 't.jsonl'").fetchall() == [(150_000,)]
    assert con.sql("SELECT sum(a) FROM 't.jsonl'").fetchall() == [(150_000,)]
    assert any(machine_code["count"])


def test_machine_code_can_be_collected_in_a_cycle():
    cycle = [matchers.Matcher.of("a[0-9]*")]
    cycle.append(cycle)
    code = weakref.ref(cycle[0].function)
    del cycle
    gc.collect()
    assert code() is None


@pytest.mark.parametrize("lacking", ["llvmlite", "executable memory"])
def test_lines_are_read_where_no_machine_code_can_run(lacking, con, here, small_blocks, machine_code, monkeypatch):
    def refuse():
        raise PermissionError("cannot allocate executable memory")

    if lacking == "llvmlite":
        monkeypatch.setitem(sys.modules, "sqlmr.runtime.kernels.json.code_generator", None)
    else:
        monkeypatch.setattr("llvmlite.binding.check_jit_execution", refuse)
    write_lines(here / "t.jsonl", [{lacking: number} for number in range(1000)])
    assert con.sql(f"""SELECT sum("{lacking}") FROM 't.jsonl'""").fetchall() == [(499_500,)]
    assert machine_code == {"count": [], "spans": []}
