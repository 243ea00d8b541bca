CREATE TABLE wide AS SELECT i AS id, i * 2 AS n1, nullif(i % 3, 0) AS n2, 'v' || i AS label FROM range(7) r(i);

-- Stars
SELECT * LIKE 'n%' FROM wide;
SELECT * EXCLUDE (id) NOT SIMILAR TO 'n.' AS "x_\0" FROM wide;
SELECT * GLOB '?1', * ~ 'ab' FROM wide;
SELECT * EXCEPT (id, label), w.* EXCEPT n1 FROM wide w;
SELECT * REPLACE id + 1 AS id RENAME n1 AS twice FROM wide;
SELECT max(COLUMNS(lambda name: name LIKE 'n_')) FROM wide;
SELECT coalesce(*COLUMNS('n2|label' || 'x'), -1) AS a, [*COLUMNS('n')] AS b, struct_pack(*COLUMNS(['id', 'n1'])) AS c,
    concat_ws('-', UNPACK(COLUMNS(*)::VARCHAR)) AS d, 2 IN (*COLUMNS('n')) AS e FROM wide;
SELECT id FROM wide WHERE COLUMNS('n') > 1 AND COLUMNS(['id', 'n1']) < 9;
SELECT n2, id FROM wide ORDER BY * DESC;
SELECT n2, count(*) FROM wide GROUP BY *;
SELECT #2, #1 + #3 AS total FROM wide ORDER BY #1 DESC;
SELECT id + 1 AS id, alias.id * 2 AS twice, alias(n1) AS own FROM wide;

-- FROM
SELECT a, b FROM VALUES (1, 'x'), (2, 'y') AS v(a, b) WHERE a > 1;
FROM VALUES (1), (2) v(a) JOIN wide ON a = id SELECT label;
SELECT w.id, r.r FROM w: wide, r: range(2) WHERE id = 1;
SELECT count(*) FROM ((wide a JOIN wide b USING (id,))) ORDER BY 1,;
FROM repeat('x', 3);
FROM query('SELECT 1 AS a'), query_table('wide');
FROM query_table(['wide', 'wide'], true);
CREATE MACRO rows_in(t) AS TABLE SELECT count(*) AS n FROM query_table(t);
FROM rows_in(wide), rows_in('main.wide');
SELECT column_name, column_type FROM (DESCRIBE wide);
WITH w AS (SELECT 1 AS a) SELECT column_name FROM (SHOW TABLE w);
SELECT * EXCLUDE (std, q25, q50, q75) FROM (SUMMARIZE SELECT id, n2, label, DATE '2020-01-01' + id::INT AS d, [id] AS l FROM wide);
SUMMARIZE SELECT id, TIME '01:00' AS t, label FROM wide WHERE id < 0;
SUMMARIZE SELECT 1.5 AS a, TIME '01:00' AS t, NULL::INT AS n, true AS b;
SELECT name FROM (SHOW TABLES) WHERE name = 'wide';

-- LIMIT
FROM wide ORDER BY id DESC LIMIT 50%;
FROM wide ORDER BY id LIMIT 30 PERCENT OFFSET 4;
SELECT count(*) FROM (FROM wide LIMIT 99.9%);
SELECT id FROM wide UNION ALL SELECT n1 FROM wide ORDER BY wide.n1 LIMIT 25%;
FROM wide ORDER BY id LIMIT 7 % 4;
FROM wide ORDER BY id FETCH FIRST (1 + 1) ROWS ONLY;
-- error: from 0 to 100
FROM wide LIMIT 101%;

-- Variables
SET VARIABLE most = (SELECT max(id) FROM wide);
SET VARIABLE picked TO ['id', 'label'];
SELECT COLUMNS(getvariable('picked')), getvariable('MOST') AS a, 1 AS b FROM wide WHERE id < getvariable('most');
SET VARIABLE instant = TIMESTAMP_NS '2020-01-01 00:00:00.123456789';
SELECT getvariable('instant')::VARCHAR;
RESET VARIABLE most;
SELECT getvariable('most') IS NULL;

-- PIVOT and UNPIVOT
PIVOT wide USING sum(id);
PIVOT wide USING sum(id), count(*) AS n GROUP BY n2;
PIVOT wide GROUP BY n2;
PIVOT wide ON id > 2 USING sum(n1) GROUP BY n2;
PIVOT wide ON n2 IN (SELECT n2 FROM wide WHERE n2 > 0 ORDER BY n2 DESC) USING sum(id) GROUP BY label;
CREATE TYPE labels AS ENUM ('v2', 'v1');
FROM (SELECT id, label FROM wide) PIVOT (sum(id) FOR label IN labels);
FROM wide PIVOT (sum(id) FOR (n2, label) IN ((1, 'v1'), (2, 'v5') AS five));
UNPIVOT wide ON (id, n1), (n2, id) AS 'other' INTO NAME pair VALUES a, b;
FROM wide UNPIVOT INCLUDE NULLS ((a, b) FOR pair IN ((id, n1), (n1, n2)));

