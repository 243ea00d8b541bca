SELECT count(*), count(pay), sum(pay), avg(pay), min(name), max(hired), sum(id), avg(id), sum(score) FROM emp;
SELECT count(*), count(a), sum(a), avg(a), min(s), list(a), string_agg(s), median(a), first(a), stddev(a) FROM nothing;
SELECT a, count(*) FROM nothing GROUP BY a;
SELECT dept, count(*), sum(pay), avg(score), min(name), max(pay), sum(1), min(2), count(NULL) FROM emp GROUP BY dept;
SELECT id % 2, hired > '2017-01-01', count(*) FROM emp GROUP BY 1, hired > '2017-01-01';
SELECT dept + 1 AS d, sum(pay) AS total, total * 2 FROM emp WHERE d > 0 GROUP BY d HAVING total > 200;
SELECT upper(name), dept, max(id), 1 FROM emp GROUP BY ALL;
SELECT 1 FROM emp HAVING count(*) > 3;
SELECT 1 FROM nothing GROUP BY ();
SELECT count(*) FROM emp GROUP BY 'x', NULL;
SELECT dept, sum(pay) AS pay FROM emp GROUP BY dept HAVING sum(pay) > 600;
SELECT DISTINCT a, b FROM nums;
SELECT DISTINCT dept FROM emp ORDER BY dept DESC;
SELECT DISTINCT ON (dept) dept, name FROM emp ORDER BY dept, pay DESC, id;
SELECT count(*) FROM (SELECT DISTINCT to_days(a * 30) FROM nums UNION SELECT to_months(a) FROM nums);
SELECT [a, b] AS pair, {'x': a} AS s, count(*) FROM nums GROUP BY ALL;
-- DISTINCT and FILTER.
SELECT count(DISTINCT a), sum(DISTINCT a), avg(DISTINCT a), count(*), sum(b) FROM nums;
SELECT count(DISTINCT a), count(DISTINCT b), count(DISTINCT (a, b)), max(DISTINCT a), count(DISTINCT 1) FROM nums;
SELECT a, count(DISTINCT b), sum(DISTINCT a), median(b), stddev(b) FROM nums GROUP BY a;
SELECT count(DISTINCT a), count(*), sum(DISTINCT 3), count(DISTINCT s) FROM nothing;
SELECT count(*) FILTER (b > 0), sum(a) FILTER (WHERE b <> 0), count(DISTINCT a) FILTER (b > 1) FROM nums;
SELECT a, list(DISTINCT b ORDER BY b) FILTER (b IS DISTINCT FROM 0), median(b) FILTER (b > 0) FROM nums GROUP BY a;
-- Order.
SELECT dept, list(name ORDER BY id DESC), string_agg(name, '+' ORDER BY pay, id), list(score ORDER BY score DESC NULLS FIRST) FROM emp GROUP BY dept;
SELECT dept, first(name ORDER BY pay, id), last(name ORDER BY id), arg_max(name, id), min_by(id, hired - id) FROM emp GROUP BY dept;
SELECT first(name ORDER BY id DESC), last(score ORDER BY id) FILTER (id < 8), arg_min(name, score), any_value(name ORDER BY pay DESC, id) FROM emp;
SELECT list(id), string_agg(name), first(id), last(id) FROM (FROM emp ORDER BY id DESC);
SELECT dept, list(id), first(id) FROM (FROM emp ORDER BY id DESC) GROUP BY dept;
SELECT dept, max(pay, 2), min(id, 5), arg_max(name, id, 2), string_agg(DISTINCT pay::TEXT, ',' ORDER BY pay::TEXT) FROM emp GROUP BY dept;
SELECT min([a, b]), max([a, b]), max({'a': a, 'b': b}), min(to_days(a)), bool_and(a > 0), bool_or(b > 4), count_if(b > 1) FROM nums;
-- Statistics.
SELECT dept, var_samp(id), var_pop(score), stddev(pay), stddev_pop(pay), product(score), geomean(id) FROM emp GROUP BY dept;
SELECT corr(id, score), covar_samp(id, score), covar_pop(pay, score), regr_slope(pay, id), regr_intercept(pay, id), regr_r2(pay, id) FROM emp;
SELECT dept, corr(id, pay), regr_slope(id, pay), regr_r2(pay, id), regr_avgx(id, score), regr_sxy(id, score), regr_syy(id, score) FROM emp GROUP BY dept;
SELECT var_samp(1e6 + id), stddev(0.1::DOUBLE), bit_and(id + 8), bit_or(id), bit_xor(id) FROM emp;
SELECT median(id), median(pay), median(name), median(hired), median(score), quantile_cont(pay, 0.3), quantile_disc(id, 0.3), mode(boss) FROM emp;
SELECT dept, median(pay), quantile_cont(score, [0.25, 0.75]), quantile_disc(name, [0, 0.5, 1]), quantile_cont(-pay, 0.33) FROM emp GROUP BY dept;
SELECT percentile_cont(0.2) WITHIN GROUP (ORDER BY id DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY id DESC), mode() WITHIN GROUP (ORDER BY dept), count(*) FROM emp;
SELECT approx_count_distinct(a), avg(to_days(a)), median(to_hours(b)), avg(TIMESTAMP '2020-01-01' + to_days(a) * 3) FROM nums;
SELECT sum(9223372036854775807), sum(2147483647), sum(99999999999999999999999999999999999.5 + a) FROM nums;
SELECT max(x), min(x), sum(x), count(DISTINCT x) FROM (SELECT score / (id - 1) - score / (id - 1) AS x FROM emp);
-- error: Overflow in sum
SELECT sum(100000000000000000000000000000000000000::HUGEINT + a) FROM nums;
-- Grouping sets.
SELECT dept, boss, count(*), sum(pay), grouping(dept, boss) FROM emp GROUP BY ROLLUP (dept, boss);
SELECT dept, boss, avg(dept), count(DISTINCT name), median(id), grouping(boss) FROM emp GROUP BY CUBE (dept, boss);
SELECT dept, id % 2, stddev(pay) FROM emp GROUP BY GROUPING SETS ((dept), (id % 2), (), (dept));
SELECT dept, boss, name, count(*) FROM emp GROUP BY dept, ROLLUP ((boss, name)) HAVING boss IS NULL OR dept = 10;
SELECT a, count(*), sum(a) FROM nothing GROUP BY ROLLUP (a);
SELECT dept FROM emp GROUP BY ROLLUP (dept);
-- PIVOT.
PIVOT (SELECT dept, boss, pay FROM emp) ON dept USING sum(pay);
PIVOT emp ON dept IN (10, 20 AS ops) USING count(*) AS n, max(id) AS top GROUP BY boss;
FROM (SELECT dept, name, pay FROM emp) PIVOT (avg(pay) FOR name IN ('Ada', 'Bo'));
UNPIVOT (SELECT id, dept, boss FROM emp) ON dept, boss INTO NAME what VALUE how;
UNPIVOT nums ON COLUMNS(*);
FROM (SELECT id, dept, boss FROM emp) UNPIVOT INCLUDE NULLS (v FOR k IN (dept, boss));
-- error: must be in GROUP BY
SELECT name, count(*) FROM emp;
-- error: aggregate cannot be used in WHERE
SELECT 1 FROM emp WHERE count(*) > 1;
-- error: aggregate cannot be used in the arguments of sum
SELECT sum(count(*)) FROM emp;
-- Positions and constants in grouping sets.
SELECT a, b, count(*) FROM nums GROUP BY GROUPING SETS ((1, 2), (2));
SELECT a, b, count(*) FROM nums GROUP BY ROLLUP ((1), (2));
SELECT 'x' AS k, a, grouping(k), count(*) FROM nums GROUP BY CUBE (k, 2);
SELECT 7 AS k, sum(a) FROM nums GROUP BY ROLLUP (1) HAVING k IS NULL;
-- error: GROUP BY -1 is not among
SELECT count(*) FROM nums GROUP BY -1;
-- ORDER BY reverses a quantile, and breaks the ties of a mode.
SELECT quantile_cont(id, 0.8 ORDER BY id DESC), quantile_disc(id, [0, 0.3] ORDER BY id DESC), quantile_disc(id, 0.3 ORDER BY id) FROM emp;
SELECT mode(pay ORDER BY id), mode(pay ORDER BY id DESC), mode() WITHIN GROUP (ORDER BY pay DESC) FROM emp;
SELECT dept, mode(name ORDER BY id DESC), mode(DISTINCT name ORDER BY name DESC), mode(score ORDER BY id) FILTER (id > 1) FROM emp GROUP BY dept;
SELECT median(hired::TIMESTAMP_NS) FROM emp WHERE id < 3;
