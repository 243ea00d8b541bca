-- NUMERIC
SELECT 7 / 2, -7 / 2, 7 % -2, 7 / 2.0, 1 / 3.0, 10 / 3.0, 1000000 / 3.0, 2 / 3.000, 1e3, 1.5e-3, 99999999999999999999, -2147483648
SELECT 1.10 * 2.205, 0.1 + 0.2, 2 ^ 10, -2 ^ 2, 2 ^ 3 ^ 2, 1.5 ^ 2, 1 + '2', 1.5 + '2.25', 100 * (1 / 3.0), (10 / 3.0) / 7
SELECT 123456789012.34 * 123456789012.34, 12345678901234567 / 7.0, round(1 / 30000.0, 10), round(100.0 * 17 / 23, 2)
SELECT round(0.123456::float8::numeric, 5)::float8, (0.1::float8 + 0.2::float8)::numeric, 1.1::real::numeric, 2.675::float8::numeric(5, 2)
SELECT 1e15::float8::numeric, (-1234.5678::float8)::numeric::text, 999.9999999999999::float8::numeric, 0::float8::numeric::text
SELECT 1.5::int, 2.5::int, -2.5::int, 2.5::float8::int, 3.5::float8::int, round(2.5::float8), round(2.5), round(5), 1.567::numeric(3)
SELECT round(5, 2)::text, round(1234.5, -2)::text, trunc(-1.99, 1)::text, 0.5::text, (1.50 * 2)::text, 1.50::numeric::text, trim_scale(1 / 4.0)::text
SELECT ceil(extract(month FROM DATE '2024-04-01') / 3), extract(epoch FROM INTERVAL '90 min') / 3600, extract(year FROM DATE '2024-04-01')::text
SELECT sum(x) / 2, sum(x::int) / 2, avg(x), count(*) / 2, sum(x)::text FROM (VALUES (15::bigint), (4), (0)) t(x)
SELECT s::numeric, s::numeric + 1, s::numeric(6, 1) FROM (VALUES ('1.25'), (' -3 '), ('1e2'), (NULL)) t(s)
SELECT coalesce(NULL, 1.25, 0), greatest(1, 2.5, NULL), CASE WHEN true THEN 1 ELSE 2.50 END, coalesce(NULL::numeric(3, 1), '1.25')
SELECT round(avg(x) * 1.2, 10), round(avg(x) * avg(x), 10), round(stddev(x) / avg(x), 10) FROM (VALUES (1), (2), (8)) t(x)
SELECT 1 / 0
SELECT 1.0 / 0
SELECT 1::float8 / 0
SELECT 2147483647 + 1
SELECT 100::numeric(2, 1)
SELECT 1::smallint + 32767, 0.1::real = 0.1, 0.5::real = 0.5, 1.10 = '1.1', 3 IN (1, '3')

-- Casts
SELECT 'abcdef'::varchar(3), 12345::varchar(2), 'abc'::char(2), 'abc'::char, true::text, true::int, 2::boolean, ' 12 '::int
SELECT s::boolean FROM (VALUES ('t'), ('YES'), (' off '), ('0'), ('fa'), (NULL)) t(s)
SELECT c, length(c), c || '|', concat(c, '|'), c = 'a', c = 'a ', c LIKE 'a', lpad(c, 4, '0'), c::text, upper(c) FROM (SELECT 'a'::char(3) AS c) t
SELECT 'maybe'::boolean
SELECT '1.5'::int
SELECT '1_000'::numeric
SELECT '0x10'::int
SELECT ''::float8
SELECT x::float8::text FROM (VALUES ('1'), ('1e15'), ('123456789012345'), ('0.0001'), ('0.00001'), ('-0'), ('NaN'), ('-inf'), ('1.5e300')) t(x)
SELECT 1e6::real::text, 123456::real::text, 0.1::real::text
SELECT s::date FROM (VALUES ('2024-1-5'), ('20240105'), ('1/2/2024'), ('Jan 5, 2024'), ('5 January 2024'), ('2024/01/05'), ('2024-01-05 10:00'), ('epoch')) t(s)
SELECT '2023-02-29'::date
SELECT s::timestamp, s::timestamptz FROM (VALUES ('2024-01-05'), ('2024-01-05T10:00:00Z'), ('2024-01-05 10:00:00.5+02'), ('2024-07-05 10:00:00 Europe/Paris')) t(s)
SELECT TIMESTAMP '2024-01-05 10:00:00.5'::date, DATE '2024-01-05'::text, TIMESTAMP WITH TIME ZONE '2024-01-05 10:00 +05:30'::text, TIMESTAMP '2024-01-05 10:00:00+02'
SELECT '2024-01-05 10:00:00.5'::timestamp(0), '1999-01-05 10:00:00.5'::timestamp(0), '10:00:00.126'::time(2), TIME '10:30'::interval, INTERVAL '26 hours'::time
SELECT 'today'::date = current_date, 'now'::timestamptz = now(), current_timestamp = now(), localtimestamp::time = localtime, 'infinity'::date > DATE '9999-01-01'
SELECT s, s::interval::text FROM (VALUES ('1 day'), ('1.5 months'), ('1.55 years'), ('2 weeks 3 days ago'), ('-1 day +2 hours'), ('1 2:03:04'), ('1-2'), ('90'),
  ('P1Y2M3DT4H5M6.5S'), ('@ 1 hr, 30 mins'), ('1.5 days'), ('-00:00:01.25'), ('1 mon -1 day'), ('100:00'), ('0.5 week'), ('3h15m'), ('-1 mon 1 day'), ('1 decade')) t(s)
