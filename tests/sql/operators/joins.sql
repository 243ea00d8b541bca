SELECT * FROM emp JOIN dept USING (dept);
SELECT * FROM emp LEFT JOIN dept USING (dept);
SELECT * FROM emp RIGHT JOIN dept USING (dept);
SELECT *, emp.dept, dept.dept FROM emp FULL JOIN dept USING (dept);
SELECT * FROM emp NATURAL JOIN dept;
SELECT dept, e.id, f.id FROM emp e FULL JOIN dept USING (dept) FULL JOIN emp f USING (dept);
SELECT id FROM emp SEMI JOIN dept USING (dept);
SELECT id FROM emp e ANTI JOIN dept d ON e.dept = d.dept AND d.budget > e.pay;
SELECT count(*) FROM emp, dept, nums;
SELECT count(*) FROM emp CROSS JOIN nothing;
-- A condition in ON is not one in WHERE.
SELECT id, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept AND e.pay > 600;
SELECT id, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept AND d.budget > 600;
SELECT id, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept WHERE d.budget > 600;
SELECT id, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept WHERE d.budget IS NULL;
SELECT id, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept WHERE coalesce(d.budget, 0) < 700 OR id = 1;
SELECT id, title FROM emp e FULL JOIN dept d ON e.dept = d.dept AND e.pay < d.budget;
SELECT id, title FROM emp e FULL JOIN dept d ON e.dept = d.dept WHERE title > 'f';
SELECT id, title FROM emp e FULL JOIN dept d ON e.dept = d.dept WHERE id > 4;
SELECT id, one FROM emp e LEFT JOIN (SELECT dept, 1 AS one FROM dept) d USING (dept);
-- No equality.
SELECT id, title FROM emp JOIN dept ON pay BETWEEN budget - 300 AND budget;
SELECT id, title FROM emp LEFT JOIN dept ON pay > budget;
SELECT id, title FROM emp RIGHT JOIN dept ON pay > budget OR id = dept.dept - 29;
SELECT id, title FROM emp FULL JOIN dept ON pay > budget + 100;
SELECT id, s FROM emp FULL JOIN nothing ON true;
SELECT id, title FROM emp LEFT JOIN dept ON false;
SELECT id FROM emp SEMI JOIN dept ON pay > budget;
SELECT id FROM emp ANTI JOIN dept ON pay > budget;
-- NULL keys.
SELECT * FROM nums x JOIN nums y ON x.a IS NOT DISTINCT FROM y.a;
SELECT * FROM nums x FULL JOIN nums y ON x.a IS NOT DISTINCT FROM y.a AND x.b = y.b;
SELECT * FROM nums x LEFT JOIN nums y ON x.a = y.b AND x.b = y.a;
SELECT * FROM nums x JOIN nums y ON x.a = y.a AND x.a = y.b JOIN nums z ON z.b = y.b AND z.a = x.b;
-- Keys of other types.
SELECT id, a FROM emp JOIN nums ON score = a;
SELECT id, budget FROM emp JOIN dept ON pay = budget;
SELECT x.id, y.id FROM emp x JOIN emp y ON x.id + 1 = y.id * 2;
SELECT x.id, y.id FROM emp x JOIN emp y ON [x.dept, x.boss] = [y.dept, y.boss];
SELECT x.id, y.a FROM emp x JOIN nums y ON to_days(x.id * 30) = to_months(y.a);
-- Chains that can, and cannot, reuse a partitioning.
SELECT d.dept, count(*) FROM emp e JOIN dept d ON e.dept = d.dept GROUP BY d.dept;
SELECT d.dept, count(*) FROM emp e LEFT JOIN dept d ON e.dept = d.dept GROUP BY d.dept;
SELECT e.dept, count(*) FROM emp e FULL JOIN dept d ON e.dept = d.dept GROUP BY e.dept;
SELECT * FROM (SELECT a, b, count(*) n FROM nums GROUP BY a, b) x JOIN (SELECT b, a FROM nums GROUP BY b, a) y USING (a, b);
SELECT e.id, b.id, title FROM emp e LEFT JOIN (emp b JOIN dept d ON b.dept = d.dept) ON e.boss = b.id;
SELECT e.id, b.id, title FROM dept d, emp e RIGHT JOIN emp b ON e.boss = b.id WHERE d.dept = b.dept;
SELECT id, title FROM emp e, dept d WHERE (e.dept = d.dept AND id < 3) OR (e.dept = d.dept AND title = 'ops');
-- ASOF.
SELECT id, budget FROM emp ASOF JOIN dept ON pay >= budget;
SELECT id, budget FROM emp ASOF LEFT JOIN dept ON pay < budget;
SELECT x.id, y.id FROM emp x ASOF LEFT JOIN emp y ON x.dept = y.dept AND x.hired > y.hired;
SELECT x.id, y.name FROM emp x ASOF JOIN (FROM emp WHERE id % 2 = 0) y USING (boss, id);
SELECT id, s FROM emp ASOF LEFT JOIN nothing ON id <= a;
-- LATERAL.
SELECT title, id FROM dept d, LATERAL (SELECT id FROM emp e WHERE e.dept = d.dept ORDER BY pay DESC, id LIMIT 2);
SELECT title, id FROM dept d LEFT JOIN LATERAL (SELECT id + 1 AS id FROM emp e WHERE e.pay > d.budget) ON true;
SELECT id, twice FROM emp, (SELECT id * 2 AS twice);
SELECT id, n FROM emp, range(id % 3) r(n);
SELECT id, n FROM emp LEFT JOIN unnest(range(id % 3)) r(n) ON n > 0;
-- error: ambiguous
SELECT dept FROM emp, dept;
-- error: no column "title"
SELECT * FROM emp JOIN dept USING (title);
-- A USING column that a FULL JOIN has merged holds the types of all its sides.
SELECT d FROM (SELECT DATE '2020-01-01' d) a FULL JOIN (SELECT DATE '2020-01-02' d) b USING (d) LEFT JOIN (SELECT TIMESTAMP '2020-01-01' d) c USING (d);
SELECT * FROM (SELECT 1.0 d) a JOIN (SELECT 1::DOUBLE d) b USING (d) FULL JOIN (SELECT 3 d) c USING (d);
-- The column of an aliased table function keeps its own name too.
SELECT *, range, b.range FROM range(3) a JOIN range(1, 4) b USING (range);
SELECT range, * FROM range(3) a FULL JOIN range(1, 4) b USING (range);
-- A left join that keeps only the padded rows. A NULL that a matching row has too is no padding.
SELECT a.i, b.j, b.v, coalesce(b.v, 0) + 1 FROM (VALUES (1), (2), (2), (3), (NULL)) a(i) LEFT JOIN (VALUES (1, NULL), (3, 4), (NULL, 5)) b(j, v) ON i = j WHERE j IS NULL AND v IS NULL;
SELECT a.i, b.j FROM (VALUES (1), (2), (3), (NULL)) a(i) LEFT JOIN (VALUES (1, NULL), (3, 4)) b(j, v) ON i = j WHERE v IS NULL;
SELECT a.i, b.v FROM (VALUES (1), (2), (NULL)) a(i) LEFT JOIN (VALUES (1, 3), (NULL, 5)) b(j, v) ON i IS NOT DISTINCT FROM j WHERE j IS NULL;
SELECT a.i FROM (VALUES (1), (2), (3)) a(i) LEFT JOIN (VALUES (1, 3), (2, 0), (2, NULL)) b(j, v) ON i = j AND v > i AND i < 3 WHERE v IS NULL;
