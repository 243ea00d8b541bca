SELECT id FROM emp WHERE pay > (SELECT avg(pay) FROM emp);
SELECT id, (SELECT title FROM dept d WHERE d.dept = e.dept) FROM emp e;
SELECT title, (SELECT count(*) FROM emp e WHERE e.dept = d.dept) FROM dept d;
SELECT title, (SELECT count(*) + 1 FROM emp e WHERE e.pay > d.budget) FROM dept d;
SELECT title FROM dept d WHERE (SELECT count(*) FROM emp e WHERE e.dept = d.dept) = 0;
SELECT title, (SELECT count(*) FROM emp e WHERE e.dept = d.dept HAVING count(*) < 3) FROM dept d;
SELECT title, (SELECT count(*) FROM emp e WHERE e.dept = d.dept GROUP BY e.dept) FROM dept d;
SELECT title, (SELECT coalesce(sum(pay), -1) FROM emp e WHERE e.dept IS NOT DISTINCT FROM d.dept) FROM dept d;
SELECT title, (SELECT name FROM emp e WHERE e.dept = d.dept ORDER BY id DESC LIMIT 1 OFFSET 1) FROM dept d;
SELECT title, (SELECT count(DISTINCT pay) FROM emp e WHERE e.dept <= d.dept) FROM dept d;
SELECT id, (SELECT a FROM nothing), (SELECT id), (SELECT (SELECT id + 1)) FROM emp;
SELECT id FROM emp WHERE id = 2 OR id = (SELECT a FROM nothing);
-- error: more than one row
SELECT (SELECT id FROM emp);
-- error: more than one row
SELECT (SELECT id FROM emp e WHERE e.dept = d.dept) FROM dept d;
-- Two rows are no error for a value that no outer row has.
SELECT id FROM emp o WHERE id = 8 AND (SELECT id FROM emp e WHERE e.dept = o.dept) = 8;
SELECT (SELECT max((SELECT id FROM emp e WHERE e.dept = m.dept)) FROM emp m WHERE m.id = o.id) FROM emp o WHERE id = 8;
-- IN, and its NULLs.
SELECT id FROM emp WHERE dept IN (SELECT dept FROM dept);
SELECT id FROM emp WHERE dept NOT IN (SELECT dept FROM dept);
SELECT id FROM emp WHERE dept NOT IN (SELECT dept FROM dept WHERE dept IS NOT NULL);
SELECT id FROM emp WHERE dept NOT IN (SELECT a FROM nothing);
SELECT id, dept IN (SELECT dept FROM dept), dept IN (SELECT a FROM nothing), NULL IN (SELECT 1) FROM emp;
SELECT *, a IN (SELECT b FROM nums y WHERE y.a <> x.b), a NOT IN (SELECT b FROM nums y WHERE y.a = x.a) FROM nums x;
SELECT * FROM nums WHERE (a, b) IN (SELECT b, a FROM nums);
SELECT *, (a, b) NOT IN (SELECT id, boss FROM emp) FROM nums;
SELECT *, a > ANY (SELECT b FROM nums), a >= ALL (SELECT b FROM nums WHERE b < 3), a <> ANY (SELECT a FROM nothing) FROM nums;
SELECT *, a = ALL (SELECT b FROM nums y WHERE y.a = x.a), a < SOME (SELECT b FROM nums y WHERE y.a > x.a) FROM nums x;
SELECT a, a = ANY ([1, 3]), a > ALL ([0, 1]) FROM nums;
-- EXISTS.
SELECT id FROM emp e WHERE EXISTS (SELECT * FROM emp r WHERE r.boss = e.id);
SELECT id FROM emp e WHERE NOT EXISTS (SELECT 1 FROM emp r WHERE r.dept = e.dept AND r.id <> e.id);
SELECT id, EXISTS (FROM dept WHERE budget < pay), EXISTS (FROM nothing), NOT EXISTS (FROM dept) FROM emp;
SELECT id FROM emp e WHERE id = 1 OR EXISTS (FROM dept d WHERE d.dept = e.dept AND budget < 1000);
SELECT id FROM emp e WHERE EXISTS (SELECT count(*) FROM nothing WHERE a = e.id);
SELECT id FROM emp e WHERE EXISTS (SELECT dept FROM emp r WHERE r.boss = e.id GROUP BY dept HAVING count(*) > 1);
SELECT id FROM emp e WHERE EXISTS (FROM emp r WHERE r.boss = e.id LIMIT 1 OFFSET 2);
-- Correlation through every operator, and across levels.
SELECT title FROM dept d WHERE EXISTS (
    FROM emp e WHERE e.dept = d.dept AND e.pay > (SELECT min(pay) FROM emp f WHERE f.boss = e.boss AND f.pay < d.budget));
