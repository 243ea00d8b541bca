SELECT a FROM nums UNION ALL SELECT dept FROM dept UNION ALL SELECT 1.5;
SELECT a FROM nums UNION SELECT b FROM nums ORDER BY a DESC;
SELECT a, b FROM nums INTERSECT SELECT b, a FROM nums;
SELECT a FROM nums INTERSECT ALL SELECT b FROM nums;
SELECT a FROM nums EXCEPT SELECT b FROM nums;
SELECT a FROM nums EXCEPT ALL SELECT b FROM nums WHERE b > 0;
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 EXCEPT SELECT a FROM nothing;
(SELECT a FROM nums ORDER BY a LIMIT 2) UNION ALL (SELECT id FROM emp ORDER BY id DESC LIMIT 1);
SELECT a, b FROM nums UNION ALL BY NAME SELECT 'x' AS c, 7 AS A;
SELECT a, a FROM nums UNION SELECT NULL, 2 UNION ALL SELECT 1, 1 UNION ALL SELECT 1, 1;
SELECT id AS n FROM emp UNION ALL SELECT dept FROM dept ORDER BY dept LIMIT 3 OFFSET 7;
SELECT count(*) FROM (SELECT 1 FROM emp UNION ALL SELECT 2 FROM dept);
SELECT * FROM (SELECT 'e' AS k, id FROM emp UNION ALL SELECT 'n', a FROM nums) u JOIN emp USING (id) WHERE k = 'n';
-- error: 1 and 2 columns
SELECT 1 UNION SELECT 1, 2;
-- Order.
SELECT id FROM emp ORDER BY pay, id;
SELECT id FROM emp ORDER BY pay DESC, name DESC NULLS FIRST, id;
SELECT id, name FROM emp ORDER BY 2 NULLS FIRST, -id LIMIT 4 OFFSET 1;
SELECT -id AS id FROM emp ORDER BY id FETCH FIRST 3 ROWS ONLY;
SELECT * FROM nums ORDER BY ALL DESC;
SELECT * FROM nums ORDER BY [a, b] DESC;
SELECT * FROM nums ORDER BY {'b': b, 'a': a};
SELECT id FROM emp ORDER BY to_months(id % 3) + to_days(id * 11), id;
SELECT id FROM emp ORDER BY score / (id - 1) * 0, hired DESC, id;
SELECT id FROM emp ORDER BY id OFFSET 6;
SELECT id FROM emp ORDER BY id LIMIT 0;
SELECT * FROM nothing ORDER BY a;
SELECT id FROM emp LIMIT 3 OFFSET 2;
SELECT id FROM (SELECT * FROM emp ORDER BY id DESC LIMIT 5) WHERE id % 2 = 0;
SELECT count(*) FROM (SELECT * FROM emp LIMIT 5);
-- CTEs.
WITH c AS (SELECT dept, sum(pay) s FROM emp GROUP BY dept) SELECT * FROM c x JOIN c y ON x.s < y.s WHERE x.dept = 20 AND y.dept = 10;
WITH c(x) AS (SELECT a FROM nums), d AS (SELECT DISTINCT x FROM c), unused AS (SELECT 1 // 0) SELECT * FROM d JOIN d e USING (x) JOIN c USING (x);
WITH emp AS (SELECT id FROM emp WHERE id < 3) SELECT * FROM emp, (WITH emp AS (SELECT 9) FROM emp);
WITH r AS (SELECT id, random() AS r FROM emp) SELECT count(*) FROM r x JOIN r y USING (id, r);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n ORDER BY i DESC;
WITH RECURSIVE chain AS (
    SELECT id, 0 AS depth, [id] AS path FROM emp WHERE boss IS NULL
    UNION ALL SELECT e.id, depth + 1, list_append(path, e.id) FROM emp e JOIN chain c ON e.boss = c.id)
SELECT * FROM chain;
WITH RECURSIVE ring(i) AS (SELECT a FROM nums UNION SELECT (i + 2) % 6 FROM ring) SELECT * FROM ring x JOIN ring y USING (i);
WITH RECURSIVE r(i) AS (SELECT a FROM nothing UNION ALL SELECT i + 1 FROM r), plain AS (SELECT 1 UNION SELECT 2) FROM r, plain;
WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE false) FROM r;
WITH RECURSIVE a(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM a WHERE i < 3), b(j) AS (SELECT i FROM a UNION SELECT j + i FROM b, a WHERE j < 6) FROM b;
SELECT id, (WITH RECURSIVE up(i) AS (SELECT e.boss UNION ALL SELECT boss FROM emp, up WHERE id = i) SELECT count(i) FROM up) FROM emp e;
-- Lists to rows.
SELECT id, unnest(range(id % 3)), unnest([name, 'x']) FROM emp;
SELECT unnest([[a, b], [], NULL, [7]], recursive := true) + 1 FROM nums;
SELECT unnest([{'p': a, 'q': {'r': b}}, NULL], recursive := true) FROM nums;
SELECT unnest(list(id ORDER BY id)), count(*) FROM emp GROUP BY dept;
SELECT * FROM unnest(['a', NULL, 'c']) WITH ORDINALITY;
SELECT * FROM generate_series(10, 1, -4) g(n), range(2);
SELECT * FROM generate_series(DATE '2024-01-31', DATE '2024-05-01', INTERVAL 1 MONTH);
SELECT unnest({'p': a, 'q': b}) FROM nums;
-- An item that stands for several columns moves those after it.
SELECT unnest({'a': 'x', 'b': 1}), 9 AS id UNION ALL SELECT 'y', 2, 3 ORDER BY id;
SELECT 'y' AS a, 2 AS b, 3 AS c UNION ALL SELECT unnest({'a': 'x', 'b': 1}), 9 AS id ORDER BY id;
SELECT COLUMNS(*), 9 - a AS id FROM nums UNION ALL SELECT 0, 0, 10 ORDER BY id, b;
-- Infinity can be a bound of a range of sorted rows.
SELECT id FROM emp ORDER BY CASE WHEN id % 2 = 0 THEN 'infinity'::DATE ELSE hired END, id;
SELECT id, rank() OVER (ORDER BY coalesce(hired::TIMESTAMP, '-infinity'::TIMESTAMP)) FROM emp;
-- In a set operation text mixes with any type, also inside a nested one.
SELECT [a], {'k': {'x': a, 'y': b}}, md5(a::VARCHAR)::UUID, [b] FROM nums UNION SELECT [name], {'k': {'y': name}, 'z': id}, md5(name), [id]::VARCHAR FROM emp;
