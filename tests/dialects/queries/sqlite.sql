-- Numbers and casts
SELECT 7 / 0, 7 % 0, CAST(7 / 2.0 AS INTEGER), CAST(3000000000 AS INTEGER), CAST('12.7x' AS INTEGER), CAST('1e2x' AS REAL), CAST('x' AS REAL), CAST(1e30 AS INTEGER), 2 * 3 + 1, (1 > 0) + 1, random() IS NOT NULL
SELECT CAST(1.0 AS TEXT), CAST(0.1 + 0.2 AS TEXT), CAST(1e15 AS TEXT), CAST(1e-5 AS TEXT), 1 || 2, 'a' || 1.5, 1 IS 1, NULL IS NOT 1, 1 == 1, max(1, 2.5), min(1, NULL), round(2.675, 2), round(1.005, 2), round(-2.5)
SELECT sum(CASE WHEN x > 1 THEN 1.0 ELSE 0 END) / count(*), coalesce(avg(x), 0) / 2, sum(x > 1), count(*) FILTER (WHERE x > 1) FROM (SELECT 1 AS x UNION ALL SELECT 2) t
SELECT column1, [column2], `column1` FROM (VALUES (1, 'a'), (2, 'b')) ORDER BY 1 LIMIT -1 OFFSET 1
SELECT 1 UNION SELECT 2 INTERSECT SELECT 2
SELECT 'É' LIKE 'é', 'A' LIKE 'a', like('a%', 'Ab'), glob('a*', 'ab'), 'a\' LIKE 'a\', printf('%05d|%.2f|%4s|%%', 42, 2.675, 'a'), printf('%d %s', NULL, NULL)
WITH RECURSIVE r(n, x) AS (SELECT 1, 100 UNION ALL SELECT n + 1, x * 1.055 FROM r WHERE n < 3) SELECT * FROM r

-- Dates
SELECT date('now') = current_date, length(current_time), datetime('now') = current_timestamp, datetime(1700000000, 'unixepoch'), date(2460000.5), julianday('2024-03-01') - julianday('2024-02-01')
SELECT date('2024-01-31', 'start of month', '+1 month', '-1 day'), strftime('%Y-%m', '2024-01-31', '+1 year')

-- Joins and recursion
WITH t AS (SELECT 1 AS g UNION ALL SELECT 2), u AS (SELECT 2 AS g, 'x' AS s) SELECT g, s, EXISTS (SELECT 1 FROM u WHERE u.g = t.g), (SELECT max(g) FROM u) FROM t LEFT JOIN u USING (g)
WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r
