CREATE TABLE docs (n INTEGER, j VARCHAR, k JSON, p VARCHAR);
INSERT INTO docs VALUES
    (0, '{"a": 1, "b": {"a": [10, 2.50, null], "c": "x\"y"}, "a b": true}', '{"b": {"c": null, "d": 1}, "e": 2}', '$.b.a[1]'),
    (1, ' [1, [2, {"a": "\u00e9\/"}], -3, 1e2, ] ', '[1]', '/1/1/a'),
    (-1, '{"a": null, "a": 2, "\u0062": {}, "": 3}', '{"a": {"x": null}}', 'b'),
    (2, '"text"', 'null', '$'),
    (3, '123456789012345678901234567890', '{}', '$[#]'),
    (NULL, NULL, NULL, NULL);
SELECT n, json(j), j -> 'a', j ->> 'a', j -> '$.b.a[#-1]', j ->> '/b/c', j -> 'b' -> 'a' ->> 1, j -> -1, j ->> '$."a b"', j -> '/', j -> NULL FROM docs;
SELECT n, j -> p, j ->> p, j -> n, json_exists(j, p), json_value(j, p), json_type(j, p), json_keys(j, p), json_array_length(j, p) FROM docs;
SELECT n, j -> '$.*', j ->> '$[*]', j -> '$..a', j -> '$..*', j -> '$.**.a[*]', json_type(j, '$.b.a[*]'), json_exists(j, '$.*') FROM docs;
SELECT n, j -> ['a', '$.b.c'], j ->> ['/0', 'x'], json_exists(j, ['a', 'z']), json_keys(j, ['$', 'b']), (j -> '$.*')::VARCHAR FROM docs;
SELECT n, k.b, k.b.d, k['a'], k[0], k[n], k[p], docs.k.e, (j::JSON)."a b", k::VARCHAR, upper(k), k || '!', typeof(k.b) FROM docs;
SELECT n, json_type(j), json_keys(j), json_array_length(j), json_valid(j), json_valid(j[2:]), try_cast(j[2:] AS JSON), json_structure(k) FROM docs;
SELECT n, json_pretty(k), json_normalize(j), json_strip_nulls(j), json_contains(j, k), json_contains(j, '{"a": [10]}') FROM docs;
SELECT n, json_merge_patch(j, k), json_deep_merge(j, k, '{"z": 1}'), json_merge_patch_diff(j, k), json_merge_patch_diff(k, j) FROM docs;
SELECT n, json_set(j, p, k), json_insert(j, p, k), json_replace(j, p, k), json_remove(j, p), json_set(j, '$.x.y[0]', '1'), json_insert(j, '/-', '[]') FROM docs;
SELECT n, to_json(j), to_json(k), json_array(n, p, k, [n], NULL), json_object('n', n, 'k"', {k: k}), json_array(), json_object(), row_to_json({n: n}) FROM docs;
SELECT json_array(1.50, 1.50::DECIMAL(20, 2), 0.1::FLOAT, 1e21, 1e20, 1e-6, 1e-7, 'nan'::DOUBLE, '-inf'::DOUBLE, 2::HUGEINT << 100, true, chr(31));
SELECT json_array(DATE '2020-01-02', TIMESTAMP '2020-01-02 03:04:05', INTERVAL 3 DAY, '\xAA'::BLOB, MAP {1: [2]}, (1, 'a'), [1, 2]::INTEGER[2], 'a'::ENUM('a'));
SELECT '0.1234567890123456789012'::JSON::DECIMAL(38, 25), '123456789012345678901234567890'::JSON::HUGEINT, '9223372036854775807'::JSON::BIGINT;
SELECT '2.5'::JSON::INTEGER, '3.5'::JSON::INTEGER, '"7"'::JSON::INTEGER, 'true'::JSON::INTEGER, '0.5'::JSON::BOOLEAN, 'null'::JSON::INTEGER, '"2020-01-02"'::JSON::DATE;
SELECT '{"a": [1, null], "b": "x"}'::JSON::STRUCT(b VARCHAR, a INTEGER[]), '{"1": {}}'::JSON::MAP(INTEGER, JSON), '[1, "a"]'::JSON::JSON[], '[1, 2]'::JSON::INTEGER[2]::INTEGER[];
SELECT n, try_cast(k AS STRUCT(e INTEGER, b JSON)), try_cast(k AS INTEGER[]), try_cast(k AS INTEGER), from_json(j, '{"a": "INTEGER", "b": {"a": ["DECIMAL(4,1)"]}}') FROM docs;
SELECT '10'::JSON > 9, k.e = 2, k = '[1]', k = {e: 2}, typeof(coalesce(k, 1)) FROM docs;
SELECT json_group_array(n), json_group_object(p, k), json_group_structure(k) FROM docs WHERE n = 0;
SELECT n % 2, json_array_length(json_group_array(k)), list_sort(json_keys(json_group_object(coalesce(p, '?'), n))) FROM docs GROUP BY 1;
SELECT j ->> 'a', count(*), max(j ->> '$.b.c'), min(k) FROM docs GROUP BY 1;
SELECT n, e.* FROM docs, json_each(j) AS e;
SELECT n, e.* FROM docs, json_tree(j) AS e;
SELECT n, e.* FROM docs, json_tree(j, '$.b') AS e;
SELECT '[1, null, "a}", {"a": 1.50}]'::JSON[], try_cast('{}' AS JSON[]), try_cast('[a]' AS JSON[]), '[[1], ["a"]]'::JSON[][], '{"\"a": {"b": 1}}' -> '"a/b';
SELECT n, j -> if(n > 0, '$[0]', 'b') FROM docs;
SELECT from_json('[1e20, 1e-5, 1.50, 1e400, "1e20"]', '["VARCHAR"]'), from_json('[NaN, 2, "t"]', '["BOOLEAN"]');
SELECT json('-0'), '[-0]' ->> 0;
SELECT CASE WHEN json_valid(x) THEN x ->> 'a' END FROM (VALUES ('{"a": 1}'), ('{"a":'), ('')) AS t(x);
-- error: Malformed JSON
SELECT x ->> 'a' FROM (VALUES ('{"a": 1}'), ('{"a": 1, "b": tru}')) AS t(x);
-- error: Malformed JSON
INSERT INTO docs (k) VALUES ('{a: 1}');
-- error: is malformed at '["a"]'
SELECT j -> '$["a"]' FROM docs;
-- error: must be a constant
SELECT j -> (p || '[*]') FROM docs;
-- error: Cannot convert [1] to INTEGER
SELECT k::INTEGER FROM docs WHERE n = 1;
-- error: it has another key
SELECT k::STRUCT(e INTEGER) FROM docs WHERE n = 0;
-- error: it lacks the key "z"
SELECT from_json_strict(k, '{"z": "INTEGER"}') FROM docs WHERE n = 0;
-- error: cannot be NULL
SELECT json_group_object(p, n) FROM docs;
SET TimeZone = 'Europe/Berlin';
SELECT to_json({t: TIMESTAMPTZ '2020-01-02 03:04:05'}), '"2020-01-02 03:04"'::JSON::TIMESTAMPTZ::VARCHAR, from_json('["2020-07-02"]', '["TIMESTAMPTZ"]')::VARCHAR;
RESET TimeZone;
CREATE TYPE mood AS ENUM ('sad', 'ok');
SELECT from_json('{"a": "ok", "b": ["x"]}', '{"a": "mood", "b": "MOOD[]"}')::VARCHAR;
