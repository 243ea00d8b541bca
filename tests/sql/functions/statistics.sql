CREATE TABLE readings (id INTEGER, g INTEGER, x INTEGER, s VARCHAR);
INSERT INTO readings VALUES (1, 1, 1, 'b'), (2, 1, 2, 'a'), (3, 1, 4, 'b'), (4, 1, 9, NULL), (5, 1, 9, 'b'), (6, 1, NULL, 'c'), (7, 2, 5, 'z'), (8, 2, 5, 'z'), (9, 2, 5, 'z'), (10, 2, 5, 'y'),
    (11, 3, NULL, NULL), (12, 4, -3, 'q'), (13, 4, 8, 'q');
SELECT g, skewness(x), kurtosis(x), kurtosis_pop(x), sem(x), skewness(x * 0.1), fsum(x), favg(x), weighted_avg(x, id), skewness(x) FILTER (id > 1) FROM readings GROUP BY g;
SELECT g, skewness(x), kurtosis(x), min(x, 2), fsum(x), count(DISTINCT s) FROM readings GROUP BY ROLLUP (g);
-- error: out of range
SELECT skewness(if(id = 1, 1e200, x)) FROM readings;
SELECT fsum(if(id = 1, 1e16, 1)) - 1e16 FROM readings;
SELECT g, mad(x), mad(x::DECIMAL(5, 1)), mad(DATE '2020-01-01' + x), mad(TIME '01:00' + to_seconds(x)), mad(x) FILTER (id > 1), avg(TIME '01:00' + to_minutes(x)) FROM readings GROUP BY g;
SELECT g, entropy(x), entropy(s), entropy(DISTINCT x), entropy(1), histogram(x), histogram(s) FILTER (id > 1), approx_top_k(s, 1), sum(x), list(x ORDER BY id) FROM readings GROUP BY g;
SELECT entropy(x), histogram(x), approx_top_k(x, 2), count(*) FROM readings;
SELECT entropy(x), histogram(x), approx_top_k(x, 2), min(x, 2), fsum(x), mad(x) FROM readings WHERE id > 99;
SELECT g, histogram(x, [4, 2, 4]), histogram_exact(x, [5, 7]), histogram(s, ['b']), histogram(x * 0.5, [1]), histogram([x], [[4]]) FROM readings GROUP BY g;
SELECT histogram(x, bins), is_histogram_other_bin(2147483647), is_histogram_other_bin(min(s)) FROM readings, (SELECT equi_width_bins(min(x), max(x), 3, true) AS bins FROM readings);
SELECT equi_width_bins(low, high, n, nice), equi_width_bins(low / 7, high / 7, n, nice) FROM (VALUES (0, 10), (0, 97), (1, 1), (0, 3), (-13, 1234), (-900, -20)) t(low, high), (VALUES (1), (3), (10)) u(n), (VALUES (true), (false)) v(nice);
SELECT g, min(x, 2), max(x, 3), max(s, 2), min([x], 2), arg_min(s, id, 2), arg_max(x, -id, 2), max(x, 2) FILTER (id < 4), max(DISTINCT x, 2) FROM readings GROUP BY g;
SELECT g, arg_min_null(s, -id), arg_max_null(x, id), arg_max_nulls_last(s, nullif(id, 6)), arg_min_nulls_last(s, nullif(id, 1), 9), arg_max_nulls_last(x, nullif(id, 6), 9) FROM readings GROUP BY g;
SELECT string_agg(DISTINCT s, ',' ORDER BY unicode(s) DESC) FROM readings;
SELECT id, skewness(x) OVER w, kurtosis(x) OVER w, entropy(x) OVER w, mad(x) OVER w, histogram(s) OVER w, max(x, 2) OVER w, fsum(x) OVER w, entropy(DISTINCT s) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING);
SELECT id, skewness(x) OVER (), kurtosis(x) OVER (PARTITION BY g), entropy(x) OVER (PARTITION BY g), min(x, 2) OVER (), fsum(x) OVER () FROM readings;
SELECT list_aggregate(l, 'skewness'), list_aggregate(l, 'kurtosis'), list_aggregate(l, 'entropy'), list_aggregate(l, 'mad'), list_aggregate(l, 'histogram'), list_aggregate(l, 'fsum'), list_aggregate(l, 'sem')
FROM (SELECT list(x) AS l FROM readings GROUP BY g UNION ALL VALUES ([]), (NULL));
SELECT id, fill(nullif(x, 5)) OVER (ORDER BY id), fill(x / 2) OVER (PARTITION BY g ORDER BY id DESC), fill(if(id % 4 = 2, -id * 7, NULL) ORDER BY id * id) OVER (), fill(DATE '2020-01-01' + x) OVER (ORDER BY nullif(id, 6)) FROM readings;
SELECT id, row_number(ORDER BY x) OVER w, rank(ORDER BY x DESC) OVER w, percent_rank(ORDER BY x) OVER w, cume_dist(ORDER BY x) OVER w, ntile(2 ORDER BY x) OVER w, lead(id ORDER BY x) OVER w, lag(id, 2, -1 ORDER BY x) OVER w,
    first_value(s ORDER BY x IGNORE NULLS) OVER w, last_value(id ORDER BY x) OVER w, nth_value(id, 2 ORDER BY s) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
SELECT id, row_number(ORDER BY x) OVER w, percent_rank(ORDER BY x) OVER w, cume_dist(ORDER BY x) OVER w, ntile(2 ORDER BY x) OVER w, lead(id ORDER BY x) OVER w, lag(id ORDER BY x) OVER w, rank(ORDER BY s) OVER (PARTITION BY g)
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING);
SELECT g, histogram(x, if(g = 1, [1, 4], [5])), percentile_cont(quantile := 0.5) WITHIN GROUP (ORDER BY x) FROM readings GROUP BY g;
SELECT median(t)::VARCHAR, avg(t)::VARCHAR, (median(t) FILTER (id < 4))::VARCHAR, median(m::TIMESTAMP_MS), median(m::TIMESTAMP_S)
FROM (SELECT id, ('12:00:00-0' || id)::TIMETZ AS t, TIMESTAMP '2020-01-01' + to_milliseconds(id * 701) AS m FROM readings WHERE id < 5);
SELECT equi_width_bins(TIMESTAMP '2020-01-05 08:04:11', TIMESTAMP '2020-01-05 08:04:11' + to_seconds(pow(9, id)), 2, id % 4 > 0) FROM readings WHERE id < 10;
SELECT fill(y ORDER BY x) OVER () FROM (VALUES (-1e308, 1.0::DOUBLE), (0, NULL), (1e308, 3)) t(x, y);
FROM histogram_values(readings, x, bin_count := 2);
FROM histogram_values(readings, x * 0.5, technique := 'equi-width', bin_count := 4);
FROM histogram(readings, x);
FROM histogram(readings, s, bin_count := 3);
FROM histogram(readings, id, bin_count := 3, technique := 'equi-height');
FROM histogram(readings, DATE '2020-01-01' + id::INTEGER * 2, bin_count := 2);
-- error: The technique is auto
FROM histogram(readings, x, technique := 'guess');
