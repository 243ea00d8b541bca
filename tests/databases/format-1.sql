-- The statements that made the folder format-1, which later releases must open as it is.
CREATE TABLE items (id INT NOT NULL, code INT, kind TEXT DEFAULT 'new') SORTED BY (id);
INSERT INTO items SELECT i, i * 3 % 20000, CASE WHEN i % 2 = 0 THEN 'even' ELSE 'odd' END FROM range(20000) r(i);
DELETE FROM items WHERE id = 7;
CREATE INDEX by_code ON items (code);
CREATE VIEW small AS SELECT id, kind FROM items WHERE id < 2;
CREATE MATERIALIZED VIEW per_kind AS SELECT kind, count(*) AS n FROM items GROUP BY kind;
CREATE TABLE "Odd name" AS SELECT sum(5) AS huge, [1.50] AS prices, {'at': TIMESTAMP '2024-01-02 03:04:05'} AS event;
ANALYZE items;
VACUUM;
