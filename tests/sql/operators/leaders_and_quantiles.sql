-- Groups with ties, NULLs, NaN, both zeros, the ends of each type, and no values at all.
CREATE TABLE m (id INTEGER, g VARCHAR, x DOUBLE, n BIGINT, s VARCHAR, d DECIMAL(30, 2), span INTERVAL);
INSERT INTO m VALUES
    (1, 'a', 'nan', 9223372036854775807, 'pear', 1e27, '1 month'), (2, 'a', 'inf', -9223372036854775808, 'fig', -1e27, '30 days'),
    (3, 'a', '-inf', 9223372036854775806, '', 0.01, '1 hour'), (4, 'a', 0.0, 0, NULL, NULL, NULL),
    (5, 'a', -0.0::DOUBLE, 0, 'fig', 0.01, '-2 days'), (6, 'a', NULL, NULL, 'é', 7, '1 year'),
    (7, NULL, 1.5, 3, 'b', 2, '1 day'), (8, NULL, 1.5, 2, 'a', 2, '24 hours'), (9, NULL, -1e308, 1, 'c', 3, '2 days'),
    (10, 'none', NULL, NULL, NULL, NULL, NULL), (11, 'none', NULL, NULL, NULL, NULL, NULL), (12, 'one', 2, 2, 'z', 2, '0 days');
-- The first few of each group.
SELECT id FROM m QUALIFY row_number() OVER (PARTITION BY g ORDER BY x DESC, id) = 1;
SELECT id FROM m QUALIFY row_number() OVER (PARTITION BY g ORDER BY n NULLS FIRST, x, id DESC) < 3;
SELECT id, rank() OVER w AS r, dense_rank() OVER w FROM m WINDOW w AS (PARTITION BY g ORDER BY x) QUALIFY r <= 2;
SELECT id, dense_rank() OVER (PARTITION BY g ORDER BY d DESC) AS r FROM m QUALIFY 2 >= r AND id > 1;
SELECT id FROM m QUALIFY rank() OVER (PARTITION BY span ORDER BY s DESC) = 1;
SELECT id FROM m QUALIFY rank() OVER (PARTITION BY x, g ORDER BY span, [id % 2]) = 1;
SELECT id, rank() OVER (ORDER BY x) AS r FROM m QUALIFY r IN (1, 3);
SELECT id FROM m QUALIFY row_number() OVER (ORDER BY n DESC, id) <= 9223372036854775807;
SELECT id FROM m QUALIFY row_number() OVER (ORDER BY id) < 1;
SELECT id, lead(id) OVER w FROM m WINDOW w AS (PARTITION BY g ORDER BY id) QUALIFY row_number() OVER w = 1;
SELECT DISTINCT ON (g) g, id FROM m ORDER BY g, span DESC, id;
SELECT a FROM nothing QUALIFY row_number() OVER (PARTITION BY s ORDER BY a) = 1;
-- One row of each group.
SELECT g, arg_max(id, n), arg_min(x, [n, id]), arg_max(s, x) FILTER (id <> 7), count(*) FROM m GROUP BY g;
SELECT g, first(s ORDER BY x DESC, id), last(s ORDER BY x DESC, id), last(id ORDER BY s, id) FILTER (n < 3) FROM m GROUP BY g;
SELECT span, first(id ORDER BY id DESC), first(7 ORDER BY id), first([id] ORDER BY id) FILTER (false) FROM m WHERE id NOT IN (2, 8) GROUP BY span;
SELECT arg_min(id, n), last(d ORDER BY x NULLS FIRST, id) FROM m;
SELECT arg_max(s, a), last(a ORDER BY s) FROM nothing;
-- Quantiles.
SELECT g, quantile_disc(x, [0, 0.2, 0.9, 1]), quantile_disc(n, [0, 0.7, 1]), quantile_disc(n, -0.3) FROM m GROUP BY g;
SELECT g, median(s), median(id), quantile_disc(d, [0, 0.5]), quantile_disc(span, 1), median(id > 3), quantile_disc([id], 0.5) FROM m GROUP BY g;
SELECT median(id) FILTER (id > 99), median(3), median(NULL), quantile_cont(id, [0.1, 0.99]), median(DISTINCT id % 4), sum(id) FROM m;
SELECT dept, median(pay), median(hired), quantile_disc(hired, 0.5), median(score::FLOAT), median(TIME '01:00:00' + id * INTERVAL 1 HOUR) FROM emp GROUP BY dept;
SELECT median(a), quantile_disc(s, [0.5]), approx_quantile(a, 0.5), approx_count_distinct(s) FROM nothing;
SELECT g, approx_count_distinct(id % 2), approx_count_distinct(s) FILTER (id > 9) FROM m GROUP BY g;
