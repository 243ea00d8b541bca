CREATE MACRO plus(a, b := 5) AS a + b;
SELECT plus(1), plus(1, 2), plus(a := 1), plus(b := 1, a := 2), plus(1, b => 3), plus(plus(1)), (4).plus();
-- error: plus does not take (INTEGER, c := INTEGER). It takes (a, b := 5)
SELECT plus(1, c := 3);
-- error: plus does not take
SELECT plus(1, a := 3);
-- error: already exists
CREATE MACRO plus(a) AS a;
CREATE MACRO IF NOT EXISTS plus(a) AS a;
SELECT i % 2 AS odd, plus(sum(i)), sum(plus(i)), plus(row_number() OVER (ORDER BY i % 2)) FROM range(9) r(i) GROUP BY 1;

-- Overloads go by number and by type.
CREATE FUNCTION kind(x INTEGER) AS 'integer', (x VARCHAR) AS 'text', (x) AS 'other', (x DOUBLE, y) AS typeof(x);
SELECT kind(1), kind('a'), kind(1::TINYINT), kind([1]), kind(1, 2);
-- error: same parameters
CREATE MACRO twice(a) AS a, (b) AS b;
-- error: needs a default
CREATE MACRO late(a := 1, b) AS a;
-- error: must be a constant
CREATE MACRO chance(a := random()) AS a;

-- Aggregates, windows and unnest in a body belong to the calling query.
CREATE MACRO total(x) AS sum(x) + 1;
CREATE MACRO share(x) AS x / sum(x) OVER ();
CREATE MACRO items(x) AS unnest(x);
SELECT i % 3, total(i) FROM range(9) r(i) GROUP BY ALL HAVING total(i) > 10;
SELECT total(i) OVER (ORDER BY i), share(i), items([i, 1]) FROM range(4) r(i);
SELECT (SELECT total(i)) FROM range(4) r(i);

-- Subqueries, lambdas and fields
CREATE MACRO below(n) AS (SELECT count(*) FROM range(10) b(k) WHERE k < n);
SELECT below(i), below(below(i) + 1) FROM range(4) r(i);
SELECT i % 2, below(sum(i)) FROM range(5) r(i) GROUP BY 1;
CREATE MACRO shifted(x, l) AS list_transform(l, lambda x: x + 1) || [x];
CREATE MACRO mapped(l, f) AS list_transform(l, f);
CREATE MACRO field(s) AS s.a.b BETWEEN 1 AND 2;
SELECT shifted(7, [i]), mapped([1, 2], lambda v: v * i), field({a: {b: i}}) FROM range(4) r(i);

-- Table macros
CREATE TABLE numbers AS SELECT i AS id, i * i AS square FROM range(6) r(i);
CREATE MACRO lookup(id) AS TABLE SELECT * FROM numbers WHERE numbers.id = id;
CREATE MACRO top(c, n := 2) AS TABLE SELECT c FROM numbers ORDER BY c DESC LIMIT n;
FROM lookup(3);
SELECT i, l.square FROM range(3) r(i), lookup(i + 1) l;
FROM top(square);
SELECT t.id FROM top(id, n := 3) t;
-- error: table macro
SELECT lookup(1);
DROP MACRO TABLE lookup;
-- error: no table function
FROM lookup(3);

-- A macro hides a built-in function, and is looked up at each call.
CREATE MACRO abs(x) AS 42;
CREATE VIEW hidden AS SELECT abs(-1) AS a, plus(1) AS b;
FROM hidden;
DROP MACRO abs;
CREATE OR REPLACE MACRO plus(a) AS a * 10;
FROM hidden;
DROP FUNCTION IF EXISTS nothing;
-- error: no macro
DROP MACRO nothing;
SELECT current_schema(), current_database();
CREATE SCHEMA tools;
CREATE MACRO tools.next(a) AS a + 1;
CREATE MACRO tools.one_row(a) AS TABLE SELECT a AS v;
SELECT tools.next(v) AS a, main.abs(-v) AS b, system.main.sum(v) OVER () AS c FROM tools.one_row(1), main.range(2);
