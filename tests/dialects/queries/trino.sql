-- Numbers and casts
SELECT CAST(2.5e0 AS INTEGER), CAST(-2.5e0 AS INTEGER), CAST(2.5 AS INTEGER), 1.0 / 3, 2.00 / 3, DECIMAL '1.50' * 2, 1e0 / 0, CAST('12' AS BIGINT), TRY_CAST('1.5' AS INTEGER), TRY_CAST('x' AS DATE), CAST('abc' AS VARCHAR(2)), rand() < 1
SELECT CAST(1e0 AS VARCHAR), CAST(0e0 AS VARCHAR), CAST(123.45e0 AS VARCHAR), CAST(1e-5 AS VARCHAR), CAST(0.50 AS VARCHAR), CAST(true AS VARCHAR), CAST('t' AS BOOLEAN), CAST(DATE '2024-01-31' AS VARCHAR)
SELECT 1 / 0
SELECT CAST(123 AS VARCHAR(2))
SELECT g, grouping(g), listagg(s, ',') WITHIN GROUP (ORDER BY s), count(*) FILTER (WHERE s > 'a') FROM (VALUES (1, 'a'), (1, 'b')) t(g, s) GROUP BY ROLLUP (g)
SELECT approx_distinct(x), approx_percentile(x, 0.5), arbitrary(0 * x) FROM (VALUES 1, 2, 3) t(x)
SELECT 1 UNION SELECT 2 INTERSECT SELECT 2
SELECT x FROM (VALUES 1, 2, 3) t(x) ORDER BY x OFFSET 1 LIMIT 1
SELECT regexp_replace('12-ab', '([0-9]+)-([a-z]+)', '$2/$1'), regexp_extract('plain', '[0-9]+'), split_part('a,b', ',', 3), 'a\b' LIKE 'a\b'

-- Arrays, maps and rows
SELECT ARRAY[1, 2.5], ARRAY[10, 20][2], transform(ARRAY[1, 2], x -> x / 2), filter(ARRAY[1, NULL, 3], x -> x > 1), any_match(ARRAY[1, NULL], x -> x > 1), all_match(ARRAY[1, 2], x -> x > 0), flatten(ARRAY[ARRAY[1], ARRAY[2]])
SELECT m['a'], element_at(m, 'z'), cardinality(m), map_keys(m), map_values(m) FROM (SELECT map(ARRAY['a'], ARRAY[1]) AS m)
SELECT map(ARRAY['a'], ARRAY[1])['z']
SELECT * FROM (VALUES 1) t(a) CROSS JOIN UNNEST(ARRAY[10, 20], ARRAY['x']) WITH ORDINALITY u(i, s, n)
SELECT * FROM UNNEST(map(ARRAY['a'], ARRAY[1])) u(k, v)
SELECT * FROM UNNEST(ARRAY[ROW(1, 'a'), ROW(2, 'b')]) u(k, v)
SELECT r.a FROM (SELECT CAST(ROW(1, 'x') AS ROW(a BIGINT, b VARCHAR)) AS r)
SELECT sequence(3, 1), sequence(1, 6, 2), sequence(DATE '2024-01-30', DATE '2024-02-01'), sequence(DATE '2024-01-31', DATE '2024-04-29', INTERVAL '1' MONTH)

-- Dates
SELECT DATE '2024-01-31' + INTERVAL '1' MONTH, DATE '2024-01-31' - INTERVAL '2' DAY, TIMESTAMP '2024-01-31 10:00:00' + INTERVAL '90' MINUTE, CAST('2024-01-31 10:00:00' AS TIMESTAMP), date('2024-01-31')
SELECT date_diff('year', DATE '2000-12-31', DATE '2024-01-01'), date_diff('month', DATE '2024-01-20', DATE '2024-02-05'), date_diff('month', DATE '2023-03-31', DATE '2023-04-30'), date_diff('month', DATE '2023-04-30', DATE '2023-03-31'), date_diff('year', DATE '2020-02-29', DATE '2021-02-28')
SELECT date_parse('05/03/2024 01:02 PM', '%d/%m/%Y %h:%i %p'), date_parse('2024-3-5', '%Y-%m-%d'), to_unixtime(from_unixtime(1.5)), to_unixtime(TIMESTAMP '2024-01-01 00:00:00'), now() = current_timestamp, date(localtimestamp) = current_date
