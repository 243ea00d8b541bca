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
SELECT g, min(x, 2), max(x, 3), max(s, 2), min([x], 2), arg_min(s, id, 2), arg_max(x, -id, 2), max(x, 2) FILTER (id < 4), max(DISTINCT x, 2) FROM readings GROUP BY g;
SELECT g, arg_min_null(s, -id), arg_max_null(x, id), arg_max_nulls_last(s, nullif(id, 6)), arg_min_nulls_last(s, nullif(id, 1), 9), arg_max_nulls_last(x, nullif(id, 6), 9) FROM readings GROUP BY g;
SELECT string_agg(DISTINCT s, ',' ORDER BY unicode(s) DESC) FROM readings;
SELECT id, skewness(x) OVER (), kurtosis(x) OVER (PARTITION BY g), entropy(x) OVER (PARTITION BY g), min(x, 2) OVER (), fsum(x) OVER () FROM readings;
SELECT g, histogram(x, if(g = 1, [1, 4], [5])), percentile_cont(quantile := 0.5) WITHIN GROUP (ORDER BY x) FROM readings GROUP BY g;
