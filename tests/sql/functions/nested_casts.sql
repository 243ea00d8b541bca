CREATE TABLE texts AS SELECT * FROM (VALUES ('[1, 2]'), (' [ ] '), ('[NULL, ''3'', x]'), ('[[1], [], NULL, [2, 3]]'), ('[1,]'), ('[1'), (NULL), ('{a: 1, b: [x, "y, z"]}'), ('{''b'': NULL}'),
    ('{c: 1}'), ('{}'), ('(1, [p])'), ('{1=2, 3=NULL}'), ('{1=2, 01=3}'), ('{k={a: 1}}'), ('[{a: 1}, {a: x}]')) v(s);
SELECT s, TRY_CAST(s AS INTEGER[]), TRY_CAST(s AS VARCHAR[]), TRY_CAST(s AS INTEGER[][]), TRY_CAST(s AS INTEGER[2])::VARCHAR, TRY_CAST(s AS STRUCT(a INTEGER)[]) FROM texts;
SELECT s, TRY_CAST(s AS STRUCT(a INTEGER, b VARCHAR[])), TRY_CAST(s AS MAP(INTEGER, INTEGER)), TRY_CAST(s AS MAP(VARCHAR, STRUCT(a INTEGER))) FROM texts;
-- A value's text is read back as that value.
SELECT x::VARCHAR::STRUCT(name VARCHAR, "odd: 'key'" DATE[], m MAP(VARCHAR, INTERVAL))[] FROM (SELECT [{'name': name || ', ''"\ [', 'odd: ''key''': [hired], 'm': MAP {'null': to_days(id)}}] AS x FROM emp);
SELECT a, [a] = '[1]', {'k': a} = '{k: 3}', [[a], '[7]'], [a] = '[2]'::VARCHAR FROM nums;
SELECT {'a': a, 'b': b}::STRUCT(B VARCHAR, c INTEGER), {'a': a, 'b': b}::STRUCT(a BIGINT), (a, b)::STRUCT(x DOUBLE, y VARCHAR), {'a': a, 'b': b}::TUPLE(VARCHAR, BIGINT), [{'a': a}]::STRUCT(z DATE, a VARCHAR)[] FROM nums;
-- TRY_CAST gives NULL where there is no cast at all.
SELECT TRY_CAST(a AS DATE), TRY_CAST([a] AS DATE[]), TRY_CAST([a] AS INTEGER), TRY_CAST(a AS INTEGER[]) FROM nums;
-- error: Cannot convert '[1' to INTEGER[]
SELECT s::INTEGER[] FROM texts WHERE s = '[1';
-- error: Cannot convert 'x' to INTEGER
SELECT s::STRUCT(a INTEGER)[] FROM texts WHERE s LIKE '[{%';
-- error: must be unique
SELECT s::MAP(INTEGER, INTEGER) FROM texts WHERE s LIKE '{1=%';
-- error: Cannot cast
SELECT {'a': a}::STRUCT(b INTEGER) FROM nums;
SELECT struct_position(row(a, b::VARCHAR), '1'), struct_contains(row(a, 1.0), '1') FROM nums;