SELECT '1 fortnight'::interval
SELECT INTERVAL '90' DAY, INTERVAL '1' YEAR, INTERVAL '1.5' HOUR, INTERVAL '1-2' YEAR TO MONTH, INTERVAL '1 2:03:04' DAY TO SECOND, INTERVAL '1 day' AS day, (3 || ' days')::interval
SELECT '{1, 2,NULL}'::int[], '{"a,b", c d ,"NULL",null,"\""}'::text[], ARRAY['a b', '', 'null', NULL, 'q"\']::text, ARRAY[true]::text, ARRAY['1']::int[], ARRAY[]::int[], ARRAY[1.5]::int[]
SELECT 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid::text, 'abc'::bytea::text, length(gen_random_uuid()::text), random() < 1

-- Syntax
SELECT a FROM (VALUES (1), (NULL), (7)) t(a) ORDER BY a DESC
SELECT a, rank() OVER (ORDER BY a DESC), array_agg(a) OVER (ORDER BY a) FROM (VALUES (1), (NULL), (7)) t(a) ORDER BY a
SELECT column2, column1 FROM (VALUES (1, 'a')) t
SELECT 'it''s', E'a\tb\'', $$a'b$$, 'a\b', 'a' || 1 + 2, 'a_b' LIKE 'a\_b', 'abc' !~ 'B', 'abc' !~* 'B', 'abc' ~~ 'a%', 'abc' NOT SIMILAR TO 'a', 'b' COLLATE "C" > 'B'
SELECT DISTINCT ON (g) g, v FROM (VALUES (1, 5), (1, NULL), (2, 3), (2, 9)) t(g, v) ORDER BY g, v DESC
SELECT g, h, grouping(g, h), count(*) FILTER (WHERE v > 3) FROM (VALUES (1, 1, 5), (1, 2, 2), (2, 1, 9)) t(g, h, v) GROUP BY ROLLUP (g, h)
SELECT (1, NULL) = (1, 2), (1, NULL) = (2, 2), (1, 2) < (1, 3), (1, NULL) <= (1, 3), (1, 2) <> (1, NULL), ROW(1, 2) > ROW(0, NULL), (1, 2) IN ((3, 4), (1, NULL)), (1, 2) NOT IN ((3, 4))
SELECT (1, NULL) IS NULL, (1, NULL) IS NOT NULL, (NULL, NULL) IS NULL, 1 ISNULL, 1 NOTNULL, NULL::boolean IS UNKNOWN, 1 = 1 IS TRUE, 2 BETWEEN SYMMETRIC 3 AND 1
SELECT 1 UNION SELECT 2 INTERSECT SELECT 2
SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 2 EXCEPT ALL SELECT 1
SELECT x FROM generate_series(1, 9) x ORDER BY x OFFSET 2 ROWS FETCH FIRST 3 ROWS ONLY
SELECT x / 3 FROM generate_series(1, 9) x ORDER BY 1 FETCH FIRST 3 ROWS WITH TIES
SELECT x::text FROM generate_series(8, 11) x ORDER BY x
SELECT sum(x) FROM generate_series(1, 4) x GROUP BY x % 2 ORDER BY sum DESC LIMIT ALL
SELECT count, "?column?", int4, "case", btrim, x, "array", "exists", max FROM
  (SELECT count(*), 1 + 1, '1'::int, CASE WHEN true THEN 1 END, trim(' a'), x::text, ARRAY[1], EXISTS (SELECT 1), (SELECT max(1)) FROM generate_series(1, 1) x GROUP BY x) t
SELECT t.x, u.y FROM generate_series(1, 3) t(x) LEFT JOIN LATERAL (SELECT y FROM generate_series(1, t.x - 1) y ORDER BY y DESC LIMIT 1) u ON true
WITH RECURSIVE r(n, path) AS (SELECT 1, ARRAY[1] UNION ALL SELECT n + 1, path || (n + 1) FROM r WHERE n < 4 AND NOT n + 1 = ANY (path)) SELECT * FROM r
WITH RECURSIVE r(n, x) AS (SELECT 1, 100::numeric UNION ALL SELECT n + 1, x * 1.05 FROM r WHERE n < 4) SELECT * FROM r
WITH t AS MATERIALIZED (SELECT 1 AS a, 'x' AS b) SELECT row_to_json(t), to_jsonb(t), pg_catalog.upper(b), (t).a FROM t
SELECT (SELECT max(x) AS y FROM generate_series(1, 5) x WHERE x < y) FROM generate_series(3, 4) y
SELECT sum(x) OVER w, avg(x) OVER (w ROWS 1 PRECEDING), lag(x, 1, 0) OVER w, sum(x) OVER (w RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM generate_series(1, 4) x WINDOW w AS (ORDER BY x)
SELECT count(DISTINCT (a, b)), string_agg(DISTINCT b, ',' ORDER BY b), percentile_disc(0.5) WITHIN GROUP (ORDER BY a DESC) FROM (VALUES (1, 'x'), (1, 'x'), (2, 'a'), (3, NULL)) t(a, b)

-- Arrays and series
SELECT (ARRAY[1, 2, 3])[-1], (ARRAY[1, 2, 3])[2:], (ARRAY[1, 2, 3])[:2], ARRAY[1] || '{2}', ARRAY[1, 2] @> '{2}', ARRAY[1, 2.5], ARRAY(SELECT generate_series(1, 3) ORDER BY 1 DESC)
SELECT x = ANY (a), x <> ALL (a), x < ANY (a), x <= ANY (a), x > ANY (a), x >= ANY (a), x <> ANY (a), x > ALL (a)
  FROM (VALUES (1), (5), (NULL)) t(x), (VALUES (ARRAY[1, 2]), (ARRAY[1, NULL]), ('{}'), (NULL)) u(a)
SELECT 2 = ANY ('{1,2}'), 3 = ANY (ARRAY[1, NULL]), 'a' = ANY ('{a}'), 1.5 = ANY ('{1.5}'), 2 = ANY (SELECT 2), 'ab' LIKE ANY (ARRAY['x', 'a%']), 'ab' ILIKE ALL (ARRAY['A%', '%c'])
SELECT * FROM unnest(ARRAY['a', 'b']) WITH ORDINALITY t(x, n)
SELECT unnest(ARRAY[1, 2, 3]), unnest(ARRAY['a']), generate_series(1, 2)
SELECT sum(x) / 4 FROM generate_series(10, 1, -3) x
SELECT * FROM generate_series(1, 3000000000, 2000000000)
SELECT * FROM generate_series(0.5, 2, 0.4)
SELECT * FROM generate_series(1.0, 0.9)
SELECT * FROM generate_series(1, NULL)
SELECT * FROM generate_series(1, 2, 0)
SELECT d, d::date FROM generate_series(DATE '2024-01-31', DATE '2024-04-30', INTERVAL '1 month') d
SELECT * FROM generate_series(TIMESTAMP '2024-01-01', '2024-01-01 01:00', '30 minutes')

-- Dates
SELECT a, b, age(a, b)::text, (a - b)::text FROM (VALUES (TIMESTAMP '2024-03-01'), ('2023-01-31 10:00'), ('2020-02-29')) t(a), (VALUES (TIMESTAMP '2023-01-30 12:00'), ('2024-03-31'), ('2019-02-28')) u(b)
SELECT age(current_date::timestamp), age(DATE '2024-03-01', DATE '2000-05-17')::text, DATE '2024-03-01' - '2024-02-01', TIMESTAMP '2024-03-01' + '1 day', DATE '2024-03-01' - TIMESTAMP '2024-02-01 12:00'
SELECT date_trunc('month', DATE '2024-03-05'), make_interval(days => 3, mins => 1)::text, justify_interval('1 mon -1 hour')::text, justify_days('65 days')::text, to_timestamp(86400.5)
SELECT s, e, (DATE '2024-01-01', DATE '2024-02-01') OVERLAPS (s, e) FROM (VALUES (DATE '2024-02-01', DATE '2024-03-01'), ('2024-01-15', '2023-01-01'), ('2024-01-01', '2024-01-01'), ('2024-01-15', NULL), (NULL, NULL), ('2023-01-01', NULL), ('2025-01-01', NULL)) t(s, e)
SELECT (DATE '2024-01-01', INTERVAL '10 days') OVERLAPS (DATE '2024-01-10', INTERVAL '1 day')
SET timezone = 'America/New_York'; SELECT t::text, (t + '1 day')::text, (t - TIMESTAMPTZ '2024-03-11')::text, date_trunc('day', t)::text, to_char(t, 'HH24 OF'), extract(hour FROM t), t::date FROM (VALUES (TIMESTAMPTZ '2024-03-09 22:30')) v(t)
RESET timezone; SELECT TIMESTAMPTZ '2024-03-09 22:30'::text
SELECT to_date('05 Mar 2024', 'DD Mon YYYY'), to_date('20240305', 'YYYYMMDD'), to_date('3/5/24', 'MM/DD/YY'), to_date('2024-3', 'YYYY-MM-DD'), to_date('2024/03/05 junk', 'YYYY-MM-DD'), to_date('march  5, 99', 'Month DD, YY')
SELECT to_date('2024 060', 'YYYY DDD'), to_date('2020-53-7', 'IYYY-IW-ID'), to_date('Tue 5th Mar 2024', 'Dy DDth Mon YYYY'), to_date(NULL, 'YYYY'), to_date(' 2024 - 03 - 05', 'YYYY-MM-DD'), to_date('2024-03-05', 'yyyy mm dd')
SELECT to_timestamp('2024-03-05 01:02:03.5 PM', 'YYYY-MM-DD HH12:MI:SS.MS AM'), to_timestamp('2024-03-05T12:00 -05:30', 'YYYY-MM-DD"T"HH24:MI TZH:TZM'), to_timestamp('2024-03-05 12:30 am', 'YYYY-MM-DD HH:MI am')
SELECT to_date('2023-02-29', 'YYYY-MM-DD')
SELECT to_date('2023-xx-01', 'YYYY-MM-DD')
SELECT to_timestamp('2024-03-05 15', 'YYYY-MM-DD HH')
SELECT to_char(DATE '2024-01-08', 'Dy DD Mon YYYY'), to_char(TIME '15:04', 'HH12:MI AM'), to_char('infinity'::date, 'YYYY')

-- Pictures
SELECT x, to_char(x, '999'), to_char(x, '990.99'), to_char(x, '999.99'), to_char(x, 'FM999.99'), to_char(x, 'FM9,999,990.00'), to_char(x, '9,999'), to_char(x, '0999'), to_char(x, '9909'),
  to_char(x, 'S9999'), to_char(x, '9999S'), to_char(x, 'FM9999MI'), to_char(x, '9999PR'), to_char(x, 'SG9999'), to_char(x, 'FM9999th'), to_char(x, 'L9G999D9'), to_char(x, '$9,999.00'),
  to_char(x, 'FM990.0%'), to_char(x, '.999'), to_char(x, 'FM.99'), to_char(x, '99 99'), to_char(x, 'FM0000'), to_char(x, 'FMS990.90'), to_char(x, '9999.')
  FROM (VALUES (0), (0.5), (-0.004), (12), (-12.345), (1234.5), (1000000)) t(x)
SELECT to_char(2.5::float8, '9'), to_char(1234.5678::float8, 'FM9,999.00'), to_char(-0.001::float8, '0.99'), to_char(1 / 3.0, '0.9999')
SELECT to_number('12,454.8-', '99G999D9S'), to_number('$1,234.56', 'L9,999.99'), to_number('-12', '999'), to_number('1234.567', '9999.99'), to_number('<5>', '9PR'), to_number(' 42', '999'), to_number('12%', '99%'), to_number('12345', '99')
SELECT to_number('1,234', '9999'), to_number('34', '9,999'), to_number('5.5', '999.99'), to_number('5-', '9MI'), to_number('1,234.5', 'FM999,999.99'), to_number(NULL, '9')
SELECT to_number('abc', '999')

-- Regular expressions
SELECT substring('foobar' FROM 'o(.)a'), substring('foobar' FROM 2 FOR 3), substring('foobar' FOR 2), substring('abc' FROM 'x'), substring('a@b.c' FROM '@(.*)$'), E'a\nb' ~ 'a.b', 'AB' ~ '(?i)ab'
SELECT regexp_replace('12-ab', '([0-9]+)-([a-z]+)', '\2/\1'), regexp_replace('  a b ', '^\s+|\s+$', '', 'g'), regexp_replace('(555) 12-3', '[^0-9]', '', 'g'), regexp_replace('a cat', '\mcat\M', 'dog')
SELECT regexp_match('https://a.b/c', '^(https|http)://([^/]+)'), regexp_match('x.jpeg', '\.(jpg|jpeg|png)$'), regexp_match('<a><b>', '<(.*?)>'), regexp_replace('Mrs X', '^(Mrs|Mr|Ms) ', '')
SELECT (regexp_matches('a=1, b=2', '(\w)=(\d)', 'g'))[2], regexp_split_to_array('abc', '')

-- jsonb
SELECT '{"b": 1, "aa": 2, "b": 1.0e1, "a": -0}'::jsonb, '{"b":  1, "b": [1 ,2]}'::json -> 'b', '{"b":  1}'::json, ' "a" '::json #>> '{}', '{"a": 1}'::json::jsonb
SELECT '{a}'::jsonb
SELECT '[1,]'::json
SELECT (j -> 'n')::int, (j -> 'n')::numeric, (j ->> 'n')::float8, (j -> 't')::boolean, j -> 'o' ->> 'k', j #>> '{o,k}', j @> '{"t": true}', j ?| ARRAY['x', 'n'], j -> 't' = 'true', j || '{"z": 1}', j - 'o', upper(j ->> 's'), j['o']['k']
  FROM (VALUES ('{"n": 2.5, "t": true, "o": {"k": "v"}, "s": "x"}'::jsonb), ('{}'), (NULL)) t(j)
SELECT ('"1"'::jsonb)::int
SELECT json_build_object('a', 1, 'b', ARRAY[1, 2], 3, NULL), jsonb_build_object('bb', 1.50, 'a', json_build_object()), jsonb_build_object()
SELECT json_build_object(NULL::text, 1)
SELECT json_agg(t ORDER BY a), jsonb_agg(jsonb_build_object('a', a) ORDER BY a) FILTER (WHERE a > 1), coalesce(jsonb_agg(a) FILTER (WHERE a > 5), '[]') FROM (VALUES (1, 'x'), (2, NULL)) t(a, b)
SELECT value ->> 'k', n FROM jsonb_array_elements('[{"k": 1}, {"k": "b"}]') WITH ORDINALITY e(value, n)
SELECT item ->> 'k', kv.key, kv.value FROM (VALUES ('{"l": [{"k": 1}, {"k": "b", "z": null}]}'::jsonb)) t(j), jsonb_array_elements(j -> 'l') item, jsonb_each_text(item) kv

-- Reports
SELECT to_char(date_trunc('month', placed), 'FMMonth YYYY'), count(*), to_char(sum(total), 'FM$999,990.00'), round(avg(total), 2),
  round(100.0 * (sum(total) - lag(sum(total)) OVER w) / nullif(lag(sum(total)) OVER w, 0), 1) || '%'
  FROM orders GROUP BY date_trunc('month', placed) WINDOW w AS (ORDER BY date_trunc('month', placed))
, firsts AS (SELECT customer, min(placed)::date AS since FROM orders GROUP BY 1)
  SELECT to_char(since, 'IYYY-"W"IW') AS cohort, (extract(year FROM age(placed, since)) * 12 + extract(month FROM age(placed, since)))::int AS months,
  count(DISTINCT customer), count(*)::numeric / sum(count(*)) OVER () FROM orders JOIN firsts USING (customer) GROUP BY 1, 2
SELECT d::date, coalesce(sum(total), 0), avg(coalesce(sum(total), 0)) OVER (ORDER BY d ROWS 6 PRECEDING)::numeric(10, 2)
  FROM generate_series('2024-01-01'::date, '2024-01-14', '1 day') d LEFT JOIN orders ON placed >= d AND placed < d + '1 day'::interval GROUP BY d
SELECT DISTINCT ON (c.id) initcap(name), split_part(email, '@', 2), date_part('year', age(DATE '2024-06-01', born)), placed::date - born, total
  FROM customers c LEFT JOIN orders o ON o.customer = c.id ORDER BY c.id, placed DESC NULLS LAST
SELECT coalesce(status, 'open'), percentile_cont(0.5) WITHIN GROUP (ORDER BY total), percentile_disc(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY total),
  round(stddev(total), 4), count(*) FILTER (WHERE 'gift' = ANY (tags)) * 100 / count(*), bool_or(total > 90) FROM orders GROUP BY 1
SELECT extra ->> 'channel', tag, sum((item)::int), string_agg(DISTINCT status, '/' ORDER BY status), array_to_string((array_agg(id ORDER BY total DESC, id))[1:3], ' ')
  FROM orders, unnest(tags) tag, LATERAL jsonb_array_elements_text(extra -> 'items') item WHERE extra @> '{"items": [1]}' GROUP BY 1, 2
, gaps AS (SELECT customer, placed - lag(placed) OVER (PARTITION BY customer ORDER BY placed) AS gap FROM orders)
  SELECT customer, avg(gap)::text, to_char(max(gap), 'DD"d" HH24"h"'), round(extract(epoch FROM sum(gap)) / 86400, 2), count(*) FILTER (WHERE gap > '30 days') FROM gaps GROUP BY 1
SELECT width_bucket(total, 0, 100, 5) AS bucket, repeat('#', count(*)::int), min(total) || '-' || max(total), sum(total) / sum(sum(total)) OVER () * 100 FROM orders GROUP BY bucket
SELECT CASE WHEN grouping(extract(quarter FROM placed)) = 1 THEN 'all' ELSE 'Q' || extract(quarter FROM placed) END, sum(total)
  FROM orders GROUP BY ROLLUP (extract(quarter FROM placed))
SELECT c.id, (SELECT jsonb_agg(jsonb_build_object('id', o.id, 'total', total, 'day', placed::date) ORDER BY o.id) FROM orders o WHERE customer = c.id AND total > 80),
  ARRAY(SELECT o.id FROM orders o WHERE customer = c.id ORDER BY 1 DESC LIMIT 2), substring(email FROM '@(\w+)') FROM customers c
SELECT id, (placed AT TIME ZONE 'UTC' AT TIME ZONE 'America/Chicago')::time, extract(isodow FROM placed) IN (6, 7), ntile(4) OVER (ORDER BY total),
  round(percent_rank() OVER (ORDER BY total)::numeric, 3), (date_trunc('month', placed) + INTERVAL '1 month - 1 day')::date, round(total * power(1.02, id % 3), 2),
  sum(total) OVER (ORDER BY placed RANGE BETWEEN INTERVAL '7 days' PRECEDING AND CURRENT ROW) FROM orders WHERE placed BETWEEN '2024-02-01' AND '2024-03-31'
SELECT sum(total) FILTER (WHERE status = 'paid') / nullif(sum(total), 0)::float, round(corr(total, id)::numeric, 4), max(placed)::date - min(placed)::date,
  sum(CASE WHEN status IS DISTINCT FROM 'paid' THEN total ELSE 0 END), avg((status = 'paid')::int), mode() WITHIN GROUP (ORDER BY status), exp(avg(ln(total)))::numeric(8, 3) FROM orders