-- ASOF
CREATE TABLE ticks AS SELECT i * 2 AS at_id, i % 2 AS flag FROM range(1, 6) r(i);
SELECT id, at_id FROM wide ASOF RIGHT JOIN ticks ON id >= at_id;
SELECT id, at_id FROM wide ASOF FULL JOIN ticks ON id > at_id;
SELECT id FROM wide ASOF SEMI JOIN ticks ON id >= at_id;
SELECT id FROM wide ASOF ANTI JOIN ticks ON id >= at_id;
SELECT id, at_id FROM wide ASOF LEFT JOIN ticks ON id >= at_id AND flag = 1;
SELECT id, at_id FROM wide ASOF LEFT JOIN ticks ON id <= at_id AND (id + flag) % 2 = 0 AND n2 IS NOT NULL;
SELECT id, at_id FROM wide ASOF LEFT JOIN ticks ON id >= at_id AND false;

-- Expressions
SELECT id, (id, n2) < ANY (SELECT 3, 1), (id, n2) = ALL (SELECT 1, 1), (id, n2) <> ANY (SELECT id, n2 FROM wide WHERE id = 3) FROM wide;
SELECT label ~ ANY (['1', '2']), label !~ ALL (['1', NULL]), @(-id), id IN [1, 2]::BIGINT[] FROM wide;
SELECT overlay(label || 'abc' PLACING 'XY' FROM id + 1), overlay('abcdef' PLACING label FROM 2 FOR id) FROM wide;
SELECT $q$it's $$ $q$, pg_typeof(1), [x * i FOR x, i IN [5, 6, 7] IF i <> 2];
SELECT TRY(label::INT), TRY(label[2]::INT + 1), TRY((id * 30)::TINYINT * 2::TINYINT), TRY(12 // (id % 3)), TRY('a'::INT + 1) FROM wide;
SELECT TRY(coalesce(12 // (id % 3), -1)), TRY(CASE WHEN id > 3 THEN 1 // (id % 2) ELSE 7 END), TRY([6 // (id % 3), 1]),
    TRY(coalesce(label[2:id]::INT, 0) + 1), TRY(list_transform([id, 1], lambda x: 6 // x)) FROM wide;
SELECT unnest([[[id]], [[2]]], max_depth := 2) AS l, unnest({a: {b: 1, c: {d: id}}}, max_depth := 2) FROM wide;
SELECT unnest([{a: id, b: {c: {d: 2}}}], recursive := true, keep_parent_names := true) FROM wide;
SELECT column_name FROM (DESCRIBE SELECT unnest({b: {c: 1}, a: row(1, {c: 2})}, recursive := true, keep_parent_names := true));

-- Settings
SET default_order = 'desc';
SELECT id, list(n1 ORDER BY n1 ASC) FROM wide GROUP BY id ORDER BY id;
RESET default_order;
SET scalar_subquery_error_on_multiple_rows = false;
SELECT id, (SELECT 1 FROM wide), (SELECT w.n2 FROM wide w WHERE w.n2 = wide.n2) FROM wide;
SET ieee_floating_point_ops = false;
SELECT id / n2, sqrt(id), ln(n2), TRY(1 / id), CASE WHEN id > 0 THEN ln(id) END FROM wide;
-- error: divisor of zero
SELECT 1 / id FROM wide;
-- error: negative number
SELECT sqrt(-1);
RESET ieee_floating_point_ops;
RESET scalar_subquery_error_on_multiple_rows;

-- Changes
CREATE TABLE no_rows AS WITH data AS (SELECT TIMESTAMP WITHOUT TIME ZONE '2020-01-01' AS t) FROM data, range(2) WITH NO DATA;
FROM no_rows;
CREATE TABLE stock (id INTEGER DEFAULT 9, amount BIGINT DEFAULT 5, note VARCHAR);
INSERT INTO stock DEFAULT VALUES;
INSERT INTO stock BY POSITION VALUES (1, DEFAULT, 'a'), (2, 20, DEFAULT), (3, 30, 'c');
INSERT INTO stock VALUES (4, 40, 'd');
UPDATE stock s SET amount = s.amount + w.n1, note = label FROM wide w WHERE w.id = s.id AND n2 IS NOT NULL;
FROM stock;
UPDATE stock SET (amount, note) = (0, 'both') WHERE id = 3;
UPDATE stock SET amount = DEFAULT, WHERE id = 4;
DELETE FROM stock USING (SELECT 1 AS id) gone, range(2) WHERE stock.id = gone.id;
FROM stock;
-- error: ambiguous
UPDATE stock SET amount = 0 FROM wide WHERE id = 1;
SELECT /* a /* nested /* twice **/ */ comment */ 4/2 /**/ AS a, unlist([1, 2]) AS b;
