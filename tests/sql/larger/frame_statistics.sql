CREATE TABLE readings (id INTEGER, g INTEGER, x INTEGER, s VARCHAR);
INSERT INTO readings VALUES (1, 1, 1, 'b'), (2, 1, 2, 'a'), (3, 1, 4, 'b'), (4, 1, 9, NULL), (5, 1, 9, 'b'), (6, 1, NULL, 'c'), (7, 2, 5, 'z'), (8, 2, 5, 'z'), (9, 2, 5, 'z'), (10, 2, 5, 'y'),
    (11, 3, NULL, NULL), (12, 4, -3, 'q'), (13, 4, 8, 'q');
SELECT equi_width_bins(low, high, n, nice), equi_width_bins(low / 7, high / 7, n, nice) FROM (VALUES (0, 10), (0, 97), (1, 1), (0, 3), (-13, 1234), (-900, -20)) t(low, high), (VALUES (1), (3), (10)) u(n), (VALUES (true), (false)) v(nice);
SELECT id, skewness(x) OVER w, kurtosis(x) OVER w, entropy(x) OVER w, mad(x) OVER w, histogram(s) OVER w, max(x, 2) OVER w, fsum(x) OVER w, entropy(DISTINCT s) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING);
SELECT list_aggregate(l, 'skewness'), list_aggregate(l, 'kurtosis'), list_aggregate(l, 'entropy'), list_aggregate(l, 'mad'), list_aggregate(l, 'histogram'), list_aggregate(l, 'fsum'), list_aggregate(l, 'sem')
FROM (SELECT list(x) AS l FROM readings GROUP BY g UNION ALL VALUES ([]), (NULL));
SELECT id, fill(nullif(x, 5)) OVER (ORDER BY id), fill(x / 2) OVER (PARTITION BY g ORDER BY id DESC), fill(if(id % 4 = 2, -id * 7, NULL) ORDER BY id * id) OVER (), fill(DATE '2020-01-01' + x) OVER (ORDER BY nullif(id, 6)) FROM readings;
SELECT id, row_number(ORDER BY x) OVER w, rank(ORDER BY x DESC) OVER w, percent_rank(ORDER BY x) OVER w, cume_dist(ORDER BY x) OVER w, ntile(2 ORDER BY x) OVER w, lead(id ORDER BY x) OVER w, lag(id, 2, -1 ORDER BY x) OVER w,
    first_value(s ORDER BY x IGNORE NULLS) OVER w, last_value(id ORDER BY x) OVER w, nth_value(id, 2 ORDER BY s) OVER w
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
SELECT id, row_number(ORDER BY x) OVER w, percent_rank(ORDER BY x) OVER w, cume_dist(ORDER BY x) OVER w, ntile(2 ORDER BY x) OVER w, lead(id ORDER BY x) OVER w, lag(id ORDER BY x) OVER w, rank(ORDER BY s) OVER (PARTITION BY g)
FROM readings WINDOW w AS (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING);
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
SELECT list_mad([TIME '00:00', TIME '23:59:59.999999']), list_mad([TIMESTAMP '294247-01-10 04:00:54.775806', TIMESTAMP '290309-12-22 (BC) 00:00:00'])::VARCHAR;
