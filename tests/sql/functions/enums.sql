CREATE TYPE level AS ENUM ('low', 'mid', 'high', 'it''s');
CREATE TYPE levels AS level[];
CREATE TYPE person AS ENUM (SELECT name FROM emp WHERE name IS NOT NULL GROUP BY name ORDER BY name DESC);
CREATE TABLE e (id INTEGER, a level, b level DEFAULT 'mid', c ENUM('high', 'low', '7'), s VARCHAR);
INSERT INTO e VALUES (1, 'low', 'high', 'low', 'low'), (2, 'high', 'mid', 'high', 'other'), (3, NULL, 'low', '7', NULL), (4, 'mid', NULL, NULL, 'it''s'), (5, 'high', 'high', 'low', 'high');
INSERT INTO e (id, a) VALUES (6, 'it''s');
SELECT *, [a, b]::levels, [a, b]::VARCHAR, {'k': a}, MAP {coalesce(a, b): c}, 'Bo'::person FROM e;
-- Within one ENUM the labels' order counts. Against anything else, they are text.
SELECT id, a < b, a = b, a < c, a = c, a < 'low', a < 'mid'::level, a = 'high', a <> 'other', a = s, a IN ('low', 'mid'), a IN ('low', 'other'), a BETWEEN b AND 'high'::level FROM e;
SELECT id, coalesce(a, b), coalesce(a, c), coalesce(a, 'none'), greatest(a, b), nullif(a, b), CASE WHEN id > 2 THEN a END, list_sort([a, b]), list_contains([a, b], 'low') FROM e;
SELECT id, upper(a), a || '!', length(a), a LIKE '%i%', concat(a, c), replace(a, 'i', b), a[1], TRY_CAST(s AS level), TRY_CAST(c AS level), TRY_CAST(c AS INTEGER) FROM e;
SELECT id, enum_code(a), enum_first(a), enum_last(c), enum_range(a), enum_range_boundary(a, b), enum_range_boundary(NULL, a), enum_range(NULL::person) FROM e;
SELECT id, c = 7, c <> id FROM e WHERE c = '7';
SELECT id FROM e ORDER BY a DESC, b, id;
SELECT a, count(*), min(b), max(b), first(c ORDER BY id), string_agg(b, '-' ORDER BY b), list(b ORDER BY b), arg_max(id, b) FROM e GROUP BY a;
SELECT mode(a), median(a), quantile_disc(a, 0.2), count(DISTINCT a), approx_count_distinct(a) FROM e;
SELECT id, rank() OVER (ORDER BY a), max(a) OVER (ORDER BY id ROWS 1 PRECEDING), min(a) OVER (ORDER BY id), lead(a) OVER (ORDER BY id) FROM e;
SELECT x.id, y.id FROM e x JOIN e y ON x.a = y.b;
SELECT x.id, y.id FROM e x JOIN e y ON x.a = y.c AND x.b >= y.a;
SELECT a FROM e UNION SELECT b FROM e;
SELECT a FROM e UNION SELECT c FROM e;
SELECT id FROM e WHERE a IN (SELECT s FROM e);
UPDATE e SET a = 'low' WHERE a = 'high';
SELECT a, count(*) FROM e GROUP BY a ORDER BY a;
-- error: Cannot convert 'other' to ENUM('low', 'mid', 'high', 'it''s')
SELECT s::level FROM e;
-- error: Cannot convert 7 to ENUM
SELECT c::level FROM e;
-- error: does not take
SELECT sum(a) FROM e;
-- error: is in the ENUM twice
CREATE TYPE twice AS ENUM ('a', 'a');
-- error: already exists
CREATE TYPE level AS INTEGER;
CREATE TYPE amount AS STRUCT("order" DECIMAL(6, 1), unit level);
SELECT {'order': 1, 'unit': 'low'}::amount;
DROP TYPE amount;
DROP TYPE IF EXISTS amount;
-- error: There is no type "AMOUNT"
SELECT NULL::amount;
