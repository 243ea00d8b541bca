SELECT 1, 'a' AS "B c", NULL AS nothing_at_all;
FROM dept SELECT title,;
SELECT NAME, Emp.Id, main.emp.pay FROM main.EMP;
SELECT id AS year, id AS month, id AS "select", id AS end, id AS level, id AS value, day: id FROM emp;
SELECT * EXCLUDE (name, hired) REPLACE (pay * 2 AS pay) RENAME (boss AS chief) FROM emp;
SELECT d.*, e.* EXCLUDE dept FROM emp e JOIN dept d USING (dept);
SELECT max(COLUMNS('^(id|pay)$')), min(COLUMNS(['boss'])) AS "least_\0" FROM emp;
SELECT * FROM nums WHERE COLUMNS(*) > 1;
SELECT * FROM (SELECT 1 AS a, 2 AS a, 3 AS "^.*$", 4 AS "*") t(x);
SELECT d, d.title FROM dept d;
SELECT s.x, t.s.x, s['x'], s.* FROM (SELECT {'x': a, '^y$': b} AS s FROM nums) t;
SELECT name.lower().upper() /* a comment */ FROM emp -- another
WHERE id < 3;
VALUES (1, 'a'), (2.5, NULL);
SELECT $$it's$$, 'it''s', e'a\tb', 1_000, .5, 1e2, x'00ff';
-- error: Did you mean "name"
SELECT nme FROM emp;
-- error: Did you mean "emp"
SELECT * FROM emps;
-- error: Did you mean "upper"
SELECT uper(name) FROM emp;
CREATE TEMP TABLE brief AS SELECT 1;
DROP TABLE brief;
CREATE OR REPLACE TABLE t (i INTEGER NOT NULL, s VARCHAR DEFAULT 'none', d DECIMAL(4, 1), l INTEGER[], r STRUCT(x INTEGER, y TEXT));
INSERT INTO t VALUES (1, 'a', 1.25, [1], {'x': 1, 'y': 'z'}), ('2', 3, '4.44', [], NULL);
INSERT INTO t (d, i) VALUES (9, 3);
INSERT INTO t BY NAME SELECT title AS s, budget AS i FROM dept WHERE budget > 500;
-- error: NOT NULL
INSERT INTO t (i) SELECT a FROM nums;
-- error: Cannot convert 1000 to DECIMAL(4,1)
INSERT INTO t (i, d) VALUES (5, 1), (6, 1000);
-- error: needs 5 values
INSERT INTO t VALUES (1);
FROM t;
DESCRIBE t;
UPDATE t SET s = upper(s), i = 100 // i WHERE d > 2;
DELETE FROM t WHERE d = 1.3;
ALTER TABLE t ALTER COLUMN d TYPE INTEGER;
FROM t;
CREATE OR REPLACE VIEW v (n) AS SELECT i, s FROM t WHERE i BETWEEN 40 AND 700;
INSERT INTO t SELECT * FROM t;
SELECT * FROM v x JOIN v y USING (n);
CREATE TABLE IF NOT EXISTS t AS SELECT 1;
CREATE OR REPLACE TABLE t AS SELECT i + 1 AS i, s, s FROM t;
FROM t;
FROM v;
-- error: already exists
CREATE TABLE emp (a INTEGER);
-- error: is a view
DROP TABLE v;
DROP VIEW v CASCADE;
DROP TABLE t;
DROP TABLE IF EXISTS t;
SHOW TABLES;
SET integer_division = true;
SET default_null_order = 'nulls_first';
SELECT a / 2, a / 2.0 FROM nums ORDER BY a DESC;
RESET integer_division;
RESET default_null_order;
UNPIVOT (SELECT 1 AS a, 'x' AS b) ON a::VARCHAR, b;
SELECT i % 3 AS m, (SELECT count(*) FROM range(9) AS s(j) WHERE j <= m) AS c FROM range(7) AS r(i) GROUP BY m;
SELECT i // 2, (SELECT sum(j) FROM range(9) AS s(j) WHERE j % 4 = i // 2) FROM range(7) AS r(i) GROUP BY i // 2;
SELECT count(*) + NULL::BIGINT AS x FROM range(3) AS r(i);
SELECT coalesce(1, count(*)) AS x FROM range(3) AS r(i);
SELECT CASE WHEN false THEN count(*) ELSE 2 END AS x FROM range(3) AS r(i);
SELECT false AND count(*) > 1 AS x FROM range(3) AS r(i);
SELECT count(*) = NULL AS x FROM range(3) AS r(i);
SELECT typeof(sum(i)) AS x FROM range(3) AS r(i);
SELECT max(i)::VARCHAR LIKE NULL AS x FROM range(3) AS r(i);
SELECT (SELECT count(*) + NULL::BIGINT FROM range(3)) AS x FROM range(3) AS r(i);
SELECT coalesce(1, unnest([1, 2])) AS x FROM range(3) AS r(i);
SELECT sum(coalesce(1, count(*))) OVER () AS x FROM range(3) AS r(i);
SELECT 1 FROM range(3) AS r(i) ORDER BY coalesce(1, count(*));
SELECT 1 FROM range(3) AS r(i) QUALIFY true OR rank() OVER () = 1;
-- error: cannot be used in WHERE
SELECT 1 FROM range(3) AS r(i) WHERE true OR count(*) = 1;
-- A name before a table's must be its schema.
SELECT r.s.v, s.v, (SELECT r.s.v FROM (VALUES (3)) s(v)) FROM (VALUES (1)) s(v), (VALUES ({'v': 2})) r(s);
SELECT main.nums.a, memory.main.nums.b FROM nums;
-- error: no table "nope"
SELECT nope.nums.a FROM nums;
SELECT struct_pack(COLUMNS(['id', 'name'])) AS s FROM emp;
SELECT 1e1_0, 1_2.1_2E1_0, -9223372036854775808, -170141183460469231731687303715884105728, 000000000000000000000000000000000000000001;
SELECT unnest([[1, 2, 3], [4, 5]], recursive := true) AS a, unnest([1, 2, 3]) AS b;
SELECT unnest([[[1], [2, 3]], [[4]]], recursive := true) AS a, unnest([[7, 8], [9], [0]], recursive := true) AS b;
