CREATE TABLE l (x INTEGER[], y INTEGER[], n INTEGER);
INSERT INTO l VALUES ([3, 1, 2], [2, 9], 1), ([1, NULL, 1], [NULL], -1), ([], [1], 0), (NULL, [], 2), ([5], NULL, NULL), ([1, 2], [1, 2], 7);
SELECT x, len(x), x[1], x[n], x[-1], x[2:], x[:n], x[n:2], x[-2:-1], list_slice(x, 3, 1), list_reverse(x), [10, 20][n] FROM l;
SELECT x, x || y, list_concat(x, y), list_append(x, n), list_prepend(0.5, x), flatten([x, y, [n]]), [x, y], ARRAY[n, 2], list_value() FROM l;
SELECT x, list_contains(x, n), list_contains([1, 2], n), n IN x, list_position(x, 1), list_has_any(x, y), list_has_all(x, y), list_contains([x], y) FROM l;
SELECT x, list_sort(x), list_sort(x, 'DESC', 'NULLS FIRST'), list_reverse_sort(x), list_sort(list_distinct(x)), list_unique(x), list_sort(list_intersect(x, y)), list_sort([y, x]) FROM l;
SELECT x, list_sum(x), list_avg(x), list_min(x), list_max(x), list_count(x), list_median(x), list_first(x), list_aggregate(x, 'string_agg', '-'), array_to_string(x, '|') FROM l;
SELECT x, list_transform(x, lambda v: v * n), list_transform(x, lambda v, i: i), list_filter(x, lambda v: v > 1), [v + 1 FOR v IN x IF v < 3], list_transform(x, lambda v: 'k') FROM l;
SELECT x, list_transform(x, lambda v: list_transform(y, lambda w: v + w + n)), CASE WHEN n <> 0 THEN list_transform(y, lambda v: v // n) END FROM l;
SELECT x, x = y, x <> y, x < y, x >= y, x IS NOT DISTINCT FROM y, greatest(x, y), coalesce(x, y), x IN ([5], []), CASE WHEN n > 0 THEN x ELSE [] END FROM l;
SELECT range(n), range(1, n, 3), generate_series(n), generate_series(3, n, -2), range(5, 1) FROM l;
SELECT {'a': n, 'b': {'c': x}} AS s, s['b'].c[1], struct_extract(s, 'A'), struct_pack(k := n, x), (n, 1) = (1, 1), (n, 1) < (1, 2), (n, 1) IN ((1, 1), (2, 1)), row(n, 'a') FROM l;
SELECT [{'a': n, 'i': to_days(n)}, NULL], CASE WHEN n > 0 THEN {'a': 1, 'b': 2} ELSE {'a': n, 'b': 2.5} END, [{'a': 1, 'b': 2}, {'b': 2.5, 'a': n}], [[1], [], NULL], [n::HUGEINT], [1.5, n] FROM l;
-- error: Division by zero
SELECT list_transform(y, lambda v: v // n) FROM l;
-- error: has no field "b"
SELECT {'a': n}.b FROM l;
SELECT list_contains([], NULL), list_contains([1], NULL);
CREATE TABLE bags AS SELECT * FROM (VALUES ([1, NULL, 3, 1]::BIGINT[], 1), ([], 2), (NULL, 3), ([NULL], 4), ([0, 5], NULL), ([9223372036854775807, 9223372036854775807], 0)) v(l, k);
SELECT k, list_sum(l), list_min(l), list_max(l), list_count(l), list_avg(l), list_unique(l), list_sum(l::DOUBLE[]), list_position(l, 3) FROM bags;
SELECT k, list_sum(l), list_sum(l::INTEGER[]), list_avg(l) FROM bags WHERE k > 0;
SELECT k, list_transform(l, lambda x, n: x::HUGEINT * n + k), list_transform(l, lambda x: {'a': [x::VARCHAR || 'é']}), list_transform(l, lambda x: 7), list_filter(l, lambda x: x > k), list_filter(l, lambda x, n: n > 1), list_filter(l, lambda x: false) FROM bags;
SELECT k, CASE WHEN k > 0 THEN list_transform(l, lambda x: (x + 1) // x) END, ['a', NULL, 'c'][k], ['a', 'b'][-k] FROM bags;
SELECT k, CASE k WHEN 0 THEN 'a' WHEN 1 THEN NULL WHEN 1 THEN 'c' WHEN 2 THEN 'é' ELSE 'other ' || 6 // k END, CASE WHEN k > 3 THEN 1.5 WHEN k > 2 THEN 2 WHEN k > 0 THEN 3 WHEN k IS NULL THEN 4 END FROM bags;
CREATE TABLE samples (v DOUBLE[], n BIGINT[], b BOOLEAN[], s VARCHAR[]);
INSERT INTO samples VALUES ([], [], [], []), ([0.1, 0.1, 0.1], [9223372036854775807, 1], [true, NULL], ['b', NULL, 'a']), (NULL, NULL, NULL, NULL), ([NULL], [NULL], [NULL], [NULL]),
    ([1e9 + 1, NULL, 1e9 + 3, -2], [NULL, 6, -3, 6], [false, true], ['a', 'a']), ([], [], [], []);
SELECT list_sum(v), list_product(v), list_min(v), list_max(v), list_aggregate(v, 'stddev'), list_aggregate(v, 'var_pop'), list_bool_and(b), list_bool_or(b), list_count(s) FROM samples;
SELECT list_sum(n), list_aggregate(n, 'bit_xor'), list_first(n), list_last(s), list_aggregate(n, 'any_value'), list_aggregate(s, 'string_agg'), list_sum(b) FROM samples;
SELECT list_position(n, 6), list_position(n, NULL), list_position(s, s[-1]), list_position([n, NULL], n), list_min(['nan'::DOUBLE, v[1]]), list_max(['nan'::DOUBLE, v[1]]) FROM samples;
