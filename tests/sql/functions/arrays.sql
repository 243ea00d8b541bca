CREATE TABLE v (id INTEGER, a DOUBLE[3], b DOUBLE[3], l INTEGER[]);
INSERT INTO v VALUES (1, [1, 2, 3], [3, 2, 2], [1, 2]), (2, [0, 0, 0], [1, 0, 0], [1]), (3, NULL, [1, 1, 1], NULL), (4, '[1, 2, 3]', [1, 2, 3], [NULL, 4]), (5, [-1, 0.5, 2], NULL, []);
-- Python gets an array as a list where DuckDB gives a tuple, so arrays are compared as text here.
SELECT id, typeof(a), a::VARCHAR, a::INTEGER[], a[1], a[-1], a[2:], len(a), cardinality(a), list_sum(a), list_sort(a), list_transform(a, lambda x: x * id), list_contains(a, 2), a || l, concat(a, b) FROM v;
SELECT id, array_value(id, 0.5)::VARCHAR, typeof(array_value(id, 0.5)), typeof([a, b]), typeof(array_value(a, b)), TRY_CAST(l AS INTEGER[2])::VARCHAR, TRY_CAST(a AS DOUBLE[2])::VARCHAR, TRY_CAST([l, [5]] AS INTEGER[1][2])::VARCHAR FROM v;
SELECT id, a = b, a < b, a = [1, 2, 3], coalesce(a, b)::VARCHAR, rank() OVER (ORDER BY a) FROM v;
SELECT a::VARCHAR, count(*), max(b)::VARCHAR, typeof(max(b)) FROM v GROUP BY a;
SELECT x.id, y.id FROM v x JOIN v y ON x.a = y.b;
SELECT id, unnest(a), unnest([a, b], recursive := true) FROM v WHERE id = 1;
SELECT id, x FROM v, unnest(b) u(x);
SELECT id, array_distance(a, b), array_inner_product(a, b), array_negative_inner_product(a, b), array_cosine_similarity(a, b), array_cosine_distance(a, b), array_cross_product(a, b)::DOUBLE[], array_distance(a::FLOAT[3], [0, 0, 0]::FLOAT[3]) > 2 FROM v;
-- error: Cannot convert [1] to INTEGER[2]
SELECT l::INTEGER[2] FROM v WHERE id < 3;
-- error: cannot hold a NULL
SELECT array_distance(l::DOUBLE[2], [1, 1]::DOUBLE[2]) FROM v WHERE id = 4;
-- error: of one size
SELECT array_distance(a, [1, 1]::DOUBLE[2]) FROM v;
-- error: The size of an array
SELECT []::INTEGER[0];
