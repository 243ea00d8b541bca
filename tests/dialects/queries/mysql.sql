-- Numbers and casts
SELECT 7 / 2, 7 DIV 2, 7.5 DIV 2, 7 / 0, 7 MOD 2, 1 / 3, 1 / 3 * 100, 1 / 3 * 3, 2.00 / 3, round(2 / 3, 6), 10 / 3 / 7, ifnull(1 / 3, 0) * 100, concat(1 / 3), 1 + 2 ^ 3, 0.1 + 0.2, 1e2
SELECT sum(x / 3), avg(x), avg(x) * 100, sum(x > 1), max(x / 3), round(100 * sum(x > 1) / count(*), 2) FROM (SELECT 1 AS x UNION ALL SELECT 1 UNION ALL SELECT 2) t
SELECT CAST(2.5 AS SIGNED), CAST(2.5e0 AS SIGNED), CAST('12.7abc' AS SIGNED), CAST('x' AS DOUBLE), CAST(7 AS UNSIGNED), CAST(1.567 AS DECIMAL), CAST('1.25' AS DECIMAL(3, 1)), CONVERT(12, CHAR), CAST('abc' AS CHAR(2))
SELECT '3' + 1, '3x' = 3, 'abc' = 0, 1 <=> NULL, true + true, if('0.0', 1, 2), !1, 1 && 0, 0 || 1, 1 XOR 1, coalesce(NULL, 1, 'a'), rand() < 1 FROM DUAL
SELECT concat(1e15), concat(1e14), concat(0.5e0), concat(1.5e-7), concat(1e-16), concat(true), concat(1.50), concat(.5)
SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 ORDER BY 1 LIMIT 1, 1
SELECT g, sum(v) FROM (SELECT 1 AS g, 2 AS v UNION ALL SELECT 2, 3) t GROUP BY g WITH ROLLUP

-- Collation
SELECT "a" = 'A', 'é' = 'E', 'a' IN ('A', 'b'), 'b' BETWEEN 'A' AND 'C', 'it\'s', 'a\tb', 'A_c' LIKE 'a\_C', 'Abc' REGEXP '^a', 'a' NOT RLIKE 'b', CASE 'a' WHEN 'A' THEN 1 END, nullif('a', 'A')
WITH t AS (SELECT 'b' AS s UNION ALL SELECT 'B' UNION ALL SELECT 'a' UNION ALL SELECT 'C') SELECT lower(s), count(*) FROM t GROUP BY s ORDER BY s
WITH t AS (SELECT 'b' AS s UNION ALL SELECT 'B' UNION ALL SELECT 'a' UNION ALL SELECT 'C') SELECT min(s), max(s), count(DISTINCT s), (SELECT count(*) FROM t JOIN t u USING (s)) FROM t
WITH t AS (SELECT 'b' AS s, 1 AS n UNION ALL SELECT 'a', 2 UNION ALL SELECT 'b', 2) SELECT group_concat(s, n ORDER BY s DESC, n SEPARATOR '; '), group_concat(DISTINCT n ORDER BY n), group_concat(DISTINCT s ORDER BY s) FROM t
SELECT regexp_replace('Abab', 'a', '-'), `x` FROM (SELECT 1 AS x) t

-- Dates
SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, date_add(DATE '2024-01-31', INTERVAL 2 HOUR), date_sub(DATE '2024-01-31', INTERVAL '1' WEEK), CAST(adddate('2024-01-31', INTERVAL 1 QUARTER) AS DATE), CAST(subdate('2024-01-31 10:00:00', INTERVAL 1 DAY) AS CHAR)
SELECT DATE '2024-01-31' = '2024-01-31', DATE '2024-01-31' < '2024-01-31 10:00:00', CAST('2023-02-30' AS DATE), date('x'), year('2024-03-05'), CAST('2024-01-31 10:00:00' AS DATETIME), extract(YEAR_MONTH FROM '2024-03-05')
SELECT timestampdiff(MONTH, DATE '2023-03-31', DATE '2023-04-30'), timestampdiff(YEAR, '2024-03-01', '2020-03-02'), timestampdiff(HOUR, '2024-03-01', '2024-03-02 01:59:59'), timestampadd(DAY, 3, DATE '2024-02-27')
SELECT str_to_date('05/03/2024', '%d/%m/%Y'), str_to_date('March 5, 2024 01:02 PM', '%M %e, %Y %h:%i %p'), str_to_date('2024-3-5 10:11:12', '%Y-%m-%d %T')
SELECT curdate() = current_date, now() = current_timestamp, utc_timestamp() = now(), unix_timestamp() = unix_timestamp(now()), unix_timestamp('2024-01-01'), from_unixtime(86400)

-- Joins and recursion
WITH t AS (SELECT 1 AS g UNION ALL SELECT 2), u AS (SELECT 2 AS g, 'x' AS s) SELECT g, s, EXISTS (SELECT 1 FROM u WHERE u.g = t.g), (SELECT max(g) FROM u) FROM t LEFT JOIN u USING (g)
WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r