SELECT id, (SELECT count(*) FROM (SELECT a FROM nums WHERE a < id UNION SELECT b FROM nums WHERE b > id)) FROM emp;
SELECT id, (SELECT count(*) FROM (SELECT a FROM nums EXCEPT SELECT id)) FROM emp;
SELECT id, (SELECT max(r) FROM (SELECT rank() OVER (ORDER BY b) r FROM nums WHERE a <= id)) FROM emp;
SELECT id, (SELECT count(y.a) FROM nums x LEFT JOIN nums y ON x.a = y.b AND y.a < id) FROM emp;
SELECT id, (SELECT count(*) FROM (FROM nums WHERE a < id) x FULL JOIN (FROM nums WHERE b > boss) y ON x.a = y.a) FROM emp;
SELECT id, (SELECT sum(n) FROM (SELECT count(*) n FROM nums WHERE a < id GROUP BY ROLLUP (b))) FROM emp;
SELECT id, (WITH c AS (FROM nums WHERE a < id) SELECT count(*) FROM c x JOIN c y USING (a)) FROM emp;
SELECT id, (SELECT sum(u) FROM unnest([id, boss]) t(u)) FROM emp;
SELECT title, ARRAY(SELECT id FROM emp e WHERE e.dept = d.dept ORDER BY id DESC) FROM dept d;
-- In every clause.
SELECT dept, (SELECT title FROM dept d WHERE d.dept = e.dept), count(*) FROM emp e GROUP BY dept;
SELECT dept FROM emp e GROUP BY dept HAVING sum(pay) > (SELECT budget FROM dept d WHERE d.dept = e.dept);
SELECT dept FROM emp e GROUP BY dept HAVING EXISTS (FROM dept WHERE budget > sum(e.pay) + 500);
SELECT sum((SELECT budget FROM dept d WHERE d.dept = e.dept)) FROM emp e;
SELECT (SELECT max(e.id)) FROM emp e;
SELECT id FROM emp e ORDER BY (SELECT count(*) FROM emp r WHERE r.boss = e.id), id;
SELECT (SELECT count(*) FROM nums WHERE a = id) AS n, count(*) FROM emp GROUP BY n;
SELECT id, title FROM emp e JOIN dept d ON e.pay = (SELECT max(pay) FROM emp m WHERE m.dept = d.dept);
SELECT id, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept AND d.budget > (SELECT min(budget) + 500 FROM dept);
SELECT id FROM emp ORDER BY id LIMIT (SELECT count(*) FROM dept);
SELECT * FROM (VALUES ((SELECT min(id) FROM emp)), (7)) t(v);
-- error: must be in GROUP BY
SELECT (SELECT e.id) FROM emp e GROUP BY dept;
-- error: one column
SELECT (SELECT 1, 2);
-- error: aggregate of the outer query's columns
SELECT id FROM emp JOIN dept ON budget > (SELECT min(budget));
-- error: aggregate of the outer query's columns
SELECT 1 FROM emp WHERE (SELECT max(id)) > 1;
-- One subquery that an expression uses twice.
WITH c AS (SELECT DISTINCT a FROM nums) SELECT id, nullif((SELECT count(*) FROM c WHERE a < id), 1) AS n FROM emp, c WHERE n > 0;
-- A LIMIT ends a recursion that has no end of its own.
WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM r) SELECT x * 2 FROM r LIMIT 3 OFFSET 2;
WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM r WHERE x < 3) FROM r LIMIT 10;
WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT sum(x + 1)::INT FROM r WHERE x < 3) FROM (FROM r LIMIT 5) ORDER BY x;
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3 AND n IN (WITH RECURSIVE q(m) AS (SELECT 1 UNION SELECT m + 1 FROM q WHERE m < 3) FROM q)) FROM r;
WITH RECURSIVE r(n, s) AS (SELECT NULL::INT, 'a' UNION SELECT n, if(s = 'a', 'b', NULL) FROM r) FROM r;
WITH RECURSIVE r(n) AS (SELECT 1 WHERE false UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r;
SELECT i, count(x), sum(x) FROM range(40) t(i) LEFT JOIN generate_series(1, nullif(i, 7)) u(x) ON true GROUP BY i;
CREATE TABLE listed AS SELECT * FROM (VALUES (1), (2), (NULL)) v(x), (VALUES ([1]), ([1, NULL]), ([2, 3]), ([]), ([NULL]), (NULL)) w(l);
SELECT *, x = ANY (l), x <> ALL (l), x <> ANY (l), x = ALL (l), x < ANY (l), x >= ALL (l), 2 = ANY (l), x / 2 = ANY (l), NULL = ANY (l) FROM listed;
SELECT x, x = ANY ([1, NULL]), x <> ALL ([2, 3]), x = ANY ([]), x = ANY (NULL::INT[]), x = ANY ([1.5, 2]), x = ANY (list_sort((SELECT list(a) FROM nums))), x = ANY ([x, 1]::INT[2]) FROM listed;
SELECT *, [x] = ANY ([l, [2]]), [x] < ANY ([l]), {k: x} = ANY ([{k: l[1]}]), to_days(x * 30) = ANY ([to_months(l[1])]), chr(x + 64) COLLATE nocase = ANY ([chr(l[1] + 96)]) FROM listed;
SELECT l, max(x) = ANY (l), 1 = ANY (list(x)), count(*) > ALL (l) FROM listed GROUP BY l;
SELECT a, l FROM nums JOIN listed ON a = ANY (l) WHERE x = 1 AND EXISTS (SELECT 1 FROM nums n WHERE n.a <> ALL (l));
