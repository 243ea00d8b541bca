-- Numbers and casts
SELECT 7 / 2, CAST(2.5 AS INT64), CAST(-2.5 AS INT64), NUMERIC '1' / 3, NUMERIC '1.1' * 1.1, NUMERIC '0.1' = 0.1, SAFE_CAST('1.5' AS INT64), SAFE_CAST('x' AS DATE), CAST('0x1F' AS INT64), CAST('TRUE' AS BOOL), CAST(1.005 AS NUMERIC), rand() < 1
SELECT CAST(1.0 AS STRING), CAST(0.1 + 0.2 AS STRING), CAST(1e15 AS STRING), CAST(1e-5 AS STRING), CAST(NUMERIC '1.50' AS STRING), CAST(NUMERIC '100' AS STRING), CAST(DATETIME '2024-01-31 10:00:00.5' AS STRING), CAST(TIMESTAMP '2024-01-31 10:00:00+02' AS STRING)
SELECT 1 / 0
SELECT "a", r'a\b', 'a\tb', '''it's''', `x`, 1 + 2 ^ 3, 1 | 2 & 4 FROM (SELECT 1 AS x)
SELECT * EXCEPT (b) REPLACE (a + 1 AS a) FROM (SELECT 1 AS a, 2 AS b, 3 AS c)
SELECT x FROM UNNEST([3, 1, 2]) x WHERE true QUALIFY row_number() OVER (ORDER BY x) = 1
SELECT 1 UNION DISTINCT SELECT 1

-- Arrays and structs
SELECT [10, 20][OFFSET(1)], [10, 20][ORDINAL(1)], [10, 20][0], [10, 20][SAFE_OFFSET(2)], [1, 2.5], 2 IN UNNEST([1, 2]), STRUCT(1 AS a, 'x' AS b).b, ARRAY(SELECT x FROM UNNEST([2, 1]) x ORDER BY x)
SELECT x, n FROM UNNEST(['a', 'b']) AS x WITH OFFSET AS n
SELECT t.k, item FROM (SELECT 1 AS k, [10, 20] AS l) t, UNNEST(t.l) item
SELECT s.a, s.b FROM UNNEST([STRUCT(1 AS a, 'x' AS b), STRUCT(2, 'y')]) s
SELECT * FROM UNNEST([STRUCT(1 AS a, 'x' AS b), STRUCT(2, 'y')]), UNNEST([7])
SELECT array_agg(x IGNORE NULLS ORDER BY x DESC), string_agg(DISTINCT CAST(x AS STRING), '-' ORDER BY CAST(x AS STRING)) FROM UNNEST([1, NULL, 2, 2]) x
SELECT generate_date_array(DATE '2024-01-30', DATE '2024-02-02'), generate_date_array('2024-01-01', '2024-03-01', INTERVAL 1 MONTH)

-- Dates
SELECT date_trunc(DATE '2024-03-06', WEEK(TUESDAY)), date_diff(DATE '2024-03-04', DATE '2024-03-03', WEEK(MONDAY)), last_day(DATE '2024-03-06', WEEK), date_add('2024-01-31', INTERVAL 1 MONTH), DATE '2024-01-31' + INTERVAL 1 DAY, date(2024, 2, 29)
SELECT extract(HOUR FROM TIMESTAMP '2024-01-31 10:00:00' AT TIME ZONE 'Asia/Tokyo'), timestamp('2024-01-31 10:00:00'), current_date() = date(current_timestamp()), date(current_datetime()) = current_date
SELECT parse_date('%Y%m%d', '20240305')
SELECT parse_datetime('%d/%m/%Y %H:%M', '05/03/2024 10:11')
SELECT parse_date('%b %d, %Y', 'Mar 5, 2024')

-- Joins and recursion
WITH t AS (SELECT 1 AS g UNION ALL SELECT 2), u AS (SELECT 2 AS g, 'x' AS s) SELECT g, s, EXISTS (SELECT 1 FROM u WHERE u.g = t.g), (SELECT max(g) FROM u) FROM t LEFT JOIN u USING (g)
WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r
