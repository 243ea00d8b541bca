CREATE OR REPLACE TABLE log AS SELECT i * 37 % 101 AS id, nullif(i % 3, 2) AS k, nullif(i * i % 11, 3) - 4 AS n, i * 7 % 10 AS tie,
    ['nan'::DOUBLE, 'inf', '-inf', 0.0, NULL, i % 5 / 4][least(i % 13 + 1, 6)] AS x, nullif('w' || i * 7 % 9, 'w2') AS word,
    [-9223372036854775808, 9223372036854775807, i % 4][i % 3 + 1] AS far, (i % 7 * 1.25)::DECIMAL(9, 2) AS price FROM range(101) r(i);
-- Nearby rows, across tasks and chunks.
SELECT id, lag(word) OVER w, lead(n, 7, -1) OVER w, lag(x, 0) OVER w, lag(n, NULL) OVER w, lead(id, 500) OVER w, row_number() OVER w, sum(n) OVER w FROM log WINDOW w AS (ORDER BY tie DESC, id);
SELECT id, sum(far) OVER w, min(far) OVER w, max(n) OVER w, min(x) OVER w, max(x) OVER w, max(word) OVER w, min([k, n]) OVER w, last_value(n IGNORE NULLS) OVER w
FROM log WINDOW w AS (ORDER BY word NULLS FIRST, id ROWS BETWEEN 45 PRECEDING AND 3 FOLLOWING);
SELECT id, sum(n) OVER w, min(n) OVER w, count(n) OVER w, max(1) OVER w, median(2) OVER w FROM log WINDOW w AS (PARTITION BY k ORDER BY id DESC ROWS BETWEEN 2 FOLLOWING AND 4 FOLLOWING);
SELECT id, rank() OVER w, dense_rank() OVER w, sum(n) OVER w, count(*) OVER (PARTITION BY k), lag(id) OVER (PARTITION BY k ORDER BY tie, id) FROM log WINDOW w AS (PARTITION BY k ORDER BY tie);
SELECT id, lag(id) OVER w, rank() OVER w FROM log WINDOW w AS (PARTITION BY k, k ORDER BY k DESC, id, id DESC);
SELECT id, sum(x) OVER w, product(n) OVER w, bit_and(far) OVER w, bit_or(n::HUGEINT * far) OVER w, bit_xor(tie::UTINYINT) OVER w, bit_and(id::UBIGINT) OVER w, var_pop(n) OVER w, covar_samp(n, id) OVER w, sum(price) OVER w, sum(n > 0) OVER w
FROM log WINDOW w AS (PARTITION BY k ORDER BY id ROWS BETWEEN tie PRECEDING AND 1 PRECEDING);
-- Quantiles.
SELECT id, median(n) OVER w, quantile_disc(x, 0.3) OVER w, quantile_disc(word, -0.25) OVER w, quantile_cont(price, [0, 0.5, 1]) OVER w FROM log WINDOW w AS (PARTITION BY k ORDER BY id ROWS BETWEEN 6 PRECEDING AND 1 PRECEDING);
SELECT id, median(n) OVER w, quantile_disc(far, 0.9) OVER w, min(word) OVER w FROM log WINDOW w AS (ORDER BY tie GROUPS 2 PRECEDING EXCLUDE TIES);
-- DISTINCT.
SELECT id, count(DISTINCT x) OVER w, sum(DISTINCT far) OVER w, avg(DISTINCT n) OVER w, median(DISTINCT n) OVER w, count(DISTINCT 1) OVER w FROM log WINDOW w AS (PARTITION BY k ORDER BY tie DESC);
SELECT id, count(DISTINCT word) OVER w, sum(DISTINCT n) OVER w, sum(DISTINCT price) OVER w, sum(DISTINCT far) OVER w, count(DISTINCT (k, n)) FILTER (id > 20) OVER w
FROM log WINDOW w AS (PARTITION BY k ORDER BY id RANGE BETWEEN 20 PRECEDING AND 3 PRECEDING);
SELECT id, count(DISTINCT n) OVER (ORDER BY id ROWS BETWEEN tie PRECEDING AND 1 FOLLOWING), count(DISTINCT n) OVER (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING) FROM log;
-- The value at an extreme.
SELECT id, arg_max(word, id * 13 % 101) OVER w, arg_min(id, n * 1000 + id) OVER w, any_value(n) OVER w, last(n) OVER w, first(x ORDER BY tie DESC, id) OVER w FROM log WINDOW w AS (PARTITION BY k ORDER BY id ROWS 5 PRECEDING);
-- Pages.
SELECT id FROM log ORDER BY x DESC NULLS FIRST, word, id LIMIT 7 OFFSET 60;
SELECT id FROM log ORDER BY far, id LIMIT 30 OFFSET 95;
SELECT id FROM log ORDER BY word DESC, id OFFSET 33;
SELECT tie FROM log ORDER BY tie LIMIT 12 OFFSET 9;
SELECT id FROM log ORDER BY id LIMIT 5 OFFSET 101;
SELECT count(*) FROM (FROM log OFFSET 50);
SELECT id FROM (SELECT id, far FROM log ORDER BY far, id OFFSET 3) LIMIT 4 OFFSET 40;
-- Frames by value, across tasks.
SELECT id, sum(n) OVER w, count(*) OVER w, median(price) OVER w, rank() OVER (ORDER BY id) FROM log WINDOW w AS (ORDER BY id RANGE BETWEEN 30 PRECEDING AND 2 FOLLOWING);
SELECT id, sum(id) OVER (ORDER BY x DESC RANGE 0.5 PRECEDING), count(*) OVER (ORDER BY x DESC RANGE BETWEEN CURRENT ROW AND CURRENT ROW) FROM log;
SELECT id, sum(id) OVER (PARTITION BY k ORDER BY n DESC NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND tie + 1 FOLLOWING EXCLUDE TIES) FROM log;
SELECT id, max(word) OVER w, lag(id) OVER w, first_value(id) OVER w FROM log WINDOW w AS (PARTITION BY id % 2 ORDER BY DATE '2024-01-01' + id::INTEGER RANGE INTERVAL 7 DAY PRECEDING);
SELECT id, count(DISTINCT word) OVER (ORDER BY n RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING), sum(id) OVER (ORDER BY price RANGE 1.25 PRECEDING) FROM log;
