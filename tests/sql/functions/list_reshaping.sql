CREATE TABLE bags (l INTEGER[], s VARCHAR[], n INTEGER);
INSERT INTO bags VALUES ([1, 2, 3, 4, 5], ['a', NULL, 'c'], 2), ([], [], 0), (NULL, NULL, 1), ([7], ['only'], 3), ([NULL, 6], ['x', 'y'], NULL), ([9, 8], NULL, 1);
SELECT list_select(l, [2, 0, -1, 9, 1]), list_select(s, list_filter(l, lambda x: x > 0)), list_where(l, [true, false, true]), list_where(s, list_transform(l, lambda x: x IS NOT NULL)) FROM bags;
-- error: cannot hold a NULL
SELECT list_select(s, l) FROM bags;
SELECT list_resize(l, n), list_resize(s, 2, 'pad'), list_resize(l, 3, n), list_resize([l], 2, [n]), repeat(l, n), repeat(s, -1) FROM bags;
-- error: cannot have the length -1
SELECT list_resize(l, n - 1) FROM bags;
SELECT list_zip(l, s), list_zip(l, s, true), list_zip(l, s, [n], n > 1), list_zip(l, NULL) FROM bags;
SELECT l[1:4:2], l[4:1:-1], l[:-:-2], list_slice(s, 0, 9, n + 1), list_slice(l, -1, -9, -n - 1), list_slice(l, 1, 4, -1) FROM bags;
-- error: The step of a slice cannot be 0
SELECT list_slice(l, 1, 2, n - 2) FROM bags;
SELECT array_pop_back(l), array_pop_front(s), array_push_back(l, n), array_push_front(l, n) FROM bags;
SELECT list_reduce(l, lambda a, b: a + b, n), list_reduce(l, lambda a, b, i: a + b * i + n, 100), list_reduce(s, lambda a, b: a + length(b), 0), list_reduce(l, lambda a, b: list_prepend(b, a), []) FROM bags;
SELECT CASE WHEN len(l) > 0 THEN list_reduce(l, lambda a, b: a / b) END, CASE WHEN len(s) > 0 THEN list_reduce(s, lambda a, b, i: concat(a, i, b)) END FROM bags;
SELECT list_reduce([l, l], lambda a, b: [list_reduce(a, lambda x, y: x + y, 0) + len(b)]) FROM bags;
-- error: needs an initial value
SELECT list_reduce(l, lambda a, b: a + b) FROM bags;
SELECT invoke(lambda x, y: x * y + n, n, 4), invoke(lambda x: list_transform(l, lambda y, i: x + y + i), 100), invoke(lambda x: 1, n) FROM bags;
SELECT invoke(lambda x: x + 1, sum(n)) FROM bags;
CREATE TABLE points (a DOUBLE[], b DOUBLE[]);
INSERT INTO points VALUES ([1, 2], [3, 5]), ([], []), (NULL, [1]), ([0], [1]), ([1, 2, 3], [-1, -2, -3]), ([1], NULL);
SELECT list_distance(a, b), list_inner_product(a, b), list_negative_dot_product(a, b), list_cosine_similarity(a, b), list_cosine_distance(a, b), list_distance(a::FLOAT[], b::FLOAT[]), a <-> b FROM points;
-- error: Vectors must have one length, not 2 and 1
SELECT list_distance(a, [1]) FROM points WHERE len(a) = 2;
CREATE TABLE records AS SELECT if(n > 0, {a: n, b: s}, NULL) AS r, n FROM bags;
SELECT struct_insert(r, c := n), struct_update(r, A := 'new', z := 1), struct_concat(r, {c: 1}), struct_keys(r), struct_values(r), struct_extract_at(r, 2) FROM records;
SELECT struct_contains((n, 2, 'x'), 1), struct_position((n, 2), 2), struct_position((1, n), NULL), struct_contains((1, 2), n), struct_concat((n, 1), (2, 3)) FROM records;
-- error: two fields of one name
SELECT struct_insert(r, a := 1) FROM records;
SELECT can_cast_implicitly(n, NULL::BIGINT), can_cast_implicitly(n, NULL::TINYINT), cast_to_type(n, 'a'::VARCHAR), replace_type(r, NULL::INTEGER, NULL::DOUBLE), constant_or_null(7, n), assert_true(n IS NULL OR n < 9) IS NULL FROM records;
-- error: Assertion: too large
SELECT assert_true(n < 3, 'too large') FROM records WHERE n = 3;
SELECT list_grade_up(l), list_grade_up(s, 'DESC', 'NULLS FIRST'), array_length(l, 1), encode(s[1])[2:n], list_mode(l), list_string_agg(s), list_any_value(l), list_var_pop(l) FROM bags;
SELECT generate_subscripts(l, 1) FROM bags;
SET default_order = 'desc';
SET default_null_order = 'nulls_first';
SELECT list_sort(l), list_reverse_sort(l), list_sort(l, 'ASC'), list_grade_up(s), list_reverse_sort(l, 'NULLS LAST') FROM bags;
SELECT l + [n], array_length(array_value(array_value(n, 1, 2)), 2) FROM bags;
