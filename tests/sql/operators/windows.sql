SELECT id, row_number() OVER w, rank() OVER w, ntile(2) OVER w FROM emp WINDOW w AS (PARTITION BY dept ORDER BY id DESC);
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM emp WINDOW w AS (PARTITION BY dept ORDER BY pay);
SELECT id, sum(pay) OVER (PARTITION BY dept), count(*) OVER (PARTITION BY boss, dept), median(id) OVER (PARTITION BY dept) FROM emp;
SELECT a, row_number() OVER (ORDER BY a), sum(a) OVER (), lag(s) OVER (PARTITION BY a) FROM nothing;
-- No PARTITION BY: these spread over ranges.
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM emp WINDOW w AS (ORDER BY pay DESC NULLS FIRST);
SELECT id, row_number() OVER w, ntile(3) OVER w, ntile(20) OVER w FROM emp WINDOW w AS (ORDER BY name, id);
SELECT id, sum(pay) OVER w, count(score) OVER w, min(name) OVER w, max(score) OVER w, avg(id) OVER w FROM emp WINDOW w AS (ORDER BY dept);
SELECT id, sum(score) OVER (ORDER BY id DESC ROWS UNBOUNDED PRECEDING), sum(boss) OVER (ORDER BY id) FROM emp;
SELECT id, sum(pay) OVER (), count(*) OVER (), stddev(score) OVER (), max(name) OVER (), rank() OVER () FROM emp;
SELECT id, row_number() OVER () FROM emp;
SELECT id, count(DISTINCT dept) OVER (), list(id ORDER BY id DESC) OVER (), rank() OVER (ORDER BY 1) FROM emp;
-- Neighbours.
SELECT id, lag(pay) OVER w, lead(name, 2, '?') OVER w, lag(id, -1) OVER w, lead(id, boss) OVER w, lag(id, 0) OVER w FROM emp WINDOW w AS (ORDER BY id);
SELECT id, lag(score IGNORE NULLS) OVER w, lead(score, 2 IGNORE NULLS) OVER w, last_value(score IGNORE NULLS) OVER w FROM emp WINDOW w AS (ORDER BY id);
SELECT id, first_value(name) OVER w, last_value(name) OVER w, nth_value(id, 2) OVER w, first(id) OVER w FROM emp WINDOW w AS (PARTITION BY dept ORDER BY id);
-- Frames.
SELECT id, sum(pay) OVER w, min(name) OVER w, max(score) OVER w, count(*) OVER w, avg(score) OVER w, list(id) OVER w, stddev(score) OVER w, median(id) OVER w
FROM emp WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
SELECT id, sum(id) OVER w, first_value(id) OVER w, count(*) OVER w, bit_xor(id) OVER w, product(id) OVER w FROM emp WINDOW w AS (PARTITION BY dept ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING);
SELECT id, sum(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 3 PRECEDING), sum(id) OVER (ORDER BY id ROWS id % 3 PRECEDING) FROM emp;
SELECT id, sum(id) OVER (ORDER BY pay RANGE BETWEEN 200.5 PRECEDING AND 100 FOLLOWING), count(*) OVER (ORDER BY dept DESC RANGE 10 PRECEDING) FROM emp;
SELECT id, count(*) OVER (PARTITION BY id % 2 ORDER BY hired RANGE BETWEEN INTERVAL 2 YEARS PRECEDING AND CURRENT ROW) FROM emp;
SELECT id, sum(id) OVER (ORDER BY score NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM emp;
SELECT id, sum(id) OVER (ORDER BY dept GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING), max(id) OVER (ORDER BY pay GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM emp;
SELECT id, sum(id) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE GROUP), min(id) OVER (w RANGE CURRENT ROW EXCLUDE CURRENT ROW),
    count(*) OVER (w GROUPS 1 PRECEDING EXCLUDE TIES) FROM emp WINDOW w AS (ORDER BY dept);
SELECT id, first_value(id) OVER w, last_value(id) OVER w, nth_value(id, 2) OVER w, string_agg(name, '') OVER w FROM emp WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW);
SELECT id, sum(id) FILTER (score > 0) OVER w, count(DISTINCT dept) OVER w, corr(id, score) OVER w, arg_max(id, pay - id) OVER w FROM emp WINDOW w AS (ORDER BY id);
-- With other clauses.
SELECT dept, sum(sum(pay)) OVER (ORDER BY dept), rank() OVER (ORDER BY count(*)) FROM emp GROUP BY dept;
SELECT id FROM emp QUALIFY row_number() OVER (PARTITION BY dept ORDER BY pay DESC, id) = 1;
SELECT id, rank() OVER (ORDER BY pay) AS r FROM emp QUALIFY r <= 2 AND id > 6;
SELECT * FROM (SELECT id, dept, count(*) OVER (PARTITION BY dept) FROM emp) WHERE id > 1 AND dept = 10;
SELECT id FROM emp ORDER BY count(*) OVER (PARTITION BY dept), id;
-- error: window function cannot be used in WHERE
SELECT id FROM emp WHERE rank() OVER () = 1;
-- error: cannot be negative
SELECT sum(id) OVER (ORDER BY id RANGE -1 PRECEDING) FROM emp;
SELECT h, count(*) OVER (ORDER BY x RANGE BETWEEN INTERVAL 3 HOURS PRECEDING AND INTERVAL 2 HOURS FOLLOWING),
    sum(h) OVER (ORDER BY x DESC RANGE BETWEEN INTERVAL 1 HOUR FOLLOWING AND INTERVAL 1 DAY FOLLOWING),
    sum(h) OVER (ORDER BY (x || ['+03', '-05:30'][h % 2 + 1])::TIMETZ RANGE INTERVAL 4 HOURS PRECEDING)
    FROM (SELECT h, if(h = 5, NULL, make_time(h, 0, 0)) AS x FROM range(24) r(h));
